package log

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sync/errgroup"

	"rlog/client"
	"rlog/internal/disk"
	"rlog/internal/web/httpserver"
)

// The socket lies in a directory of its own, which keeps it private from the moment it exists.
const (
	socketDir  = "run"
	socketName = "socket"
	// The least that macOS and Linux allow for a socket's path.
	maxSocketPath = 103
)

// Serve answers on listener, and on the directory's owner-only socket, until ctx is done or the
// log must stop. In that case it returns the reason.
func (l *Log) Serve(ctx context.Context, listener net.Listener) error {
	socket, cleanUp, err := l.listenOnSocket()
	if err != nil {
		return errors.Join(err, listener.Close())
	}
	defer cleanUp()
	l.cosigner.Start()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(l.stopped, cancel)()
	limits := httpserver.Limits{Connections: l.options.Limits.Connections, Timeout: l.options.Limits.Timeout}
	servers, ctx := errgroup.WithContext(ctx)
	servers.Go(func() error { return limits.Serve(ctx, listener, l.handler(false), l.options.Logger) })
	servers.Go(func() error { return httpserver.Serve(ctx, socket, l.handler(true), l.options.Logger) })
	return errors.Join(servers.Wait(), context.Cause(l.stopped))
}

func (l *Log) listenOnSocket() (_ net.Listener, cleanUp func(), err error) {
	dir, err := filepath.Abs(filepath.Join(l.dir, socketDir))
	if err != nil {
		return nil, nil, err
	}
	if err := errors.Join(os.RemoveAll(dir), os.Mkdir(dir, disk.PrivateDir)); err != nil {
		return nil, nil, err
	}
	home := dir
	if len(filepath.Join(dir, socketName)) > maxSocketPath {
		if home, err = os.MkdirTemp("", "rlog"); err != nil {
			return nil, nil, err
		}
	}
	cleanUp = func() {
		_ = os.RemoveAll(dir)
		_ = os.RemoveAll(home)
	}
	path := filepath.Join(home, socketName)
	listener, err := net.Listen("unix", path)
	if err == nil {
		err = os.Chmod(path, disk.PrivateFile)
	}
	if err == nil && home != dir {
		err = os.Symlink(path, filepath.Join(dir, socketName))
	}
	if err != nil {
		cleanUp()
		return nil, nil, err
	}
	return listener, cleanUp, nil
}

// A Conn is a client for the log in a directory, with the rights of that directory's owner.
type Conn struct {
	*client.Log
	release func() error
}

// Close ends the connection, and closes the log if Dial opened it.
func (c *Conn) Close() error {
	c.Log.Close()
	return c.release()
}

const (
	// lockTimeout is how long Dial waits for another command to finish with the directory.
	lockTimeout = time.Minute
	// localRetryTimeout is short, since witnesses that a command finds down seldom come up while it waits.
	localRetryTimeout = 3 * time.Second
)

// errServed says that a server holds a directory, and so will not let go of it soon.
var errServed = errors.New("a server is running on it; stop that process first, or name another directory")

// OpenWhenFree is Open, but waits for as long as a command holds the directory. It does not wait
// for a server.
func OpenWhenFree(ctx context.Context, dir string, options Options) (*Log, error) {
	return openWhenFree(ctx, dir, options, nil)
}

func openWhenFree(ctx context.Context, dir string, options Options, giveUp <-chan time.Time) (*Log, error) {
	for first := true; ; first = false {
		l, err := Open(ctx, dir, options)
		if !errors.Is(err, disk.ErrLocked) {
			return l, err
		}
		if isServed(ctx, dir) {
			return nil, fmt.Errorf("%w: %w", err, errServed)
		}
		if first && options.Logger != nil {
			options.Logger.Info("waiting for another process to finish with the log's directory", "dir", dir)
		}
		select {
		case <-time.After(20 * time.Millisecond):
		case <-giveUp:
			return nil, fmt.Errorf("%w; wait for it to finish, "+
				"or run rlog serve so that commands can share the log", err)
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// Dial connects to the log in dir: through the socket of the server that holds it, or else by
// opening it in this process.
func Dial(ctx context.Context, dir string, options Options) (*Conn, error) {
	l, err := openWhenFree(ctx, dir, options, time.After(lockTimeout))
	if errors.Is(err, errServed) {
		dial := func(ctx context.Context) (net.Conn, error) { return dialSocket(ctx, dir) }
		return newConn(dial, func() error { return nil })
	}
	if err != nil {
		return nil, err
	}
	return l.connect(l.Close)
}

func isServed(ctx context.Context, dir string) bool {
	probe, err := dialSocket(ctx, dir)
	if err != nil {
		return false
	}
	probe.Close()
	return true
}

func dialSocket(ctx context.Context, dir string) (net.Conn, error) {
	path, err := filepath.EvalSymlinks(filepath.Join(dir, socketDir, socketName))
	if err != nil {
		return nil, err
	}
	return new(net.Dialer).DialContext(ctx, "unix", path)
}

// Connect returns a client that calls the log in process. Closing it leaves the log open.
func (l *Log) Connect() (*Conn, error) { return l.connect(func() error { return nil }) }

func (l *Log) connect(release func() error) (*Conn, error) {
	ctx, cancel := context.WithCancel(context.Background())
	pipe := httpserver.NewPipe()
	done := make(chan error, 1)
	go func() { done <- httpserver.Serve(ctx, pipe, l.handler(true), l.options.Logger) }()
	return newConn(pipe.Dial, func() error {
		cancel()
		return errors.Join(<-done, release())
	})
}

func newConn(dial func(context.Context) (net.Conn, error), release func() error) (*Conn, error) {
	transport := &http.Transport{
		MaxIdleConnsPerHost: 16,
		DialContext:         func(ctx context.Context, _, _ string) (net.Conn, error) { return dial(ctx) },
	}
	remote, err := client.New("http://localhost", client.Options{Transport: transport, RetryTimeout: localRetryTimeout})
	return &Conn{remote, release}, err
}
