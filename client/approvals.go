package client

import (
	"bytes"
	"iter"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"rlog/api"
	"rlog/proofs"
	"rlog/receipts"
	"rlog/receipts/findings"
	"rlog/receipts/rawjson"
	"rlog/receipts/shapes"
)

// An approvalSource finds the approvals and actions that belong with a proof's receipts. They name a
// call only by its salted root, so no condition on a booking selects them.
type approvalSource struct {
	items []receipts.Item
	// search, if set, reads the log's private store.
	search func(api.Where) iter.Seq[receipts.Item]
}

func (s *approvalSource) setAside(item receipts.Item) {
	item.JSON = bytes.Clone(item.JSON) // It would keep its neighbours in memory.
	s.items = append(s.items, item)
}

// leftOut warns that a proof will be unproven. The proof is written all the same, as evidence.
func leftOut(why string) *findings.Finding {
	return findings.Newf(receipts.Holds, findings.CodeNotBound, "an approval, or its action, %s and is left out", why).
		WithHint("rlog verify calls a proof unproven that lacks its approval; name the approval's file too, " +
			"log it, and give a token or --trust for its key")
}

// citedBy returns the approvals and rejections that the chosen receipts cite, and the actions that the same
// member took on those or on a chosen approval.
func (s *approvalSource) citedBy(chosen []choice, options ProveOptions, find func(...*findings.Finding)) []choice {
	citing := map[proofs.Hash]choice{} // by the approval's hash
	have := map[proofs.Hash]bool{}
	for _, c := range chosen {
		have[c.Receipt.Commitment] = true
		if hash, cites := c.Receipt.CitedApproval(); cites {
			citing[hash] = c
		}
		if hash, cites := c.Receipt.CitedRejection(); cites {
			citing[hash] = c
		}
		if hash, isApproval := c.ApprovalHash(); isApproval && citing[hash].Result == nil {
			citing[hash] = c
		}
	}
	if len(citing) == 0 {
		return nil
	}
	candidates := s.candidates(citing, options, find)
	var brought []choice
	bring := func(r *receipts.Result) {
		if !have[r.Receipt.Commitment] {
			have[r.Receipt.Commitment] = true
			brought = append(brought, choice{Result: r, brought: true})
		}
	}
	approved := map[proofs.Hash]jsontext.Value{} // the digest of each approval's action
	for _, r := range candidates {
		if hash, isApproval := r.ApprovalHash(); isApproval {
			approved[hash] = r.Receipt.Signed.Get("action_digest")
		}
		if r.Receipt.Shape.IsDecision() {
			bring(r)
		}
	}
	for _, r := range candidates {
		// An action for something else would show another booking.
		hash, cites := r.Receipt.CitedApproval()
		sameAction := bytes.Equal(approved[hash], r.Receipt.Signed.Get("action_digest"))
		memberOf := options.signers.memberOf
		if cites && sameAction && memberOf(r) == memberOf(citing[hash].Result) {
			bring(r)
		}
	}
	for _, c := range chosen {
		if hash, cites := c.Receipt.CitedApproval(); cites && approved[hash] == nil && citing[hash].Result == c.Result {
			find(leftOut("is not among the good receipts given").At(c.Place))
		}
	}
	return brought
}

// candidates returns the good approvals with the wanted hashes, and the good actions that cite them.
func (s *approvalSource) candidates(
	wanted map[proofs.Hash]choice, options ProveOptions, find func(...*findings.Finding),
) []*receipts.Result {
	var found []*receipts.Result
	for item := range s.all() {
		if item.Finding != nil {
			find(item.Finding)
			continue
		}
		object, err := receipts.ParseObject(item.JSON)
		if err != nil || wanted[approvalConcerned(item.JSON, object)].Result == nil {
			continue
		}
		checker := receipts.Checker{Keys: options.Keys}
		if options.Keys.Len() == 0 || options.isUnderNewerKey(item.JSON) {
			checker.Keys = carriedKey(item.JSON)
		}
		for r := range checker.Check(slices.Values([]receipts.Item{item})) {
			if r.Receipt != nil {
				found = append(found, r)
			}
		}
	}
	return found
}

func (s *approvalSource) all() iter.Seq[receipts.Item] {
	if s.search == nil {
		return slices.Values(s.items)
	}
	return func(yield func(receipts.Item) bool) {
		for _, kind := range []string{shapes.ApprovalType, shapes.RejectionType, shapes.ActionType} {
			for item := range s.search(api.Where{{Field: "type", Value: kind}}) {
				if !yield(item) {
					return
				}
			}
		}
	}
}

// approvalConcerned returns the hash of an approval or a rejection, or that which an action cites. It is
// zero for anything else.
func approvalConcerned(text []byte, object rawjson.Object) (hash proofs.Hash) {
	if !object.Is("type", shapes.ActionType) {
		hash, _ = receipts.DecisionRef(text)
		return hash
	}
	hash, _ = (&receipts.Receipt{Shape: shapes.Action, Signed: object}).CitedApproval()
	return hash
}

// carriedKey returns the key that an approval or action names, or nil. That is enough to find its
// leaf: a wrong key gives one that is not in the log.
func carriedKey(text []byte) *receipts.Keyring {
	key, carried := receipts.CarriedKey(text)
	if !carried {
		return nil
	}
	ring, _ := receipts.NewKeyring(key) // One key cannot contradict itself.
	return ring
}
