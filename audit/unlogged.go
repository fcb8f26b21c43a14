package audit

import (
	"context"
	"slices"

	"rlog/internal/words"
	"rlog/proofs"
	"rlog/receipts"
	"rlog/tiles"
)

// An unloggedReceipt was shown, and is in no log up to its head.
type unloggedReceipt struct {
	hash    proofs.Hash
	member  *MemberReport
	place   receipts.PackedPlace
	ordinal int
	claimed int64
}

// judgeUnlogged reports the receipts that are in no log, joining those that stand together.
func (a *auditRun) judgeUnlogged(ctx context.Context) {
	if len(a.unlogged) == 0 {
		return
	}
	newer, whole := map[proofs.Hash]bool{}, true
	for _, l := range a.logs {
		if whole = whole && l.whole; l.whole {
			a.readBeyondHead(ctx, l, newer)
		}
	}
	unread := slices.ContainsFunc(a.logs, func(l *auditedLog) bool { return !l.rehashed })
	var open *Finding
	unknown := 0
	for i, r := range a.unlogged {
		finding := findingf(receipts.Fails, CodeNeverLogged, "shown, but never logged").
			withHint("with entries that are not shown, this is a rewritten history; otherwise the member must log these with rlog add")
		switch {
		case newer[r.hash] && !a.options.To.IsZero() && r.claimed > a.options.To.Unix():
			continue
		case newer[r.hash]:
			finding = findingf(receipts.Unproven, proofs.CodeNotWitnessed, "logged, but after the head that this audit goes up to").withHint("audit again")
		case unread: // The finding about that log says why, and keeps the audit from holding.
			unknown++
			continue
		case !whole:
			finding = findingf(receipts.Unproven, CodeNeverLogged, "shown, but not among the entries that could be read")
		default:
			r.member.NeverLogged++
		}
		if before := a.unlogged[max(i-1, 0)]; open == nil || open.Code != finding.Code || before.ordinal+1 != r.ordinal || before.member != r.member || before.place.File != r.place.File {
			open = finding
			open.Member, open.Place = r.member.Name, a.places.Unpack(r.place)
			a.report.find(open)
		}
		open.Count++
	}
	if unknown > 0 {
		a.report.notChecked("whether a log holds %s shown: not every log's entries could be read", words.Count(unknown, "receipt"))
	}
}

const maxBeyondHead = 4 << 20

// readBeyondHead notes the leaf hashes that the log has signed since its head. They can only turn
// a failure into "unproven", so a log that will not show them is no obstacle.
func (a *auditRun) readBeyondHead(ctx context.Context, l *auditedLog, hashes map[proofs.Hash]bool) {
	info, err := l.remote.Info(ctx)
	if err != nil {
		return
	}
	signed, _, err := a.Trust.Policy.OpenCheckpoint([]byte(info.Signed))
	if err != nil || signed.Size <= l.Head.Size || signed.Size > l.Head.Size+maxBeyondHead {
		return
	}
	reader, err := tiles.NewReader(ctx, l.remote, signed.Tree)
	if err != nil {
		return
	}
	for block, err := range reader.Blocks(ctx, l.Head.Size) {
		if err != nil || block.Hashes == nil {
			return
		}
		for _, hash := range block.Hashes {
			hashes[hash] = true
		}
	}
}
