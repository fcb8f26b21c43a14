package audit

import (
	"fmt"
	"slices"
	"time"

	"rlog/api/registry"
	"rlog/audit/internal/facts"
	"rlog/proofs"
	"rlog/receipts"
	"rlog/receipts/findings"
)

// Why a logged receipt is not among those shown.
var (
	notShown = findings.Newf(findings.Fails, codeNotShown, "logged under the member's key, but not shown").
			WithHint("ask the member for these receipts, or to grant the auditor its kept ones")
	notRead = findings.Newf(findings.Unproven, codeNotShown,
		"logged under the member's key, but not among the receipts that could be read").
		WithHint("audit again once they can all be read")
	notShownAtEnd = findings.Newf(findings.Unproven, codeNotShown,
		"logged under the member's key and not shown; first witnessed after the period as far as the heads tell, "+
			"but none of them shows that the log stood still until its end").
		WithHint("ask the member for these receipts too")
	notShownInMargin = findings.Newf(findings.Unproven, codeNotShown,
		"logged under the member's key and not shown; only the log's former witnesses date it outside the period").
		WithHint("ask the member for these receipts too or, if you still believe those witnesses, " +
			"give --accept-past-policy")
	notInState = findings.Newf(findings.Unproven, codeNotInState,
		"logged under the member's key before an earlier audit, which did not cover that key, and not shown now").
		WithHint("show the member's earlier receipts too")
	erased = findings.Newf(findings.Unproven, codeErased,
		"erased from the log's store, as the log's own records say; nobody can tell any more what it said").
		WithHint("--accept-erasures accepts those records in place of the receipts")
)

// A memberView is one member's entries in one log, as they are judged in order.
type memberView struct {
	runs
	report *MemberReport
	// tail says that every entry that is not shown comes after all that are.
	tail                   bool
	lastShown, firstHidden uint64 // 0 for none, as no member has a log's first entry
}

// judgeEntries goes through a log's entries in the period.
func (a *auditRun) judgeEntries(l *auditedLog) {
	if l.recordsWithheld {
		finding := findingf(findings.Unproven, codeBadRecords,
			"the log withholds some of its own records from this token, "+
				"and one of them could give a member another key")
		a.findAbout(l,
			finding.withHint("give the member an identity key, or audit with a token that has the right to audit"))
	}
	for _, member := range a.Members {
		view := &memberView{runs: a.newRuns(l, member), report: a.members[member], tail: true}
		firstFinding := len(a.report.Findings)
		for entry := range a.entriesOfMember(l, member, func(p memberPage) bool { return a.judgePage(view, p) }) {
			view.add(entry.Index, a.places.Unpack(entry.Place), a.judgeEntry(view, entry))
		}
		view.flush()
		for _, finding := range a.report.Findings[firstFinding:] {
			if finding.Code == codeNotShown {
				view.hintAtTail(finding)
			}
		}
	}
}

// judgePage counts a page whose summary shows that none of its entries has a finding, and reports whether
// it did. This is what keeps an audit on a large state as quick as one on an empty log.
func (a *auditRun) judgePage(view *memberView, p memberPage) bool {
	l := p.log
	inPeriod := l.inPeriod(p.First) && l.inPeriod(p.Last)
	claimsPeriod := p.Dated && !a.isAfterPeriod(time.Unix(p.Earliest, 0)) &&
		!time.Unix(p.Latest, 0).Before(a.options.From)
	switch {
	case p.Shown == 0 && outsidePeriod(p) && len(l.erased)+len(l.erasedLeaves) == 0:
		l.missing.note(view.member, p.First)
		l.unseen.note(view.member, p.First)
	case p.Shown < p.Count, !inPeriod && !outsidePeriod(p):
		return false
	case (inPeriod || claimsPeriod) && !a.holdsAtBothEnds(p):
		return false
	}
	view.endAt(p.First)
	if inPeriod {
		view.noteShown(p.Last)
		view.report.countPage(p)
	}
	return true
}

// holdsAtBothEnds judges the two worst receipts that a page could hold: the latest at its first index, and
// the earliest at its last. Within one policy's term, witnessed times and keys' ends only go one way.
func (a *auditRun) holdsAtBothEnds(p memberPage) bool {
	changesTerm := slices.ContainsFunc(a.Trust.Past, func(past proofs.PastPolicy) bool {
		return past.Origin == p.log.Origin && p.First < past.Last.Size && past.Last.Size <= p.Last
	})
	first := loggedAt{listOwner: p.listOwner, Entry: facts.Entry{Index: p.First}}
	last := loggedAt{listOwner: p.listOwner, Entry: facts.Entry{Index: p.Last}}
	first.Claimed = p.Latest
	last.Claimed = p.Earliest
	if p.Dated {
		first.Traits = facts.Dated
		last.Traits = facts.Dated
	}
	return !changesTerm && !p.Early && a.holdsPlainly(first) && a.holdsPlainly(last)
}

func (v *memberView) noteShown(index uint64) {
	v.lastShown = index
	v.tail = v.firstHidden == 0
}

// judgeEntry counts an entry, and returns what is wrong with it, or nil.
func (a *auditRun) judgeEntry(view *memberView, e loggedAt) *findings.Finding {
	l := view.log
	wasErased := !e.Shown() && a.bridgeErasure(e)
	if !e.Shown() {
		l.missing.note(view.member, e.Index)
	}
	if !e.Shown() && !wasErased {
		l.unseen.note(view.member, e.Index)
	}
	if !l.inPeriod(e.Index) {
		// A receipt that claims a time in the period answers for that, wherever it was logged.
		if e.Has(facts.Dated) && a.inPeriod(time.Unix(e.Claimed, 0)) {
			return a.judgeShown(e, view.report)
		}
		return nil
	}
	witnessed := l.witnessed(e.Index)
	view.report.count(witnessed, e.Shown(), wasErased)
	switch {
	case e.Shown():
		view.noteShown(e.Index)
		return a.judgeShown(e, view.report)
	case wasErased:
		return erased
	case a.unread:
		return notRead
	case a.wasPassedOver(e):
		return notInState
	case l.inMargin(e.Index):
		return notShownInMargin
	}
	if view.firstHidden == 0 && a.reasonFor(l, e.Index) == "" {
		view.firstHidden = e.Index
	}
	// The log may be withholding an earlier head, so the entry cannot be left out. Nor is it shown to be in.
	if a.isAfterPeriod(witnessed) {
		return notShownAtEnd
	}
	return notShown
}

func (a *auditRun) wasPassedOver(e loggedAt) bool {
	return slices.ContainsFunc(a.facts.ListOf(e.ref).Missed, func(missed facts.Span) bool {
		return missed.First <= e.Index && e.Index < missed.End
	})
}

// hintAtTail says which period the files do cover, if only the newest entries are not shown.
func (v *memberView) hintAtTail(finding *Finding) {
	if !v.tail || v.lastShown == 0 || v.firstHidden == 0 {
		return
	}
	v.log.makeExact(v.lastShown)
	v.log.makeExact(v.firstHidden)
	if to, separable := v.log.timeBetween(v.lastShown, v.firstHidden); separable {
		finding.Hint = "all are newer than the receipts shown: either the tail was cut, or the files are older than " +
			"the log; ask the member for the rest or, to audit up to their end, use --to " + instant(to)
	}
}

func (a *auditRun) inPeriod(t time.Time) bool {
	return !t.Before(a.options.From) && !a.isAfterPeriod(t)
}

// erasure returns the log's record of an entry's erasure, if it has one. That of a receipt which the log did
// not keep is empty.
func (at loggedAt) erasure() (registry.Erased, bool) {
	if at.key.Role == receipts.RoleIdentity { // It could hide a grant, and so a key.
		return registry.Erased{}, false
	}
	record, found := at.log.erased[at.Index]
	if !found {
		return record, at.log.erasedLeaves[erasedValues{at.key.Member, at.Hash}]
	}
	return record, proofs.MakeLeaf(at.key.Public.Hash(), record.Commitment).Hash() == at.Hash
}

func (at loggedAt) isErased() bool {
	_, found := at.erasure()
	return found
}

// bridgeErasure reports whether the log's records say that an entry's receipt is erased. If so, its
// chain passes through it.
func (a *auditRun) bridgeErasure(e loggedAt) bool {
	record, found := e.erasure()
	if found {
		a.chains.AddErased(*e.key, record.Commitment, record.Link)
	}
	return found
}

// judgeShown finds fault with a receipt, or excuses its delay, only by the earliest head that holds it.
func (a *auditRun) judgeShown(e loggedAt, member *MemberReport) *findings.Finding {
	if !e.log.isExact(e.Index) {
		if !e.Has(facts.Early) && a.holdsPlainly(e) {
			return nil
		}
		e.log.makeExact(e.Index)
	}
	return a.judgeByHeads(e, member)
}

// holdsPlainly reports whether the heads that are checked show a receipt to need no finding and no excuse.
func (a *auditRun) holdsPlainly(e loggedAt) bool {
	var counts MemberReport
	return a.judgeByHeads(e, &counts) == nil && counts.Imported == 0
}

func (a *auditRun) judgeByHeads(e loggedAt, member *MemberReport) *findings.Finding {
	l := e.log
	witnessed := l.witnessed(e.Index)
	confirmed, _ := l.times.of(e.Index)
	if late := a.Trust.CheckSeal(l.Origin, e.Index); late != nil {
		return late
	}
	if early := proofs.CheckKeyGrant(e.key, l.Origin, e.Index); early != nil {
		return early
	}
	pastDate := witnessed
	if l.gaps && witnessed.Equal(confirmed) {
		pastDate = time.Time{}
	}
	if ended := proofs.CheckKeyEnd(e.key, l.Origin, e.Index, confirmed, pastDate); ended != nil {
		return ended
	}
	if witnessed.IsZero() || !e.Has(facts.Dated) {
		return nil
	}
	return a.judgeDate(e, member)
}

// judgeDate holds a receipt's own timestamp against the time at which it was witnessed.
func (a *auditRun) judgeDate(e loggedAt, member *MemberReport) *findings.Finding {
	witnessed, fresh := e.log.timesOf(e.Index)
	confirmed, _ := e.log.times.of(e.Index)
	claimed := time.Unix(e.Claimed, 0)
	switch delay := witnessed.Sub(claimed); {
	case delay < -maxClockSkew && confirmed.Sub(claimed) >= -maxClockSkew:
		return findings.Newf(findings.Unproven, codeFutureDated,
			"dated %s, which is after the log's former witnesses date it", instant(claimed)).
			WithHint("one of them has a wrong clock, or the signer has")
	case delay < -maxClockSkew:
		return findings.Newf(findings.Fails, codeFutureDated,
			"dated %s, which is after it was witnessed", instant(claimed)).
			WithHint("the signer's clock is wrong, or the receipt was made ahead of the action")
	case delay <= a.maxDelay || a.witnessedElsewhereBy(e, claimed.Add(a.maxDelay)):
	case witnessed.Before(a.options.AcceptBefore):
		member.Imported++
	case e.log.gaps || fresh.Sub(claimed) <= a.maxDelay:
		return findings.Newf(findings.Unproven, codeLate,
			"dated %s, and not shown to have been witnessed in time: "+
				"heads are missing, or the witnesses' clocks disagree", instant(claimed)).
			WithHint("if the log has changed its witnesses, " +
				"rlog trust --update pins the dates that the former ones gave")
	default:
		return findings.Newf(findings.Fails, codeLate,
			"dated %s, but first witnessed %s later, so it may have been written afterwards", instant(claimed),
			roughly(delay)).
			WithHint("a member can show the heads that rlog add gave it; " +
				"for a one-time import of old receipts, --accept-before DATE excuses those witnessed before that date")
	}
	return nil
}

func (a *auditRun) witnessedElsewhereBy(e loggedAt, deadline time.Time) bool {
	return e.Twin && slices.ContainsFunc(a.entriesOf(e.Hash), func(twin loggedAt) bool {
		return !twin.witnessedExactly().After(deadline)
	})
}

func roughly(d time.Duration) string {
	if days := int(d.Hours() / 24); days >= 2 {
		return fmt.Sprint(days, " days")
	}
	return d.Round(time.Second).String()
}
