package log

import (
	"rlog/api"
	"rlog/log/internal/httpapi"
	"rlog/log/internal/refusal"
	"rlog/receipts"
)

// getGrants serves a key's grant to anyone who has one of its receipts, since that receipt's proof needs it.
// The key is named in full: a leaf has only its hash, so a blind proof leads to no member.
func (s *server) getGrants(r *httpapi.Request) error {
	var public receipts.PublicKey
	if err := public.UnmarshalText([]byte(r.PathValue("key"))); err != nil {
		return refusal.Errorf(api.CodeBadRequest, "%v", err)
	}
	var grants api.Receipts
	entry := s.state.Load().Grant(public)
	if entry == nil {
		return httpapi.SendJSON(r, grants, nil)
	}
	index, logged, err := s.store.Position(entry.Leaf.Hash())
	if logged {
		grants.Receipts = []api.Receipt{{Index: index, Receipt: entry.Receipt}}
	}
	return httpapi.SendJSON(r, grants, err)
}
