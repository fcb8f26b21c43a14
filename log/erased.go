package log

import (
	"context"
	"errors"
	"slices"

	"rlog/api"
	"rlog/api/registry"
	"rlog/proofs"
)

// An erasedSet says what the log's records have erased. It is made from them alone, so it holds
// after a restart or a restore, and on every front end. Log.admission guards it.
type erasedSet struct {
	receipts map[erasedKey]erasedState
	// records counts those that are taken in.
	records int
}

// The member is part of the key, or one could bar another's receipt by citing its commitment.
type erasedKey struct {
	member     string
	commitment proofs.Hash
}

type erasedState struct {
	values bool
	// barred says that no copy may be kept, and linked that a record has the receipt's place in its chain.
	barred, linked bool
}

func (s *erasedSet) of(member string, leaf proofs.Leaf) erasedState {
	return s.receipts[erasedKey{member, leaf.Commitment()}]
}

// catchUp takes in the records that are new. A stored record is never taken back.
func (s *erasedSet) catchUp(all []record) {
	if s.receipts == nil {
		s.receipts = map[erasedKey]erasedState{}
	}
	for _, r := range all[s.records:] {
		for _, leaf := range r.Leaves {
			key := erasedKey{r.Member, leaf.Commitment()}
			state := s.receipts[key]
			state.values = state.values || r.Type == registry.EraseValues
			state.barred = state.barred || r.Type == registry.Erase
			s.receipts[key] = state
		}
		for _, erased := range r.Erased {
			key := erasedKey{r.Member, erased.Commitment}
			s.receipts[key] = erasedState{values: s.receipts[key].values, barred: true, linked: true}
		}
	}
	s.records = len(all)
}

// noteLateCopies records the links of receipts that were erased before the log got them, so that an
// audit can follow their chains. After a failure the sender has no answer, and sends them again.
func (l *Log) noteLateCopies(ctx context.Context, s submission) error {
	for member, late := range l.lateCopies(s) {
		for part := range slices.Chunk(late, api.MaxErasure) {
			var failure error // enact would blame the caller for it.
			_, err := l.enact(ctx, func(r *roster) (a *act, _ error) {
				a, failure = l.lateErasure(r, member, s, part)
				return a, nil
			})
			if failure != nil || err != nil {
				return errors.Join(failure, err)
			}
		}
	}
	return nil
}

// lateCopies returns, by member, the positions of a submission's erased receipts that have no link on record.
func (l *Log) lateCopies(s submission) map[string][]int {
	if !slices.ContainsFunc(s.results, func(result api.Result) bool { return result.Erased }) {
		return nil
	}
	l.admission.RLock()
	defer l.admission.RUnlock()
	late := map[string][]int{}
	seen := map[proofs.Leaf]bool{}
	for i, entry := range s.entries {
		if s.results[i].Index == nil || !s.results[i].Erased || seen[entry.Leaf] {
			continue
		}
		seen[entry.Leaf] = true
		if member := entry.Kept.Member; !l.records.erased.of(member, entry.Leaf).linked {
			late[member] = append(late[member], i)
		}
	}
	return late
}

func (l *Log) lateErasure(r *roster, member string, s submission, positions []int) (*act, error) {
	a := &act{Record: registry.Record{Type: registry.Erase, Member: member}}
	for _, i := range positions {
		if l.records.erased.of(member, s.entries[i].Leaf).linked {
			continue // Another request was first.
		}
		if err := l.addErasure(r, a, *s.results[i].Index, s.entries[i].Kept.JSON); err != nil {
			return nil, err
		}
	}
	if len(a.Erased) == 0 {
		return nil, nil
	}
	a.erase = nil // They were never stored.
	return a, nil
}
