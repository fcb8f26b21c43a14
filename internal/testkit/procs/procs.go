// Package procs builds rlog's programs and runs them as processes, for end-to-end tests and benchmarks.
package procs

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"sync"
	"syscall"
	"time"
)

// Build builds rlog and rlog-witness into dir. It must run inside the module.
func Build(dir string, flags ...string) error {
	args := append(append([]string{"build", "-o", dir + string(filepath.Separator)}, flags...), "rlog/cmd/...")
	if out, err := exec.Command("go", args...).CombinedOutput(); err != nil {
		return fmt.Errorf("go build: %w\n%s", err, out)
	}
	return nil
}

// A Result is how a command ended.
type Result struct {
	Code           int
	Stdout, Stderr string
	// Took is the time on the clock, and CPU the processor time of the process itself.
	Took, CPU time.Duration
	// PeakBytes is the most memory that it was seen to hold. It is 0 except on Linux.
	PeakBytes int64
}

// Run runs a command to its end. An exit code is no error.
func Run(command *exec.Cmd) (Result, error) {
	var stdout, stderr bytes.Buffer
	command.Stdout = &stdout
	command.Stderr = &stderr
	started := time.Now()
	if err := command.Start(); err != nil {
		return Result{}, err
	}
	peak := watchMemory(command.Process.Pid)
	err := command.Wait()
	ended := command.ProcessState
	result := Result{
		Code:      ended.ExitCode(),
		Stdout:    stdout.String(),
		Stderr:    stderr.String(),
		Took:      time.Since(started),
		CPU:       ended.UserTime() + ended.SystemTime(),
		PeakBytes: peak(),
	}
	if _, exited := errors.AsType[*exec.ExitError](err); err != nil && !exited {
		return Result{}, err
	}
	return result, nil
}

// A Server is a running rlog serve or rlog-witness serve.
type Server struct {
	URL     string
	command *exec.Cmd
	output  *output
	exited  chan struct{}
}

var announcement = regexp.MustCompile(`url"?[=:]"?(https?://[^\s"]+)[\s"]`)

// output keeps what a server prints, and notices its address.
type output struct {
	mu   sync.Mutex
	text bytes.Buffer
	url  chan string
	seen bool
}

func (o *output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.text.Write(p)
	if !o.seen {
		if match := announcement.FindSubmatch(o.text.Bytes()); match != nil {
			o.seen = true
			o.url <- string(match[1])
		}
	}
	return len(p), nil
}

// Start starts a server, and waits until it says where it listens.
func Start(command *exec.Cmd) (*Server, error) {
	s := &Server{command: command, output: &output{url: make(chan string, 1)}, exited: make(chan struct{})}
	command.Stdout = s.output
	command.Stderr = s.output
	if err := command.Start(); err != nil {
		return nil, err
	}
	go func() {
		_ = command.Wait() // Wait returns the exit code.
		close(s.exited)
	}()
	select {
	case s.URL = <-s.output.url:
		return s, nil
	case <-s.exited:
	case <-time.After(time.Minute):
		s.Kill()
	}
	return nil, fmt.Errorf("the server did not start (exit code %d): %s", s.Wait(), s.Output())
}

// Output returns all that the server has printed.
func (s *Server) Output() string {
	s.output.mu.Lock()
	defer s.output.mu.Unlock()
	return s.output.text.String()
}

// Signal sends the server a signal, unless it has ended.
func (s *Server) Signal(signal os.Signal) { _ = s.command.Process.Signal(signal) }

// Wait returns the exit code once the server has ended.
func (s *Server) Wait() int {
	<-s.exited
	return s.command.ProcessState.ExitCode()
}

// Stop asks the server to end, and returns its exit code.
func (s *Server) Stop() int {
	s.Signal(syscall.SIGTERM)
	return s.Wait()
}

// Kill ends the server as kill -9 does.
func (s *Server) Kill() {
	s.Signal(syscall.SIGKILL)
	s.Wait()
}
