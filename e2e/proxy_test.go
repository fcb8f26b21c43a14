package e2e

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"rlog/internal/testkit"
	"rlog/internal/testkit/keyring"
	"rlog/internal/testkit/procs"
	"rlog/internal/testkit/recorded"
	"rlog/recorder"
)

// answeringServer notes each call in the file "forwarded", and gives it an empty result.
var answeringServer = []string{
	"--",
	"sh",
	"-c",
	`tee -a forwarded | while read -r line; do echo "${line%%,*},\"result\":{}}"; done`,
}

func mcpCall(id int, tool, args string) []byte {
	return fmt.Appendf(nil, `{"id":%d,"jsonrpc":"2.0","method":"tools/call","params":{"name":%q,"arguments":%s}}`+"\n",
		id, tool, args)
}

// proxyArgs returns the arguments of a proxy with contoso's key and the state directory "state".
func (w *world) proxyArgs(more ...string) []string {
	return append(
		[]string{"proxy", "--key", w.write("contoso.key", testkit.Key(recorded.Agent).JWK()), "--state", "state"},
		more...)
}

// proxied sends calls through one run of a proxy for answeringServer.
func (w *world) proxied(calls []byte, flags ...string) outcome {
	w.t.Helper()
	return w.withStdin(calls).rlog(0, w.proxyArgs(slices.Concat(flags, answeringServer)...)...)
}

// witnessedLog starts a log with contoso as a member, and returns the world as that member has it.
func (w *world) witnessedLog() (*world, *procs.Server) {
	w.initLog("log", w.witnesses(1)...)
	server := w.serve("rlog", "--log", "log")
	return w.withToken(w.member("log", recorded.Agent)).withEnv("RLOG_LOG=" + server.URL), server
}

// auditState audits the receipts in "state", which only the proxy has sent to the log.
func (w *world) auditState(code int, flags ...string) outcome {
	w.t.Helper()
	if !w.exists("trust") {
		w.rlog(0, "trust", "--log", "log", "--out", "trust")
	}
	return w.rlog(code, append([]string{"audit", "--log", "log", "--trust", "trust", "state"}, flags...)...)
}

func TestOfficialTypeScriptClientAndServerThroughTheProxy(t *testing.T) {
	packages := os.Getenv("RLOG_TEST_MCP")
	if packages == "" {
		testkit.Missing(t, "RLOG_TEST_MCP, which .ci/install.d/mcp.sh sets,")
	}
	w, _ := newWorld(t).witnessedLog()
	w.write("files/lines.txt", []byte(strings.Repeat("a line\n", 30)))
	w.write("files/large.txt", bytes.Repeat([]byte("0123456789abcdef"), 4<<20/16)) // The server sends it twice.
	modules := filepath.Join(packages, "node_modules")
	server := []string{
		"node",
		filepath.Join(modules, "@modelcontextprotocol", "server-filesystem", "dist", "index.js"),
		w.path("files"),
	}
	client := []string{filepath.Join(testkit.Root(), "e2e", "testdata", "mcp_client.cjs"), w.path("files")}
	node := w.withEnv("NODE_PATH=" + modules)

	direct := node.run(0, "node", slices.Concat(client, server)...).prints("Zürich 🚀", `"isError":true`, `"large":true`)
	through := node.run(0, "node", slices.Concat(client, []string{"rlog"}, w.proxyArgs("--"), server)...)
	if through.Stdout != direct.Stdout {
		through.fatalf("the results differ from those without the proxy: %.4000s", direct.Stdout)
	}
	w.auditState(0).prints("52 logged, 52 shown", "HOLDS").omits("outcome-unknown")
	w.rlog(0, "reveal", "--value", "result="+w.write("quote", []byte("a line\na line\na line\n")), "--out",
		"quote.json", "state").prints("1 receipt")
}

func TestGoClientAndServerThroughProxiesOnBothSides(t *testing.T) {
	w, _ := newWorld(t).witnessedLog()
	type booking struct {
		ID string `json:"booking_id"`
	}
	server := mcp.NewServer(&mcp.Implementation{Name: "airline"}, nil)
	mcp.AddTool(server, &mcp.Tool{Name: "book"},
		func(ctx context.Context, r *mcp.CallToolRequest, b booking) (*mcp.CallToolResult, booking, error) {
			if b.ID == "BK-0" {
				return nil, b, fmt.Errorf("%s is sold out", b.ID)
			}
			return nil, b, r.Session.NotifyProgress(ctx,
				&mcp.ProgressNotificationParams{ProgressToken: "p", Progress: 1})
		})
	modes := map[string]*mcp.StreamableHTTPOptions{
		"streams":   {},
		"json":      {JSONResponse: true},
		"stateless": {Stateless: true},
	}
	bookAll := func(url, mode string, count int) (results string) {
		session := testkit.Must(mcp.NewClient(&mcp.Implementation{Name: "agency"}, nil).
			Connect(t.Context(), &mcp.StreamableClientTransport{Endpoint: url}, nil))
		defer session.Close()
		results = string(testkit.Must(json.Marshal(testkit.Must(session.ListTools(t.Context(), nil)),
			json.Deterministic(true))))
		for i := range count {
			id := fmt.Sprint("BK-", strings.Repeat(mode, i), i)
			result := testkit.Must(session.CallTool(t.Context(),
				&mcp.CallToolParams{Name: "book", Arguments: booking{id}}))
			results += string(testkit.Must(result.MarshalJSON()))
		}
		return results
	}
	start := func(w *world, args ...string) *procs.Server {
		proxy := testkit.Must(procs.Start(w.command("rlog",
			append(args, "--listen", "127.0.0.1:0", "--clear", "booking_id")...)))
		t.Cleanup(proxy.Kill)
		return proxy
	}
	w.write("airline.key", testkit.Key("airline").JWK())
	for mode, options := range modes {
		upstream := httptest.NewServer(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server },
			options))
		t.Cleanup(upstream.Close)
		toolSide := start(w.withEnv("RLOG_LOG="), "proxy", "--key", "airline.key", "--state", "airline", "--upstream",
			upstream.URL)
		callerSide := start(w, w.proxyArgs("--upstream", toolSide.URL)...)
		got := bookAll(callerSide.URL, mode, 3)
		want := bookAll(upstream.URL, mode, 3)
		if got != want || !strings.Contains(got, "sold out") {
			t.Errorf("%s: got %s\nwant %s", mode, got, want)
		}
		if callerSide.Stop() != 0 || toolSide.Stop() != 0 {
			t.Errorf("%s: a proxy failed: %s%s", mode, callerSide.Output(), toolSide.Output())
		}
	}
	w.auditState(0).prints("18 logged, 18 shown", "HOLDS").omits("outcome-unknown")
	// The two sides' salts differ, so they are compared on the values behind them.
	keys := []string{"reconcile", "--key", publicKey(recorded.Agent), "--key", publicKey("airline")}
	w.rlog(0, append(keys, "state", "airline")...).prints("6 values of booking_id agree", "outcome, tool_args, result")
	w.proxied(mcpCall(1, "book", `{"booking_id":"BK-elsewhere"}`))
	w.rlog(1, append(keys, "state", "airline")...).prints(`only-left: booking_id "BK-elsewhere"`)
	w.rlog(2, w.proxyArgs("--upstream", "file:///x")...).says("http://")
}

var forwardedNumber = regexp.MustCompile(`"n":(\d+)`)

// checkForwardedHaveReceipts checks that each call which the server got has an intent and a result.
func (w *world) checkForwardedHaveReceipts() (forwarded int) {
	w.t.Helper()
	phases := map[string][]recorder.Phase{}
	for _, record := range recorded.Read(w.t, w.path("state")) {
		n, _ := record.Field("n")
		phases[n] = append(phases[n], record.Phase())
	}
	for _, match := range forwardedNumber.FindAllSubmatch(w.read("forwarded"), -1) {
		forwarded++
		if !slices.Equal(phases[string(match[1])], []recorder.Phase{recorder.PhaseIntent, recorder.PhaseResult}) {
			w.t.Errorf("call %s was forwarded, and has the receipts %v", match[1], phases[string(match[1])])
		}
	}
	return forwarded
}

func TestKillsAndAStoppedLogLoseNoReceipt(t *testing.T) {
	w, log := newWorld(t).witnessedLog()
	random := rand.New(rand.NewPCG(6, 18))
	n := 0
	for round := range 12 {
		switch round {
		case 4:
			log.Stop()
		case 9:
			w.serve("rlog", "--log", "log", "--listen", hostPort(log))
		}
		proxy := w.command("rlog", w.proxyArgs(append([]string{"--clear", "n"}, answeringServer...)...)...)
		proxy.Stdin = nil
		calls := testkit.Must(proxy.StdinPipe())
		answers := bufio.NewScanner(testkit.Must(proxy.StdoutPipe()))
		proxy.Stderr = io.Discard // Wait then waits for the server too.
		testkit.NoError(t, proxy.Start())
		// Eight calls are kept under way, each at its own stage, when the kill comes.
		for sent := range 8 + random.IntN(60) {
			n++
			testkit.Must(calls.Write(mcpCall(n, "book", fmt.Sprintf(`{"n":%d}`, n))))
			if sent >= 8 && (!answers.Scan() || !strings.Contains(answers.Text(), `"result"`)) {
				t.Fatalf("round %d: the answer is %q", round, answers.Text())
			}
		}
		testkit.NoError(t, proxy.Process.Kill())
		_ = proxy.Wait()
	}
	w.proxied(nil)
	if forwarded := w.checkForwardedHaveReceipts(); forwarded < n-12*8 {
		t.Errorf("only %d of %d calls were forwarded", forwarded, n)
	}
	w.auditState(0).prints("outcome-unknown", "HOLDS")
}

func TestAFullDiskRefusesCalls(t *testing.T) {
	w := newWorld(t)
	limited := append([]string{"-c", `ulimit -f 40 && exec rlog "$@"`, "sh"},
		w.proxyArgs(append([]string{"--clear", "n"}, answeringServer...)...)...)
	proxy := w.command("sh", limited...)
	proxy.Stdin = nil
	calls := testkit.Must(proxy.StdinPipe())
	answers := bufio.NewScanner(testkit.Must(proxy.StdoutPipe()))
	testkit.NoError(t, proxy.Start())
	refused := 0
	for n := range 60 {
		// The first call overfills the values, and the later ones the chain.
		padding := strings.Repeat("x", 50_000*max(1-n, 0))
		testkit.Must(calls.Write(mcpCall(n, "book", fmt.Sprintf(`{"n":%d,"padding":%q}`, n, padding))))
		answers.Scan()
		if strings.Contains(answers.Text(), "could not be stored") {
			refused++
		}
	}
	calls.Close()
	_ = proxy.Wait() // It fails if a result is still to be stored.
	w.proxied(nil)
	if forwarded := w.checkForwardedHaveReceipts(); forwarded == 0 || refused < 2 || forwarded+refused != 60 {
		t.Errorf("of 60 calls, %d were forwarded and %d refused", forwarded, refused)
	}
}

func TestTheServerInheritsNoSecretAndItsFailureShows(t *testing.T) {
	w := newWorld(t)
	const token = "rlog_0123456789abcdef"
	member := w.withToken(token).withEnv("COPY=Bearer " + token).withEnv("KEY=" + w.path("contoso.key")).
		withEnv("KEPT=yes")
	member.rlog(0, w.proxyArgs("--", "env")...).prints("KEPT=yes").omits(token, "contoso.key", "RLOG_")
	agent := keyring.Start()
	defer agent.Close()
	w.withEnv("SSH_AUTH_SOCK="+agent.Socket).rlog(0, "proxy", "--key", "ssh-agent:"+agent.Fingerprint, "--state",
		"other", "--", "env").prints("PATH=").omits(agent.Socket)
	w.rlog(2, w.proxyArgs("--", "sh", "-c", "echo broken >&2; exit 7")...).says("broken", "exit status 7")
	w.rlog(2, w.proxyArgs("--", "./absent")...).says("cannot start the server")
	w.rlog(2, w.proxyArgs()...).says("--upstream")
}

func TestPolicyApprovalAndTheirAudit(t *testing.T) {
	w := newWorld(t)
	w.initLog("log", w.witnesses(1)...)
	w.member("log", recorded.Agent)
	w.rlog(0, "key", "add", "--log", "log", "--member", recorded.Agent, "--role", "approver",
		publicKey(recorded.Approver))
	w.write("ada.key", testkit.Key(recorded.Approver).JWK())
	flags := []string{
		"--log",
		"log",
		"--policy",
		w.write("p.cedar", []byte(recorded.Policy)),
		"--approver-key",
		publicKey(recorded.Approver),
	}
	refund := func(id int) []byte { return mcpCall(id, "refund", `{"amount":500,"note":"pay\u001b[2J me"}`) }

	w.proxied(slices.Concat(mcpCall(1, "refund", `{"amount":5}`), mcpCall(2, "wipe", "{}"), refund(3)), flags...).
		prints("was denied", "is held as")
	id, _, _ := strings.Cut(w.rlog(0, "approve", "--state", "state").only(), " ")
	w.withStdin([]byte("no\n")).rlog(1, "approve", "--state", "state", "--key", "ada.key", id).says("not approved")
	w.proxied(refund(1), flags...).prints("is held as " + id)
	w.withStdin([]byte("yes\r\n")).rlog(0, "approve", "--state", "state", "--key", "ada.key", id).
		says(`"refund"`, `"tool_args.amount": 500`, `pay\u001b[2J me`).omits("\x1b")
	w.proxied(slices.Concat(refund(1), refund(2)), flags...).prints(`{"id":1,"result":{}}`, "is held as").omits(id)
	got := bytes.Count(w.read("forwarded"), []byte(`"amount":500`))
	if got != 1 || bytes.Contains(w.read("forwarded"), []byte("wipe")) {
		t.Errorf("the server got %s", w.read("forwarded"))
	}

	w.rlog(0, "verify", "--key", publicKey(recorded.Agent), "--approver-key", publicKey(recorded.Approver), "state").
		prints("10 receipts")
	w.auditState(0, "--policy", "p.cedar").prints("the policy was followed", "6 recorded calls")
	stricter := w.write("stricter.cedar", []byte(strings.Replace(recorded.Policy, "100", "1", 1)))
	w.auditState(1, "--policy", stricter).prints(`receipts.jsonl:1: decision-differs`,
		`got the decision "allow", but the policy says "hold"`).omits("was followed")

	// An auditor elsewhere has the receipts, and only what the member opens.
	w.rlog(0, "reveal", "--field", "tool_args", "--out", "args.json", "state/receipts.jsonl")
	testkit.NoError(t, os.Remove(w.path("state/.receipts.jsonl.values")))
	w.auditState(3, "--policy", "p.cedar").prints("values-not-kept").omits("was followed")
	w.auditState(0, "--policy", "p.cedar", "--values", "args.json").prints("the policy was followed")
}

func TestApproveSignsAnyAction(t *testing.T) {
	w := newWorld(t)
	w.write("ada.key", testkit.Key(recorded.Approver).JWK())
	w.write("action.json",
		[]byte("\uFEFF{\"action_type\":\"refund\",\r\n\"params\":{\"to\":\"a\u202eb\",\"amount\":12.50}}"))
	approve := []string{
		"approve", "--key", "ada.key", "--policy-version", "v3", "--out", "approval.json", "action.json",
	}
	w.rlog(1, approve...).says(`"amount": 12.5`, "a<U+202E>b", "not approved")
	w.rlog(0, append(approve, "--yes")...)
	w.rlog(0, "verify", "--approver-key", publicKey(recorded.Approver), "--policy-version", "v3", "approval.json").
		prints("HOLDS")
	w.rlog(2, append(approve, "--yes")...).says("exists")
	w.rlog(2, "approve", "--key", "ada.key", "--yes", "action.json").says("--policy-version is required")
	w.rlog(2, "approve", "--key", "ada.key", "--policy-version", "v3", "--yes",
		w.write("twice.json", []byte(`{"a":1,"a":2}`))).says("repeated member")
}

func TestAnEditedMemoryIsNamed(t *testing.T) {
	w := newWorld(t)
	const host, onCall = `{"memory_id":"m-1",` +
		`"text":"The database is db-prod-01."}`, `{"memory_id":"m-2","text":"Maria is on call."}`
	w.proxied(slices.Concat(mcpCall(1, "remember", host), mcpCall(2, "remember", onCall)))
	reconcile := []string{"reconcile", "--key", publicKey(recorded.Agent), "--on", "memory_id",
		"--write-tool", "remember", "state", "store.jsonl"}
	w.write("store.jsonl", []byte(onCall+"\n"+host))
	w.rlog(0, reconcile...).prints("2 values of memory_id agree, comparing text")
	w.write("store.jsonl", bytes.Replace(w.read("store.jsonl"), []byte("db-prod-01"), []byte("db-other-07"), 1))
	w.rlog(1, reconcile...).prints(`store.jsonl:2: memory-edited: memory "m-1"`, "db-other-07", "db-prod-01").
		omits(`"m-2"`)
}

func TestAHeldCallCanBeApprovedElsewhereOrErased(t *testing.T) {
	w := newWorld(t)
	w.write("ada.key", testkit.Key(recorded.Approver).JWK())
	flags := []string{
		"--policy",
		w.write("p.cedar", []byte(recorded.Policy)),
		"--approver-key",
		publicKey(recorded.Approver),
	}
	w.proxied(slices.Concat(mcpCall(1, "refund", `{"amount":500,"booking_id":"Ada L"}`),
		mcpCall(2, "refund", `{"amount":600}`)), flags...)
	w.initLog("log")
	w.member("log", recorded.Agent)
	w.rlog(0, "add", "--log", "log", "state")
	w.rlog(0, "erase", "--log", "log", "--where", "booking_id=Ada L", "state/receipts.jsonl")
	w.run(1, "grep", "-r", "Ada L", "state")

	id, _, _ := strings.Cut(w.rlog(0, "approve", "--state", "state").only(), " ")
	w.rlog(0, "approve", "--state", "state", "--export", "--out", "call.json", id)
	w.write("edited.json", bytes.Replace(w.read("call.json"), []byte(`"value": 600`), []byte(`"value": 6`), 1))
	w.rlog(2, "approve", "--key", "ada.key", "--yes", "edited.json").says("not what the receipt commits to")
	w.rlog(0, "approve", "--key", "ada.key", "--yes", "--out", "state/.held/"+id+".approval", "call.json").
		says(`"tool_args.amount": 600`)
	w.proxied(mcpCall(1, "refund", `{"amount":600}`), flags...).prints(`{"id":1,"result":{}}`)
}

func TestAFullDiskUnderParallelCallsLeavesTheChainWhole(t *testing.T) {
	w := newWorld(t)
	var calls []byte
	for n := range 400 {
		calls = append(calls, mcpCall(n, "book", fmt.Sprintf(`{"n":%d}`, n))...)
	}
	for _, blocks := range []string{"100", "300", "500"} {
		limited := append([]string{"-c", `ulimit -f $0 && exec rlog "$@"`, blocks},
			w.proxyArgs("--", "sed", "-u", `s/"method".*/"result":{}}/`)...)
		result := testkit.Must(procs.Run(w.withStdin(calls).command("sh", limited...)))
		intents := 0
		for _, record := range recorded.Read(t, w.path("state")) {
			if record.Phase() == recorder.PhaseIntent {
				intents++
			}
		}
		if refused := strings.Count(result.Stdout, "could not be stored"); refused == 0 || intents+refused != 400 {
			t.Errorf("with room for %s blocks, %d calls have intents and %d were refused", blocks, intents, refused)
		}
		testkit.NoError(t, os.RemoveAll(w.path("state")))
	}
}
