package mcpproxy

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"rlog/recorder"
)

// A Command is a stdio server to start.
type Command struct {
	Args   []string
	Stderr io.Writer
	// Secrets, such as the token and the key's path, are kept out of the server's environment, and
	// so is every variable that starts with RLOG_. On Linux, Run also keeps the server from reading
	// them out of this process, which then leaves no core dump.
	Secrets []string
}

// grace is how long a server has to end when asked, and its children to let go of its output.
const grace = 2 * time.Second

// Run starts the server and relays between it and the client until it ends. When ctx is done, the
// server is asked to end. The processes that it started end with it, even if this process is killed.
func (c Command) Run(ctx context.Context, r *recorder.Recorder, client Peer) error {
	if err := hideFromChildren(c.isSecret); err != nil {
		return fmt.Errorf("cannot hide the proxy's environment from the server: %w", err)
	}
	server := exec.Command(c.Args[0], c.Args[1:]...)
	server.Env = slices.DeleteFunc(os.Environ(), c.isSecret)
	server.Stderr = c.Stderr
	server.WaitDelay = grace
	input, err := server.StdinPipe()
	if err != nil {
		return err
	}
	// Wait would close a pipe from StdoutPipe with the server's last answers still in it.
	pipe, serverEnd, err := os.Pipe()
	if err != nil {
		return err
	}
	defer pipe.Close()
	server.Stdout = serverEnd
	group, err := startGroup(server, r.Logger())
	serverEnd.Close()
	if err != nil {
		return fmt.Errorf("cannot start the server: %w", err)
	}
	end := sync.OnceFunc(func() {
		input.Close()
		group.end()
	})
	defer end()
	defer context.AfterFunc(ctx, end)()

	output := &serverOutput{pipe: pipe}
	exited := make(chan error, 1)
	go func() {
		exited <- server.Wait()
		output.exited.Store(true)
		output.setDeadline()
	}()
	relayErr := Relay(r, client, Peer{output, input}, func() { input.Close() })
	input.Close()
	if err := <-exited; err != nil && ctx.Err() == nil && !errors.Is(err, exec.ErrWaitDelay) {
		return fmt.Errorf("the server failed: %w", err)
	}
	return relayErr
}

// isSecret reports whether a NAME=VALUE of the environment is to be kept from the server.
func (c Command) isSecret(setting string) bool {
	name, value, _ := strings.Cut(setting, "=")
	if strings.HasPrefix(strings.ToUpper(name), "RLOG_") {
		return true
	}
	return slices.ContainsFunc(c.Secrets, func(secret string) bool {
		// A short name such as "key" is part of many harmless values.
		return secret != "" && (value == secret || (len(secret) >= 12 && strings.Contains(value, secret)))
	})
}

// serverOutput ends soon after the server does, even if a child of the server keeps the pipe open.
type serverOutput struct {
	pipe   *os.File
	exited atomic.Bool
}

// setDeadline has no effect where pipes have none.
func (o *serverOutput) setDeadline() { _ = o.pipe.SetReadDeadline(time.Now().Add(grace)) }

func (o *serverOutput) Read(p []byte) (int, error) {
	if o.exited.Load() {
		o.setDeadline()
	}
	n, err := o.pipe.Read(p)
	if errors.Is(err, os.ErrDeadlineExceeded) {
		err = io.EOF
	}
	return n, err
}
