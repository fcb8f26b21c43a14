package otlp

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"rlog/recorder"
)

// An intake takes one request's spans.
type intake struct {
	ledger  *ledger
	batch   []recorder.Finished
	waiting []*claim
	order   batchOrder

	spans, rejected, cut int
	// fault is why the first rejected span was.
	fault error
}

// Batches are small, so that one is signed while the next is salted. maxWaiting bounds a request's memory.
const (
	batchSize  = 64
	maxWaiting = 4096
)

// A storageError says that calls could not be stored, and should be sent again.
type storageError struct{ error }

func (in *intake) take(ctx context.Context, s *span) error {
	in.spans++
	if s.err != nil {
		in.reject(in.at(s.err))
		return nil
	}
	tool := asTool(s)
	if tool == nil {
		return nil
	}
	call, err := tool.call()
	if err != nil {
		in.reject(in.at(err))
		return nil
	}
	if tool.cut {
		in.cut++
	}
	in.batch = append(in.batch, call)
	if len(in.batch) < batchSize {
		return nil
	}
	return in.flush(ctx, maxWaiting)
}

func (in *intake) at(fault error) error {
	if in.fault != nil { // Only the first is told.
		return fault
	}
	return fmt.Errorf("span %d of the request: %w", in.spans, fault)
}

func (in *intake) reject(fault error) {
	in.fault = cmp.Or(in.fault, fault)
	in.rejected++
}

// flush begins to store the batch, and waits until no more than so many calls are on their way.
func (in *intake) flush(ctx context.Context, mayWait int) error {
	if len(in.batch) > 0 {
		claims, err := in.ledger.store(ctx, in.batch, &in.order)
		if err != nil {
			return storageError{err}
		}
		in.batch = in.batch[:0]
		in.waiting = append(in.waiting, claims...)
	}
	for ; len(in.waiting) > mayWait; in.waiting = in.waiting[1:] {
		c := in.waiting[0]
		<-c.done
		if errors.Is(c.err, recorder.ErrBadRequest) {
			in.reject(c.err)
		} else if c.err != nil {
			return storageError{c.err}
		}
	}
	return nil
}
