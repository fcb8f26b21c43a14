// Package client talks to a log, and believes nothing that it has not verified.
package client

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json"

	"rlog/api"
	"rlog/internal/retry"
	"rlog/internal/web/httpclient"
	"rlog/receipts/findings"
)

// A Log is a connection to one log. It is safe for concurrent use.
type Log struct {
	base    *url.URL
	options Options
	http    *http.Client
	reached atomic.Bool
	token   atomic.Pointer[string]
}

// Options configure a Log. The zero value suits public routes.
type Options struct {
	Token string
	// RenewToken, if set, is asked for the current token when the log refuses the one in use.
	RenewToken func() (string, error)
	// Transport replaces the network.
	Transport http.RoundTripper
	// Pins, if set, remembers the log's policy from its first use.
	Pins *Pins
	// RetryTimeout is how long a request is tried again while the log is busy or restarting.
	// It is 20 seconds if 0, and none if negative.
	RetryTimeout time.Duration
}

// defaultRetryTimeout outlasts a restart of the log.
const defaultRetryTimeout = 20 * time.Second

// New returns a client for the log at an http or https address.
func New(address string, options Options) (*Log, error) {
	base, err := httpclient.ParseURL(address)
	if err != nil {
		return nil, err
	}
	if options.RetryTimeout == 0 {
		options.RetryTimeout = defaultRetryTimeout
	}
	l := &Log{base: base, options: options, http: httpclient.New(options.Transport)}
	if err := l.setToken(options.Token); err != nil {
		return nil, err
	}
	return l, nil
}

// Close drops idle connections.
func (l *Log) Close() { l.http.CloseIdleConnections() }

// A call is one request.
type call struct {
	method, path string
	query        url.Values
	body         []byte
	// once says that sending the request twice is not the same as sending it once.
	once bool
	// unhurried lifts the time limit, for work that grows with the log.
	unhurried bool
	// limit, if set, bounds the reply in place of maxLogReply.
	limit int64
}

const (
	maxLogReply    = 128 << 20
	requestTimeout = 2 * time.Minute

	firstRetryPause   = 50 * time.Millisecond
	longestRetryPause = 2 * time.Second
)

// do returns the body of a successful reply. A refusal is an *api.Problem.
func (l *Log) do(ctx context.Context, c call) ([]byte, error) {
	deadline := time.Now().Add(l.options.RetryTimeout)
	backoff := retry.NewBackoff(firstRetryPause, longestRetryPause)
	for {
		answer, err := l.tryAuthorized(ctx, c)
		if err == nil && answer.Status == http.StatusOK {
			return answer.Body, nil
		}
		pause := backoff.Next()
		var transient bool
		if err != nil {
			// A log that was never reached is more likely mistyped than restarting.
			transient = l.reached.Load() && !errors.Is(err, httpclient.ErrTooLarge)
			err = fmt.Errorf("cannot reach the log at %s: %w", l.base, err)
		} else {
			transient = isTransient(answer.Status)
			pause = max(pause, retryAfter(answer.Header))
			err = l.problem(answer)
		}
		if !transient || c.once || time.Now().Add(pause).After(deadline) {
			return nil, err
		}
		if err := retry.Sleep(ctx, pause); err != nil {
			return nil, err
		}
	}
}

func isTransient(status int) bool {
	switch status {
	case http.StatusTooManyRequests, http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout:
		return true
	}
	return false
}

// retryAfter returns the pause that a reply asks for, or 0.
func retryAfter(header http.Header) time.Duration {
	seconds, err := strconv.Atoi(header.Get("Retry-After"))
	if err != nil {
		return 0
	}
	return time.Duration(min(seconds, 3600)) * time.Second
}

func (l *Log) try(ctx context.Context, c call, token string) (httpclient.Reply, error) {
	if !c.unhurried {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, requestTimeout)
		defer cancel()
	}
	u := l.base.JoinPath(c.path)
	u.RawQuery = c.query.Encode()
	request, err := http.NewRequestWithContext(ctx, c.method, u.String(), bytes.NewReader(c.body))
	if err != nil {
		return httpclient.Reply{}, err
	}
	if c.body != nil {
		request.Header.Set("Content-Type", "application/json")
	}
	if httpclient.IsLoopback(l.base.Hostname()) { // Compressing would cost more than it saves.
		request.Header.Set("Accept-Encoding", "identity")
	}
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	answer, err := httpclient.Do(l.http, request, cmp.Or(c.limit, maxLogReply))
	if err == nil {
		l.reached.Store(true)
	}
	return answer, err
}

func (l *Log) problem(answer httpclient.Reply) *api.Problem {
	var problem api.Problem
	if json.Unmarshal(answer.Body, &problem) != nil || problem.Code == "" {
		problem = api.Problem{
			Detail: fmt.Sprintf("%s does not answer as an rlog does: %v; check the address", l.base,
				answer.Unexpected()),
		}
	}
	if problem.Code == api.CodeUnauthorized && *l.token.Load() == "" {
		problem.Detail = "the log wants a token for this; put yours in RLOG_TOKEN"
	}
	problem.Status = answer.Status
	return &problem
}

func (l *Log) notAnRlog() error {
	return fmt.Errorf("%s does not answer as an rlog does; check the address", l.base)
}

// fetch decodes the reply to a call.
func fetch[Out any](ctx context.Context, l *Log, c call) (*Out, error) {
	body, err := l.do(ctx, c)
	if err != nil {
		return nil, err
	}
	return decode[Out](l, body)
}

func decode[Out any](l *Log, body []byte) (*Out, error) {
	var out Out
	if err := json.Unmarshal(body, &out); err != nil {
		return nil, fmt.Errorf("%s does not answer as an rlog does (%w); check the address", l.base, err)
	}
	return &out, nil
}

func get(path string, query url.Values) call {
	return call{method: http.MethodGet, path: path, query: query}
}

func number(n uint64) []string { return []string{strconv.FormatUint(n, 10)} }

// asFinding turns a log's answer about one entry into a finding, or returns nil for other errors.
func asFinding(err error) *findings.Finding {
	if problem, ok := errors.AsType[*api.Problem](err); ok {
		if verdict, known := entryVerdicts[problem.Code]; known {
			return findings.Newf(verdict, problem.Code, "%s", problem.Detail)
		}
	}
	if _, ok := errors.AsType[*findings.Finding](err); ok {
		return findings.From(err)
	}
	return nil
}
