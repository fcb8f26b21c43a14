package e2e

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"rlog/internal/testkit"
	"rlog/internal/testkit/recorded"
	"rlog/internal/testkit/rig"
	"rlog/receipts"
)

// A piped is a running rlog whose stdin stays open.
type piped struct {
	t       *testing.T
	command *exec.Cmd
	stdin   io.WriteCloser
	stdout  *bufio.Reader
	stderr  string // the file
}

func (w *world) piped(args ...string) *piped {
	p := &piped{t: w.t, command: w.command("rlog", args...), stderr: filepath.Join(w.t.TempDir(), "stderr")}
	stderr := testkit.Must(os.Create(p.stderr))
	defer stderr.Close()
	p.command.Stdin = nil
	p.command.Stderr = stderr
	p.stdin = testkit.Must(p.command.StdinPipe())
	p.stdout = bufio.NewReader(testkit.Must(p.command.StdoutPipe()))
	testkit.NoError(w.t, p.command.Start())
	w.t.Cleanup(func() { _ = p.command.Process.Kill() })
	return p
}

func (p *piped) send(text []byte) { testkit.Must(p.stdin.Write(text)) }

func (p *piped) said() string { return string(testkit.ReadFile(p.t, p.stderr)) }

// end sends a signal, or closes stdin if that is nil. It returns the rest of stdout.
func (p *piped) end(signal os.Signal, code int) string {
	p.t.Helper()
	if signal == nil {
		p.stdin.Close()
	} else {
		testkit.NoError(p.t, p.command.Process.Signal(signal))
	}
	rest := testkit.Must(io.ReadAll(p.stdout))
	_ = p.command.Wait() // The exit code says how it went.
	if got := p.command.ProcessState.ExitCode(); got != code {
		p.t.Fatalf("%s: exit code %d, want %d: %s%s", p.command.Args[1], got, code, rest, p.said())
	}
	return string(rest)
}

// ran makes a call through a proxy for answeringServer, and reports whether it ran.
func (p *piped) ran(id int) bool {
	p.send(mcpCall(id, "book", "{}"))
	return strings.Contains(testkit.Must(p.stdout.ReadString('\n')), `"result":{}`)
}

func numberedCalls(from, to int) (text []byte) {
	for i := from; i <= to; i++ {
		text = fmt.Appendf(text,
			`{"tool_name":"book","booking_id":"BK-%d","tool_args":{"to":"LHR"},"result":"ok"}`+"\n", i)
	}
	return text
}

func (w *world) signArgs(out, input string) []string {
	return []string{"sign", "--key", w.write("contoso.key", testkit.Key(recorded.Agent).JWK()), "--out", out, input}
}

func linesIn(path string) int {
	text, _ := os.ReadFile(path) // A file that is not there yet has none.
	return bytes.Count(text, []byte("\n"))
}

// expectEachOnce checks that a chain verifies, and has the receipts of numberedCalls(1, count).
func (w *world) expectEachOnce(path string, count int) {
	w.t.Helper()
	w.rlog(0, "verify", "--key", publicKey(recorded.Agent), path)
	seen := 0
	for item := range receipts.ReadBytes("", testkit.ReadFile(w.t, path)) {
		seen++
		if !bytes.Contains(item.JSON, fmt.Appendf(nil, `"BK-%d"`, seen)) {
			w.t.Fatalf("receipt %d is %s", seen, item.JSON)
		}
	}
	if seen != count {
		w.t.Fatalf("there are %d receipts for %d calls", seen, count)
	}
}

func TestSignFollowsAPipeAndLosesNothingWhenTerminated(t *testing.T) {
	w := newWorld(t)
	out := w.path("r.jsonl")
	sign := w.piped(w.signArgs(out, "-")...)
	for i := 1; i <= 2; i++ {
		sign.send(numberedCalls(i, i))
		rig.Eventually(t, "the line is signed", func() bool { return linesIn(out) == i })
	}
	sign.send(numberedCalls(3, 3000))
	sign.end(syscall.SIGTERM, 0)
	w.expectEachOnce(out, 3000)

	w.withStdin(numberedCalls(2991, 3001)).rlog(0, w.signArgs(out, "-")...).says("Passed over 10 calls")
	w.expectEachOnce(out, 3001)
}

func TestAddFollowsAPipeAndLosesNothingWhenTerminated(t *testing.T) {
	w := newWorld(t)
	w.initLog("log", w.witnesses(1)...)
	w.member("log", recorded.Agent)
	chain := testkit.Bookings(testkit.Signer(recorded.Agent), "BK", 2000)
	add := w.piped("add", "--keep", "--log", "log", "-")
	add.send(testkit.Lines(chain[0], []byte(`{"not":"a receipt"}`)))
	rig.Eventually(t,
		"the bad line is named", func() bool { return strings.Contains(add.said(), "stdin:2: not logged") })
	// The directory is free while the pipe is quiet.
	w.withStdin(chain[0]).rlog(0, "add", "--log", "log", "-").prints("found 1 in the log already")
	add.send(testkit.Lines(chain[1:]...))
	report := add.end(syscall.SIGTERM, 1)
	if !strings.Contains(report, "added 2,000 receipts") || !strings.Contains(report, "witnessed by") {
		t.Errorf("add printed %s", report)
	}
}

func TestSignIsResumedAfterEachSignal(t *testing.T) {
	const count = 30000
	w := newWorld(t)
	out := w.path("r.jsonl")
	args := w.signArgs(out, w.write("calls.jsonl", numberedCalls(1, count)))
	for signal, code := range map[os.Signal]int{syscall.SIGKILL: -1, syscall.SIGTERM: 2} {
		before := linesIn(out)
		sign := w.piped(args...)
		rig.Eventually(t, "more is signed", func() bool { return linesIn(out) > before })
		sign.end(signal, code)
	}
	w.rlog(0, args...).says("Passed over")
	w.expectEachOnce(out, count)
	if w.exists(".r.jsonl.unfinished") {
		t.Error("the run is still listed as unfinished")
	}
}

func TestSignIsResumedAfterAFullDisk(t *testing.T) {
	const count = 10000
	w := newWorld(t)
	disk := w.smallDisk()
	out := filepath.Join(disk.dir, "r.jsonl")
	args := w.signArgs(out, w.write("calls.jsonl", numberedCalls(1, count)))
	for _, room := range []int64{0, 5 << 20} {
		free := disk.fill(room)
		w.rlog(2, args...).says("no space left on device", "run this again")
		free()
	}
	w.rlog(0, args...).says("Passed over")
	w.expectEachOnce(out, count)
}

func TestSignTakesALargeResultAndNoHalfOfItsFiles(t *testing.T) {
	w := newWorld(t)
	result := strings.Repeat("x", 3<<20)
	large := w.write("large.json", fmt.Appendf(nil, `{"tool_name":"a","tool_args":{},"result":%q}`, result))
	w.rlog(2, append(w.signArgs("r.jsonl", large), "missing.json")...).says("missing.json")
	w.rlog(0, w.signArgs("r.jsonl", large)...)
	w.withStdin(w.read(large)).rlog(0, append(w.signArgs("r.jsonl", "-"), "--unsalted")...)
	w.rlog(0, "verify", "--key", publicKey(recorded.Agent), "r.jsonl").prints("2 receipts")
}

func TestSignWaitsForTheProxyThatHasItsChain(t *testing.T) {
	w := newWorld(t)
	args := w.signArgs("state/receipts.jsonl", w.write("calls.jsonl", numberedCalls(1, 3)))
	proxy := w.piped(w.proxyArgs(answeringServer...)...)
	proxy.ran(1)
	sign := w.piped(append(args, "--unsalted")...)
	rig.Eventually(t, "sign waits", func() bool { return strings.Contains(sign.said(), "Waiting for the proxy") })
	proxy.ran(2)
	proxy.end(nil, 0)
	sign.end(nil, 0)
	w.rlog(0, "verify", "--key", publicKey(recorded.Agent), "state").prints("7 receipts", "1 chain")
}

func TestAProxyRefusesCallsOnAFullDiskAndGoesOnAfter(t *testing.T) {
	w := newWorld(t)
	disk := w.smallDisk()
	state := filepath.Join(disk.dir, "state")
	proxy := w.piped(w.proxyArgs(slices.Concat([]string{"--state", state}, answeringServer)...)...)
	proxy.ran(0)
	free := disk.fill(0)
	id := 1
	for ; proxy.ran(id); id++ {
		if id > 100 {
			t.Fatal("the disk never filled")
		}
	}
	free()
	if !proxy.ran(id + 1) {
		t.Fatal("a call is refused although there is room")
	}
	proxy.end(nil, 0)
	got := len(recorded.Read(t, state))
	ran := linesIn(w.path("forwarded"))
	if got != 2*ran || ran != id+1 {
		t.Errorf("there are %d receipts for %d calls, of which %d were answered", got, ran, id+1)
	}
}

func TestRotationUnderABusyProxyStrandsNoReceipt(t *testing.T) {
	for _, served := range []bool{true, false} {
		t.Run(fmt.Sprint("served=", served), func(t *testing.T) {
			w := newWorld(t)
			if served {
				w, _ = w.witnessedLog()
			} else {
				w.initLog("log", w.witnesses(1)...)
				w.member("log", recorded.Agent)
				w = w.withEnv("RLOG_LOG=log")
			}
			proxy := w.piped(w.proxyArgs(answeringServer...)...)
			proxy.ran(0)
			w.write("contoso.key", testkit.Key("next").JWK())
			rotate := w.piped("key", "rotate", "--log", "log", "--member", recorded.Agent,
				publicKey(recorded.Agent), publicKey("next"))
			id := 0
			rig.Eventually(t, "the proxy changes its key", func() bool {
				id++
				if !proxy.ran(id) {
					t.Fatalf("a call was refused: %s", proxy.said())
				}
				return bytes.Contains(w.read("state/receipts.jsonl"), []byte(publicKey("next")))
			})
			rotate.end(nil, 0)
			proxy.ran(id + 1)
			proxy.end(nil, 0)
			w.auditState(0).prints("HOLDS", fmt.Sprintf("%d logged", 2*(id+2)))
			w.rlog(2, w.proxyArgs(answeringServer...)...).says("has ended")
		})
	}
}

func TestAProxyReadsAReplacedTokenFile(t *testing.T) {
	w := newWorld(t)
	w.initLog("log", w.witnesses(1)...)
	server := w.serve("rlog", "--log", "log")
	flags := []string{"--log", server.URL, "--token-file", w.write("token", []byte(w.member("log", recorded.Agent)))}
	proxy := w.piped(w.proxyArgs(slices.Concat(flags, answeringServer)...)...)
	proxy.ran(1)
	w.write("token", []byte(w.rlog(0, "token", "rotate", "--log", "log", "--member", recorded.Agent).only()))
	proxy.ran(2)
	proxy.end(nil, 0)
	w.auditState(0).prints("4 logged")
}
