// Package mcpproxy records the tool calls that pass between any MCP client and server, over stdio or
// streamable HTTP. It forwards a message byte for byte, or not at all.
package mcpproxy

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"strings"
	"sync"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/hashicorp/golang-lru/v2/simplelru"

	"rlog/receipts"
	"rlog/recorder"
)

// Limits on what the proxy remembers.
const (
	maxOpen = 10_000
	// maxAbandoned is how many cancelled or cut-off requests can still be paired with a late answer.
	maxAbandoned = 1024
	maxTasks     = 10_000
	maxEvents    = 100_000
)

// A scope says whose ids a message uses. Requests' ids belong to a session or, where the server
// keeps none, to one HTTP exchange; tasks outlive an exchange.
type scope struct {
	session  string
	exchange uint64
}

// conversation names a session by its hash, since whoever has its id may be able to use it.
func (s scope) conversation() string {
	if s.session == "" {
		return ""
	}
	hash := sha256.Sum256([]byte(s.session))
	return hex.EncodeToString(hash[:16])
}

type key struct {
	scope
	id string
}

// A request is one of a client's that has no answer yet. Those that are not calls are known too, so
// that their answers cannot pass for a call's.
type request struct {
	key       key
	method    string
	call      *recorder.Call
	wantsTask bool
	taskID    string // of a request about a task
	cancelled bool
	// stopWaiting is set in a held call that is kept open.
	stopWaiting func()
}

// A tracker pairs a server's answers with a client's calls. It is safe for concurrent use.
type tracker struct {
	recorder *recorder.Recorder
	// connection names the conversation of a stdio client.
	connection string
	// client ends when a stdio client has gone, and no held call should be kept open for it.
	client context.Context

	mu        sync.Mutex
	open      map[key]*request
	abandoned *simplelru.LRU[key, *request]
	tasks     *simplelru.LRU[key, *task]
	streams   *simplelru.LRU[receipts.Hash, *stream] // by the hash of an event's id
}

func newTracker(r *recorder.Recorder) *tracker {
	t := &tracker{recorder: r, client: context.Background(), open: map[key]*request{}}
	// Only a size below one is an error. A task that is pushed out stays open in the Recorder.
	t.abandoned, _ = simplelru.NewLRU[key, *request](maxAbandoned, nil)
	t.tasks, _ = simplelru.NewLRU[key, *task](maxTasks, nil)
	t.streams, _ = simplelru.NewLRU[receipts.Hash, *stream](maxEvents, nil)
	return t
}

// serveOneClient says that all messages are one stdio client's. leave is for when it has no more.
func (t *tracker) serveOneClient(ctx context.Context) (leave func()) {
	t.connection = rand.Text()
	t.client, leave = context.WithCancel(ctx)
	return leave
}

func (t *tracker) forget(requests []*request) {
	for _, r := range requests {
		if r == nil {
			continue
		}
		if t.open[r.key] == r {
			delete(t.open, r.key)
		} else if late, _ := t.abandoned.Peek(r.key); late == r {
			t.abandoned.Remove(r.key)
		}
	}
}

func (r *request) record(outcome recorder.Outcome, result jsontext.Value) recorder.Stored {
	if r.call == nil {
		return recorder.Stored{}
	}
	return r.call.Record(outcome, result)
}

func (t *tracker) abandon(r *request) recorder.Stored {
	delete(t.open, r.key)
	t.abandoned.Add(r.key, r)
	return r.record(recorder.OutcomeUnknown, nil)
}

func (t *tracker) cancel(k key) {
	t.mu.Lock()
	defer t.mu.Unlock()
	r := t.find(k)
	if r == nil {
		return
	}
	r.cancelled = true
	t.abandon(r)
	if r.stopWaiting != nil {
		r.stopWaiting()
	}
}

func (t *tracker) find(k key) *request {
	if late, found := t.abandoned.Peek(k); found {
		return late
	}
	return t.open[k]
}

// Any integer of up to this many digits survives a float64.
const exactDigits = 15

// take returns the request that an answer's id belongs to, and forgets it.
func (t *tracker) take(k key) (found request, known bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	r := t.find(k)
	if r == nil {
		r = t.findRetyped(k)
	}
	if r == nil {
		r = t.findRounded(k)
	}
	if r == nil {
		return found, false
	}
	t.forget([]*request{r})
	return *r, true
}

// findRetyped follows the clients that take the id "1" for 1, and the reverse.
func (t *tracker) findRetyped(k key) *request {
	id, valid := retyped(k.id)
	if !valid {
		return nil
	}
	return t.find(key{k.scope, id})
}

// findRounded follows servers in JavaScript and Go, which round a long id. It still tells, unless
// two round alike.
func (t *tracker) findRounded(k key) (found *request) {
	if len(k.id) <= exactDigits || strings.HasPrefix(k.id, `"`) {
		return nil
	}
	want := rounded(k.id)
	for other, candidate := range t.open {
		if other.scope != k.scope || len(other.id) <= exactDigits || rounded(other.id) != want {
			continue
		}
		if found != nil {
			return nil
		}
		found = candidate
	}
	return found
}

// waitAll waits until receipts are stored or have failed. An answer is delivered either way: the
// call has run, and its intent is on disk.
func waitAll(all []recorder.Stored) {
	for _, stored := range all {
		_ = stored.Wait()
	}
}
