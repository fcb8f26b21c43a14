package audit

import (
	"context"
	"maps"
	"slices"
	"strings"

	"rlog/api/registry"
	"rlog/proofs"
	"rlog/receipts"
	"rlog/receipts/findings"
)

// A keyNumber is a position in auditedLog.keys.
type keyNumber uint32

// shownRecords are the log's own records as it shows them, by the index that it claims for each.
type shownRecords struct {
	adminKey proofs.Hash
	leaves   map[uint64]proofs.Leaf
	seen     map[proofs.Leaf]bool
	// withheld holds the indexes of the records that are none of the reader's business.
	withheld map[uint64]bool
}

// erasedValues names a receipt whose values a member says it has erased.
type erasedValues struct {
	member string
	leaf   proofs.Hash
}

// readRecords lists the covered members' keys: the pinned ones, and those in the log's records.
// It returns nil if the records cannot be had.
func (e *examination) readRecords(ctx context.Context, l *auditedLog) *shownRecords {
	l.keyAt = map[proofs.Hash]keyNumber{}
	l.erased = map[uint64]registry.Erased{}
	l.erasedValues = map[erasedValues]bool{}
	l.erasedLeaves = map[erasedValues]bool{}
	for _, member := range e.Members {
		for _, key := range e.Trust.Members[member] {
			key.Member = member
			l.addKey(key)
		}
	}
	admin, pinned := e.Trust.AdminKeys[l.Origin]
	if !pinned {
		e.findAbout(l, findingf(findings.Unproven, codeBadRecords,
			"the log's administrative key is not pinned, so its records of members' keys cannot be checked").
			withHint("rlog trust --update pins it"))
		return nil
	}
	replayed, records, err := e.replayRecords(ctx, l, admin)
	if err != nil {
		e.unreadable(l, err)
		return nil
	}
	l.sealed = replayed.Sealed
	allIdentified, err := e.takeIdentities(ctx, l, replayed, records)
	if err != nil {
		e.unreadable(l, err)
		return nil
	}
	l.recordsWithheld = len(records.withheld) > 0 && !allIdentified
	var uncovered []string
	for _, name := range slices.Sorted(maps.Keys(replayed.Members)) {
		member := replayed.Members[name]
		if e.covered[name] {
			for _, key := range member.Keys {
				e.takeRecordedKey(l, key)
			}
		} else if member.Kind == registry.KindMember {
			uncovered = append(uncovered, name)
		}
	}
	if len(uncovered) > 0 {
		e.outcome.notChecked("the log's other members: %s", strings.Join(uncovered, ", "))
	}
	return records
}

func (l *auditedLog) addKey(key receipts.Key) {
	if at, listed := l.keyAt[key.Public.Hash()]; listed {
		l.keys[at] = proofs.MergeKey(l.keys[at], key)
	} else {
		l.keyAt[key.Public.Hash()] = keyNumber(len(l.keys))
		l.keys = append(l.keys, key)
	}
}

func (e *examination) takeRecordedKey(l *auditedLog, key receipts.Key) {
	if at, listed := l.keyAt[key.Public.Hash()]; !listed || l.keys[at].Member != key.Member {
		finding := findingf(findings.Fails, codeUnpinnedKey,
			"the log's records give the member the key %s, which the trust directory does not pin for it", key.Public).
			withHint("confirm the key with the member, then pin it with rlog trust --update")
		finding.Member = key.Member
		if proofs.HasIdentity(e.Trust.Members[key.Member]) {
			finding.Hint = "its pinned identity key has not granted that key; ask the member whether it knows of it"
		}
		e.findAbout(l, finding)
	}
	key.Grants = nil // Only a pinned identity key's count.
	l.addKey(key)
}

func (e *examination) replayRecords(
	ctx context.Context, l *auditedLog, admin receipts.PublicKey,
) (*registry.Registry, *shownRecords, error) {
	replayed, err := registry.New(l.VKey, admin)
	if err != nil {
		return nil, nil, err
	}
	ring, err := receipts.NewKeyring(receipts.Key{Public: admin})
	if err != nil {
		return nil, nil, err
	}
	records := &shownRecords{admin.Hash(), map[uint64]proofs.Leaf{}, map[proofs.Leaf]bool{}, map[uint64]bool{}}
	var indexes []uint64 // of the records that are being checked
	var failure error
	items := func(yield func(receipts.Item) bool) {
		for stored, err := range l.remote.Records(ctx) {
			failure = err
			if err != nil || stored.Index >= l.Head.Size {
				return
			}
			if stored.Withheld {
				records.withheld[stored.Index] = true
				replayed.Partial = true
				continue
			}
			indexes = append(indexes, stored.Index)
			if !yield(receipts.Item{JSON: stored.Receipt}) {
				return
			}
		}
	}
	for result := range (receipts.Checker{Keys: ring}).Check(items) {
		index := indexes[0]
		indexes = indexes[1:]
		receipt := result.Receipt
		if receipt == nil {
			return nil, nil, findings.Newf(findings.Fails, codeBadRecords,
				"what the log shows as its record at index %d is not signed by its administrative key", index)
		}
		record, err := registry.ParseRecord(receipt)
		if err == nil {
			err = replayed.Apply(record, index)
		}
		if err != nil {
			return nil, nil, findings.Newf(findings.Unproven, codeBadRecords,
				"the log's record at index %d cannot be followed: %v", index, err)
		}
		for _, erased := range record.Erased {
			l.erased[erased.Index] = erased
		}
		if record.Type == registry.SetPolicy {
			l.termStart = index + 1
		}
		for _, leaf := range record.Leaves {
			if record.Type == registry.EraseValues {
				l.erasedValues[erasedValues{record.Member, leaf.Hash()}] = true
			} else {
				l.erasedLeaves[erasedValues{record.Member, leaf.Hash()}] = true
			}
		}
		leaf := proofs.NewLeaf(receipt)
		records.leaves[index] = leaf
		records.seen[leaf] = true
	}
	return replayed, records, failure
}

// agrees reports whether an entry of the tree is what the records say of that index. A record
// that is hidden could hide a key, and one that is moved could move a key's end.
func (r *shownRecords) agrees(index uint64, leaf proofs.Leaf) bool {
	if shown, claimed := r.leaves[index]; claimed {
		return shown == leaf
	}
	if r.withheld[index] {
		return leaf.KeyHash() == r.adminKey
	}
	return leaf.KeyHash() != r.adminKey || r.seen[leaf]
}
