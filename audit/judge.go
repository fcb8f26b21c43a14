package audit

import (
	"cmp"
	"fmt"
	"slices"
	"time"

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
	lastShown, firstHidden *entry
}

func (a *auditRun) newRuns(l *auditedLog) runs {
	return runs{examination: a.examination, log: l, acceptErasures: a.options.AcceptErasures}
}

// judgeEntries goes through a log's entries in the period.
func (a *auditRun) judgeEntries(l *auditedLog) {
	if l.recordsWithheld {
		finding := findingf(findings.Unproven, codeBadRecords,
			"the log withholds some of its own records from this token, "+
				"and one of them could give a member another key")
		a.findAbout(l, finding.withHint("audit with an auditor's token, or an auditor's export"))
	}
	views := map[string]*memberView{}
	for name, report := range a.members {
		views[name] = &memberView{runs: a.newRuns(l), report: report, tail: true}
	}
	firstFinding := len(a.report.Findings)
	for entry := range l.entries.all() {
		member := l.keys[entry.key].Member
		view := views[member]
		view.add(entry.index, member, a.places.Unpack(entry.shown), a.judgeEntry(view, entry))
	}
	for _, name := range a.Members {
		views[name].flush()
	}
	for _, finding := range a.report.Findings[firstFinding:] {
		if finding.Code == codeNotShown {
			views[finding.Member].hintAtTail(finding)
		}
	}
}

// judgeEntry counts an entry, and returns what is wrong with it, or nil.
func (a *auditRun) judgeEntry(view *memberView, e *entry) *findings.Finding {
	l := view.log
	key := &l.keys[e.key]
	shown := e.shown.File != 0
	wasErased := !shown && a.bridgeErasure(l, e)
	if !l.inPeriod(e.index) {
		// A receipt that claims a time in the period answers for that, wherever it was logged.
		if shown && a.inPeriod(time.Unix(e.claimed, 0)) {
			return a.judgeShown(l, e, key, view.report)
		}
		return nil
	}
	witnessed := l.witnessed(e.index)
	view.report.count(witnessed, shown, wasErased)
	switch {
	case shown:
		view.lastShown = e
		view.tail = view.firstHidden == nil
		return a.judgeShown(l, e, key, view.report)
	case wasErased:
		return erased
	case a.unread:
		return notRead
	case l.inMargin(e.index):
		return notShownInMargin
	}
	if view.firstHidden == nil && a.reasonFor(l, e.index) == "" {
		view.firstHidden = e
	}
	// The log may be withholding an earlier head, so the entry cannot be left out. Nor is it shown to be in.
	if a.isAfterPeriod(witnessed) {
		return notShownAtEnd
	}
	return notShown
}

// hintAtTail says which period the files do cover, if only the newest entries are not shown.
func (v *memberView) hintAtTail(finding *Finding) {
	if !v.tail || v.lastShown == nil || v.firstHidden == nil {
		return
	}
	if to, separable := v.log.timeBetween(v.lastShown.index, v.firstHidden.index); separable {
		finding.Hint = "all are newer than the receipts shown: either the tail was cut, or the files are older than " +
			"the log; ask the member for the rest or, to audit up to their end, use --to " + instant(to)
	}
}

func (a *auditRun) inPeriod(t time.Time) bool {
	return !t.Before(a.options.From) && !a.isAfterPeriod(t)
}

// bridgeErasure reports whether the log's records say that an entry's receipt is erased. If so, its
// chain passes through it.
func (a *auditRun) bridgeErasure(l *auditedLog, e *entry) bool {
	record, found := l.erased[e.index]
	key := l.keys[e.key]
	if found = found && proofs.MakeLeaf(key.Public.Hash(), record.Commitment).Hash() == e.hash; found {
		a.chains.AddErased(key, record.Commitment, record.Link)
	}
	return found
}

func (a *auditRun) judgeShown(l *auditedLog, e *entry, key *receipts.Key, member *MemberReport) *findings.Finding {
	witnessed, fresh := l.timesOf(e.index)
	confirmed, _ := l.times.of(e.index)
	if late := a.Trust.CheckSeal(l.Origin, e.index); late != nil {
		return late
	}
	pastDate := witnessed
	if l.gaps && witnessed.Equal(confirmed) {
		pastDate = time.Time{}
	}
	if ended := proofs.CheckKeyEnd(key, l.Origin, e.index, confirmed, pastDate); ended != nil {
		return ended
	}
	if witnessed.IsZero() {
		return nil
	}
	claimed := time.Unix(e.claimed, 0)
	switch delay := witnessed.Sub(claimed); {
	case delay < -maxClockSkew && confirmed.Sub(claimed) >= -maxClockSkew:
		return findings.Newf(findings.Unproven, codeFutureDated,
			"dated %s, which is after the log's former witnesses date it", instant(claimed)).
			WithHint("one of them has a wrong clock, or the signer has")
	case delay < -maxClockSkew:
		return findings.Newf(findings.Fails, codeFutureDated,
			"dated %s, which is after it was witnessed", instant(claimed)).
			WithHint("the signer's clock is wrong, or the receipt was made ahead of the action")
	case delay <= a.maxDelay || a.witnessedElsewhereBy(e.hash, claimed.Add(a.maxDelay)):
	case witnessed.Before(a.options.AcceptBefore):
		member.Imported++
	case l.gaps || fresh.Sub(claimed) <= a.maxDelay:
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

func (a *auditRun) witnessedElsewhereBy(hash proofs.Hash, deadline time.Time) bool {
	return slices.ContainsFunc(a.logs, func(l *auditedLog) bool {
		found := l.entries.find(hash)
		return found != nil && !l.witnessed(found.index).After(deadline)
	})
}

func roughly(d time.Duration) string {
	if days := int(d.Hours() / 24); days >= 2 {
		return fmt.Sprint(days, " days")
	}
	return d.Round(time.Second).String()
}

// judgeChains reports the faults between receipts.
func (a *auditRun) judgeChains() {
	a.chains.Finish()
	for _, fault := range a.chains.Faults {
		finding := &Finding{Finding: *fault.Finding, Member: fault.Member, Count: 1}
		leaf := proofs.MakeLeaf(fault.KeyHash, fault.Commitment).Hash()
		// What a receipt that is newer than the head cites may have been written after its file was read.
		standing := a.standings[leaf]
		excusable := a.unread || standing == pending || standing == beyondHead || a.entryOf(leaf).isInMargin()
		if isAbsence(finding.Code) && excusable {
			finding.Verdict = findings.Unproven
		}
		a.locate(finding, leaf)
	}
	for _, start := range a.chains.Starts {
		leaf := proofs.MakeLeaf(start.KeyHash, start.Commitment).Hash()
		logged := a.entryOf(leaf)
		if logged.isOutsidePeriod() || a.standings[leaf] == afterPeriod {
			continue
		}
		chain := Chain{Place: start.Place}
		if logged.entry != nil {
			chain.Log = logged.log.Origin
			chain.Index = new(logged.entry.index)
			chain.Witnessed = logged.log.witnessed(logged.entry.index)
		}
		a.members[start.Member].Chains = append(a.members[start.Member].Chains, chain)
	}
	for _, what := range a.chains.NotChecked {
		a.report.notChecked("%s", what)
	}
}

// isAbsence reports whether a fault is that some other receipt is not shown.
func isAbsence(code findings.Code) bool {
	return code == findings.CodeBrokenLink || code == findings.CodeSequenceGap || code == findings.CodeNotBound
}

// A loggedAt is a receipt's entry, from a log in whose period it lies if there is one. It is zero
// for a receipt that is in no log.
type loggedAt struct {
	log   *auditedLog
	entry *entry
}

// prefer takes an entry unless it has one in the period.
func (at *loggedAt) prefer(l *auditedLog, e *entry) {
	if at.entry == nil || at.isOutsidePeriod() {
		*at = loggedAt{l, e}
	}
}

func (at loggedAt) isOutsidePeriod() bool { return at.entry != nil && !at.log.inPeriod(at.entry.index) }

func (at loggedAt) isInMargin() bool { return at.entry != nil && at.log.inMargin(at.entry.index) }

// compare orders receipts as they were logged, with those that are in no log last.
func (at loggedAt) compare(other loggedAt) int {
	switch {
	case at.entry == nil && other.entry == nil:
		return 0
	case at.entry == nil:
		return 1
	case other.entry == nil:
		return -1
	}
	byTime := at.log.witnessed(at.entry.index).Compare(other.log.witnessed(other.entry.index))
	return cmp.Or(byTime, cmp.Compare(at.entry.index, other.entry.index))
}

func (a *auditRun) entryOf(leaf proofs.Hash) (at loggedAt) {
	for _, l := range a.logs {
		if e := l.entries.find(leaf); e != nil {
			at.prefer(l, e)
		}
	}
	return at
}

// locate reports a finding about one receipt with its place in the log, unless it lies outside the
// period. A fork is reported wherever it lies, since its other branch may lie inside.
func (a *auditRun) locate(finding *Finding, leaf proofs.Hash) {
	logged := a.entryOf(leaf)
	standing, unlogged := a.standings[leaf]
	if (logged.isOutsidePeriod() || standing == afterPeriod) && finding.Code != findings.CodeFork {
		return
	}
	if logged.entry == nil {
		// A receipt that was refused has its ID in the finding which says so.
		if unlogged {
			finding.IDs = IDRange{idOf(leaf), idOf(leaf)}
		}
		finding.Reason = a.excuses.reasonAt(finding.Place)
		finding.offer(acceptByID)
		a.report.find(finding)
		return
	}
	l := logged.log
	index := logged.entry.index
	finding.Indexes = Ranges{}.with(index)
	finding.Witnessed = l.witnessed(index)
	finding.Member = l.keys[logged.entry.key].Member
	finding.Reason = a.reasonFor(l, index)
	if finding.Code == findings.CodeBrokenLink && l.First > 0 {
		finding.Hint = "a chain that enters the period midway needs its predecessor shown too, in a file or a proof"
	}
	finding.offer(acceptByIndex)
	a.findAbout(l, finding)
}
