package mcpproxy_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"rlog/internal/testkit"
	"rlog/internal/testkit/recorded"
	"rlog/recorder/mcpproxy"
)

// A front is a proxy whose upstream does as each request's Want- headers say.
type front struct {
	t               *testing.T
	dir             string
	proxy, upstream *httptest.Server
	heard           chan string
}

func newFront(t *testing.T) *front {
	t.Parallel()
	f := &front{t: t, dir: t.TempDir(), heard: make(chan string, 100)}
	f.upstream = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		f.heard <- r.URL.Path + " " + r.Header.Get("Authorization") + " " + string(testkit.Must(io.ReadAll(r.Body)))
		w.Header().Set("Content-Type", r.Header.Get("Want-Type"))
		switch r.Header.Get("Want-Status") {
		case "401":
			w.WriteHeader(http.StatusUnauthorized)
		case "307":
			http.Redirect(w, r, f.upstream.URL+"/elsewhere", http.StatusTemporaryRedirect)
		}
		io.WriteString(w, strings.ReplaceAll(r.Header.Get("Want-Body"), "|", "\r\n"))
	}))
	t.Cleanup(f.upstream.Close)
	upstream := mcpproxy.Upstream{URL: f.upstream.URL + "/mcp"}
	f.proxy = httptest.NewServer(testkit.Must(upstream.Handler(recorded.Open(t, recorded.WithPolicy(f.dir)))))
	t.Cleanup(f.proxy.Close)
	return f
}

// send makes a request such as "POST /", with headers as names and values in turn, and returns the reply.
func (f *front) send(status int, target, body string, headers ...string) string {
	f.t.Helper()
	method, path, _ := strings.Cut(target, " ")
	request := testkit.Must(http.NewRequest(method, f.proxy.URL+path, strings.NewReader(body)))
	request.Header.Set("Content-Type", "application/json")
	for ; len(headers) > 0; headers = headers[2:] {
		request.Header.Set(headers[0], headers[1])
	}
	request.Host = request.Header.Get("Host")
	response, err := f.proxy.Client().Do(request)
	testkit.NoError(f.t, err)
	defer response.Body.Close()
	reply := string(testkit.Must(io.ReadAll(response.Body)))
	if response.StatusCode != status {
		f.t.Fatalf("%s %v: status %d, want %d: %s", target, request.Header, response.StatusCode, status, reply)
	}
	return reply
}

func TestHTTPPairsAnswersWithinASession(t *testing.T) {
	f := newFront(t)
	pretty := strings.ReplaceAll(toolCall("1", "json"), ",", ",\r\n ")
	reply := f.send(200, "POST /", pretty, "Authorization", "Bearer theirs", "Want-Body", answer("1", "{ }"))
	if heard := <-f.heard; heard != "/mcp Bearer theirs "+pretty || reply != answer("1", "{ }") {
		t.Errorf("the server heard %q, and the client %q", heard, reply)
	}
	stream := func(status int, target, body, session, events string) {
		reply := f.send(status, target, body, "Mcp-Session-Id", session, "Want-Type", "text/event-stream", "Want-Body",
			events)
		if reply != strings.ReplaceAll(events, "|", "\r\n") {
			t.Errorf("the stream arrived as %q", reply)
		}
	}
	// Both streams end early, and one is resumed.
	stream(200, "POST /mcp", toolCall("1", "a"), "A", "id: 1|data:||")
	stream(200, "POST /mcp", toolCall("1", "b"), "B", `data: {"id":1,"method":"ping"}||`)
	stream(200, "GET /mcp", "", "A", `data: {"id":1,|data: "result":{}}||`)
	// A client sends the same request again once it has logged in.
	f.send(401, "POST /", toolCall("2", "c"), "Mcp-Session-Id", "A", "Want-Status", "401")
	stream(200, "POST /", toolCall("2", "c"), "A", "data: "+answer("2", "{}")+"||")
	f.send(502, "POST /", toolCall("1", "moved"), "Want-Status", "307")
	f.upstream.Close()
	f.send(502, "GET /", "") // This uses up any connection that was kept.
	f.send(502, "POST /", toolCall("1", "down"))
	recorded.Expect(t, f.dir,
		"json:intent json:ok a:intent a:unknown b:intent b:unknown a:ok c:intent c:not_run c:intent c:ok "+
			"moved:intent moved:unknown down:intent down:not_run")
}

func TestHTTPForwardsNothingThatItCannotRead(t *testing.T) {
	f := newFront(t)
	call := toolCall("1", "read")
	f.send(400, "POST /", ambiguous[0])
	f.send(400, "GET /", call)
	f.send(405, "PUT /", call)
	f.send(404, "POST /other", call)
	f.send(415, "POST /", call, "Content-Encoding", "gzip")
	f.send(415, "POST /", call, "Content-Type", "application/json; charset=utf-7")
	f.send(400, "GET /", "", "Connection", "Upgrade", "Upgrade", "websocket")
	f.send(400, "POST /", call, "Mcp-Name", "wipe")
	f.send(400, "POST /", `{"id":1,"method":"ping"}`, "Mcp-Method", "tools/call")
	f.send(403, "POST /", call, "Host", "page.example")
	f.send(403, "POST /", call, "Origin", "https://page.example")
	if reply := f.send(200, "POST /", toolCall("1", "wipe")); !strings.Contains(reply, "denied") {
		t.Errorf("a denied call got %s", reply)
	}
	recorded.Expect(t, f.dir, "wipe:deny")
	if len(f.heard) > 0 {
		t.Errorf("the server heard %s", <-f.heard)
	}
}
