package e2e

import (
	"bufio"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"rlog/internal/disk"
	"rlog/internal/testkit"
	"rlog/internal/testkit/rig"
)

// An unwatched server has a pipe for its stderr, which the test reads or closes.
type unwatched struct {
	*os.Process
	stderr *os.File
	lines  *bufio.Scanner
	wait   func() error
}

func (w *world) startUnwatched(program string, args ...string) unwatched {
	reader, writer, err := os.Pipe()
	testkit.NoError(w.t, err)
	defer writer.Close()
	command := w.command(program, append([]string{"serve", "--listen", "127.0.0.1:0"}, args...)...)
	command.Stderr = writer
	testkit.NoError(w.t, command.Start())
	w.t.Cleanup(func() { _ = command.Process.Kill() }) // It has ended if all went well.
	return unwatched{command.Process, reader, bufio.NewScanner(reader), command.Wait}
}

// await returns what the pattern's group matches in the next line that has it.
func (s unwatched) await(t *testing.T, pattern string) string {
	t.Helper()
	for s.lines.Scan() {
		if match := regexp.MustCompile(pattern).FindStringSubmatch(s.lines.Text()); match != nil {
			return match[1]
		}
	}
	t.Fatalf("the server ended before it said %s", pattern)
	return ""
}

const servingAt = `url=(\S+)`

func TestServersOutliveAHangUpAndTheirStderr(t *testing.T) {
	w := newWorld(t)
	vkey := w.initLog("log")
	w.member("log", "acme")
	witnessKey := w.run(0, "rlog-witness", "init", "--dir", "w1", "--name", "w1.example").only()
	w.run(0, "rlog-witness", "add-log", "--dir", "w1", vkey)
	witness := w.startUnwatched("rlog-witness", "--dir", "w1")
	w.rlog(0, "witness", "add", "--log", "log", witnessKey, witness.await(t, servingAt))
	server := w.startUnwatched("rlog", "--log", "log")
	url := server.await(t, servingAt)
	for _, s := range []unwatched{witness, server} {
		testkit.NoError(t, s.stderr.Close())
		testkit.NoError(t, s.Signal(syscall.SIGHUP))
	}
	chain := testkit.Bookings(testkit.Signer("acme"), "BK", 2)
	w.rlog(0, "add", "--log", "log", w.write("first.json", chain[0])).prints("w1.example")
	testkit.NoError(t, witness.Signal(syscall.SIGTERM))
	testkit.NoError(t, witness.wait())
	// The log now writes a line about its witness.
	w.rlog(3, "add", "--log", "log", "--wait", "1s", w.write("second.json", chain[1]))
	if status, body := httpGet(t, url+"/healthz"); status != http.StatusOK {
		t.Errorf("got %d %s", status, body)
	}
	testkit.NoError(t, server.Signal(syscall.SIGTERM))
	testkit.NoError(t, server.wait())
}

func TestServeWaitsForACommandButNotForAServer(t *testing.T) {
	w := newWorld(t)
	w.initLog("log")
	command := testkit.Must(disk.LockDir(w.path("log")))
	stopped := w.startUnwatched("rlog", "--log", "log")
	stopped.await(t, "(waiting)")
	testkit.NoError(t, stopped.Signal(syscall.SIGTERM))
	testkit.NoError(t, stopped.wait())

	server := w.startUnwatched("rlog", "--log", "log")
	server.await(t, "(waiting)")
	testkit.NoError(t, command.Close())
	server.await(t, servingAt)
	rig.Eventually(t, "the server takes commands", func() bool { return w.exists("log/run/socket") })
	w.rlog(2, "serve", "--log", "log", "--listen", "127.0.0.1:0").says("a server is running on it")
}

// flipBits flips one bit in each file that matches the pattern.
func (w *world) flipBits(pattern string, offset int) {
	paths := testkit.Must(filepath.Glob(w.path(pattern)))
	if len(paths) == 0 {
		w.t.Fatalf("there is no %s", pattern)
	}
	for _, path := range paths {
		content := testkit.ReadFile(w.t, path)
		content[offset] ^= 1
		testkit.NoError(w.t, os.WriteFile(path, content, 0o600))
	}
}

func TestADamagedIndexIsRebuiltAndADamagedPrivateStoreIsNamed(t *testing.T) {
	w := newWorld(t)
	w.initLog("log")
	w.member("log", "acme")
	w.write("r.jsonl", testkit.Lines(testkit.Bookings(testkit.Signer("acme"), "BK", 300)...))
	w.rlog(0, "add", "--keep", "--log", "log", "r.jsonl")
	w.flipBits("log/index/*.sst", 20)
	w.rlog(0, "add", "--log", "log", "r.jsonl").prints("found 300").says("rebuilding the index")
	w.flipBits("log/index/*.sst", 20)
	w.rlog(0, "fsck", "--log", "log").prints("302 entries", "300 kept").says("rebuilding the index")
	w.flipBits("log/index/*.sst", 20)
	server := w.serve("rlog", "--log", "log")
	w.rlog(0, "add", "--log", "log", "r.jsonl").prints("found 300")
	if server.Stop() != 0 || !strings.Contains(server.Output(), "rebuilding the index") {
		t.Errorf("the server said: %s", server.Output())
	}

	w.flipBits("log/private/*.sst", 20)
	for _, command := range [][]string{{"fsck"}, {"add", "r.jsonl"}, {"serve", "--listen", "127.0.0.1:0"}} {
		w.rlog(2, append(command, "--log", "log")...).says("private store is missing or damaged", "backup").
			omits("goroutine ")
	}
}

func TestATreeThatCannotBeLockedStopsTheLogWithAMessage(t *testing.T) {
	w := newWorld(t)
	w.initLog("log")
	server := w.serve("rlog", "--log", "log")
	const lock = "log/tree/.state/treeState.lock"
	testkit.NoError(t, os.Remove(w.path(lock)))
	testkit.NoError(t, os.Mkdir(w.path(lock), 0o700))
	w.rlog(2, "member", "add", "--log", "log", "acme")
	if server.Wait() != 2 || strings.Contains(server.Output(), "goroutine ") {
		t.Errorf("the server said: %s", server.Output())
	}
	w.rlog(2, "fsck", "--log", "log").says(lock).omits("goroutine ")
}
