package audit

import (
	"context"
	"maps"
	"slices"

	"rlog/audit/internal/facts"
	"rlog/internal/tiles"
	"rlog/proofs"
	"rlog/receipts"
	"rlog/receipts/findings"
)

// A logMemory is what earlier passes over a log have left, beside the entries in the index.
type logMemory struct {
	// Checkpoint is the head up to which the log was read.
	Checkpoint string `json:"checkpoint"`
	// Skipped has the first index of each key that was not covered. If Forgot is set, some are missing.
	Skipped map[proofs.Hash]uint64 `json:"skipped"`
	Forgot  bool                   `json:"forgot,omitzero"`
	// Own has the entries under the log's administrative key, and Unknown those that are no leaves.
	Own     map[uint64]proofs.Leaf `json:"own"`
	Unknown map[uint64]bool        `json:"unknown"`
	History history                `json:"history"`
}

func newLogMemory() *logMemory {
	return &logMemory{Skipped: map[proofs.Hash]uint64{}, Own: map[uint64]proofs.Leaf{}, Unknown: map[uint64]bool{}}
}

// maxSkipped bounds what a log full of strangers' keys can make an audit remember.
const maxSkipped = 1 << 16

func (m *logMemory) skip(key proofs.Hash, index uint64) {
	switch _, known := m.Skipped[key]; {
	case known:
	case len(m.Skipped) == maxSkipped:
		m.Forgot = true
	default:
		m.Skipped[key] = index
	}
}

// firstOf returns from where the log must be read for a key that was not covered up to size.
func (m *logMemory) firstOf(key proofs.Hash, size uint64) uint64 {
	if first, skipped := m.Skipped[key]; skipped {
		return first
	}
	if m.Forgot {
		return 0
	}
	return size
}

// openLists gives each of a log's keys its list, and returns the first index that any of them lacks.
func (e *examination) openLists(l *auditedLog) uint64 {
	for _, open := range l.carried {
		l.addKey(receipts.Key{Public: open.Key, Member: open.Member})
	}
	from := l.known.Size
	l.listsOf = map[string][]keyNumber{}
	for i, key := range l.keys {
		hash := key.Public.Hash()
		list, isNew := e.facts.List(l.Origin, hash)
		if isNew {
			list.Read = l.memory.firstOf(hash, l.known.Size)
			l.newKeys = append(l.newKeys, keyNumber(i))
		}
		if list.Read < l.known.Size {
			list.Missed = append(list.Missed, facts.Span{First: list.Read, End: l.known.Size})
		}
		from = min(from, list.Read)
		l.lists = append(l.lists, list)
		l.listsOf[key.Member] = append(l.listsOf[key.Member], keyNumber(i))
		e.owners[list] = listOwner{l, &l.keys[i]}
	}
	for _, open := range l.carried {
		l.lists[l.keyAt[open.Key.Hash()]].Append(open.LeafHash, open.Index)
	}
	return from
}

// readEntries rehashes the part of the log that is new, and adds the entries under covered keys to the index.
func (e *examination) readEntries(ctx context.Context, l *auditedLog, records *shownRecords) error {
	from := e.openLists(l)
	strange := runs{examination: e, log: l}
	defer strange.flush()
	if e.remembersRecords && records != nil {
		if err := e.judgeOldRecords(ctx, records, from, &strange); err != nil {
			return err
		}
	}
	for block, err := range l.reader.Blocks(ctx, from) {
		if err != nil {
			return err
		}
		if block.First >= l.Head.Size { // An audit that is repeated reads a larger tree than its head's.
			break
		}
		e.takeBlock(block, records, &strange)
		e.Progress("rehashing "+l.Origin, block.First+uint64(len(block.Entries)), l.Head.Size)
	}
	for _, list := range l.lists {
		list.Read = l.Head.Size
	}
	return nil
}

func (e *examination) takeBlock(block tiles.Block, records *shownRecords, strange *runs) {
	l := strange.log
	for i, text := range block.Entries {
		index := block.First + uint64(i)
		if text == nil || index >= l.Head.Size {
			continue
		}
		leaf, err := proofs.ParseLeaf(text)
		contradicted := strange.addStrange(index, leaf, records)
		switch at, covered := l.keyAt[leaf.KeyHash()]; {
		case err != nil:
			l.memory.Unknown[index] = true
		case records != nil && leaf.KeyHash() == records.adminKey:
			l.memory.Own[index] = leaf
		case !covered:
			l.memory.skip(leaf.KeyHash(), index)
		case contradicted: // The log answers for it, and no later audit can build on a list that lacks it.
			l.recorded = false
		case index >= l.lists[at].Read:
			l.lists[at].Append(block.Hashes[i], index)
		}
	}
}

// judgeOldRecords holds the records that the log shows now against the entries that were read before.
func (e *examination) judgeOldRecords(ctx context.Context, records *shownRecords, end uint64, strange *runs) error {
	l := strange.log
	indexes := slices.Collect(maps.Keys(l.memory.Own))
	indexes = slices.AppendSeq(indexes, maps.Keys(l.memory.Unknown))
	indexes = slices.AppendSeq(indexes, maps.Keys(records.leaves))
	indexes = slices.AppendSeq(indexes, maps.Keys(records.withheld))
	slices.Sort(indexes)
	for _, index := range slices.Compact(indexes) {
		if index >= end {
			break
		}
		leaf, isOwn := l.memory.Own[index]
		if claimed, isClaimed := records.leaves[index]; isClaimed && !isOwn {
			hash, err := l.reader.LeafHash(ctx, index)
			if err != nil {
				return err
			}
			if hash == claimed.Hash() {
				leaf = claimed
			}
		}
		strange.addStrange(index, leaf, records)
	}
	return nil
}

// addStrange notes an entry that the records contradict, or whose leaf is zero since it could not be read.
func (r *runs) addStrange(index uint64, leaf proofs.Leaf, records *shownRecords) (contradicted bool) {
	if records != nil && !records.agrees(index, leaf) {
		r.add(index, findings.Place{}, hiddenRecord)
		return true
	}
	if leaf == (proofs.Leaf{}) {
		r.add(index, findings.Place{}, unknownLeaf)
	}
	return false
}

var (
	hiddenRecord = findings.Newf(findings.Fails, codeBadRecords,
		"the tree and the log's own records disagree, which could hide a member's key")
	unknownLeaf = findings.Newf(findings.Unproven, codeUnknownLeaf,
		"of a version or length that this rlog does not know, so nobody can tell whose it is").
		WithHint("use a newer rlog, or --accept the entries with a reason")
)

func (e *examination) reportDamage(l *auditedLog) {
	for _, damage := range l.reader.Damage() {
		finding := &Finding{
			Finding: *damage.Finding(),
			Count:   int(damage.End - damage.First),
			Indexes: Ranges{{damage.First, damage.End - 1}},
		}
		if damage.Code != tiles.CodeBadTile && damage.Code != tiles.CodeMissingTile {
			l.whole = false
			l.EntriesRead = false
		}
		e.findAbout(l, finding)
	}
}
