package log

import (
	"context"
	"fmt"
	"time"

	"rlog/api"
	"rlog/internal/webpage"
	"rlog/log/internal/frontpage"
	"rlog/log/internal/httpapi"
	"rlog/proofs"
)

const healthRoute = "GET /healthz"

func (l *Log) statusRoutes() []route {
	return []route{
		{"GET /{$}", httpapi.Anyone, l.getFrontPage},
		{healthRoute, httpapi.Anyone, l.getHealth},
		{"GET /readyz", httpapi.Anyone, l.getReadiness},
		{"GET /v1/status", httpapi.Anyone, l.getStatus},
	}
}

func (l *Log) getFrontPage(r *httpapi.Request) error {
	page, err := l.page.Render(frontpage.View{
		Info: l.info(), Status: l.status(), Head: l.newestHead(), Cosigner: l.cosigner, Store: l.store,
	})
	if err != nil {
		return err
	}
	r.Out.Header().Set("Content-Security-Policy", webpage.HeaderPolicy())
	return r.Send(webpage.ContentType, page, nil)
}

func (l *Log) getHealth(r *httpapi.Request) error {
	return r.Send(httpapi.TextType, []byte("ok\n"), context.Cause(l.stopped))
}

// getReadiness answers 200 without a quorum too: a load balancer that dropped every front end for that
// would turn away receipts that the log can take, and requests for proofs that it can give.
func (l *Log) getReadiness(r *httpapi.Request) error {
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
	return r.Send(httpapi.TextType, []byte(text), context.Cause(l.stopped))
}

func (l *Log) getStatus(r *httpapi.Request) error {
	wait, err := r.Wait(0)
	if err != nil {
		return err
	}
	l.freshHead(r.Context(), wait)
	if wait > 0 {
		_ = l.awaitWritable(r.Context()) // The status says why not.
	}
	return httpapi.SendJSON(r, l.status(), nil)
}

// staleAfter is how many refreshes a head may miss before that is a problem.
const staleAfter = 5

func (l *Log) status() *api.Status {
	state := l.state.Load()
	status := &api.Status{
		Origin: l.origin(), Entries: l.store.Size(), Policy: state.Policy.Describe(), Sealed: state.Sealed,
	}
	if head := l.newestHead(); head != nil && state.Policy.NeedsWitnesses() {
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
	case !state.Policy.NeedsWitnesses():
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
