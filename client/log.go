package client

import (
	"bytes"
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
	"rlog/receipts"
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
	// Patience is how long a request is tried again while the log is busy or restarting.
	// It is DefaultPatience if 0, and none if negative.
	Patience time.Duration
}

// DefaultPatience outlasts a restart of the log.
const DefaultPatience = 20 * time.Second

// New returns a client for the log at an http or https address.
func New(address string, options Options) (*Log, error) {
	base, err := ParseURL(address)
	if err != nil {
		return nil, err
	}
	if options.Patience == 0 {
		options.Patience = DefaultPatience
	}
	l := &Log{base: base, options: options, http: newHTTPClient(options.Transport)}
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
}

const (
	maxLogReply    = 128 << 20
	requestTimeout = 2 * time.Minute
)

// do returns the body of a successful reply. A refusal is an *api.Problem.
func (l *Log) do(ctx context.Context, c call) ([]byte, error) {
	giveUp := time.Now().Add(l.options.Patience)
	for pause := 50 * time.Millisecond; ; pause = min(2*pause, 2*time.Second) {
		answer, err := l.tryAuthorized(ctx, c)
		if err == nil && answer.status == http.StatusOK {
			return answer.body, nil
		}
		// A log that was never reached is more likely mistyped than restarting.
		again := err != nil && l.reached.Load() && !errors.Is(err, errReplyTooLarge)
		if err == nil {
			again = answer.status == http.StatusTooManyRequests || (answer.status >= http.StatusBadGateway && answer.status <= http.StatusGatewayTimeout)
			if seconds, err := strconv.Atoi(answer.header.Get("Retry-After")); err == nil {
				pause = max(pause, time.Duration(min(seconds, 3600))*time.Second)
			}
			err = l.problem(answer)
		} else {
			err = fmt.Errorf("cannot reach the log at %s: %w", l.base, err)
		}
		if !again || c.once || time.Now().Add(pause).After(giveUp) {
			return nil, err
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}

func (l *Log) try(ctx context.Context, c call, token string) (reply, error) {
	if !c.unhurried {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, requestTimeout)
		defer cancel()
	}
	u := l.base.JoinPath(c.path)
	u.RawQuery = c.query.Encode()
	request, err := http.NewRequestWithContext(ctx, c.method, u.String(), bytes.NewReader(c.body))
	if err != nil {
		return reply{}, err
	}
	if c.body != nil {
		request.Header.Set("Content-Type", "application/json")
	}
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	answer, err := exchange(l.http, request, maxLogReply)
	if err == nil {
		l.reached.Store(true)
	}
	return answer, err
}

func (l *Log) problem(answer reply) *api.Problem {
	var problem api.Problem
	if json.Unmarshal(answer.body, &problem) != nil || problem.Code == "" {
		problem = api.Problem{Detail: fmt.Sprintf("%s does not answer as an rlog does: %v; check the address", l.base, answer.unexpected())}
	}
	if problem.Code == api.CodeUnauthorized && *l.token.Load() == "" {
		problem.Detail = "the log wants a token for this; put yours in RLOG_TOKEN"
	}
	problem.Status = answer.status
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
func asFinding(err error) *receipts.Finding {
	if problem, ok := errors.AsType[*api.Problem](err); ok {
		if verdict, known := entryVerdicts[problem.Code]; known {
			return receipts.Findingf(verdict, problem.Code, "%s", problem.Detail)
		}
	}
	if _, ok := errors.AsType[*receipts.Finding](err); ok {
		return receipts.AsFinding(err)
	}
	return nil
}
