package log

import (
	"context"
	"errors"
	"net/http"
	"time"

	"rlog/api"
	"rlog/log/internal/health"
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

// A server is the log's HTTP face. It turns requests into calls of the engine.
type server struct {
	*Log
	page health.Page
}

// Handler returns the log's HTTP interface, for callers who show a token or none.
func (l *Log) Handler() http.Handler { return l.handler(false) }

// MetricsHandler returns the log's Prometheus metrics, for a listener of their own.
func (l *Log) MetricsHandler() http.Handler { return l.metrics.Handler() }

// handler takes every caller for the owner of the log's directory if owner is set.
func (l *Log) handler(owner bool) http.Handler {
	s := &server{Log: l}
	mux := http.NewServeMux()
	routes := s.routes()
	var patterns []string
	for _, route := range routes {
		patterns = append(patterns, route.pattern)
	}
	routes = append(routes, route{"/", httpapi.Anyone, httpapi.Fallback(patterns)})
	for _, route := range routes {
		mux.HandleFunc(route.pattern, func(out http.ResponseWriter, in *http.Request) {
			started := time.Now()
			r := &httpapi.Request{Request: in, Out: out, Timeout: s.options.Limits.Timeout}
			r.Caller.Owner = owner
			r.ShareIfPublic(route.access)
			if err := s.dispatch(r, route); err != nil {
				r.Problem(s.problemFor(r, err))
			}
			s.metrics.CountRequest(route.pattern, r.Status, time.Since(started))
		})
	}
	return mux
}

func (s *server) dispatch(r *httpapi.Request, route route) error {
	if route.pattern != healthRoute {
		// Other front ends may have revoked the token, or logged what is asked for.
		if err := s.store.Sync(r.Context()); err != nil {
			return err
		}
		// The records of an old copy could bring a revoked token back.
		if s.restored.Load() && !s.writable.Load() && !r.Caller.Owner {
			return s.view().WhyHeld()
		}
	}
	if err := r.Authorise(route.access, s.state.Load()); err != nil {
		return err
	}
	if err := r.Enter(s.gate); err != nil {
		return err
	}
	defer r.Leave()
	return route.serve(r)
}

// problemFor turns an error into what the caller may hear of it.
func (s *server) problemFor(r *httpapi.Request, err error) api.Problem {
	refused, isRefusal := errors.AsType[*refusal.Error](err)
	switch {
	case isRefusal:
		return api.Problem{Code: refused.Code, Detail: refused.Detail}
	case errors.Is(err, context.Canceled) || errors.Is(err, storage.ErrClosed):
		return api.Problem{Code: api.CodeUnavailable, Detail: "the log is shutting down; send this again later"}
	case storage.IsTransient(err):
		return api.Problem{Code: api.CodeUnavailable, Detail: "the log cannot reach its storage; send this again later"}
	}
	s.options.Logger.Error("cannot answer", "route", r.Pattern, "cause", err)
	if r.Caller.IsOperator() {
		return api.Problem{Code: api.CodeInternal, Detail: err.Error()}
	}
	return api.Problem{Code: api.CodeInternal, Detail: "the log has failed; its operator can see why"}
}
