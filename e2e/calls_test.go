package e2e

import (
	"bufio"
	"bytes"
	"encoding/csv"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"rlog/internal/testkit"
	"rlog/internal/testkit/recorded"
)

type listedCall struct {
	ID       string `json:"id"`
	Tool     string `json:"tool"`
	Outcome  string `json:"outcome"`
	Approver string `json:"approver"`
	Verified bool   `json:"verified"`
	Sealed   bool   `json:"sealed"`
}

func (w *world) listCalls(code int, args ...string) (listed []listedCall) {
	w.t.Helper()
	for line := range strings.Lines(w.rlog(code, append([]string{"calls", "--json"}, args...)...).Stdout) {
		var call listedCall
		testkit.NoError(w.t, json.Unmarshal([]byte(line), &call))
		listed = append(listed, call)
	}
	return listed
}

func TestCallsListsWhatTheProxyRecorded(t *testing.T) {
	w := newWorld(t)
	policy := []string{
		"--policy", w.write("p.cedar", []byte(recorded.Policy)), "--approver-key", publicKey(recorded.Approver),
	}
	keys := []string{"--key", publicKey(recorded.Agent), "--approver-key", publicKey(recorded.Approver), "state"}
	w.proxied(nil)
	w.rlog(0, "calls", "state").prints("no calls")

	refund := mcpCall(3, "refund", `{"amount":250}`)
	w.proxied(slices.Concat(mcpCall(1, "=book", `{"to":"a\u001b[2Jb"}`), mcpCall(2, "wipe", `{}`), refund), policy...)
	held, _, _ := strings.Cut(w.rlog(0, "approve", "--state", "state").Stdout, " ")
	recorded.Approve(w.path("state"), held)
	w.proxied(refund, policy...)

	listed := w.listCalls(0, keys...)
	if len(listed) != 3 || listed[1].Outcome != "denied" ||
		listed[2] != (listedCall{listed[2].ID, "refund", "ok", "ada", true, false}) {
		t.Fatalf("%+v", listed)
	}
	w.rlog(0, append([]string{"calls"}, keys...)...).prints("3 calls, verified", `a\u001b[2Jb`).omits("\x1b")
	w.rlog(0, "calls", "--since", "yesterday", "--where", "amount=250", "state").prints("1 call, NOT VERIFIED")
	w.rlog(0, "calls", "--until", "yesterday", "state").prints("no calls")
	w.rlog(3, "calls", "--key", publicKey(recorded.Agent), "state").prints("of which 1 NOT VERIFIED")
	w.rlog(1, "calls", "--key", publicKey("another"), "--last", "1", "--outcome", "denied", "state").prints("wipe")
	w.rlog(0, "calls", "--call", listed[2].ID[:10], "state").
		prints(`"amount": 250`, "held for", "approved by ada", "done")
	w.rlog(1, "calls", "--call", "NOSUCHCALL", "state").prints("no-match")
	w.rlog(2, "calls", "--day", "monday", "state").says("--day", "yesterday")
	w.rlog(2, "calls", "nowhere").prints("nowhere", "INCOMPLETE")
	rows := testkit.Must(csv.NewReader(strings.NewReader(w.rlog(0, "calls", "--csv", "state").Stdout)).ReadAll())
	if len(rows) != 4 || rows[1][2] != "'=book" || rows[3][10] != `{"amount":250}` {
		t.Errorf("%q", rows)
	}

	follower := w.command("rlog", "calls", "--json", "--last", "1", "--follow", "state")
	out := bufio.NewReader(testkit.Must(follower.StdoutPipe()))
	testkit.NoError(t, follower.Start())
	defer time.AfterFunc(time.Minute, func() { _ = follower.Process.Kill() }).Stop()
	first, _ := out.ReadString('\n')
	w.proxied(mcpCall(4, "later", `{}`))
	second, _ := out.ReadString('\n')
	testkit.NoError(t, follower.Process.Signal(syscall.SIGINT))
	if err := follower.Wait(); err != nil || !strings.Contains(first, "refund") ||
		!strings.Contains(second, `"tool":"later","outcome":"ok"`) {
		t.Errorf("%v: %s%s", err, first, second)
	}

	w.rlog(0, "erase", "--no-log", "--tool", "refund", "--outcome", "ok", "state").prints("erased the values of 2")
	w.rlog(0, "calls", "--text", "250", "state").prints("not searched: 1 call", "no calls")
}

func TestProveRevealAndEraseTakeTheFiltersOfCalls(t *testing.T) {
	w, _ := newWorld(t).witnessedLog()
	var input []byte
	for i, age := range []int{400, 200, 1} {
		input = fmt.Appendf(input,
			`{"tool_name":"book","timestamp":%q,"tool_args":{"guest":"GUEST-%d"},"result":1}`+"\n",
			time.Now().AddDate(0, 0, -age).UTC().Format(time.RFC3339), i)
	}
	key := w.write("key", testkit.Key(recorded.Agent).JWK())
	w.withStdin(input).rlog(0, "sign", "--key", key, "--out", "r.jsonl", "-")
	w.rlog(0, "add", "r.jsonl")
	w.rlog(0, "trust", "--log", "log", "--out", "trust")

	w.rlog(0, "prove", "--since", "300d", "--until", "30d", "--reveal", "guest", "--out", "p.json", "r.jsonl")
	w.rlog(0, "verify", "--trust", "trust", "p.json").prints("GUEST-1").omits("GUEST-0", "GUEST-2")
	w.rlog(0, "calls", "--trust", "trust", "p.json").prints("1 call, verified")
	w.rlog(1, "prove", "--tool", "refund", "--out", "none.json", "r.jsonl").prints("no-match")
	w.rlog(0, "reveal", "--where", "guest=GUEST-2", "--field", "guest", "r.jsonl").prints("GUEST-2").omits("GUEST-1")

	w.rlog(2, "erase", "--until", "6m", "r.jsonl").says("months")
	w.rlog(0, "erase", "--until", "183d", "r.jsonl").prints("erased the values of 2 receipts", "the log has recorded")
	w.rlog(0, "erase", "--until", "183d", "r.jsonl").prints("nothing to erase")
	if left := regexp.MustCompile(`GUEST-\d`).FindAllString(string(w.read(".r.jsonl.values")), -1); len(left) != 1 {
		t.Errorf("the store has %q", left)
	}
	if listed := w.listCalls(0, "--trust", "trust", "r.jsonl"); !listed[1].Sealed || listed[2].Sealed {
		t.Errorf("%+v", listed)
	}
}

func TestSignKeepsBulkAndErrorsOutOfTheClear(t *testing.T) {
	w := newWorld(t)
	key := w.write("key", testkit.Key(recorded.Agent).JWK())
	call := func(members string) []byte { return []byte(`{"tool_name":"login","tool_args":{},` + members + "}\n") }
	for _, members := range []string{
		`"result":1,"headers":{"password":"hunter2"}`, `"result":1,"argv":["hunter2"]`,
		`"result":1,"password":"hunter2"`, `"result":1,"X-Api-Key":"hunter2"`, `"result":1,"error":"not hunter2"`,
		`"result":1,"log":"hunter2` + strings.Repeat(".", 250) + `"`,
	} {
		w.withStdin(call(members)).rlog(1, "sign", "--key", key, "-").says("in-the-clear", "--clear").omits("hunter2")
	}
	w.withStdin(call(`"result":1,"recorded_by":"proxy"`)).rlog(1, "sign", "--key", key, "-").says("only a recorder")

	input := slices.Concat(call(`"error":{"message":"bad password hunter2"}`), call(`"outcome":"not_run"`),
		call(`"user":"ada"`), call(`"result":1,"tags":["a"]`), call(`"result":null,"error":"hunter2"`),
		call(`"result":1,"error":"","max_tokens":7`))
	w.withStdin(input).rlog(0, "sign", "--key", key, "--clear", "tags", "--out", "r.jsonl", "-").
		says(`In the clear, for all who get a receipt: "outcome", "user", "tags"`)
	if bytes.Contains(w.read("r.jsonl"), []byte("hunter2")) {
		t.Error("the error is in the clear")
	}
	var outcomes []string
	for _, listed := range w.listCalls(0, "--key", publicKey(recorded.Agent), "r.jsonl") {
		outcomes = append(outcomes, listed.Outcome)
	}
	if got := strings.Join(outcomes, " "); got != "error not_run unknown unstated error unstated" {
		t.Error(got)
	}
	w.rlog(0, "reveal", "--outcome", "error", "--field", "result.error", "r.jsonl").prints("bad password")
}
