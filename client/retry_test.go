package client_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"
	"testing/synctest"
	"time"

	"rlog/api"
	"rlog/client"
	"rlog/internal/testkit"
)

// dropped stands for a connection that fails, among a script's statuses.
const dropped = 0

// A script answers with one status after another, and repeats the last. It notes when it was asked.
type script struct {
	statuses   []int
	retryAfter string
	started    time.Time
	asked      []time.Duration
}

func (s *script) RoundTrip(*http.Request) (*http.Response, error) {
	status := s.statuses[min(len(s.asked), len(s.statuses)-1)]
	s.asked = append(s.asked, time.Since(s.started))
	if status == dropped {
		return nil, errors.New("dropped")
	}
	reply := httptest.NewRecorder()
	reply.Header().Set("Retry-After", s.retryAfter)
	reply.WriteHeader(status)
	reply.Body.WriteString("{}")
	return reply.Result(), nil
}

func (s *script) connect(retryTimeout time.Duration) *client.Log {
	s.started = time.Now()
	return testkit.Must(client.New("http://localhost", client.Options{Transport: s, RetryTimeout: retryTimeout}))
}

func TestWhenARequestIsTriedAgain(t *testing.T) {
	for name, c := range map[string]struct {
		script  script
		timeout time.Duration
		asked   string
		ok      bool
	}{
		"each transient failure": {
			script: script{statuses: []int{429, 502, 503, 504, dropped, 200}},
			asked:  "[0s 50ms 150ms 350ms 750ms 1.55s]", ok: true,
		},
		"up to the timeout, two seconds apart at most": {
			script: script{statuses: []int{503}}, timeout: 8 * time.Second,
			asked: "[0s 50ms 150ms 350ms 750ms 1.55s 3.15s 5.15s 7.15s]",
		},
		"when the log says": {
			script: script{statuses: []int{429, 200}, retryAfter: "7"}, asked: "[0s 7s]", ok: true,
		},
		"not if that is past the timeout": {script: script{statuses: []int{429, 200}, retryAfter: "21"}, asked: "[0s]"},
		"not after a refusal":             {script: script{statuses: []int{403, 200}}, asked: "[0s]"},
		"not after the log's own fault":   {script: script{statuses: []int{500, 200}}, asked: "[0s]"},
		"not if it never got through":     {script: script{statuses: []int{dropped, 200}}, asked: "[0s]"},
		"not with a negative timeout":     {script: script{statuses: []int{503, 200}}, timeout: -1, asked: "[0s]"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				_, err := c.script.connect(c.timeout).Keys(t.Context())
				if asked := fmt.Sprint(c.script.asked); asked != c.asked || (err == nil) != c.ok {
					t.Errorf("asked at %s, and got %v; want %s", asked, err, c.asked)
				}
			})
		})
	}
}

func TestAChangeIsSentOnlyOnce(t *testing.T) {
	log := script{statuses: []int{503, 200}}
	_, err := log.connect(0).AddMember(t.Context(), api.NewMember{Name: "acme"})
	if err == nil || len(log.asked) != 1 {
		t.Errorf("got %v after %d requests", err, len(log.asked))
	}
}

func TestRetriesEndWithTheContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		log := script{statuses: []int{503}}
		_, err := log.connect(0).Keys(ctx)
		if took := time.Since(log.started); !errors.Is(err, context.DeadlineExceeded) || took != time.Second {
			t.Errorf("got %v after %v", err, took)
		}
	})
}
