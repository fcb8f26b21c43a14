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

func echoAddress(w http.ResponseWriter, r *http.Request) { io.WriteString(w, r.RequestURI) }

func TestTheClientsQueryIsAddedToTheUpstreams(t *testing.T) {
	t.Parallel()
	for _, c := range [][3]string{
		{"/mcp", "/mcp/", "/mcp"},
		{"/mcp/", "/mcp", "/mcp/"},
		{"/mcp", "/?read_only=true&a=%2F+b&a=2&flag", "/mcp?read_only=true&a=%2F+b&a=2&flag"},
		{"/mcp?project=7", "/mcp/?read_only=true", "/mcp?project=7&read_only=true"},
		{"/mcp?project=7", "/mcp?project=7", "/mcp?project=7"},
	} {
		f := frontOf(t, mcpproxy.Upstream{URL: c[0]}, echoAddress)
		if got := f.send(200, "GET "+c[1], ""); got != c[2] {
			t.Errorf("before %s, %s went to %s, want %s", c[0], c[1], got, c[2])
		}
	}
	f := frontOf(t, mcpproxy.Upstream{URL: "/mcp?read_only=true"}, echoAddress)
	refused := []string{"read_only=false", "readOnly=false", "read_only[]=", "a=1;read_only=0", "params[name]=b"}
	for _, query := range refused {
		if reply := f.send(400, "POST /?"+query, toolCall("1", "a")); !strings.Contains(reply, "its query") {
			t.Errorf("%s got %s", query, reply)
		}
	}
	f.send(404, "POST /mcp/other", toolCall("1", "a"))
	recorded.Expect(t, f.dir, "")
}

func TestAPublicNameIsServedOnlyOverTLS(t *testing.T) {
	t.Parallel()
	f := frontOf(t, mcpproxy.Upstream{BehindTLSProxy: true}, echoAddress)
	f.send(200, "GET /", "", "Host", "tools.example")
	f.send(200, "POST /", "{}", "Host", "tools.example:443", "Origin", "https://tools.example:443")
	// A page can set X-Forwarded headers, but not Host or Origin.
	rebound := "page.example" + strings.TrimPrefix(f.proxy.URL, "http://127.0.0.1")
	f.send(403, "GET /", "", "Host", rebound, "X-Forwarded-Proto", "https", "X-Forwarded-Host", "tools.example")
	f.send(403, "POST /", "{}", "Host", rebound, "Origin", "http://"+rebound)
	f.send(403, "POST /", "{}", "Host", "page.example:81", "Origin", "http://page.example:81") // A forwarded port.

	own := mcpproxy.Upstream{URL: f.upstream.URL}
	f.proxy = httptest.NewTLSServer(testkit.Must(own.Handler(recorded.Open(t, recorded.WithPolicy(t.TempDir())))))
	defer f.proxy.Close()
	f.send(200, "GET /", "", "Host", "tools.example")
}
