package recorder

import (
	"context"
	"errors"
	"os"
	"strings"
	"time"

	"rlog/recorder/toolpolicy"
)

const (
	// verdictPoll is how often a call that is kept open looks for its verdict.
	verdictPoll = 100 * time.Millisecond
	// noticeEvery is well within the time after which clients give up on a silent call.
	noticeEvery = 5 * time.Second
)

// Waits reports whether Await would keep the call open.
func (c *Call) Waits() bool { return c.held != nil && c.recorder.options.HoldFor > 0 }

// Await keeps a held call open until a person decides it, ctx ends or Options.HoldFor has passed. It
// returns the call as it then stands, whose Admitted tells. It returns any other call at once.
//
// notice, if set, is told at the start and every few seconds that the call still waits.
func (c *Call) Await(ctx context.Context, notice func(text string)) *Call {
	if !c.Waits() {
		return c
	}
	r := c.recorder
	ctx, cancel := context.WithTimeout(ctx, r.options.HoldFor)
	defer cancel()
	ticker := time.NewTicker(verdictPoll)
	defer ticker.Stop()
	var noticed time.Time
	for c.Waits() {
		if notice != nil && time.Since(noticed) >= noticeEvery {
			noticed = time.Now()
			id := c.held.ID()
			notice(strings.TrimSpace("the call " + id + " waits for a person's approval " + atLink(r.options.link(id))))
		}
		select {
		case <-ticker.C:
		case <-ctx.Done():
		case <-r.closing:
			return c
		}
		if ctx.Err() != nil { // An approval must not be spent on a caller who has gone.
			return c
		}
		if c.held.isDue(r.options.Dir) {
			c = r.startCall(c.request, c.first)
		}
	}
	return c
}

// isDue reports whether the call has a verdict, or is no longer held.
func (h *Held) isDue(dir string) bool {
	_, err := os.Stat(heldPath(dir, h.ID(), heldSuffix))
	return errors.Is(err, os.ErrNotExist) || h.Decided(dir) != ""
}

func atLink(link string) string {
	if link == "" {
		return ""
	}
	return "at " + link
}

// lapse ends the wait of a call whose hold has gone. To hold it anew would store erased values again, or ask a
// person a second time for what has been done.
func (c *Call) lapse() {
	c.first = c.resumes
	c.refusal = &Refusal{
		Decision: toolpolicy.Hold,
		Reason:   "the same call was made twice and the other got the verdict, or it was erased, or it waited too long",
	}
}
