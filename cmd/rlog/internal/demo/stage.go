package demo

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"rlog/internal/cmdline"
	"rlog/internal/disk"
	"rlog/internal/words"
)

// A stage runs the demo's commands and servers. After the first failure, it does nothing more.
type stage struct {
	Options
	ctx   context.Context
	print cmdline.Printer
	err   error

	servers     errgroup.Group
	serving     context.Context
	stopServers context.CancelFunc
}

func (s *stage) path(name string) string { return filepath.Join(s.Dir, name) }

func (s *stage) do(step func() error) {
	if s.err == nil {
		s.err = step()
	}
}

func (s *stage) say(format string, args ...any) {
	if s.err == nil {
		s.print.Linef("")
		s.print.Linef(format, args...)
	}
}

func (s *stage) write(name string, content []byte) {
	s.do(func() error { return os.WriteFile(s.path(name), content, disk.PrivateFile) })
}

// expand turns each "@name" into the path of that file in dir.
func expand(dir string, args []string) []string {
	expanded := make([]string, len(args))
	for i, arg := range args {
		expanded[i] = arg
		if strings.HasPrefix(arg, "@") {
			expanded[i] = filepath.Join(dir, arg[1:])
		}
	}
	return expanded
}

func (s *stage) execute(want int, out, errors io.Writer, args []string) error {
	if code := s.Command(s.ctx, out, errors, expand(s.Dir, args)); code != want {
		return fmt.Errorf("rlog %s ended with exit code %d, not %d", args[0], code, want)
	}
	return nil
}

// quietly runs a command that must succeed, and returns what it printed.
func (s *stage) quietly(args ...string) string {
	var out, errors bytes.Buffer
	s.do(func() error {
		if err := s.execute(0, &out, &errors, args); err != nil {
			return fmt.Errorf("%w: %s", err, &errors)
		}
		return nil
	})
	return strings.TrimSpace(out.String())
}

// show runs a command in full view, and checks its exit code.
func (s *stage) show(want int, args ...string) { s.showExcept(regexp.MustCompile(`^$`), want, args) }

var smallPrint = regexp.MustCompile(`^(not checked:|proved:|hint )`)

// showBriefly is show without the hints and the lists of what was and was not proved.
func (s *stage) showBriefly(want int, args ...string) { s.showExcept(smallPrint, want, args) }

func (s *stage) showExcept(omitted *regexp.Regexp, want int, args []string) {
	s.do(func() error {
		s.print.Linef("   $ rlog %s", words.Shell(expand("", args)))
		var out bytes.Buffer
		started := time.Now()
		err := s.execute(want, &out, &out, args)
		for line := range strings.Lines(strings.ReplaceAll(out.String(), s.Dir+string(filepath.Separator), "")) {
			if !omitted.MatchString(line) {
				s.print.Linef("   %s", strings.TrimSuffix(line, "\n"))
			}
		}
		if err == nil {
			s.print.Linef("   (exit code %d, %.2f s)", want, time.Since(started).Seconds())
		}
		return err
	})
}

// A server is a log or a witness.
type server interface {
	Serve(context.Context, net.Listener) error
	Close() error
}

// serve runs a server on a free loopback port until stop, and returns its URL.
func (s *stage) serve(open func() (server, error)) (url string) {
	s.do(func() error {
		engine, err := open()
		if err != nil {
			return err
		}
		listener, err := new(net.ListenConfig).Listen(s.ctx, "tcp", "127.0.0.1:0")
		if err != nil {
			return errors.Join(err, engine.Close())
		}
		url = "http://" + listener.Addr().String()
		s.servers.Go(func() error { return errors.Join(engine.Serve(s.serving, listener), engine.Close()) })
		return nil
	})
	return url
}

func (s *stage) stop() {
	s.stopServers()
	if err := s.servers.Wait(); s.err == nil {
		s.err = err
	}
}

// program returns how the user calls rlog.
func program() string {
	if strings.Contains(os.Args[0], "go-build") {
		return "go run ./cmd/rlog"
	}
	return words.Shell(os.Args[:1])
}
