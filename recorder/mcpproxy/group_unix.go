//go:build unix

package mcpproxy

import (
	"fmt"
	"io"
	"log/slog"
	"os/exec"
	"strconv"
	"syscall"
	"time"
)

// A group is a server and the processes that it starts: under npx or sh -c, the real server is one of those.
type group struct {
	id    int
	guard *guard // nil if none could be started
}

// startGroup gives the server a session, and not just a process group, since in the background of
// a terminal it would be stopped for good at its first prompt.
func startGroup(server *exec.Cmd, logger *slog.Logger) (*group, error) {
	watcher, err := startGuard()
	if err != nil {
		logger.Warn("if the proxy is killed, its server will be told only by the end of its input", "error", err)
	}
	server.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if err := server.Start(); err != nil {
		watcher.dismiss()
		return nil, err
	}
	watcher.watch(server.Process.Pid)
	return &group{id: server.Process.Pid, guard: watcher}, nil
}

// end asks the processes to end, and kills those that outlast the grace.
func (g *group) end() {
	defer g.guard.dismiss()
	deadline := time.Now().Add(grace)
	remains := g.signal(syscall.SIGTERM)
	for remains && time.Now().Before(deadline) {
		time.Sleep(5 * time.Millisecond)
		remains = g.signal(0)
	}
	if remains {
		g.signal(syscall.SIGKILL)
	}
}

// signal reports whether any process was there to get it.
func (g *group) signal(signal syscall.Signal) bool { return syscall.Kill(-g.id, signal) == nil }

// A guard ends a group once this process is gone, which it learns from the end of a pipe. It takes
// another process to outlive SIGKILL: Linux's parent-death signal would reach only the wrapper.
type guard struct {
	shell *exec.Cmd
	pipe  io.Writer
}

const guardScript = `read -r group || exit; read -r _; kill -s TERM -- "-$group" || exit; ` +
	`sleep "$1"; kill -s KILL -- "-$group"`

func startGuard() (*guard, error) {
	shell := exec.Command("/bin/sh", "-c", guardScript, "rlog-proxy-guard", strconv.Itoa(int(grace.Seconds())))
	shell.Env = []string{"PATH=/usr/bin:/bin"}
	shell.Dir = "/"
	// A client may kill the proxy's whole process group.
	shell.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	pipe, err := shell.StdinPipe()
	if err != nil {
		return nil, err
	}
	if err := shell.Start(); err != nil {
		return nil, err
	}
	return &guard{shell: shell, pipe: pipe}, nil
}

func (g *guard) watch(group int) {
	if g != nil {
		_, _ = fmt.Fprintln(g.pipe, group) // It fails only if someone has killed the guard.
	}
}

func (g *guard) dismiss() {
	if g != nil {
		_ = g.shell.Process.Kill()
		_ = g.shell.Wait() // It reports the kill.
	}
}
