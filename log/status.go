package log

import (
	"context"
	"fmt"
	"time"

	"rlog/api"
	"rlog/proofs"
)

const healthRoute = "GET /healthz"

func (l *Log) statusRoutes() []route {
	return []route{
		{"GET /{$}", anyone, (&frontPage{log: l}).serve},
		{healthRoute, anyone, l.getHealth},
		{"GET /readyz", anyone, l.getReadiness},
		{"GET /v1/status", anyone, l.getStatus},
	}
}

func (l *Log) getHealth(r *request) error {
	return r.send(textType, []byte("ok\n"), context.Cause(l.stopped))
}

// getReadiness answers 200 without a quorum too: a load balancer that dropped every front end for that
// would turn away receipts that the log can take, and requests for proofs that it can give.
func (l *Log) getReadiness(r *request) error {
	if !l.writable.Load() {
		return l.whyHeld()
	}
	text := "ready\n"
	switch {
	case l.heads.knownFork() != nil:
		text = "takes writes, but has signed two histories\n"
	case l.heads.stalled():
		text = "takes writes, but no quorum of witnesses is cosigning\n"
	}
	return r.send(textType, []byte(text), context.Cause(l.stopped))
}

func (l *Log) getStatus(r *request) error {
	wait, err := r.wait(0)
	if err != nil {
		return err
	}
	l.freshHead(r.Context(), wait)
	if wait > 0 {
		_ = l.awaitWritable(r.Context()) // The status says why not.
	}
	return sendJSON(r, l.status(), nil)
}

// staleAfter is how many refreshes a head may miss before that is a problem.
const staleAfter = 5

func (l *Log) status() *api.Status {
	roster := l.roster.Load()
	status := &api.Status{
		Origin: l.origin(), Entries: l.store.Size(), Policy: roster.Policy.Describe(), Sealed: roster.Sealed,
	}
	if head := l.newestHead(); head != nil && roster.Policy.NeedsWitnesses() {
		status.Witnessed = head.Size
		status.FreshAsOf = head.FreshAsOf
	}
	if fork := l.heads.knownFork(); fork != nil {
		status.Forked = true
		status.Problems = append(status.Problems,
			fmt.Sprintf("%s; %s holds the evidence", fork.Finding().Message, fork.witness))
	}
	writable := l.writable.Load()
	switch {
	case l.stopped.Err() != nil:
		status.Problems = append(status.Problems, "the log has stopped")
	case !writable:
		status.Problems = append(status.Problems, l.whyHeld().Error())
	}
	switch {
	case !roster.Policy.NeedsWitnesses():
		status.Problems = append(status.Problems, "the log has no witnesses; add some with rlog witness add")
	case writable && !l.hasQuorum(status.FreshAsOf):
		status.Problems = append(status.Problems, "no quorum of witnesses is cosigning"+l.heads.problems())
	}
	return status
}

// newestHead returns nil if there is none.
func (l *Log) newestHead() *proofs.Head {
	stored := l.heads.head()
	if stored == nil {
		return nil
	}
	head, err := l.info().Trust().OpenHead(stored.Note)
	if err != nil {
		return nil
	}
	return &head
}

// hasQuorum reports whether a quorum of witnesses is cosigning, given how fresh the newest head is.
func (l *Log) hasQuorum(freshAsOf time.Time) bool {
	return !l.heads.stalled() && time.Since(freshAsOf) <= staleAfter*max(l.options.Refresh, time.Minute)
}

// stalled reports whether the newest round has no quorum, and those who could make one have failed.
// A hung witness counts by its last failure, since a busy log has always just asked it again.
func (c *collector) stalled() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	r := c.round
	if r == nil || r.witnessed {
		return false
	}
	working := map[string]bool{}
	for _, witness := range r.policy.Witnesses() {
		working[witness.Label] = c.witnesses[witness.VKey].problem == nil
	}
	return r.untried == 0 || !r.policy.Quorum(func(label string) bool { return working[label] })
}
