package log

import (
	"context"
	"errors"
	"net/http"
	"time"

	"rlog/api"
	"rlog/log/internal/httpapi"
	"rlog/log/internal/refusal"
	"rlog/storage"
)

// A route writes its answer, or returns an error for the one place that turns errors into HTTP.
type route struct {
	pattern string
	access  httpapi.Access
	serve   func(*httpapi.Request) error
}

// Handler returns the log's HTTP interface, for callers who show a token or none.
func (l *Log) Handler() http.Handler { return l.handler(false) }

func (l *Log) handler(owner bool) http.Handler {
	mux := http.NewServeMux()
	routes := l.routes()
	var patterns []string
	for _, route := range routes {
		patterns = append(patterns, route.pattern)
	}
	routes = append(routes, route{"/", httpapi.Anyone, httpapi.Fallback(patterns)})
	for _, route := range routes {
		mux.HandleFunc(route.pattern, func(out http.ResponseWriter, in *http.Request) {
			started := time.Now()
			r := &httpapi.Request{Request: in, Out: out, Timeout: l.options.Limits.Timeout}
			r.Caller.Owner = owner
			if err := l.dispatch(r, route); err != nil {
				r.Problem(l.problemFor(r, err))
			}
			l.metrics.countRequest(route.pattern, r.Status, time.Since(started))
		})
	}
	return mux
}

func (l *Log) dispatch(r *httpapi.Request, route route) error {
	if route.pattern != healthRoute {
		// Other front ends may have revoked the token, or logged what is asked for.
		if err := l.store.Sync(r.Context()); err != nil {
			return err
		}
		// The records of an old copy could bring a revoked token back.
		if l.restored.Load() && !l.writable.Load() && !r.Caller.Owner {
			return l.whyHeld()
		}
	}
	if err := r.Authorise(route.access, l.state.Load()); err != nil {
		return err
	}
	if err := r.Enter(l.gate); err != nil {
		return err
	}
	defer r.Leave()
	return route.serve(r)
}

// problemFor turns an error into what the caller may hear of it.
func (l *Log) problemFor(r *httpapi.Request, err error) api.Problem {
	refused, isRefusal := errors.AsType[*refusal.Error](err)
	switch {
	case isRefusal:
		return api.Problem{Code: refused.Code, Detail: refused.Detail}
	case errors.Is(err, context.Canceled) || errors.Is(err, storage.ErrClosed):
		return api.Problem{Code: api.CodeUnavailable, Detail: "the log is shutting down; send this again later"}
	case storage.IsTransient(err):
		return api.Problem{Code: api.CodeUnavailable, Detail: "the log cannot reach its storage; send this again later"}
	}
	l.options.Logger.Error("cannot answer", "route", r.Pattern, "cause", err)
	if r.Caller.IsOperator() {
		return api.Problem{Code: api.CodeInternal, Detail: err.Error()}
	}
	return api.Problem{Code: api.CodeInternal, Detail: "the log has failed; its operator can see why"}
}
