package console

import (
	"context"
	"errors"
	"sync"
	"time"

	"rlog/client"
	"rlog/receipts/findings"
	"rlog/recorder"
)

// A glance is what may need the owner's attention.
type glance struct {
	Held, Unknown int
	Backlog       recorder.Backlog
	// IsStuck says that receipts have waited longer than sending takes.
	IsStuck bool
	// Log is nil if the console has none.
	Log        *logState
	Unreadable []*findings.Finding
}

// A logState is how the log answered lately.
type logState struct {
	Origin string
	// Problem is empty if it answered.
	Problem string
	At      time.Time
}

const (
	// The first page asks the log at most so often, and waits no longer for it.
	logStateAge = 5 * time.Second
	logPatience = 2 * time.Second
	usualSend   = 10 * time.Second
)

// A logWatch remembers the last answer.
type logWatch struct {
	mu   sync.Mutex
	last *logState
}

func (c *Console) fillGlance(v *visit, g *glance) error {
	for _, dir := range c.options.Dirs {
		ids, err := recorder.HeldIDs(dir)
		if err := errors.Join(err, g.Backlog.Add(dir)); err != nil {
			return err
		}
		for _, id := range ids {
			if held, err := recorder.ReadHeld(dir, id); err == nil && held.Decided(dir) == "" {
				g.Held++
			}
		}
	}
	g.IsStuck = g.Backlog.Receipts > 0 && v.now.Sub(g.Backlog.Since) > usualSend
	if c.options.Log != nil {
		g.Log = c.logState(v)
	}
	return nil
}

func (c *Console) logState(v *visit) *logState {
	c.watch.mu.Lock()
	defer c.watch.mu.Unlock()
	if last := c.watch.last; last != nil && v.now.Sub(last.At).Abs() < logStateAge {
		return last
	}
	state := &logState{At: v.now}
	// A browser that leaves must not make the log seem down.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(v.Context()), logPatience)
	defer cancel()
	err := c.withLog(ctx, func(ctx context.Context, log *client.Log) error {
		info, err := log.Info(ctx)
		if err == nil {
			state.Origin = info.Origin
		}
		return err
	})
	if err != nil {
		state.Problem = err.Error()
	}
	c.watch.last = state
	return state
}
