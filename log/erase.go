package log

import (
	"context"
	"slices"

	"rlog/api"
	"rlog/log/internal/admin"
	"rlog/proofs"
)

func (l *Log) eraser() admin.Eraser {
	return admin.Eraser{Store: l.store, Chain: &l.records, Fields: l.config.IndexedFields}
}

// erase erases the kept copies of receipts, or records that their values are erased, unless any of
// them is blocked.
func (l *Log) erase(ctx context.Context, c admin.Caller, erasure api.Erasure) (*api.Erasability, error) {
	// With no leaves it only finishes an earlier erasure.
	if err := checkBatchSize(max(len(erasure.Leaves), 1), api.MaxErasure); err != nil {
		return nil, err
	}
	if erasure.DryRun {
		plan, err := l.eraser().Plan(l.state.Load(), c, erasure.Leaves)
		if err != nil {
			return nil, err
		}
		return &api.Erasability{Entries: plan.Entries}, nil
	}
	if erasure.Values {
		return l.recordErasure(ctx, c, erasure)
	}
	// The record is all that will be left, so it must go into the tree at once.
	if err := l.awaitWritable(ctx); err != nil {
		return nil, err
	}
	l.erasing.Lock()
	defer l.erasing.Unlock()
	outcome, err := l.recordErasure(ctx, c, erasure)
	if err != nil {
		return nil, err
	}
	return outcome, l.store.Purge(ctx)
}

// recordErasure looks at holds and makes the record in one transaction, so that no hold comes in between.
func (l *Log) recordErasure(ctx context.Context, c admin.Caller, erasure api.Erasure) (*api.Erasability, error) {
	var outcome api.Erasability
	eraser := l.eraser()
	_, err := l.change(ctx, func(state *admin.State) (*admin.Change, error) {
		if err := state.Confirm(c); err != nil {
			return nil, err
		}
		plan, err := eraser.Plan(state, c, erasure.Leaves)
		if err != nil {
			return nil, err
		}
		outcome = api.Erasability{Entries: plan.Entries, Erased: !plan.Blocked()}
		switch {
		case plan.Blocked():
			return nil, nil
		case erasure.Values:
			return eraser.Values(plan), nil
		}
		return eraser.Kept(state, plan)
	})
	if err != nil {
		return nil, err
	}
	return &outcome, nil
}

// noteLateCopies records the links of receipts that were erased before the log got them. After a
// failure the sender has no answer, and sends them again.
func (l *Log) noteLateCopies(ctx context.Context, s submission) error {
	for member, late := range l.lateCopies(s) {
		for part := range slices.Chunk(late, api.MaxErasure) {
			if _, err := l.change(ctx, l.eraser().Late(member, part)); err != nil {
				return err
			}
		}
	}
	return nil
}

// lateCopies returns, by member, a submission's erased receipts that have no link on record.
func (l *Log) lateCopies(s submission) map[string][]admin.LateCopy {
	if !slices.ContainsFunc(s.results, func(result api.Result) bool { return result.Erased }) {
		return nil
	}
	l.admission.RLock()
	defer l.admission.RUnlock()
	late := map[string][]admin.LateCopy{}
	seen := map[proofs.Leaf]bool{}
	for i, entry := range s.entries {
		result := s.results[i]
		if result.Index == nil || !result.Erased || seen[entry.Leaf] {
			continue
		}
		seen[entry.Leaf] = true
		member := entry.Kept.Member
		if !l.records.Erased(member, entry.Leaf).Linked {
			late[member] = append(late[member],
				admin.LateCopy{Leaf: entry.Leaf, Index: *result.Index, JSON: entry.Kept.JSON})
		}
	}
	return late
}
