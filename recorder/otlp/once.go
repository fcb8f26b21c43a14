package otlp

import (
	"slices"
	"sync"
	"time"

	"rlog/recorder"
	"rlog/recorder/calls"
)

// A ledger lets each span have one receipt. The chains themselves say which spans have theirs, so a
// crash cannot leave the two at odds.
type ledger struct {
	recorder *recorder.Recorder
	dir      string

	mu sync.Mutex
	// history is opened at the first span.
	history *calls.History
	// storing has the calls that are on their way to the disk, by call_id.
	storing map[string]*claim
}

// A claim is the one attempt to store a call. Its err is set once done is closed.
type claim struct {
	call   recorder.Finished
	stored recorder.Stored
	done   chan struct{}
	err    error
}

// An agent's clock may be a little ahead. A span that is far ahead is dated on arrival, or its receipt
// would claim to be younger than the log's proof of it.
const (
	usualSkew = time.Minute
	maxSkew   = 5 * time.Minute
)

// claim returns claims for the calls that are new, and the claims of others that the rest must wait for.
func (l *ledger) claim(batch []recorder.Finished) (own, others []*claim, _ error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if err := l.refresh(); err != nil {
		return nil, nil, err
	}
	now := time.Now()
	for _, call := range batch {
		if other := l.storing[call.CallID]; other != nil {
			others = append(others, other)
			continue
		}
		dated := call.At
		if dated.After(now.Add(usualSkew)) {
			dated = time.Time{}
		}
		known, err := l.history.Has(call.CallID, dated)
		if err != nil {
			return own, others, err
		}
		if known {
			continue
		}
		if call.At.After(now.Add(maxSkew)) {
			call.At = time.Time{}
		}
		c := &claim{call: call, done: make(chan struct{})}
		l.storing[call.CallID] = c
		own = append(own, c)
	}
	return own, others, nil
}

func (l *ledger) refresh() (err error) {
	if l.history != nil {
		return l.history.Refresh()
	}
	l.history, err = calls.Open(calls.Options{Paths: []string{l.dir}})
	return err
}

// store begins to store the calls that are new, and returns the claims that say when all are on disk.
// They are salted beside the caller, in turn with its other batches.
func (l *ledger) store(batch []recorder.Finished, turn *sync.Mutex) ([]*claim, error) {
	own, others, err := l.claim(batch)
	turn.Lock()
	go func() {
		for _, c := range own {
			c.stored = l.recorder.Report(c.call)
		}
		turn.Unlock()
		l.release(own)
	}()
	return slices.Concat(own, others), err
}

// release waits for the disk, from when the history will tell of these calls.
func (l *ledger) release(claims []*claim) {
	for _, c := range claims {
		c.err = c.stored.Wait()
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, c := range claims {
		delete(l.storing, c.call.CallID)
		close(c.done)
	}
}

func (l *ledger) close() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.history != nil {
		l.history.Close()
		l.history = nil
	}
}
