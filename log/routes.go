package log

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"rlog/api"
	"rlog/log/internal/httpapi"
	"rlog/log/internal/refusal"
	"rlog/proofs"
)

func (s *server) routes() []route {
	entries := httpapi.Readers
	if s.options.PublicEntries {
		entries = httpapi.Anyone
	}
	others := slices.Concat(s.policyRoutes(), s.adminRoutes(), s.memberRoutes(), s.statusRoutes(), s.selloRoutes())
	return slices.Concat(others, []route{
		{"GET /checkpoint", httpapi.Anyone, s.getCheckpoint},
		{"GET /tile/{level}/{index...}", httpapi.Anyone, s.getTile},
		{"GET /tile/entries/{index...}", entries, s.getBundle},
		{"GET /v1/bundles", entries, s.getBundles},
		{"GET /v1/openapi.yaml", httpapi.Anyone, func(r *httpapi.Request) error {
			return r.Send("application/yaml", api.OpenAPI, nil)
		}},
		{"GET /v1/log", httpapi.Anyone, func(r *httpapi.Request) error {
			return httpapi.SendJSON(r, s.info(), nil)
		}},
		{"GET /v1/heads", httpapi.Anyone, s.getHeads},
		{"GET /v1/times", entries, s.getHeadTimes},
		{"GET /v1/heads/{index}", httpapi.Anyone, s.getHeadCovering},
		{"GET /v1/proofs/{leaf_hash}", httpapi.Anyone, s.getProof},
		{"POST /v1/proofs", httpapi.Anyone, s.postProofs},
		{"GET /v1/consistency", httpapi.Anyone, s.getConsistency},
		{"GET /v1/keys", httpapi.AnyToken, s.getKeys},
		{"GET /v1/members/{member}/jwks.json", httpapi.AnyToken, func(r *httpapi.Request) error {
			set, err := s.state.Load().KeySet(r.PathValue("member"))
			return httpapi.SendJSON(r, set, err)
		}},
		{"GET /v1/records", entries, s.getRecords},
		{"GET /v1/receipts", httpapi.Readers, s.getReceipts},
		{"POST /v1/receipts", httpapi.Adders, s.postReceipts},
		{"POST /v1/leaves", httpapi.Adders, httpapi.WithJSON(s.postLeaves)},
	})
}

func (s *server) getCheckpoint(r *httpapi.Request) error {
	wait, err := r.Wait(0)
	if err != nil {
		return err
	}
	head := s.freshHead(r.Context(), wait)
	if head == nil {
		return refusal.Errorf(proofs.CodeNotWitnessed,
			"no checkpoint has been witnessed yet%s", s.view().WitnessProblems())
	}
	return r.Send(httpapi.TextType, head.Note, nil)
}

func (s *server) getHeads(r *httpapi.Request) error {
	from, err := r.Number("from", 0)
	if err != nil {
		return err
	}
	heads, err := s.history(from)
	return httpapi.SendJSON(r, heads, err)
}

func (s *server) getHeadCovering(r *httpapi.Request) error {
	index, err := httpapi.ParseNumber(r.PathValue("index"))
	if err != nil {
		return refusal.Errorf(api.CodeBadRequest, "an index is a whole number")
	}
	wait, err := r.Wait(0)
	if err != nil {
		return err
	}
	head, err := s.headCovering(r.Context(), index, wait)
	if err != nil {
		return err
	}
	return r.Send(httpapi.TextType, head.Note, nil)
}

func (s *server) getProof(r *httpapi.Request) error {
	var leafHash proofs.Hash
	if err := leafHash.UnmarshalText([]byte(strings.ToLower(r.PathValue("leaf_hash")))); err != nil {
		return refusal.Errorf(api.CodeBadRequest, "%v", err)
	}
	wait, err := r.Wait(0)
	if err != nil {
		return err
	}
	proof, err := s.proveLeaf(r.Context(), leafHash, wait)
	if err != nil {
		return err
	}
	text, err := proof.MarshalText()
	return r.Send(httpapi.TextType, text, err)
}

func (s *server) getConsistency(r *httpapi.Request) error {
	from, fromErr := r.Number("from", 0)
	to, toErr := r.Number("to", 0)
	if err := cmp.Or(fromErr, toErr); err != nil {
		return err
	}
	if !r.Query.Has("from") || !r.Query.Has("to") {
		return refusal.Errorf(api.CodeBadRequest,
			"a consistency proof needs the two sizes, as the parameters from and to")
	}
	proof, err := s.proveConsistency(r.Context(), from, to)
	return httpapi.SendJSON(r, proof, err)
}

func (s *server) getRecords(r *httpapi.Request) error {
	from, err := r.Number("from", 0)
	return r.Send(httpapi.JSONType, s.loggedRecords(r.Caller, from).finish(), err)
}

func (s *server) getReceipts(r *httpapi.Request) error {
	// A mistyped condition must not turn one booking's lookup into everyone's.
	for name := range r.Query {
		if name != "where" && name != "member" && name != "from" {
			return refusal.Errorf(api.CodeBadRequest,
				"there is no parameter %q; a condition is written where=FIELD=VALUE", name)
		}
	}
	from, err := r.Number("from", 0)
	if err != nil {
		return err
	}
	where, err := api.ParseWhere(r.Query["where"])
	if err != nil {
		return refusal.Errorf(api.CodeBadRequest, "%v", err)
	}
	page, err := s.lookup(r.Caller, cmp.Or(r.Query.Get("member"), r.Caller.Name), where, from)
	if err != nil {
		return err
	}
	return r.Send(httpapi.JSONType, page.finish(), nil)
}

func (s *server) postReceipts(r *httpapi.Request) error {
	legacy, legacyErr := r.Flag("legacy")
	proof, proofErr := r.Flag("proof")
	wait, waitErr := r.Wait(api.MaxWait)
	if err := cmp.Or(legacyErr, proofErr, waitErr); err != nil {
		return err
	}
	body, err := r.ReadBody()
	if err != nil {
		return err
	}
	results, err := s.addReceipts(r.Context(), r.Caller, body, receiptOptions{legacy, proof, wait})
	return sendResults(r, results, err)
}

func (s *server) postLeaves(r *httpapi.Request, batch api.Leaves) error {
	results, err := s.addLeaves(r.Context(), r.Caller, batch.Leaves)
	return sendResults(r, results, err)
}

// sendResults answers 200 only if everything is logged, so that a caller who looks no further
// loses nothing.
func sendResults(r *httpapi.Request, results []api.Result, err error) error {
	refused := 0
	for _, result := range results {
		if result.Index == nil {
			refused++
		}
	}
	if err != nil || refused == 0 {
		return httpapi.SendJSON(r, api.Results{Results: results}, err)
	}
	detail := fmt.Sprintf("%d of %d were refused, and the rest are logged; see each result", refused, len(results))
	r.Problem(api.Problem{Code: api.CodeRefused, Detail: detail, Results: results})
	return nil
}
