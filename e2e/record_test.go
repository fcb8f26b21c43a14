package e2e

import (
	"bytes"
	"context"
	"fmt"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"rlog/internal/retry"
	"rlog/internal/testkit"
	"rlog/internal/testkit/procs"
	"rlog/internal/testkit/recorded"
	"rlog/internal/testkit/rig"
	"rlog/internal/web/httpclient"
	"rlog/receipts"
	"rlog/receipts/committed"
	"rlog/recorder"
	"rlog/recorder/httpapi"
	"rlog/recorder/toolpolicy"
)

func listens(network, address string) bool {
	conn, err := net.Dial(network, address)
	return err == nil && conn.Close() == nil
}

// recordArgs returns the arguments of rlog record with contoso's key, the tests' policy and "state".
func (w *world) recordArgs(more ...string) []string {
	return slices.Concat([]string{"record"}, w.proxyArgs()[1:], []string{
		"--policy", w.write("policy.cedar", []byte(recorded.Policy)), "--approver-key", publicKey(recorded.Approver),
		"--clear", "booking_id=book:result.booking.id",
	}, more)
}

func (w *world) withRecorder(address string) *world {
	return w.withEnv("RLOG_RECORDER=" + address).withEnv("RLOG_RECORDER_TOKEN=" + string(w.read("state/.token")))
}

func (w *world) copyTestdata(path ...string) string {
	return w.write(path[len(path)-1], testkit.ReadFile(w.t, testdata(path...)))
}

func TestTheWrapperInsideAgentFrameworks(t *testing.T) {
	packages := agentPackages(t)
	w := newWorld(t)
	testkit.NoError(t, os.Symlink(packages, w.path("node_modules")))
	w.rlog(0, "record", "--wrapper", "typescript").prints("rlog.mjs", "rlog.d.mts")
	w.run(0, newNode(t), "node_modules/typescript/bin/tsc", "--strict", "--skipLibCheck", "--module", "nodenext",
		"--target", "es2022", "--types", "node", w.copyTestdata("wrappers", "agents.mts"))
	service := w.startRlog(w.recordArgs("--listen", "127.0.0.1:0")...)
	agent := w.withRecorder(service.URL)

	out := agent.run(0, newNode(t), "agents.mjs").prints(`ran: ["vercel","openai"]`, "flights to Oslo", "sold out")
	for _, told := range []string{"the call was denied", "is held as"} {
		if strings.Count(out.Stdout, told) != 2 {
			out.fatalf("both models should have been told %q", told)
		}
	}
	const calls = "book:intent book:ok book:intent book:error wipe:deny refund:hold"
	records := recorded.Expect(t, w.path("state"), calls+" search:intent search:ok "+calls)
	if got := recorded.Values(t, w.path("state"))(records[7], "result"); got != `"flights to Oslo"` {
		t.Errorf("the streaming tool's result is %s", got)
	}
	w.rlog(0, "reveal", "--where", "booking_id=BK-openai", "--field", "tool_context.conversation", "state").
		prints("chat-7").says("2 receipts")

	service.Stop()
	agent.run(0, newNode(t), "agents.mjs").prints("ran: []", "did not run: no recorder at")
}

// approver is a webhook's address, at which refunds under 600 are approved and the others rejected.
func (w *world) approver() (address string) {
	hook := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		var notice struct {
			Link string `json:"link"`
		}
		testkit.NoError(w.t, json.UnmarshalRead(r.Body, &notice))
		held := testkit.Must(recorder.ReadHeld(w.path("state"), filepath.Base(notice.Link)))
		if string(held.Fields.Value(committed.PartArgs+".amount")) < "600" {
			recorded.Approve(w.path("state"), held.ID())
		} else {
			testkit.NoError(w.t, recorded.Reject(w.path("state"), held.ID(), "too much"))
		}
	}))
	w.t.Cleanup(hook.Close)
	return hook.URL
}

func TestWrappersWaitForAVerdictOverASocket(t *testing.T) {
	w := newWorld(t)
	interpreter := python(t)
	w.rlog(0, "record", "--wrapper", "python")
	w.rlog(0, "record", "--wrapper", "javascript")
	w.rlog(2, "record", "--wrapper", "python").says("exists")
	w.rlog(2, w.recordArgs("--listen", "unix:state/socket")...).says("outside the state directory")
	args := w.recordArgs("--listen", "unix:socket", "--hold-for", "1m", "--webhook", w.approver(),
		"--console", "http://localhost:1")
	start := func() (kill func()) {
		service := w.command("rlog", args...)
		testkit.NoError(t, service.Start())
		kill = sync.OnceFunc(func() {
			testkit.NoError(t, service.Process.Kill())
			_ = service.Wait() // It was killed.
		})
		t.Cleanup(kill)
		rig.Eventually(t, "the recorder listens", func() bool { return listens("unix", w.path("socket")) })
		return kill
	}
	kill := start()
	agent := w.withRecorder("unix:socket")
	agent.run(0, "node", w.copyTestdata("wrappers", "waits.mjs")).
		prints("waits for a person's approval at http://localhost:1/held/", "refunded 501",
			"true: rlog: the call was rejected, and did not run: ada rejected it: too much")
	kill()
	tools := w.copyTestdata("wrappers", "tools.py")
	agent.run(0, interpreter, tools).prints("book did not run: no recorder at").omits("BK-", "wiped", "refunded")

	start() // The socket of the one that was killed is still there.
	agent.run(0, interpreter, tools).omits("wiped", "has no receipt").
		prints("['to', 'seats', 'password']", "BK-python7", "ValueError sold out", "Refused rlog: the call was denied",
			"waits for a person's approval", "refunded 502", "ada rejected it: too much")
	w.rlog(0, "reveal", "--where", "booking_id=BK-python3", "--field", "tool_args", "--field", "result", "state").
		prints(`"49.90"`, "tool_args.seats").omits("hunter2")
	records := recorded.Read(t, w.path("state"))
	if last := records[len(records)-1]; last.Tool() != "slow" || last.Outcome() != recorder.OutcomeUnknown ||
		last.Way() != recorder.WayWrapper {
		t.Errorf("the cancelled call ends as %s", last.Object)
	}
	w.rlog(0, "verify", "--signatures-only", "--key", publicKey(recorded.Agent), "state/receipts.jsonl")
}

func TestRecordEndsAsItsAgentDoes(t *testing.T) {
	w := newWorld(t)
	agent := func(script string) []string { return w.recordArgs("--", "sh", "-c", script) }
	w.rlog(7, agent("exit 7")...).says("reported no tool call")
	w.withEnv("http_proxy=unused").withEnv("no_proxy=intranet").withEnv("OTEL_BSP_SCHEDULE_DELAY=9").
		rlog(0, agent("echo $no_proxy $OTEL_TRACES_SAMPLER $OTEL_BSP_SCHEDULE_DELAY")...).
		prints("intranet,127.0.0.1 always_on 9")
	running := w.piped(agent("echo started; exec cat")...)
	testkit.Must(running.stdout.ReadString('\n'))
	running.end(syscall.SIGTERM, 128+int(syscall.SIGTERM))
}

func TestARecorderThatIsStoppingTakesResultsAndNoNewCall(t *testing.T) {
	w := newWorld(t)
	service := w.startRlog(w.recordArgs("--listen", "127.0.0.1:0")...)
	f := &fleet{world: w}
	running, _ := f.post(service.URL+"/v1/calls", `{"tool":"book"}`)
	stopped := make(chan int, 1)
	go func() { stopped <- service.Stop() }()
	rig.Eventually(t, "calls are refused", func() bool {
		reply, err := f.send(service.URL+"/v1/calls", `{"tool":"wipe"}`)
		return err != nil || reply.Status == http.StatusServiceUnavailable
	})
	_, taken := f.post(service.URL+"/v1/calls/"+running.CallID+"/result", `{"outcome":"ok","result":1}`)
	if code := <-stopped; code != 0 || !taken {
		t.Fatalf("the recorder ended with %d, and took the result: %v", code, taken)
	}
	w.rlog(0, "calls", "--tool", "book", "--outcome", "ok", "state").prints("1 call")
}

// A fleet is agents with recorders on one state directory, and what the agents were told.
type fleet struct {
	*world
	args []string

	mu sync.Mutex
	// ran holds the outcome that each call that was allowed is known to have on disk, or "".
	ran                map[string]recorder.Outcome
	refunds, approvals int
}

func (f *fleet) send(url, body string) (httpclient.Reply, error) {
	request := testkit.Must(http.NewRequest(http.MethodPost, url, strings.NewReader(body)))
	request.Header.Set("Authorization", "Bearer "+string(bytes.TrimSpace(f.read("state/.token"))))
	return httpclient.Do(http.DefaultClient, request, 1<<20)
}

func (f *fleet) post(url, body string) (answer httpapi.Answer, ok bool) {
	reply, err := f.send(url, body)
	if err != nil {
		return answer, false
	}
	if reply.Status >= 300 || (len(reply.Body) > 0 && json.Unmarshal(reply.Body, &answer) != nil) {
		f.t.Errorf("%s: %v", url, reply.Unexpected())
	}
	return answer, true
}

// call reports whether the recorder still lives.
func (f *fleet) call(url, tool string) bool {
	answer, lives := f.post(url+"/v1/calls", fmt.Sprintf(`{"tool":%q,"args":{"amount":500}}`, tool))
	if answer.Decision != toolpolicy.Allow {
		return lives
	}
	_, lives = f.post(url+"/v1/calls/"+answer.CallID+"/result", `{"outcome":"ok","result":1}`)
	f.mu.Lock()
	defer f.mu.Unlock()
	f.ran[answer.CallID] = ""
	if lives {
		f.ran[answer.CallID] = recorder.OutcomeOK
	}
	if tool == "refund" {
		f.refunds++
	}
	return lives
}

// live starts a recorder, and kills it after a number of calls and a moment.
func (f *fleet) live(random *rand.Rand) {
	service := testkit.Must(procs.Start(f.command("rlog", f.args...)))
	defer service.Kill()
	calls := 4 + random.IntN(12)
	moment := time.Duration(random.IntN(8000)) * time.Microsecond
	for i := 0; f.call(service.URL, []string{"refund", "book"}[i%2]); i++ {
		if i == calls {
			time.AfterFunc(moment, service.Kill)
		}
	}
}

// approve approves each held call once, until ctx ends.
func (f *fleet) approve(ctx context.Context) {
	seen := map[string]bool{}
	for retry.Sleep(ctx, 2*time.Millisecond) == nil {
		ids, _ := recorder.HeldIDs(f.path("state"))
		for _, id := range ids {
			if !seen[id] && recorded.TryApprove(f.path("state"), id) == nil {
				seen[id] = true
				f.approvals++
			}
		}
	}
}

func TestKillsOfEightRecordersOnOneState(t *testing.T) {
	const processes, lives = 8, 4
	w, _ := newWorld(t).witnessedLog()
	w.rlog(0, "key", "add", "--log", "log", "--member", recorded.Agent, "--role", "approver",
		publicKey(recorded.Approver))
	f := &fleet{world: w, args: w.recordArgs("--listen", "127.0.0.1:0"), ran: map[string]recorder.Outcome{}}
	ctx, stop := context.WithCancel(t.Context())
	var approving, agents sync.WaitGroup
	approving.Go(func() { f.approve(ctx) })
	for i := range processes {
		agents.Go(func() {
			random := rand.New(rand.NewPCG(19, uint64(i)))
			for range lives {
				f.live(random)
			}
		})
	}
	agents.Wait()
	stop()
	approving.Wait()
	if code := w.startRlog(f.args...).Stop(); code != 0 { // One process finishes and sends all the chains.
		t.Fatalf("the last recorder exits with %d", code)
	}

	outcomes := map[string]recorder.Outcome{}
	used := map[receipts.Hash]bool{}
	chains := testkit.Must(recorder.Chains(w.path("state")))
	for _, chain := range chains {
		for _, record := range recorded.ReadChain(t, w.path("state"), chain) {
			if record.Phase() != recorder.PhaseRefusal {
				outcomes[record.CallID()] = record.Outcome()
			}
			if record.Phase() == recorder.PhaseIntent && record.Tool() == "refund" {
				if used[record.Root()] {
					t.Errorf("the approval %s served twice", record.ApprovalRef())
				}
				used[record.Root()] = true
			}
		}
	}
	for id, known := range f.ran {
		if outcomes[id] == "" || (known != "" && outcomes[id] != known) {
			t.Errorf("the call %s ran with the outcome %q, and its chain says %q", id, known, outcomes[id])
		}
	}
	if f.refunds < 3 || f.refunds > f.approvals || len(chains) < 2 || len(chains) > processes+1 {
		t.Errorf("%d refunds ran on %d approvals, in %d chains", f.refunds, f.approvals, len(chains))
	}
	w.auditState(0, "--policy", "policy.cedar").prints("HOLDS")
	t.Logf("%d calls ran; %d refunds on %d approvals; %d chains", len(f.ran), f.refunds, f.approvals, len(chains))
}
