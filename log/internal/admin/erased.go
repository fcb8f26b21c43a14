package admin

import (
	"rlog/api/registry"
	"rlog/proofs"
)

// An erasedSet says what the log's records have erased. It is made from them alone, so it holds
// after a restart or a restore, and on every front end.
type erasedSet struct {
	receipts map[erasedKey]ErasedState
	// records counts those that are taken in.
	records int
}

// The member is part of the key, or one could bar another's receipt by citing its commitment.
type erasedKey struct {
	member     string
	commitment proofs.Hash
}

// An ErasedState is what is gone of one receipt.
type ErasedState struct {
	values bool
	// Barred says that no copy may be kept, and Linked that a record has the receipt's place in its chain.
	Barred, Linked bool
}

// Erased says what the records have erased of a member's receipt.
func (c *Chain) Erased(member string, leaf proofs.Leaf) ErasedState {
	return c.erased.receipts[erasedKey{member, leaf.Commitment()}]
}

// catchUp takes in the records that are new. A stored record is never taken back.
func (s *erasedSet) catchUp(all []Link) {
	if s.receipts == nil {
		s.receipts = map[erasedKey]ErasedState{}
	}
	for _, r := range all[s.records:] {
		for _, leaf := range r.Leaves {
			key := erasedKey{r.Member, leaf.Commitment()}
			state := s.receipts[key]
			state.values = state.values || r.Type == registry.EraseValues
			state.Barred = state.Barred || r.Type == registry.Erase
			s.receipts[key] = state
		}
		for _, erased := range r.Erased {
			key := erasedKey{r.Member, erased.Commitment}
			s.receipts[key] = ErasedState{values: s.receipts[key].values, Barred: true, Linked: true}
		}
	}
	s.records = len(all)
}
