package log

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"rlog/api"
	"rlog/proofs"
	"rlog/receipts"
	"rlog/storage"
)

// A request is one call to a route, by someone who is allowed to make it.
type request struct {
	*http.Request
	out    http.ResponseWriter
	caller caller
	query  url.Values
	pass   *pass
	status int
	// timeout is how long the caller gets to read the answer.
	timeout time.Duration
}

// A route writes its answer, or returns an error for the one place that turns errors into HTTP.
type route struct {
	pattern string
	access  access
	serve   func(*request) error
}

// Handler returns the log's HTTP interface, for callers who show a token or none.
func (l *Log) Handler() http.Handler { return l.handler(false) }

func (l *Log) handler(owner bool) http.Handler {
	mux, methods := http.NewServeMux(), map[string][]string{}
	handle := func(route route) {
		mux.HandleFunc(route.pattern, func(out http.ResponseWriter, in *http.Request) {
			r, started := &request{Request: in, out: out, caller: caller{owner: owner}, timeout: l.options.Limits.Timeout}, time.Now()
			if err := l.dispatch(r, route); err != nil {
				l.fail(r, err)
			}
			l.metrics.countRequest(route.pattern, r.status, time.Since(started))
		})
	}
	for _, route := range l.routes() {
		handle(route)
		method, path, _ := strings.Cut(route.pattern, " ")
		methods[path] = append(methods[path], method)
	}
	paths := http.NewServeMux()
	for path := range methods {
		paths.Handle(path, http.NotFoundHandler())
	}
	handle(route{"/", anyone, func(r *request) error {
		if _, path := paths.Handler(r.Request); methods[path] != nil {
			r.out.Header().Set("Allow", strings.Join(methods[path], ", "))
			return refusef(api.CodeWrongMethod, "this path takes only %s", strings.Join(methods[path], " and "))
		}
		return refusef(api.CodeNotFound, "an rlog has nothing at this path; /v1/openapi.yaml lists what it has")
	}})
	return mux
}

func (l *Log) dispatch(r *request, route route) (err error) {
	// Other front ends may have revoked the token, or logged what is asked for.
	if route.pattern != healthRoute {
		if err := l.store.Sync(r.Context()); err != nil {
			return err
		}
	}
	// The records of an old copy could bring a revoked token back.
	if l.restored.Load() && !l.writable.Load() && !r.caller.owner && route.pattern != healthRoute {
		return l.whyHeld()
	}
	// A public route ignores tokens, so that a stale one is no obstacle to a proof.
	if !route.access.allows(r.caller) {
		if scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
			if r.caller, err = l.identify(strings.TrimSpace(token)); err != nil {
				return err
			}
		}
		if err := route.access.check(r.caller); err != nil {
			return err
		}
	}
	// Request.URL.Query would drop what it cannot read, and with it a lookup's condition.
	if r.query, err = url.ParseQuery(r.URL.RawQuery); err != nil {
		return refusef(api.CodeBadRequest, "the query cannot be read: %v", err)
	}
	if r.pass, err = l.gate.enter(r.Context(), r.caller, r.query.Has("wait")); err != nil {
		return err
	}
	defer r.pass.leave()
	return route.serve(r)
}

var statuses = map[receipts.Code]int{
	api.CodeBadRequest:      http.StatusBadRequest,
	api.CodeUnauthorized:    http.StatusUnauthorized,
	api.CodeForbidden:       http.StatusForbidden,
	api.CodeNotFound:        http.StatusNotFound,
	api.CodeNotLogged:       http.StatusNotFound,
	api.CodeWrongMethod:     http.StatusMethodNotAllowed,
	proofs.CodeNotWitnessed: http.StatusConflict,
	receipts.CodeTooLarge:   http.StatusRequestEntityTooLarge,
	api.CodeRefused:         http.StatusUnprocessableEntity,
	api.CodeTooBusy:         http.StatusTooManyRequests,
	api.CodeTimeout:         http.StatusRequestTimeout,
	api.CodeInternal:        http.StatusInternalServerError,
	api.CodeWritesHeld:      http.StatusServiceUnavailable,
	api.CodeUnavailable:     http.StatusServiceUnavailable,
}

func (l *Log) fail(r *request, err error) {
	problem := api.Problem{Code: api.CodeInternal, Detail: "the log has failed; its operator can see why"}
	if refused, ok := errors.AsType[*refusal](err); ok {
		problem.Code, problem.Detail = refused.code, refused.detail
	} else if errors.Is(err, context.Canceled) || errors.Is(err, storage.ErrClosed) {
		problem.Code, problem.Detail = api.CodeUnavailable, "the log is shutting down; send this again later"
	} else if passes(err) {
		problem.Code, problem.Detail = api.CodeUnavailable, "the log cannot reach its storage; send this again later"
	} else if l.options.Logger.Error("cannot answer", "route", r.Pattern, "cause", err); r.caller.isOperator() {
		problem.Detail = err.Error()
	}
	r.problem(problem)
}

func (r *request) problem(problem api.Problem) {
	problem.Status = statuses[problem.Code]
	problem.Title = http.StatusText(problem.Status)
	switch problem.Status {
	case http.StatusUnauthorized:
		r.out.Header().Set("WWW-Authenticate", "Bearer")
	case http.StatusServiceUnavailable, http.StatusConflict, http.StatusTooManyRequests:
		r.out.Header().Set("Retry-After", "1")
	}
	body, _ := json.Marshal(problem, api.Lenient)
	r.write(problem.Status, api.ProblemType, noStore, append(body, '\n'))
}

// Values of Content-Type and Cache-Control.
const (
	jsonType   = "application/json"
	textType   = "text/plain; charset=utf-8"
	binaryType = "application/octet-stream"

	noStore          = "no-store"
	immutable        = "max-age=31536000, immutable"
	privateImmutable = "private, " + immutable
)

func (r *request) write(status int, contentType, caching string, body []byte) {
	header := r.out.Header()
	header.Set("Content-Type", contentType)
	header.Set("Cache-Control", caching)
	header.Set("Content-Length", strconv.Itoa(len(body)))
	header.Set("X-Content-Type-Options", "nosniff")
	_ = http.NewResponseController(r.out).SetWriteDeadline(time.Now().Add(r.timeout)) // Not every writer has deadlines.
	r.status = status
	r.out.WriteHeader(status)
	_, _ = r.out.Write(body) // The caller has gone, and there is nobody to tell.
}

// send answers with body, unless err is set.
func (r *request) send(contentType string, body []byte, err error) error {
	if err == nil {
		r.write(http.StatusOK, contentType, noStore, body)
	}
	return err
}

// sendJSON answers with value, unless err is set.
func sendJSON[T any](r *request, value T, err error) error {
	if err != nil {
		return err
	}
	body, err := json.Marshal(value, api.Lenient)
	return r.send(jsonType, append(body, '\n'), err)
}
