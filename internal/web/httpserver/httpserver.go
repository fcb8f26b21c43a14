// Package httpserver runs HTTP servers with the time limits that every rlog server has.
package httpserver

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"time"
)

const (
	headerTimeout = 10 * time.Second
	idleTimeout   = 2 * time.Minute
	drainTimeout  = 10 * time.Second
)

// Limits bound what clients can tie up.
type Limits struct {
	// Connections beyond this many are marked as excess, and those beyond twice as many are closed.
	Connections int
	// Timeout is how long a client gets to send a request.
	Timeout time.Duration
}

// DefaultLimits are well above real use.
var DefaultLimits = Limits{Connections: 8192, Timeout: 2 * time.Minute}

type excessKey struct{}

// IsExcess reports whether a request came on a connection beyond the limit, which is closed once
// the request is answered.
func IsExcess(ctx context.Context) bool { return ctx.Value(excessKey{}) != nil }

// Serve is DefaultLimits.Serve.
func Serve(ctx context.Context, listener net.Listener, handler http.Handler, logger *slog.Logger) error {
	return DefaultLimits.Serve(ctx, listener, handler, logger)
}

// Serve answers requests until ctx is done, and then lets those under way finish.
// Their contexts end with ctx, so that none goes on waiting.
func (l Limits) Serve(ctx context.Context, listener net.Listener, handler http.Handler, logger *slog.Logger) error {
	conns := newConns()
	server := &http.Server{
		Handler: http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
			if IsExcess(r.Context()) {
				out.Header().Set("Connection", "close")
			}
			handler.ServeHTTP(out, r)
		}),
		ConnState: conns.track,
		ConnContext: func(ctx context.Context, conn net.Conn) context.Context {
			if open := int(conns.open.Load()); open >= 2*l.Connections {
				conn.Close()
			} else if open >= l.Connections {
				return context.WithValue(ctx, excessKey{}, true)
			}
			return ctx
		},
		ReadHeaderTimeout: min(headerTimeout, l.Timeout),
		ReadTimeout:       l.Timeout,
		IdleTimeout:       idleTimeout,
		MaxHeaderBytes:    64 << 10,
		ErrorLog:          slog.NewLogLogger(logger.Handler(), slog.LevelWarn),
		BaseContext:       func(net.Listener) context.Context { return ctx },
	}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	drain, cancel := context.WithTimeout(context.WithoutCancel(ctx), drainTimeout)
	defer cancel()
	server.RegisterOnShutdown(conns.closeUnused)
	if err := server.Shutdown(drain); errors.Is(err, context.DeadlineExceeded) {
		return server.Close()
	}
	return nil
}
