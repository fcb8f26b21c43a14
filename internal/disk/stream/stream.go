// Package stream reads inputs that may stay open for ever, such as a pipe from tail -f, and that
// must lose nothing when the reader is told to stop.
//
// What works on items gathers them in batches, and would wait for a batch to fill. So an Input
// hands them out in bursts, each of which ends when the input is slow.
package stream

import (
	"context"
	"errors"
	"io"
	"iter"
	"slices"
	"sync/atomic"
	"time"

	"rlog/proofs"
	"rlog/receipts"
	"rlog/receipts/findings"
)

// ErrCut is the error of work on an Input that was cut.
var ErrCut = errors.New("stopped before the end of the input")

// burstTimeout is the most time that a burst spends waiting, after its first item.
const burstTimeout = 200 * time.Millisecond

// An Input is the items of some sources. It is for one goroutine.
type Input struct {
	ctx     context.Context
	sources []proofs.Source
	// items is nil unless a source is live. first is an item that Wait has taken from it.
	items  chan receipts.Item
	first  *receipts.Item
	closed chan struct{}
	ended  bool
	cut    atomic.Bool
}

// Open starts reading. When ctx ends, so does the input: a file at once, and a live source after
// what has been sent to it already.
func Open(ctx context.Context, sources []proofs.Source) *Input {
	in := &Input{ctx: ctx, sources: sources, closed: make(chan struct{})}
	if AnyLive(sources) {
		in.items = make(chan receipts.Item, 16)
		go in.read()
	}
	return in
}

// AnyLive reports whether one of the sources may stay open.
func AnyLive(sources []proofs.Source) bool {
	return slices.ContainsFunc(sources, func(source proofs.Source) bool { return source.Reading.Live })
}

func (in *Input) read() {
	defer close(in.items)
	for i, source := range in.sources {
		if i > 0 && in.Stopped() {
			in.cut.Store(true)
			return
		}
		if source.Reading.Live {
			open := source.Open
			source.Open = func() (io.ReadCloser, error) { return startPump(in.ctx, open, &in.cut), nil }
		}
		for item := range proofs.Items([]proofs.Source{source}, nil) {
			if in.Stopped() && !source.Reading.Live {
				in.cut.Store(true)
				return
			}
			if in.Stopped() && item.Finding != nil && item.Finding.Code == findings.CodeEmpty {
				continue
			}
			select {
			case in.items <- item:
			case <-in.closed:
				return
			}
		}
	}
}

// Live reports whether a source may stay open.
func (in *Input) Live() bool { return in.items != nil }

// Ended reports whether the last burst has been taken.
func (in *Input) Ended() bool { return in.ended }

// Stopped reports whether the input has been told to end.
func (in *Input) Stopped() bool { return in.ctx.Err() != nil }

// Cut reports whether the input was stopped with more of it at hand.
func (in *Input) Cut() bool { return in.cut.Load() }

// Abandon reports whether the items that are in hand should be dropped, and if so cuts the input.
// That is so for files once they are stopped, since they can be read again.
func (in *Input) Abandon() bool {
	if in.Live() || !in.Stopped() {
		return false
	}
	in.cut.Store(true)
	return true
}

// Wait reports whether a burst can start or the input has ended, before giveUp, which may be nil.
func (in *Input) Wait(giveUp <-chan time.Time) bool {
	if !in.Live() || in.first != nil || in.ended {
		return true
	}
	select {
	case item, open := <-in.items:
		in.ended = !open
		if open {
			in.first = &item
		}
		return true
	case <-giveUp:
		return false
	}
}

// Burst waits for an item, and yields it and those that follow soon. Files are one burst.
func (in *Input) Burst() iter.Seq[receipts.Item] {
	if !in.Live() {
		return in.whole
	}
	return func(yield func(receipts.Item) bool) {
		in.Wait(nil)
		first := in.first
		in.first = nil
		if first == nil || !yield(*first) {
			return
		}
		for timeLeft := burstTimeout; ; {
			item, open, inTime := receive(in.items, &timeLeft)
			in.ended = inTime && !open
			if !open || !yield(item) {
				return
			}
		}
	}
}

func (in *Input) whole(yield func(receipts.Item) bool) {
	in.ended = true
	for item := range proofs.Items(in.sources, nil) {
		if in.Abandon() || !yield(item) {
			return
		}
	}
}

// Close ends the reading. A read that is under way cannot be called off, and is left to itself.
func (in *Input) Close() { close(in.closed) }

// receive takes a value from c, and takes the time that it had to wait from timeLeft.
func receive[T any](c <-chan T, timeLeft *time.Duration) (value T, open, inTime bool) {
	select {
	case value, open = <-c:
		return value, open, true
	default:
	}
	started := time.Now()
	timer := time.NewTimer(*timeLeft)
	defer timer.Stop()
	select {
	case value, open = <-c:
		*timeLeft -= time.Since(started)
		return value, open, true
	case <-timer.C:
		return value, false, false
	}
}
