package log

import (
	"rlog/api"
	"rlog/log/internal/httpapi"
	"rlog/log/internal/refusal"
	"rlog/proofs"
	"rlog/receipts"
)

// getGrants serves a key's grant to anyone who has one of its receipts, since that receipt's proof needs it.
// The key is named in full: a leaf has only its hash, so a blind proof leads to no member.
func (s *server) getGrants(r *httpapi.Request) error {
	var public receipts.PublicKey
	if err := public.UnmarshalText([]byte(r.PathValue("key"))); err != nil {
		return refusal.Errorf(api.CodeBadRequest, "%v", err)
	}
	state := s.state.Load()
	var grants api.Receipts
	key := state.Key(public.Hash())
	if key == nil {
		return httpapi.SendJSON(r, grants, nil)
	}
	for _, entry := range state.Members[key.Member].IdentityEntries() {
		if !proofs.MayGrant(entry.Receipt, public) {
			continue
		}
		index, logged, err := s.store.Position(entry.Leaf.Hash())
		if err != nil {
			return err
		}
		if logged {
			grants.Receipts = append(grants.Receipts, api.Receipt{Index: index, Receipt: entry.Receipt})
		}
		break
	}
	return httpapi.SendJSON(r, grants, nil)
}
