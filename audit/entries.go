package audit

import (
	"cmp"
	"context"
	"errors"

	"rlog/internal/tiles"
	"rlog/proofs"
	"rlog/receipts"
	"rlog/receipts/findings"
)

var errTooManyEntries = errors.New("it has more than 1,073,741,824 entries under the covered keys")

func (t *entryTable) at(n uint32) *entry { return &t.pages[n/pageEntries][n%pageEntries] }

// readEntries rehashes the log from l.First on, and keeps the entries under covered keys.
func (e *examination) readEntries(ctx context.Context, l *auditedLog, records *shownRecords) error {
	for _, open := range l.carried {
		l.addKey(receipts.Key{Public: open.Key, Member: open.Member})
		l.entries.add(entry{hash: open.LeafHash, index: open.Index, key: l.keyAt[open.Key.Hash()]})
	}
	strange := runs{examination: e, log: l}
	defer strange.flush()
	for block, err := range l.reader.Blocks(ctx, l.First) {
		if err != nil {
			return err
		}
		if len(l.entries.slots) > maxEntries {
			return errTooManyEntries
		}
		for i, text := range block.Entries {
			index := block.First + uint64(i)
			leaf, err := proofs.ParseLeaf(text)
			switch at, covered := l.keyAt[leaf.KeyHash()]; {
			case text == nil:
			case records != nil && !records.agrees(index, leaf):
				strange.add(index, "", findings.Place{}, hiddenRecord)
			case err != nil:
				strange.add(index, "", findings.Place{}, unknownLeaf)
			case covered:
				l.entries.add(entry{hash: block.Hashes[i], index: index, key: at})
			}
		}
		e.Progress("rehashing "+l.Origin, block.First+uint64(len(block.Entries)), l.Head.Size)
	}
	return nil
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

// runs joins findings of one kind about a member's successive entries into one.
type runs struct {
	*examination
	log  *auditedLog
	open *Finding
	// acceptErasures excuses the findings about erasures.
	acceptErasures bool
}

// add notes a finding about the next entry, or ends the run if kind is nil.
func (r *runs) add(index uint64, member string, place findings.Place, kind *findings.Finding) {
	if kind == nil {
		r.flush()
		return
	}
	reason := r.reasonFor(r.log, index)
	if r.acceptErasures && (kind.Code == codeErased || kind.Code == codeValuesErased) {
		reason = cmp.Or(reason, "the auditor accepts erasures")
	}
	f := r.open
	if f == nil || f.Code != kind.Code || f.Verdict != kind.Verdict || f.File != place.File || f.Reason != reason {
		r.flush()
		r.open = &Finding{Finding: *kind, Member: member, Witnessed: r.log.witnessed(index), Reason: reason}
		r.open.Place = place
		r.open.offer(acceptByIndex)
	}
	r.open.Count++
	r.open.Indexes = r.open.Indexes.with(index)
}

func (r *runs) flush() {
	if r.open != nil {
		r.findAbout(r.log, r.open)
		r.open = nil
	}
}
