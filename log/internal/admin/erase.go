package admin

import (
	"fmt"
	"slices"
	"time"

	"rlog/api"
	"rlog/api/registry"
	"rlog/log/internal/refusal"
	"rlog/proofs"
	"rlog/receipts"
	"rlog/storage"
)

// An Eraser decides erasures. It only reads.
type Eraser struct {
	Store *storage.Store
	Chain *Chain
	// Fields are those by which the log indexes kept receipts.
	Fields []string
}

// An ErasurePlan says how one member's receipts stand to erasure.
type ErasurePlan struct {
	member string
	leaves []proofs.Leaf
	// Entries and copies have one element for each leaf. A copy is nil if the log keeps none.
	Entries []api.ErasableEntry
	copies  [][]byte
}

// Blocked reports whether a hold or a retention period covers any of the receipts.
func (p *ErasurePlan) Blocked() bool {
	return slices.ContainsFunc(p.Entries, func(entry api.ErasableEntry) bool { return entry.Blocked != "" })
}

// Plan looks up the receipts that a caller wants erased. It does not use the Chain.
func (e Eraser) Plan(s *State, c Caller, leaves []proofs.Leaf) (*ErasurePlan, error) {
	plan := &ErasurePlan{member: c.Name, leaves: leaves}
	for _, leaf := range leaves {
		key := s.Key(leaf.KeyHash())
		if key == nil || (plan.member != "" && key.Member != plan.member) {
			return nil, refusal.Errorf(api.CodeForbidden,
				"an erasure covers only receipts under the registered keys of one member, who asks for it")
		}
		plan.member = key.Member
		entry, kept, err := e.erasability(s.Members[key.Member], leaf)
		if err != nil {
			return nil, err
		}
		plan.Entries = append(plan.Entries, entry)
		plan.copies = append(plan.copies, kept)
	}
	return plan, nil
}

func (e Eraser) erasability(member *registry.Member, leaf proofs.Leaf) (entry api.ErasableEntry, kept []byte, _ error) {
	index, logged, err := e.Store.Position(leaf.Hash())
	if err != nil {
		return entry, nil, err
	}
	var head *storage.StoredHead
	if logged {
		entry.Index = &index
		head, err = e.Store.HeadCovering(index)
		if err != nil {
			return entry, nil, err
		}
		kept, err = e.Store.KeptAt(member.Name, index)
		if err != nil {
			return entry, nil, err
		}
	}
	entry.Kept = kept != nil
	entry.Blocked = whyRetained(int(member.RetentionDays), head)
	for _, hold := range member.Holds {
		if len(hold.Entries) == 0 || (logged && slices.Contains(hold.Entries, index)) {
			entry.Blocked = fmt.Sprintf("it is under the legal hold %q", hold.Name)
		}
	}
	return entry, kept, nil
}

// whyRetained returns "" if the retention period is over. witnessed is the first head that holds the receipt, or nil.
func whyRetained(days int, witnessed *storage.StoredHead) string {
	if days == 0 {
		return ""
	}
	if witnessed == nil {
		return fmt.Sprintf("it must be retained for %d days from when it is witnessed, and it is not yet", days)
	}
	until := witnessed.ExistedBy.AddDate(0, 0, days)
	if time.Now().Before(until) {
		return "it must be retained until " + until.Format(time.RFC3339)
	}
	return ""
}

// Values records that the receipts' values are erased. It returns nil if the records say it all already.
func (e Eraser) Values(plan *ErasurePlan) *Change {
	change := &Change{Record: registry.Record{Type: registry.EraseValues, Member: plan.member}}
	for _, leaf := range plan.leaves {
		if !e.Chain.Erased(plan.member, leaf).values && !slices.Contains(change.Leaves, leaf) {
			change.Leaves = append(change.Leaves, leaf)
		}
	}
	if len(change.Leaves) == 0 {
		return nil
	}
	return change
}

// Kept erases the copies that there are, and bars those that may still be on their way.
// It returns nil if that is done already.
func (e Eraser) Kept(s *State, plan *ErasurePlan) (*Change, error) {
	change := &Change{Record: registry.Record{Type: registry.Erase, Member: plan.member}}
	for i, leaf := range plan.leaves {
		switch {
		case slices.Contains(plan.leaves[:i], leaf):
		case plan.copies[i] != nil:
			if err := e.add(s, change, *plan.Entries[i].Index, plan.copies[i]); err != nil {
				return nil, err
			}
		case !e.Chain.Erased(plan.member, leaf).Barred:
			change.Leaves = append(change.Leaves, leaf)
		}
	}
	if len(change.Erased)+len(change.Leaves) == 0 {
		return nil, nil
	}
	return change, nil
}

// A LateCopy is a receipt that was erased before the log got it.
type LateCopy struct {
	Leaf  proofs.Leaf
	Index uint64
	JSON  []byte
}

// Late records the places of a member's late copies in their chains, so that an audit can follow those.
func (e Eraser) Late(member string, copies []LateCopy) Decision {
	return func(s *State) (*Change, error) {
		change := &Change{Record: registry.Record{Type: registry.Erase, Member: member}}
		for _, late := range copies {
			if e.Chain.Erased(member, late.Leaf).Linked {
				continue // Another request was first.
			}
			if err := e.add(s, change, late.Index, late.JSON); err != nil {
				return nil, err
			}
		}
		if len(change.Erased) == 0 {
			return nil, nil
		}
		change.Erase = nil // They were never stored.
		return change, nil
	}
}

// Redo returns the kept receipts that a record has erased, and that an older copy of the log still has.
func (e Eraser) Redo(s *State, record registry.Record) ([]storage.Erasure, error) {
	change := &Change{Record: registry.Record{Member: record.Member}}
	for _, erased := range record.Erased {
		kept, err := e.Store.KeptAt(record.Member, erased.Index)
		if err != nil {
			return nil, err
		}
		if kept == nil {
			continue
		}
		if err := e.add(s, change, erased.Index, kept); err != nil {
			return nil, err
		}
	}
	return change.Erase, nil
}

// add adds one kept receipt to an erasure.
func (e Eraser) add(s *State, change *Change, index uint64, kept []byte) error {
	keys, err := s.Keyring(change.Member)
	if err != nil {
		return err
	}
	checker := receipts.Checker{Keys: keys, AdmitLegacy: true}
	for result := range checker.Check(slices.Values([]receipts.Item{{JSON: kept}})) {
		if result.Receipt == nil {
			return fmt.Errorf("the receipt kept at index %d does not verify (%s); run rlog fsck", index,
				result.Finding.Code)
		}
		erased := registry.Erased{Index: index, Commitment: result.Receipt.Commitment, Link: result.Link()}
		fields := storage.FieldKeys(change.Member, result.Receipt.Signed, e.Fields)
		change.Erased = append(change.Erased, erased)
		change.Erase = append(change.Erase, storage.Erasure{Member: change.Member, Index: index, Fields: fields})
	}
	return nil
}
