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
	case l.cosigner.Fork() != nil:
		text = "takes writes, but has signed two histories\n"
	case l.cosigner.Stalled():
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
	if fork := l.cosigner.Fork(); fork != nil {
		status.Forked = true
		status.Problems = append(status.Problems,
			fmt.Sprintf("%s; %s holds the evidence", fork.Finding().Message, fork.Witness))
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
		status.Problems = append(status.Problems, "no quorum of witnesses is cosigning"+l.witnessProblems())
	}
	return status
}

// newestHead returns nil if there is none.
func (l *Log) newestHead() *proofs.Head {
	stored := l.cosigner.Head()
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
	return !l.cosigner.Stalled() && time.Since(freshAsOf) <= staleAfter*max(l.options.Refresh, time.Minute)
}
