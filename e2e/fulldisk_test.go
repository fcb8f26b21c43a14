package e2e

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"rlog/client"
	"rlog/internal/testkit"
	"rlog/internal/testkit/procs"
	"rlog/internal/testkit/rig"
)

// A smallDisk is a tmpfs in the private mount namespace of a child, reached through that child's root.
type smallDisk struct {
	t   *testing.T
	dir string
}

func (w *world) smallDisk() smallDisk {
	mountPoint := w.t.TempDir()
	holder := w.command("unshare", "--user", "--map-root-user", "--mount", "sh", "-ec",
		`mount -t tmpfs -o size=64m tmpfs "$0"; echo; exec cat`, mountPoint)
	holder.Stdin = nil
	alive := testkit.Must(holder.StdinPipe())
	mounted := testkit.Must(holder.StdoutPipe())
	err := holder.Start()
	if err == nil {
		w.t.Cleanup(func() { _ = errors.Join(alive.Close(), holder.Wait()) })
		_, err = bufio.NewReader(mounted).ReadByte()
	}
	if err != nil {
		testkit.Missing(w.t, "unshare, with leave to mount a tmpfs in a user namespace,")
	}
	return smallDisk{w.t, fmt.Sprintf("/proc/%d/root%s", holder.Process.Pid, mountPoint)}
}

// fill takes all but about room bytes, and returns the function that gives them back.
func (d smallDisk) fill(room int64) (free func()) {
	const chunk, most = 1 << 20, 65
	ballast := testkit.Must(os.Create(filepath.Join(d.dir, "ballast")))
	defer ballast.Close()
	var err error
	for i, zeros := 0, make([]byte, chunk); i < most && err == nil; i++ {
		_, err = ballast.Write(zeros)
	}
	if !errors.Is(err, syscall.ENOSPC) {
		d.t.Fatalf("filling the small disk: %v", err)
	}
	testkit.NoError(d.t, ballast.Truncate(testkit.Must(ballast.Stat()).Size()-room))
	return func() { testkit.NoError(d.t, os.Remove(ballast.Name())) }
}

// limitFiles stops a running server from writing beyond so many bytes of any file.
func (o *ordeal) limitFiles(n *node, bytes int) {
	o.run(0, "prlimit", fmt.Sprint("--pid=", n.server.Load().PID()), fmt.Sprint("--fsize=", bytes))
}

func needPrlimit(t *testing.T) {
	if _, err := exec.LookPath("prlimit"); err != nil {
		testkit.Missing(t, "prlimit")
	}
}

// awaitRefusal checks how a server ends that cannot write.
func (o *ordeal) awaitRefusal(server *procs.Server, cause string) {
	o.t.Helper()
	overdue := time.AfterFunc(rig.Timeout, server.Kill)
	defer overdue.Stop()
	o.checkRefusal(server.Wait(), server.Output(), cause)
}

// failToStart checks how a server ends that is started with no room, under wrapper if there is one.
func (o *ordeal) failToStart(n *node, cause string, wrapper ...string) {
	o.t.Helper()
	ctx, cancel := context.WithTimeout(o.t.Context(), rig.Timeout)
	defer cancel()
	line := append(append(wrapper, filepath.Join(binDir, n.program), "serve", "--listen", "127.0.0.1:0"), n.args...)
	command := exec.CommandContext(ctx, line[0], line[1:]...)
	output, _ := command.CombinedOutput() // The exit code says how it went.
	o.checkRefusal(command.ProcessState.ExitCode(), string(output), cause)
}

func (o *ordeal) checkRefusal(code int, output, cause string) {
	o.t.Helper()
	if code != 2 || !strings.Contains(output, cause) {
		o.t.Fatalf("got exit code %d, want 2 and %q: %.3000s", code, cause, output)
	}
	// An operator who took this for damage might put back a backup, and lose receipts.
	for _, misleading := range []string{"damaged", "backup", "goroutine "} {
		if strings.Contains(output, misleading) {
			o.t.Fatalf("a full disk is reported with %q: %.3000s", misleading, output)
		}
	}
}

// runOutOfRoom lets the load go on until the log can write no more.
func (o *ordeal) runOutOfRoom(load *load, cause string) {
	o.t.Helper()
	if load.await(math.MaxInt) == nil {
		o.t.Fatal("the log never ran out of room")
	}
	_ = load.stop() // The others fail too.
	o.awaitRefusal(o.log.server.Load(), cause)
}

func TestALogOnAFullDisk(t *testing.T) {
	w := newWorld(t)
	disk := w.smallDisk()
	o := w.newOrdeal(1, disk.dir, w.dir)
	for _, room := range []int64{0, 100 << 10} {
		load := o.startBusyLoad()
		free := disk.fill(room)
		o.runOutOfRoom(load, "no space left on device")
		free()
		free = disk.fill(0)
		o.failToStart(o.log, "no space left on device")
		free()
		o.start(o.log)
		o.must("with room again", o.Check(t.Context()))
	}
	o.finish()
}

// A small disk fails the tiles first, since the tables reserve their room. This limit fails the tables.
func TestALogWhoseFilesCannotGrow(t *testing.T) {
	needPrlimit(t)
	w := newWorld(t)
	o := w.newOrdeal(1, w.dir, w.dir)
	for _, limit := range []int{0, 20 << 10} {
		load := o.startBusyLoad()
		o.limitFiles(o.log, limit)
		o.runOutOfRoom(load, "file too large")
		o.failToStart(o.log, "file too large", "prlimit", fmt.Sprint("--fsize=", limit/20))
		o.start(o.log)
		o.must("with room again", o.Check(t.Context()))
	}
	o.finish()
}

func TestALogWhoseIndexCannotGrow(t *testing.T) {
	needPrlimit(t)
	w := newWorld(t)
	o := w.newOrdeal(1, w.dir, w.dir)
	o.limitFiles(o.log, 40<<10)
	o.must("while the index was in memory", o.Add(t.Context(), 2000, client.AddOptions{}))
	o.log.server.Load().Stop() // It writes the index now, as it would by itself after some 100,000 leaves.
	o.awaitRefusal(o.log.server.Load(), "file too large")
	o.start(o.log)
	o.must("with room again", o.Check(t.Context()))
}

func TestWitnessesOnAFullDisk(t *testing.T) {
	w := newWorld(t)
	disk := w.smallDisk()
	o := w.newOrdeal(1, w.dir, disk.dir)
	load := o.startBusyLoad()
	free := disk.fill(0)
	o.must("while the disk filled", load.stop())
	o.must("on a full disk", o.Check(t.Context())) // They write in place, which takes no room.
	first := o.witnesses[0]
	first.server.Load().Kill()
	o.failToStart(first, "no space left on device")
	free()
	o.start(first)
	o.finish()
}

func TestAWitnessThatCannotWrite(t *testing.T) {
	needPrlimit(t)
	w := newWorld(t)
	o := w.newOrdeal(1, w.dir, w.dir)
	first := o.witnesses[0]
	load := o.startBusyLoad()
	o.limitFiles(first, 0)
	o.must("while a witness could not write", o.Add(t.Context(), 1, client.AddOptions{}))
	o.awaitRefusal(first.server.Load(), "file too large")
	o.failToStart(first, "file too large", "prlimit", "--fsize=0")
	o.start(first)
	o.must("while a witness was away", load.stop())
	o.finish()
}
