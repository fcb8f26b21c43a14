// Package retry paces whatever is tried again after a failure.
package retry

import (
	"context"
	"time"

	"github.com/cenkalti/backoff/v5"
)

// A Backoff gives pauses that double up to a limit. It is not safe for concurrent use.
type Backoff struct{ schedule backoff.ExponentialBackOff }

// NewBackoff returns a Backoff whose pauses grow from first to longest.
func NewBackoff(first, longest time.Duration) *Backoff {
	return &Backoff{backoff.ExponentialBackOff{InitialInterval: first, MaxInterval: longest, Multiplier: 2}}
}

// Next returns the pause after one more failure.
func (b *Backoff) Next() time.Duration { return b.schedule.NextBackOff() }

// Reset starts again from the first pause, as after a success.
func (b *Backoff) Reset() { b.schedule.Reset() }

// Sleep waits for d. If ctx ends first, it returns the cause.
func Sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
