package log

import (
	"context"
	"fmt"
	"time"

	"rlog/api"
)

const healthRoute = "GET /healthz"

func (l *Log) statusRoutes() []route {
	return []route{
		{"GET /{$}", anyone, (&frontPage{log: l}).serve},
		{healthRoute, anyone, func(r *request) error { return r.send(textType, []byte("ok\n"), context.Cause(l.stopped)) }},
		{"GET /readyz", anyone, func(r *request) error {
			if !l.writable.Load() {
				return l.whyHeld()
			}
			return r.send(textType, []byte("ready\n"), context.Cause(l.stopped))
		}},
		{"GET /v1/status", anyone, func(r *request) error {
			wait, err := r.wait(0)
			if err != nil {
				return err
			}
			if l.freshHead(r.Context(), wait); wait > 0 {
				_ = l.awaitWritable(r.Context()) // The status says why not.
			}
			return sendJSON(r, l.status(), nil)
		}},
	}
}

// staleAfter is how many refreshes a head may miss before that is a problem.
const staleAfter = 5

func (l *Log) status() *api.Status {
	roster := l.roster.Load()
	status := &api.Status{Origin: l.origin(), Entries: l.store.Size(), Policy: roster.Policy.Describe(), Sealed: roster.Sealed}
	if stored := l.heads.head(); stored != nil {
		if head, err := l.info().Trust().OpenHead(stored.Note); err == nil && roster.Policy.NeedsWitnesses() {
			status.Witnessed, status.FreshAsOf = head.Size, head.FreshAsOf
		}
	}
	if err := context.Cause(l.stopped); err != nil {
		status.Problems = append(status.Problems, "the log has stopped")
	} else if !l.writable.Load() {
		status.Problems = append(status.Problems, l.whyHeld().Error())
	}
	switch {
	case !roster.Policy.NeedsWitnesses():
		status.Problems = append(status.Problems, "the log has no witnesses; add some with rlog witness add")
	case l.writable.Load() && (l.heads.stalled() || time.Since(status.FreshAsOf) > staleAfter*max(l.options.Refresh, time.Minute)):
		status.Problems = append(status.Problems, fmt.Sprintf("no quorum of witnesses is cosigning%s", l.heads.problems()))
	}
	return status
}

// stalled reports whether every witness has been asked about the newest round, and no quorum came of it.
func (c *collector) stalled() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.round != nil && !c.round.witnessed && c.round.untried == 0
}
