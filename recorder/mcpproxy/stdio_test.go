package mcpproxy_test

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"strings"
	"testing"
	"time"

	"rlog/internal/testkit"
	"rlog/internal/testkit/recorded"
	"rlog/internal/testkit/rig"
	"rlog/recorder"
	"rlog/recorder/mcpproxy"
)

// An end is the client's or the server's side of a relay, played by the test.
type end struct {
	t     *testing.T
	says  *os.File
	hears *bufio.Reader
}

func newEnd(t *testing.T) (end, mcpproxy.Peer) {
	pipe := func() (*os.File, *os.File) {
		r, w, err := os.Pipe()
		testkit.NoError(t, err)
		testkit.NoError(t, r.SetDeadline(time.Now().Add(3*rig.Timeout)))
		t.Cleanup(func() { w.Close(); r.Close() })
		return r, w
	}
	fromEnd, says := pipe()
	hears, toEnd := pipe()
	return end{t, says, bufio.NewReader(hears)}, mcpproxy.Peer{Reader: fromEnd, Writer: toEnd}
}

func (e end) say(line string) { testkit.Must(io.WriteString(e.says, line+"\n")) }

func (e end) hear() string {
	return strings.TrimSuffix(testkit.Must(e.hears.ReadString('\n')), "\n")
}

type wire struct {
	t              *testing.T
	dir            string
	recorder       *recorder.Recorder
	client, server end
}

func newWire(t *testing.T) *wire {
	t.Parallel()
	w := &wire{t: t, dir: t.TempDir()}
	w.recorder = recorded.Open(t, recorded.WithPolicy(w.dir))
	var client, server mcpproxy.Peer
	w.client, client = newEnd(t)
	w.server, server = newEnd(t)
	go func() { _ = mcpproxy.Relay(w.recorder, client, server, func() {}) }()
	return w
}

// pass checks that a line arrives as it was sent.
func (w *wire) pass(from, to end, line string) {
	w.t.Helper()
	go from.say(line)
	if got := to.hear(); got != line {
		w.t.Fatalf("sent %.200q, and %.200q arrived", line, got)
	}
}

func (w *wire) up(line string)   { w.t.Helper(); w.pass(w.client, w.server, line) }
func (w *wire) down(line string) { w.t.Helper(); w.pass(w.server, w.client, line) }

// refused checks that the proxy answers a line itself, and that the server hears nothing of it.
func (w *wire) refused(line string, want ...string) {
	w.t.Helper()
	w.client.say(line)
	reply := w.client.hear()
	for _, part := range want {
		if !strings.Contains(reply, part) {
			w.t.Fatalf("%.200s got the reply %s, which lacks %s", line, reply, part)
		}
	}
	w.up(`{"jsonrpc":"2.0","method":"notifications/next"}`)
}

func toolCall(id, tool string) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":%s,"method":"tools/call","params":{"name":%q,"arguments":{"n":1}}}`, id,
		tool)
}

func answer(id, result string) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":%s,"result":%s}`, id, result)
}

func TestAnswersPairWithTheirCallsInAnyOrder(t *testing.T) {
	w := newWire(t)
	// Each id as the client writes it, and as a server sends it back.
	ids := [][2]string{
		{`0`, `0`}, {`"0"`, `"\u0030"`}, {`""`, `""`}, {`-7`, `-7.0`}, {`1e3`, `1000`},
		{`9007199254740992`, `9007199254740992`}, {`9007199254740993`, `9007199254740993`},
		{`123456789012345678901234567890`, `1.2345678901234568e+29`}, {`9007199254740997`, `9007199254740996`},
	}
	for i, id := range ids {
		w.up(toolCall(id[0], fmt.Sprint(i)))
		if got := len(recorded.Read(t, w.dir)); got != i+1 {
			t.Fatalf("call %d was forwarded with %d intents on disk", i, got)
		}
	}
	// The server's own request, and the answer to that, reuse an open id.
	w.down(`{"jsonrpc":"2.0","id":0,"method":"roots/list"}`)
	w.up(answer("0", `{"roots":[]}`))
	w.down(`{"jsonrpc":"2.0","method":"notifications/progress","params":{"progressToken":0,"progress":1}}`)
	w.down(`a stray line of the server's log`)
	w.up("  ")
	for i := len(ids) - 1; i >= 0; i-- {
		w.down(fmt.Sprintf("{ \"result\" : {\"for\":%d},\t\"id\":%s}\r", i, ids[i][1]))
	}
	records := recorded.Read(t, w.dir)
	value := recorded.Values(t, w.dir)
	for i := range ids {
		result := records[2*len(ids)-1-i]
		if result.CallID() != records[i].CallID() || value(result, "result.for") != fmt.Sprint(i) {
			t.Errorf("the call with id %s got the result %s", ids[i][0], value(result, "result"))
		}
	}
}

func TestEachKindOfAnswer(t *testing.T) {
	w := newWire(t)
	large := `{"content":[{"text":"` + strings.Repeat("x", 8<<20) + `"}]}`
	const cut = `{"content":[{"text":"cut \ud83d"}]}`
	w.up(`{"jsonrpc":"2.0","id":0,"method":"tools\/call","params":{"name":"cut","arguments":` + cut + "}}\r")
	w.down(answer("0", cut))
	for _, c := range [][2]string{
		{"large", answer("1", large)},
		{"isError", answer("1", `{"content":[],"isError":true}`)},
		{"rpcError", `{"jsonrpc":"2.0","id":1,"error":{"code":-32602,"message":"no"}}`},
		{"asks", answer("1", `{"resultType":"input_required","requestState":"s"}`)},
		{"twice", `{"id":1,"result":{},"result":{"isError":true}}`},
		{"notATask", answer("1", `{"task":{"taskId":"t"}}`)},
	} {
		w.up(toolCall("1", c[0]))
		w.down(c[1])
	}
	records := recorded.Expect(t, w.dir,
		"cut:intent cut:ok large:intent large:ok isError:intent isError:error rpcError:intent rpcError:error "+
			"asks:intent asks:input_required twice:intent twice:unknown notATask:intent notATask:ok")
	value := recorded.Values(t, w.dir)
	if value(records[1], "tool_args") != cut || value(records[1], "result") != cut ||
		value(records[3], "result") != large {
		t.Error("a value does not open as it was sent")
	}
}

func TestCancellationLeavesTheOutcomeUnknownUntilAResultComes(t *testing.T) {
	w := newWire(t)
	for _, id := range []string{"1", "2", "3"} {
		w.up(toolCall(id, "c"+id))
		w.up(`{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":` + id + `}}`)
	}
	w.refused(toolCall("3", "again"), "no answer yet")
	w.down(answer("1", `{}`))
	w.down(`{"id":2,"error":{"code":-32800,"message":"cancelled"}}`)
	w.up(toolCall("4", "open"))
	// A server can cancel only its own requests.
	w.down(`{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":4}}`)
	before := "c1:intent c1:unknown c2:intent c2:unknown c3:intent c3:unknown c1:ok c2:unknown open:intent"
	recorded.Expect(t, w.dir, before)
	testkit.NoError(t, w.recorder.Close())
	recorded.Expect(t, w.dir, before+" open:unknown")
	w.refused(toolCall("5", "unstored"), `"id":5`, "could not be stored")
}

func TestATasksResultBelongsToItsCall(t *testing.T) {
	w := newWire(t)
	about := func(method, task, result string) {
		w.up(fmt.Sprintf(`{"jsonrpc":"2.0","id":1,"method":%q,"params":{"taskId":%q}}`, method, task))
		w.down(answer("1", result))
	}
	for _, name := range []string{"a", "b", "c", "d", "e"} {
		w.up(fmt.Sprintf(`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":%q,"task":{"ttl":60}}}`, name))
		w.down(answer("1", fmt.Sprintf(`{"task":{"taskId":%q,"status":"working"}}`, name)))
	}
	about("tasks/get", "a", `{"taskId":"a","status":"completed"}`)
	about("tasks/cancel", "b", `{"taskId":"b","status":"cancelled"}`)
	w.down(`{"jsonrpc":"2.0","method":"notifications/tasks/status","params":{"taskId":"c","status":"failed"}}`)
	about("tasks/get", "c", `{"taskId":"c","status":"failed"}`)
	about("tasks/get", "d", `{"taskId":"d","status":"completed","result":{"n":4}}`)
	about("tasks/result", "a", `{"n":1}`)
	testkit.NoError(t, w.recorder.Close())
	records := recorded.Expect(t, w.dir,
		"a:intent a:started b:intent b:started c:intent c:started d:intent d:started e:intent e:started "+
			"b:unknown c:error d:ok a:ok e:unknown")
	value := recorded.Values(t, w.dir)
	if value(records[12], "result") != `{"n":4}` || value(records[13], "result") != `{"n":1}` {
		t.Error("a task's result does not open as it was sent")
	}
}

var ambiguous = []string{
	`{"id":1,"method":"tools/call","params":{"name":"read","Name":"wipe"}}`,
	`{"id":1,"method":"tools/call","params":{"name":"read","name":"wipe"}}`,
	`{"id":1,"method":"tools/call","params":{"name":"read","n\u0061me":"wipe"}}`,
	`{"id":1,"method":"tools/call","params":{"name":"read","name\u0000":"wipe"}}`,
	`{"id":1,"method":"tools/call","params":{"name":"read","argumentſ":{"a":1}}}`,
	`{"id":1,"method":"tools/call","params":{"name":"read","arguments":{"a":{"b":1,"b":2}}}}`,
	`{"id":1,"method":"tools/call","params":{"name":"read"},"Params":{"name":"wipe"}}`,
	`{"id":1,"method":"tools/call","params":["wipe",{}]}`,
	`{"id":1,"method":"tools/call","params":{"name":"wipe\ud800"}}`,
	`{"id":1,"method":"ping","method":"tools/call","params":{"name":"wipe"}}`,
	`{"id":1,"METHOD":"tools/call","params":{"name":"wipe"}}`,
	`{"id":1,"method":"Tools/Call ","params":{"name":"wipe"}}`,
	`{"id":1,"method":["tools/call"],"params":{"name":"wipe"}}`,
	`{"method":"tools/call","params":{"name":"wipe"}}`,
	`{"id":null,"method":"tools/call","params":{"name":"wipe"}}`,
	`{"id":1,"method":"tools/call","params":{"name":"wipe","arguments":{"a":NaN}}}`,
	"{\"id\":1,\"method\":\"tools/call\",\"params\":{\"name\":\"read\",\"arguments\":{\"a\":\"\xff\"}}}",
	`{"id":1,"method":"ping"} ` + toolCall("2", "wipe"),
	`{"id":1,"method":"ping","params":` + "\r" + toolCall("2", "wipe") + "\r}",
	`{"id":1,"method":"tools/call",`,
	"\uFEFF" + toolCall("1", "wipe"),
	"[[" + toolCall("1", "wipe") + "]]",
}

func TestWhatParsersCouldReadDifferentlyIsNotForwarded(t *testing.T) {
	w := newWire(t)
	for _, line := range ambiguous {
		w.refused(line, `"code":-32600`)
	}
	w.up(`{"id":7,"method":"ping"}`)
	w.refused(toolCall("7", "read"), `"id":7`, "no answer yet")
	recorded.Expect(t, w.dir, "")
}

func TestRefusalsAndBatches(t *testing.T) {
	w := newWire(t)
	w.refused(toolCall(`"x"`, "wipe"), `"id":"x"`, `"isError":true`, "denied")
	w.refused("["+toolCall("1", "a")+","+toolCall("2", "wipe")+"]", `[{"jsonrpc":"2.0","id":1,"error"`,
		`"id":2,"result"`)
	w.up("[" + toolCall("1", "b") + ", " + toolCall("2", "c") + "]")
	w.down("[" + answer("2", "{}") + "," + answer("1", "{}") + "]")
	recorded.Expect(t, w.dir, "wipe:deny a:intent wipe:deny a:not_run b:intent c:intent c:ok b:ok")
}

func TestMessagesPastTheLimit(t *testing.T) {
	w := newWire(t)
	huge := strings.Repeat("x", mcpproxy.MaxMessage+100_000)
	w.refused(`{"id":3,"method":"tools/call","params":{"name":"a","arguments":{"a":"`+huge+`"}}}`, `"id":3`, "64 MiB")
	w.up(toolCall("1", "big"))
	w.down(answer("1", `"`+huge+`"`))
	w.refused(toolCall("2", "wipe"), "denied")
	testkit.NoError(t, w.recorder.Close())
	recorded.Expect(t, w.dir, "big:intent wipe:deny big:unknown")
}
