package otlp

import (
	"context"
	"slices"
	"sync"
	"time"

	"rlog/receipts"
	"rlog/recorder"
	"rlog/recorder/calls"
)

// A ledger lets each span have one receipt. The chains themselves say which spans have theirs, so a
// crash cannot leave the two at odds.
type ledger struct {
	recorder *recorder.Recorder
	dir      string
	gate     *gate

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

// A receipt must not take its date from a clock that is wrong, or from a span that comes very late. An audit
// would hold that against the member, and a listing or an erasure by age would misplace the call.
const (
	// maxLate leaves half of the delay that an audit allows for reaching the log.
	maxLate = 12 * time.Hour
	// usualSkew is how far an agent's clock may be ahead before all receipts are searched for its spans.
	usualSkew = 5 * time.Minute
)

// dated returns a call that is dated on arrival, unless its start can be believed.
func dated(call recorder.Finished, now time.Time) recorder.Finished {
	if !call.At.IsZero() && (call.At.After(now) || now.Sub(call.At) > maxLate) {
		call.Context = call.Context.With("started", receipts.Timestamp(call.At))
		call.At = time.Time{}
	}
	return call
}

// earliestDate bounds the date of a receipt from an earlier arrival of a span. It is zero if nothing does.
func earliestDate(start, now time.Time) time.Time {
	if start.IsZero() || start.After(now.Add(usualSkew)) {
		return time.Time{}
	}
	return start.Add(-usualSkew)
}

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
		known, err := l.history.Has(call.CallID, earliestDate(call.At, now))
		if err != nil {
			return own, others, err
		}
		if known {
			continue
		}
		c := &claim{call: dated(call, now), done: make(chan struct{})}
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
// They are salted beside the caller, and go into the chain in the order of its batches.
func (l *ledger) store(ctx context.Context, batch []recorder.Finished, order *batchOrder) ([]*claim, error) {
	if err := l.gate.enter(ctx); err != nil {
		return nil, err
	}
	own, others, err := l.claim(batch)
	before, reported := order.next()
	go func() {
		prepared := make([]recorder.Prepared, len(own))
		for i, c := range own {
			prepared[i] = l.recorder.Prepare(c.call)
		}
		<-before
		for i, c := range own {
			c.stored = prepared[i].Report()
		}
		close(reported)
		l.release(own)
		l.gate.leave()
	}()
	return slices.Concat(own, others), err
}

// A batchOrder holds a channel for each of a request's latest batches, which is closed once that is reported.
type batchOrder [batchesAtOnce]chan struct{}

// batchesAtOnce is how many it takes to salt faster than one core signs.
const batchesAtOnce = 3

// next waits for room, and returns the channels of the batch before and of the new one.
func (o *batchOrder) next() (before, reported chan struct{}) {
	if o[0] != nil {
		<-o[0]
	}
	before = o[len(o)-1]
	if before == nil {
		before = make(chan struct{})
		close(before)
	}
	reported = make(chan struct{})
	copy(o[:], o[1:])
	o[len(o)-1] = reported
	return before, reported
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
