// Package httpapi serves a Recorder to agents in other processes, which then need no key. An agent
// asks before a call, and reports its outcome afterwards.
package httpapi

import (
	"context"
	"crypto/subtle"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/time/rate"

	"rlog/api"
	"rlog/internal/retry"
	"rlog/internal/web/httpclient"
	"rlog/receipts/findings"
	"rlog/receipts/rawjson"
	"rlog/recorder"
)

// MaxBody bounds a call's arguments, and its result.
const MaxBody = 64 << 20

// Codes of a result that is refused.
const (
	CodeUnknownCall findings.Code = "unknown-call"
	CodeCallEnded   findings.Code = "call-ended"
)

// Options configure a Service.
type Options struct {
	// Token is required of every request.
	Token string
	// Traces, if set, is given POST /v1/traces.
	Traces http.Handler
}

// A Service is the http.Handler that agents talk to.
type Service struct {
	recorder *recorder.Recorder
	token    string
	routes   *http.ServeMux
	open     *openCalls
	// stopping refuses new calls.
	stopping atomic.Bool
	// warnings keeps a stranger from filling the log.
	warnings rate.Sometimes
}

// New returns a Service for a listener from Listen.
func New(r *recorder.Recorder, options Options) (*Service, error) {
	if options.Token == "" {
		return nil, errors.New("the recorder's service needs a token")
	}
	s := &Service{recorder: r, token: options.Token, routes: http.NewServeMux(), open: newOpenCalls()}
	s.warnings.Interval = time.Minute
	s.handle("POST /v1/calls", s.start)
	s.handle("POST /v1/calls/{call_id}/result", s.end)
	s.handle("/", func(http.ResponseWriter, *http.Request) *api.Problem {
		return problemf(http.StatusNotFound, api.CodeNotFound,
			"the recorder takes POST at /v1/calls, /v1/calls/ID/result and /v1/traces")
	})
	if options.Traces != nil {
		s.routes.Handle("POST /v1/traces", options.Traces)
	}
	return s, nil
}

func (s *Service) handle(pattern string, route func(http.ResponseWriter, *http.Request) *api.Problem) {
	s.routes.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
		if problem := route(w, r); problem != nil {
			writeProblem(w, problem)
		}
	})
}

func (s *Service) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("X-Content-Type-Options", "nosniff")
	if r.Method == http2Preface {
		s.turnAway(w, problemf(http.StatusBadRequest, api.CodeBadRequest,
			"the recorder takes no gRPC; set OTEL_EXPORTER_OTLP_TRACES_PROTOCOL=http/protobuf"))
		return
	}
	if mayBeFromAPage(r) {
		s.turnAway(w, problemf(http.StatusForbidden, api.CodeForbidden,
			"the recorder takes no request from a web page, and answers only to a loopback Host"))
		return
	}
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") || subtle.ConstantTimeCompare([]byte(token), []byte(s.token)) != 1 {
		w.Header().Set("WWW-Authenticate", "Bearer")
		s.turnAway(w, problemf(http.StatusUnauthorized, api.CodeUnauthorized,
			"send Authorization: Bearer, with the token in the file %s of the recorder's state directory", TokenFile))
		return
	}
	s.routes.ServeHTTP(w, r)
}

// Drain refuses new calls from now on, and waits until those under way have their results or ctx ends.
func (s *Service) Drain(ctx context.Context) {
	s.stopping.Store(true)
	for s.open.anyRunning() {
		if retry.Sleep(ctx, 10*time.Millisecond) != nil {
			return
		}
	}
}

// http2Preface is the method with which HTTP/2, and so gRPC, opens a connection.
const http2Preface = "PRI"

// turnAway also tells the recorder's owner, since an exporter drops its spans without a word.
func (s *Service) turnAway(w http.ResponseWriter, problem *api.Problem) {
	s.warnings.Do(func() { s.recorder.Logger().Warn("requests are being refused", "why", problem.Detail) })
	writeProblem(w, problem)
}

// mayBeFromAPage also spots a page that has pointed its own name at loopback.
func mayBeFromAPage(r *http.Request) bool {
	if r.Header.Get("Origin") != "" || r.Header.Get("Sec-Fetch-Site") != "" {
		return true
	}
	_, overTCP := r.Context().Value(http.LocalAddrContextKey).(*net.TCPAddr)
	host := url.URL{Host: strings.ToLower(r.Host)}
	return overTCP && !httpclient.IsLoopback(host.Hostname())
}

// readBody fills message, and returns the body's size.
func readBody[Message any](w http.ResponseWriter, r *http.Request, message *Message) (int, *api.Problem) {
	tooLarge := func() *api.Problem {
		return problemf(http.StatusRequestEntityTooLarge, api.CodeBadRequest,
			"the request is larger than the limit of %d MiB", MaxBody>>20)
	}
	if r.ContentLength > MaxBody {
		return 0, tooLarge()
	}
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, MaxBody))
	if _, isTooLarge := errors.AsType[*http.MaxBytesError](err); isTooLarge {
		return 0, tooLarge()
	}
	if err != nil {
		return 0, problemf(http.StatusBadRequest, api.CodeBadRequest, "the request was cut short: %v", err)
	}
	// JavaScript and Python write half of a surrogate pair if a string has one.
	err = json.Unmarshal(body, message, json.RejectUnknownMembers(true), jsontext.AllowInvalidUTF8(true))
	if mismatch, isMismatch := errors.AsType[*json.SemanticError](err); isMismatch {
		return 0, problemf(
			http.StatusBadRequest,
			api.CodeBadRequest,
			"the request must be a JSON object with the members of the OpenAPI file, and %q is unknown or of another type",
			mismatch.JSONPointer,
		)
	}
	if err != nil {
		return 0, problemf(http.StatusBadRequest, api.CodeBadRequest, "%s", rawjson.Explain(err).Message)
	}
	return len(body), nil
}

func problemf(status int, code findings.Code, format string, args ...any) *api.Problem {
	return &api.Problem{
		Title:  http.StatusText(status),
		Status: status,
		Code:   code,
		Detail: fmt.Sprintf(format, args...),
	}
}

func writeProblem(w http.ResponseWriter, problem *api.Problem) {
	w.Header().Set("Content-Type", api.ProblemType)
	w.WriteHeader(problem.Status)
	writeLine(w, problem)
}

func writeLine[Message any](w io.Writer, message Message) {
	text, _ := json.Marshal(message, jsontext.AllowInvalidUTF8(true)) // It holds only strings and numbers.
	_, _ = w.Write(append(text, '\n'))                                // The client may have gone.
}
