package httpapi

import (
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"rlog/recorder"
)

// Limits on the calls that have no result.
const (
	maxOpen      = 10_000
	maxOpenBytes = 8 * MaxBody
	// abandonAfter is the age at which a call gives way to a new one, if there is no room for both.
	abandonAfter = time.Hour
)

type openCall struct {
	*recorder.Call
	size  int
	since time.Time
}

// openCalls holds the calls that were allowed, until their results come.
type openCalls struct {
	mu    sync.Mutex
	calls *simplelru.LRU[string, openCall]
	ended *simplelru.LRU[string, struct{}]
	// These include the calls that are being decided.
	count, bytes int
}

func newOpenCalls() *openCalls {
	o := new(openCalls)
	// Only a size below one is an error.
	o.calls, _ = simplelru.NewLRU[string, openCall](maxOpen, nil)
	o.ended, _ = simplelru.NewLRU[string, struct{}](maxOpen, nil)
	return o
}

// reserve makes room for a call, which must then be added or released.
func (o *openCalls) reserve(size int) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	for o.count == maxOpen || o.bytes+size > maxOpenBytes {
		_, oldest, found := o.calls.GetOldest()
		if !found || time.Since(oldest.since) < abandonAfter {
			return false
		}
		o.remove(oldest)
		oldest.Record(recorder.OutcomeUnknown, nil)
	}
	o.count++
	o.bytes += size
	return true
}

func (o *openCalls) release(size int) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.count--
	o.bytes -= size
}

func (o *openCalls) add(call *recorder.Call, size int) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.calls.Add(call.ID(), openCall{call, size, time.Now()})
}

func (o *openCalls) anyRunning() bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.calls.Len() > 0
}

// take returns an open call once, and after that says that it has ended.
func (o *openCalls) take(id string) (_ *recorder.Call, ended bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	call, found := o.calls.Peek(id)
	if !found {
		return nil, o.ended.Contains(id)
	}
	o.remove(call)
	return call.Call, false
}

func (o *openCalls) remove(call openCall) {
	o.calls.Remove(call.ID())
	o.ended.Add(call.ID(), struct{}{})
	o.count--
	o.bytes -= call.size
}
