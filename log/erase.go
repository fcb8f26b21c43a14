package log

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"rlog/api"
	"rlog/api/registry"
	"rlog/proofs"
	"rlog/receipts"
	"rlog/storage"
)

// erase erases the kept copies of receipts, or records that their values are erased, unless any of
// them is blocked.
func (l *Log) erase(ctx context.Context, c caller, erasure api.Erasure) (*api.Erasability, error) {
	// With no leaves it only finishes an earlier erasure.
	if err := checkBatchSize(max(len(erasure.Leaves), 1), api.MaxErasure); err != nil {
		return nil, err
	}
	if erasure.DryRun {
		plan, err := l.planErasure(l.roster.Load(), c, erasure.Leaves)
		if err != nil {
			return nil, err
		}
		return &api.Erasability{Entries: plan.entries}, nil
	}
	if erasure.Values {
		return l.enactErasure(ctx, c, erasure.Leaves, l.valuesErasure)
	}
	// The record is all that will be left, so it must go into the tree at once.
	if err := l.awaitWritable(ctx); err != nil {
		return nil, err
	}
	l.erasing.Lock()
	defer l.erasing.Unlock()
	outcome, err := l.enactErasure(ctx, c, erasure.Leaves, l.keptErasure)
	if err != nil {
		return nil, err
	}
	return outcome, l.store.Purge(ctx)
}

// An erasurePlan says how one member's receipts stand to erasure.
type erasurePlan struct {
	roster *roster
	member string
	leaves []proofs.Leaf
	// entries and copies have one element for each leaf. A copy is nil if the log keeps none.
	entries []api.ErasableEntry
	copies  [][]byte
}

func (p *erasurePlan) blocked() bool {
	return slices.ContainsFunc(p.entries, func(entry api.ErasableEntry) bool { return entry.Blocked != "" })
}

// enactErasure looks at holds and makes the record in one tx, so that no hold comes in between.
func (l *Log) enactErasure(
	ctx context.Context, c caller, leaves []proofs.Leaf, decide func(*erasurePlan) (*act, error),
) (*api.Erasability, error) {
	var plan *erasurePlan
	var failure error // enact would blame the caller for it.
	_, err := l.enact(ctx, func(r *roster) (a *act, _ error) {
		plan, failure = l.planErasure(r, c, leaves)
		if failure == nil && !plan.blocked() {
			a, failure = decide(plan)
		}
		return a, nil
	})
	if failure != nil || err != nil {
		return nil, errors.Join(failure, err)
	}
	return &api.Erasability{Entries: plan.entries, Erased: !plan.blocked()}, nil
}

func (l *Log) planErasure(r *roster, c caller, leaves []proofs.Leaf) (*erasurePlan, error) {
	plan := &erasurePlan{roster: r, member: c.Name, leaves: leaves}
	for _, leaf := range leaves {
		key := r.Key(leaf.KeyHash())
		if key == nil || (plan.member != "" && key.Member != plan.member) {
			return nil, refusef(api.CodeForbidden,
				"an erasure covers only receipts under the registered keys of one member, who asks for it")
		}
		plan.member = key.Member
		entry, kept, err := l.erasability(r.Members[key.Member], leaf)
		if err != nil {
			return nil, err
		}
		plan.entries = append(plan.entries, entry)
		plan.copies = append(plan.copies, kept)
	}
	return plan, nil
}

// valuesErasure returns no act if the records say it all already.
func (l *Log) valuesErasure(plan *erasurePlan) (*act, error) {
	a := &act{Record: registry.Record{Type: registry.EraseValues, Member: plan.member}}
	for _, leaf := range plan.leaves {
		if !l.records.erased.of(plan.member, leaf).values && !slices.Contains(a.Leaves, leaf) {
			a.Leaves = append(a.Leaves, leaf)
		}
	}
	if len(a.Leaves) == 0 {
		return nil, nil
	}
	return a, nil
}

// keptErasure erases the copies that there are, and bars those that may still be on their way.
// It returns no act if that is done already.
func (l *Log) keptErasure(plan *erasurePlan) (*act, error) {
	a := &act{Record: registry.Record{Type: registry.Erase, Member: plan.member}}
	for i, leaf := range plan.leaves {
		switch {
		case slices.Contains(plan.leaves[:i], leaf):
		case plan.copies[i] != nil:
			if err := l.addErasure(plan.roster, a, *plan.entries[i].Index, plan.copies[i]); err != nil {
				return nil, err
			}
		case !l.records.erased.of(plan.member, leaf).barred:
			a.Leaves = append(a.Leaves, leaf)
		}
	}
	if len(a.Erased)+len(a.Leaves) == 0 {
		return nil, nil
	}
	return a, nil
}

func (l *Log) erasability(member *registry.Member, leaf proofs.Leaf) (entry api.ErasableEntry, kept []byte, err error) {
	index, logged, err := l.store.Position(leaf.Hash())
	var head *storage.StoredHead
	if err == nil && logged {
		entry.Index = &index
		if head, err = l.store.HeadCovering(index); err == nil {
			kept, err = l.store.KeptAt(member.Name, index)
		}
	}
	entry.Kept = kept != nil
	if days := int(member.RetentionDays); days > 0 && head == nil {
		entry.Blocked = fmt.Sprintf("it must be retained for %d days from when it is witnessed, and it is not yet", days)
	} else if days > 0 && time.Now().Before(head.ExistedBy.AddDate(0, 0, days)) {
		entry.Blocked = "it must be retained until " + head.ExistedBy.AddDate(0, 0, days).Format(time.RFC3339)
	}
	for _, hold := range member.Holds {
		if len(hold.Entries) == 0 || (logged && slices.Contains(hold.Entries, index)) {
			entry.Blocked = fmt.Sprintf("it is under the legal hold %q", hold.Name)
		}
	}
	return entry, kept, err
}

// addErasure adds one kept receipt to an act of erasure.
func (l *Log) addErasure(r *roster, a *act, index uint64, kept []byte) error {
	keys, err := r.keyring(a.Member)
	if err != nil {
		return err
	}
	for result := range (receipts.Checker{Keys: keys, AdmitLegacy: true}).Check(slices.Values([]receipts.Item{{JSON: kept}})) {
		if result.Receipt == nil {
			return fmt.Errorf("the receipt kept at index %d does not verify (%s); run rlog fsck", index, result.Finding.Code)
		}
		a.Erased = append(a.Erased, registry.Erased{Index: index, Commitment: result.Receipt.Commitment, Link: result.Link()})
		a.erase = append(a.erase, storage.Erasure{Member: a.Member, Index: index, Fields: l.fieldKeys(a.Member, result.Receipt.Signed)})
	}
	return nil
}
