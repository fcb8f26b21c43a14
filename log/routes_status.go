package log

import (
	"context"
	"net/http"

	"rlog/api"
	"rlog/internal/web/webpage"
	"rlog/log/internal/httpapi"
	"rlog/log/internal/refusal"
)

const healthRoute = "GET /healthz"

func (s *server) statusRoutes() []route {
	return []route{
		{"GET /{$}", httpapi.Anyone, s.getFrontPage},
		{"GET /verify", httpapi.Anyone, s.getProofPage},
		{healthRoute, httpapi.Anyone, s.getHealth},
		{"GET /readyz", httpapi.Anyone, s.getReadiness},
		{"GET /v1/status", httpapi.Anyone, s.getStatus},
	}
}

func (s *server) getFrontPage(r *httpapi.Request) error {
	view := s.view()
	for _, member := range s.state.Load().Members {
		view.KeyChanges += uint64(len(member.IdentityEntries()))
	}
	page, err := s.page.Render(view)
	if err != nil {
		return err
	}
	r.Out.Header().Set("Content-Security-Policy", webpage.HeaderPolicy())
	return r.Send(webpage.ContentType, page, nil)
}

func (s *server) getProofPage(r *httpapi.Request) error {
	if s.options.ProofPage == nil {
		return refusal.Errorf(api.CodeNotFound, "this log's operator has not given it a proof page")
	}
	// The page has the rest of its policy in itself. Only a header can forbid framing.
	r.Out.Header().Set("Content-Security-Policy", "frame-ancestors 'none'")
	r.Respond(http.StatusOK, webpage.ContentType, "max-age=300", s.options.ProofPage)
	return nil
}

func (s *server) getHealth(r *httpapi.Request) error {
	return r.Send(httpapi.TextType, []byte("ok\n"), context.Cause(s.stopped))
}

// getReadiness answers 200 without a quorum too: a load balancer that dropped every front end for that
// would turn away receipts that the log can take, and requests for proofs that it can give.
func (s *server) getReadiness(r *httpapi.Request) error {
	if !s.writable.Load() {
		return s.view().WhyHeld()
	}
	text := "ready\n"
	switch {
	case s.cosigner.Fork() != nil:
		text = "takes writes, but has signed two histories\n"
	case s.cosigner.Stalled():
		text = "takes writes, but no quorum of witnesses is cosigning\n"
	}
	return r.Send(httpapi.TextType, []byte(text), context.Cause(s.stopped))
}

func (s *server) getStatus(r *httpapi.Request) error {
	wait, err := r.Wait(0)
	if err != nil {
		return err
	}
	s.freshHead(r.Context(), wait)
	if wait > 0 {
		_ = s.awaitWritable(r.Context()) // The status says why not.
	}
	return httpapi.SendJSON(r, s.view().Status(), nil)
}
