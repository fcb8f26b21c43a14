package mcpproxy_test

import (
	"compress/flate"
	"compress/gzip"
	"compress/zlib"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"rlog/internal/testkit"
	"rlog/internal/testkit/recorded"
	"rlog/recorder"
	"rlog/recorder/mcpproxy"
)

// expectLast checks the outcome and the result of the newest receipt.
func expectLast(t *testing.T, dir string, outcome recorder.Outcome, result string) {
	t.Helper()
	records := recorded.Read(t, dir)
	last := records[len(records)-1]
	if last.Outcome() != outcome {
		t.Fatalf("%s has the outcome %q, want %q", last.Tool(), last.Outcome(), outcome)
	}
	if got := recorded.Values(t, dir)(last, "result"); got != result {
		t.Errorf("%s has the result %q, want %q", last.Tool(), got, result)
	}
}

func TestAnAnswerThatSomeClientTakesIsRecorded(t *testing.T) {
	w := newWire(t)
	const ok, failed = recorder.OutcomeOK, recorder.OutcomeError
	for _, c := range []struct {
		name, id, answer string
		outcome          recorder.Outcome
		result           string
	}{
		{"id as a string", `1`, answer(`"1"`, `{"n":1}`), ok, `{"n":1}`},
		{"id as a number", `"1"`, answer(`1`, `{"n":2}`), ok, `{"n":2}`},
		{"NaN", `1`, answer(`1`, `{"n":NaN}`), ok, `"{\"n\":NaN}"`},
		{"NaN in an error", `1`, answer(`1`, `{"n":NaN,"isError":true}`), failed, `"{\"n\":NaN,\"isError\":true}"`},
		{"id last", `1`, `{"result":{"a":"}\",","n":NaN},"id":1}`, ok, `"{\"a\":\"}\\\",\",\"n\":NaN}"`},
		{"raw tab", `1`, answer(`1`, "[\"a\tb\"]"), ok, `"[\"a\tb\"]"`},
		{"Latin-1", `1`, answer(`1`, "[NaN,\"\xfc\"]"), ok, "\"[NaN,\\\"\xfc\\\"]\""},
		{"trailing comma", `1`, `{"id":1,"result":{"n":3},}`, ok, `{"n":3}`},
		{"byte-order mark", `1`, "\uFEFF" + answer(`1`, `{"n":4}`), ok, `{"n":4}`},
		{"two on a line", `1`, `{"method":"ping","id":1}` + answer(`1`, `{"n":5}`), ok, `{"n":5}`},
		{"in a batch", `1`, `[{"id":9,"result":NaN},` + answer(`1`, `{"n":6}`) + `]`, ok, `{"n":6}`},
		{"several lines", `1`, "{\n  \"id\": 1,\n  \"result\": [\n    {\"id\": 1}\n  ]\n}", ok, `[{"id":1}]`},
		{"after a stray line", `1`, "{\"never closed\n" + answer(`1`, `{"n":7}`), ok, `{"n":7}`},
		{"after a log line", `1`, "{\"level\":\"info\",\"id\":1}\n" + answer(`1`, `{"n":8}`), ok, `{"n":8}`},
		{"nulls", `1`, `{"id":1,"method":null,"error":null,"result":{"n":9}}`, ok, `{"n":9}`},
		{"null result", `1`, answer(`1`, `null`), ok, `null`},
		{"null beside an error", `1`, `{"id":1,"result":null,"error":{"code":1}}`, failed, `{"code":1}`},
		{"two spellings", `1`, answer(`1`, `{"isError":true,"is_error":true}`), failed, `{"isError":true,"is_error":true}`},
		{"two stories", `1`, answer(`1`, `{"is_error":true}`), recorder.OutcomeUnknown, `{"is_error":true}`},
	} {
		w.up(toolCall(c.id, c.name))
		for line := range strings.SplitSeq(c.answer, "\n") {
			w.down(line)
		}
		expectLast(t, w.dir, c.outcome, c.result)
	}
}

func TestATaskEndsByNotificationOrByItsOwnError(t *testing.T) {
	w := newWire(t)
	for _, name := range []string{"a", "b", "c"} {
		w.up(toolCall("1", name))
		w.down(answer("1", fmt.Sprintf(`{"resultType":"task","taskId":%q,"status":"working"}`, name)))
	}
	notify := func(params string) {
		w.down(`{"jsonrpc":"2.0","method":"notifications/tasks","params":` + params + `}`)
	}
	notify(`{"taskId":"a","status":"working"}`)
	notify(`{"taskId":"a","status":"completed","result":{"n":1}}`)
	expectLast(t, w.dir, recorder.OutcomeOK, `{"n":1}`)
	notify(`{"taskId":"b","status":"failed","error":{"code":1}}`)
	for _, code := range []string{"-32602", "-32042"} {
		w.up(`{"id":2,"method":"tasks/result","params":{"taskId":"c"}}`)
		w.down(`{"id":2,"error":{"code":` + code + `}}`)
	}
	expectLast(t, w.dir, recorder.OutcomeError, `{"code":-32042}`)
	recorded.Expect(t, w.dir, "a:intent a:started b:intent b:started c:intent c:started a:ok b:error c:error")
}

// frontOf is a proxy for a server of the test's own, whose address ends in upstream.URL.
func frontOf(t *testing.T, upstream mcpproxy.Upstream, serve http.HandlerFunc) *front {
	f := &front{t: t, dir: t.TempDir(), upstream: httptest.NewServer(serve)}
	t.Cleanup(f.upstream.Close)
	upstream.URL = f.upstream.URL + upstream.URL
	f.proxy = httptest.NewServer(testkit.Must(upstream.Handler(recorded.Open(t, recorded.WithPolicy(f.dir)))))
	t.Cleanup(f.proxy.Close)
	return f
}

func TestACompressedAnswerIsRecorded(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		coding   string
		compress func(io.Writer) io.WriteCloser
	}{
		{"gzip", func(w io.Writer) io.WriteCloser { return gzip.NewWriter(w) }},
		{"deflate", func(w io.Writer) io.WriteCloser { return zlib.NewWriter(w) }},
		{"deflate", func(w io.Writer) io.WriteCloser { return testkit.Must(flate.NewWriter(w, flate.BestSpeed)) }},
	} {
		f := frontOf(t, mcpproxy.Upstream{}, func(w http.ResponseWriter, r *http.Request) {
			if asked := r.Header.Get("Accept-Encoding"); asked != "identity" {
				t.Errorf("the server was asked for %q", asked)
			}
			w.Header().Set("Content-Encoding", c.coding)
			w.Header().Set("Content-Type", r.Header.Get("Want-Type"))
			if r.Header.Get("Want-Body") == "" {
				w.WriteHeader(http.StatusAccepted)
				return
			}
			body := c.compress(w)
			defer body.Close()
			testkit.Must(io.WriteString(body, strings.ReplaceAll(r.Header.Get("Want-Body"), "|", "\n")))
		})
		whole := answer("1", `{"n":1}`)
		if got := f.send(200, "POST /", toolCall("1", c.coding), "Want-Body", whole); got != whole {
			t.Errorf("the client got %q", got)
		}
		expectLast(t, f.dir, recorder.OutcomeOK, `{"n":1}`)
		events := "data: " + answer("1", `{"n":2}`) + "||"
		f.send(200, "POST /", toolCall("1", c.coding), "Want-Type", "text/event-stream", "Want-Body", events)
		expectLast(t, f.dir, recorder.OutcomeOK, `{"n":2}`)
		f.send(202, "POST /", `{"method":"notifications/initialized"}`)
	}
}

func TestAnAnswerThatCannotBeUnpackedIsNotDelivered(t *testing.T) {
	t.Parallel()
	f := frontOf(t, mcpproxy.Upstream{}, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Encoding", r.Header.Get("Want-Coding"))
		io.WriteString(w, "not really compressed")
	})
	for _, coding := range []string{"br", "gzip"} {
		reply := f.send(502, "POST /", toolCall("1", coding), "Want-Coding", coding)
		if !strings.Contains(reply, coding) {
			t.Errorf("the client got %s", reply)
		}
	}
	recorded.Expect(t, f.dir, "br:intent br:unknown gzip:intent gzip:unknown")
}

func TestAStreamIsResumedWithoutASession(t *testing.T) {
	f := newFront(t)
	post := func(tool, events string) {
		f.send(200, "POST /", toolCall("1", tool), "Want-Type", "text/event-stream", "Want-Body", events)
	}
	resume := func(last, events string) {
		f.send(200, "GET /", "", "Last-Event-ID", last, "Want-Type", "text/event-stream", "Want-Body", events)
	}
	post("a", "id: a1|data:||id: a2|data:||")
	post("b", "id: b1|data:||")
	resume("b1", "id: b2|data:||")
	resume("b2", "data: "+answer("1", `"b"`)+"||")
	expectLast(t, f.dir, recorder.OutcomeOK, `"b"`)
	resume("never sent", "data: "+answer("1", `"stray"`)+"||")
	resume("a1", "data: "+answer("1", `"a"`)+"||")
	expectLast(t, f.dir, recorder.OutcomeOK, `"a"`)
	// An id that two open streams share says nothing.
	post("c", "id: 1|data:||")
	post("d", "id: 1|data:||id: 1|data:||")
	resume("1", "data: "+answer("1", `"whose?"`)+"||")
	recorded.Expect(t, f.dir, "a:intent a:unknown b:intent b:unknown b:ok a:ok c:intent c:unknown d:intent d:unknown")
}
