package log

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"rlog/api"
	"rlog/proofs"
)

func (l *Log) routes() []route {
	entries := anyToken
	if l.options.PublicEntries {
		entries = anyone
	}
	return slices.Concat(l.policyRoutes(), l.adminRoutes(), l.statusRoutes(), []route{
		{"GET /checkpoint", anyone, l.getCheckpoint},
		{"GET /tile/{level}/{index...}", anyone, l.getTile},
		{"GET /tile/entries/{index...}", entries, l.getBundle},
		{"GET /v1/openapi.yaml", anyone, func(r *request) error { return r.send("application/yaml", api.OpenAPI, nil) }},
		{"GET /v1/log", anyone, func(r *request) error { return sendJSON(r, l.info(), nil) }},
		{"GET /v1/heads", anyone, l.getHeads},
		{"GET /v1/heads/{index}", anyone, l.getHeadCovering},
		{"GET /v1/proofs/{leaf_hash}", anyone, l.getProof},
		{"GET /v1/consistency", anyone, l.getConsistency},
		{"GET /v1/keys", anyToken, func(r *request) error { return sendJSON(r, l.listKeys(r.caller), nil) }},
		{"GET /v1/members/{member}/jwks.json", anyToken, func(r *request) error {
			set, err := l.keySet(r.PathValue("member"))
			return sendJSON(r, set, err)
		}},
		{"GET /v1/records", entries, l.getRecords},
		{"GET /v1/receipts", anyToken, l.getReceipts},
		{"POST /v1/receipts", members, l.postReceipts},
		{"POST /v1/leaves", members, withJSON(l.postLeaves)},
	})
}

func (l *Log) getCheckpoint(r *request) error {
	wait, err := r.wait(0)
	if err != nil {
		return err
	}
	head := l.freshHead(r.Context(), wait)
	if head == nil {
		return refusef(proofs.CodeNotWitnessed, "no checkpoint has been witnessed yet%s", l.witnessProblems())
	}
	return r.send(textType, head.Note, nil)
}

func (l *Log) getHeads(r *request) error {
	from, err := r.number("from", 0)
	if err != nil {
		return err
	}
	heads, err := l.history(from)
	return sendJSON(r, heads, err)
}

func (l *Log) getHeadCovering(r *request) error {
	index, err := parseNumber(r.PathValue("index"))
	if err != nil {
		return refusef(api.CodeBadRequest, "an index is a whole number")
	}
	wait, err := r.wait(0)
	if err != nil {
		return err
	}
	head, err := l.headCovering(r.Context(), index, wait)
	if err != nil {
		return err
	}
	return r.send(textType, head.Note, nil)
}

func (l *Log) getProof(r *request) error {
	var leafHash proofs.Hash
	if err := leafHash.UnmarshalText([]byte(strings.ToLower(r.PathValue("leaf_hash")))); err != nil {
		return refusef(api.CodeBadRequest, "%v", err)
	}
	wait, err := r.wait(0)
	if err != nil {
		return err
	}
	proof, err := l.proveLeaf(r.Context(), leafHash, wait)
	if err != nil {
		return err
	}
	text, err := proof.MarshalText()
	return r.send(textType, text, err)
}

func (l *Log) getConsistency(r *request) error {
	from, fromErr := r.number("from", 0)
	to, toErr := r.number("to", 0)
	if err := cmp.Or(fromErr, toErr); err != nil {
		return err
	} else if !r.query.Has("from") || !r.query.Has("to") {
		return refusef(api.CodeBadRequest, "a consistency proof needs the two sizes, as the parameters from and to")
	}
	proof, err := l.proveConsistency(r.Context(), from, to)
	return sendJSON(r, proof, err)
}

func (l *Log) getRecords(r *request) error {
	from, err := r.number("from", 0)
	return r.send(jsonType, l.loggedRecords(r.caller, from).finish(), err)
}

func (l *Log) getReceipts(r *request) error {
	// A mistyped condition must not turn one booking's lookup into everyone's.
	for name := range r.query {
		if name != "where" && name != "member" && name != "from" {
			return refusef(api.CodeBadRequest, "there is no parameter %q; a condition is written where=FIELD=VALUE", name)
		}
	}
	from, err := r.number("from", 0)
	if err != nil {
		return err
	}
	where, err := api.ParseWhere(r.query["where"])
	if err != nil {
		return refusef(api.CodeBadRequest, "%v", err)
	}
	page, err := l.lookup(r.caller, cmp.Or(r.query.Get("member"), r.caller.Name), where, from)
	if err != nil {
		return err
	}
	return r.send(jsonType, page.finish(), nil)
}

func (l *Log) postReceipts(r *request) error {
	legacy, legacyErr := r.flag("legacy")
	proof, proofErr := r.flag("proof")
	wait, waitErr := r.wait(api.MaxWait)
	if err := cmp.Or(legacyErr, proofErr, waitErr); err != nil {
		return err
	}
	body, err := r.body()
	if err != nil {
		return err
	}
	return r.sendResults(l.addReceipts(r.Context(), r.caller, body, receiptOptions{legacy, proof, wait}))
}

func (l *Log) postLeaves(r *request, batch api.Leaves) error {
	return r.sendResults(l.addLeaves(r.Context(), r.caller, batch.Leaves))
}

// sendResults answers 200 only if everything is logged, so that a caller who looks no further
// loses nothing.
func (r *request) sendResults(results []api.Result, err error) error {
	refused := 0
	for _, result := range results {
		if result.Index == nil {
			refused++
		}
	}
	if err != nil || refused == 0 {
		return sendJSON(r, api.Results{Results: results}, err)
	}
	detail := fmt.Sprintf("%d of %d were refused, and the rest are logged; see each result", refused, len(results))
	r.problem(api.Problem{Code: api.CodeRefused, Detail: detail, Results: results})
	return nil
}
