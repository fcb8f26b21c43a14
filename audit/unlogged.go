package audit

import (
	"context"
	"slices"
	"time"

	"rlog/audit/internal/facts"
	"rlog/internal/tiles"
	"rlog/internal/words"
	"rlog/proofs"
	"rlog/receipts/findings"
)

// An unloggedReceipt was shown, and is in no log up to its head.
type unloggedReceipt struct {
	Leaf   proofs.Hash `json:"leaf"`
	Member string      `json:"member"`
	// Ordinal counts the items that were read up to it.
	Ordinal int           `json:"ordinal"`
	Receipt facts.Receipt `json:"receipt"`
	// Prints are those of its clear fields.
	Prints []uint64 `json:"prints,omitempty"`
}

// follows reports whether two receipts of one member stood together in one file.
func (r unloggedReceipt) follows(last unloggedReceipt) bool {
	return last.Ordinal+1 == r.Ordinal && last.Member == r.Member &&
		last.Receipt.Audit == r.Receipt.Audit && last.Receipt.Place.File == r.Receipt.Place.File
}

// An unloggedVerdict says why a receipt is under no head, and why the auditor accepts that, if so.
type unloggedVerdict struct {
	standing standing
	reason   string
}

// A standing says what is known of why a receipt is under no head.
type standing uint8

const (
	// afterPeriod is dated after the period, so that it is a later audit's business.
	afterPeriod standing = iota + 1
	// beyondHead was logged after the audit's head.
	beyondHead
	// logUnread may be in a log whose entries could not be read at all.
	logUnread
	// logInDoubt may be in a part of a log that is damaged, withheld or forked off.
	logInDoubt
	// pending still has time to be logged.
	pending
	neverLogged
)

// unloggedFindings holds the finding for each standing that has one of its own.
var unloggedFindings = map[standing]*findings.Finding{
	beyondHead: findings.Newf(findings.Unproven, proofs.CodeNotWitnessed,
		"logged, but after the head that this audit goes up to").
		WithHint("audit again or, while receipts keep coming, give --to a time that has passed"),
	logInDoubt: findings.Newf(findings.Unproven, codeNeverLogged,
		"shown, but not among the entries that could be read").
		WithHint("see the findings about the log"),
	pending: findings.Newf(findings.Unproven, codeNotLoggedYet,
		"shown, and not logged as of this audit's head, but still within the delay allowed").
		WithHint("have the member log these with rlog add and audit again, or give --to a time before them"),
	neverLogged: findings.Newf(findings.Fails, codeNeverLogged, "shown, but never logged").
		WithHint("with entries that are not shown, this is a rewritten history; " +
			"otherwise the member must log these with rlog add"),
}

// judgeUnlogged reports the receipts that are in no log, joining those that stand together.
func (a *auditRun) judgeUnlogged(ctx context.Context) {
	unlogged := slices.DeleteFunc(slices.Clone(a.state.Unlogged), func(r unloggedReceipt) bool {
		return !a.covered[r.Member]
	})
	if len(unlogged) == 0 {
		return
	}
	for _, r := range unlogged {
		a.excuses.note(idOf(r.Leaf), a.placeOf(r))
	}
	standingOf := a.standingOfUnlogged(ctx)
	counts := map[standing]int{}
	var open *Finding
	var last unloggedReceipt
	for _, r := range unlogged {
		verdict := unloggedVerdict{standingOf(r), a.excuses.reasonAt(a.placeOf(r))}
		a.unlogged[r.Leaf] = verdict
		counts[verdict.standing]++
		a.members[r.Member].countUnlogged(verdict.standing)
		if unloggedFindings[verdict.standing] == nil {
			continue
		}
		if !r.follows(last) || a.unlogged[last.Leaf] != verdict {
			open = a.reportUnlogged(r, verdict)
		}
		open.Count++
		open.IDs.Last = idOf(r.Leaf)
		last = r
	}
	a.stateUnlogged(counts)
}

func (a *auditRun) placeOf(r unloggedReceipt) shownPlace {
	return shownPlace{r.Receipt.Audit, a.places.Unpack(r.Receipt.Place)}
}

func (m *MemberReport) countUnlogged(why standing) {
	switch why {
	case neverLogged:
		m.NeverLogged++
	case pending, beyondHead:
		m.Pending++
	}
}

// reportUnlogged starts a finding, to which the receipts that follow can be added.
func (a *auditRun) reportUnlogged(first unloggedReceipt, verdict unloggedVerdict) *Finding {
	finding := &Finding{Finding: *unloggedFindings[verdict.standing], Reason: verdict.reason}
	finding.IDs.First = idOf(first.Leaf)
	finding.Member = first.Member
	finding.Place = a.placeOf(first).Place
	finding.offer(acceptByID)
	a.report.find(finding)
	return finding
}

func (a *auditRun) stateUnlogged(counts map[standing]int) {
	if n := counts[afterPeriod]; n > 0 {
		a.report.notChecked("%s dated after the period, and newer than the head", words.Count(n, "receipt"))
	}
	if n := counts[logUnread]; n > 0 { // The finding about that log keeps the audit from holding.
		a.report.notChecked("whether a log holds %s shown: not every log's entries could be read",
			words.Count(n, "receipt"))
	}
}

func (a *auditRun) standingOfUnlogged(ctx context.Context) func(unloggedReceipt) standing {
	newer := map[proofs.Hash]bool{}
	for _, l := range a.logs {
		if l.whole {
			a.readBeyondHead(ctx, l, newer)
		}
	}
	unread := slices.ContainsFunc(a.logs, func(l *auditedLog) bool { return !l.rehashed })
	inDoubt := slices.ContainsFunc(a.logs, (*auditedLog).inDoubt)
	overdue := a.notLoggedBy().Add(-a.maxDelay)
	return func(r unloggedReceipt) standing {
		switch claimed := time.Unix(r.Receipt.Claimed, 0); {
		case a.isAfterPeriod(claimed):
			return afterPeriod
		case a.repeats != nil && (newer[r.Leaf] || claimed.After(a.Now)): // The recorded audit cannot have seen it.
			return afterPeriod
		case newer[r.Leaf]:
			return beyondHead
		case unread:
			return logUnread
		case inDoubt:
			return logInDoubt
		case r.Receipt.Has(facts.Dated) && claimed.Before(overdue):
			return neverLogged
		}
		return pending
	}
}

// notLoggedBy returns the time up to which the heads show that a receipt under none of them was not
// logged. An export says nothing of what came after it.
func (a *auditRun) notLoggedBy() time.Time {
	by := a.Now
	for _, l := range a.logs {
		if l.Head == nil || l.sealed || (l.Head.FreshAsOf.IsZero() && !l.remote.IsStatic()) {
			continue
		}
		if l.Head.FreshAsOf.Before(by) {
			by = l.Head.FreshAsOf
		}
	}
	return by
}

const maxBeyondHead = 4 << 20

// readBeyondHead notes the leaf hashes that the log has signed since its head. They can only turn
// a failure into "unproven", so a log that will not show them is no obstacle.
func (a *auditRun) readBeyondHead(ctx context.Context, l *auditedLog, hashes map[proofs.Hash]bool) {
	signed, err := l.signed(ctx)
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
