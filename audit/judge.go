package audit

import (
	"fmt"
	"slices"
	"time"

	"rlog/proofs"
	"rlog/receipts"
)

var notShown = receipts.Findingf(receipts.Fails, CodeNotShown, "logged under the member's key, but not shown").
	WithHint("ask the member for these receipts, or to grant the auditor its kept ones; --accept excuses entries for a reason")

var (
	notRead = receipts.Findingf(receipts.Unproven, CodeNotShown, "logged under the member's key, but not among the receipts that could be read")
	erased  = receipts.Findingf(receipts.Unproven, CodeErased, "erased from the log's store, as the log's own records say; nobody can tell any more what it said").
		WithHint("--accept-erasures accepts those records in place of the receipts")
	acceptedErasure = new(*erased)
)

// A memberView is one member's entries in one log, as they are judged in order.
type memberView struct {
	runs
	report *MemberReport
	// tail says that every entry that is not shown comes after all that are.
	tail                   bool
	lastShown, firstHidden *entry
}

// judgeEntries goes through a log's entries in the period.
func (a *auditRun) judgeEntries(l *auditedLog) {
	views := map[string]*memberView{}
	for name, report := range a.members {
		views[name] = &memberView{runs: runs{examination: a.examination, log: l}, report: report, tail: true}
	}
	firstFinding := len(a.report.Findings)
	for entry := range l.entries.all() {
		key, shown := &l.keys[entry.key], entry.shown.File != 0
		view, wasErased := views[key.Member], !shown && a.bridgeErasure(l, entry)
		var kind *receipts.Finding
		switch {
		case !l.inPeriod(entry.index):
			// A receipt that claims a time in the period answers for that, wherever it was logged.
			if shown && a.inPeriod(time.Unix(entry.claimed, 0)) {
				kind = a.judgeShown(l, entry, key, view.report)
			}
		case shown:
			kind, view.lastShown, view.tail = a.judgeShown(l, entry, key, view.report), entry, view.firstHidden == nil
		case wasErased && a.options.AcceptErasures:
			kind = acceptedErasure
		case wasErased:
			kind = erased
		case a.unread:
			kind = notRead
		default:
			if kind = notShown; view.firstHidden == nil && a.reasonFor(l, entry.index) == "" {
				view.firstHidden = entry
			}
		}
		if l.inPeriod(entry.index) {
			view.report.count(l.witnessed(entry.index), shown, wasErased)
		}
		view.add(entry.index, key.Member, a.places.Unpack(entry.shown), kind)
	}
	for _, name := range a.Members {
		views[name].flush()
	}
	for _, finding := range a.report.Findings[firstFinding:] {
		if view := views[finding.Member]; finding.Code == CodeNotShown && view.tail && view.lastShown != nil && view.firstHidden != nil {
			if to, separable := l.timeBetween(view.lastShown.index, view.firstHidden.index); separable {
				finding.Hint = fmt.Sprintf("all are newer than the receipts shown: either the tail was cut, or the files are older than the log; to audit up to their end, use --to %s", instant(to))
			}
		}
	}
}

func (a *auditRun) inPeriod(t time.Time) bool {
	return !t.Before(a.options.From) && (a.options.To.IsZero() || !t.After(a.options.To))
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

func (a *auditRun) judgeShown(l *auditedLog, e *entry, key *receipts.Key, member *MemberReport) *receipts.Finding {
	witnessed, fresh := l.timesOf(e.index)
	if ended := proofs.CheckKeyEnd(key, l.Origin, e.index, witnessed); ended != nil {
		return ended
	} else if witnessed.IsZero() {
		return nil
	}
	claimed := time.Unix(e.claimed, 0)
	switch delay := witnessed.Sub(claimed); {
	case delay < -maxClockSkew:
		return receipts.Findingf(receipts.Fails, CodeFutureDated, "dated %s, which is after it was witnessed", instant(claimed)).
			WithHint("the signer's clock is wrong, or the receipt was made ahead of the action")
	case delay <= a.options.MaxDelay || a.witnessedElsewhereBy(e.hash, claimed.Add(a.options.MaxDelay)):
	case witnessed.Before(a.options.AcceptBefore):
		member.Imported++
	case l.gaps || fresh.Sub(claimed) <= a.options.MaxDelay:
		return receipts.Findingf(receipts.Unproven, CodeLate, "dated %s, and not shown to have been witnessed in time: heads are missing, or the witnesses' clocks disagree", instant(claimed))
	default:
		return receipts.Findingf(receipts.Fails, CodeLate, "dated %s, but first witnessed %s later, so it may have been written afterwards", instant(claimed), roughly(delay)).
			WithHint("a member can show the heads that rlog add gave it; for a one-time import of old receipts, --accept-before DATE excuses those witnessed before that date")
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

// judgeChains reports the faults between receipts, and what the inspectors found.
func (a *auditRun) judgeChains() {
	a.chains.Finish()
	for _, fault := range a.chains.Faults {
		if code := fault.Finding.Code; a.unread && (code == receipts.CodeBrokenLink || code == receipts.CodeSequenceGap) {
			fault.Finding.Verdict = receipts.Unproven
		}
		a.locate(&Finding{Finding: *fault.Finding, Member: fault.Member, Count: 1, Leaf: proofs.MakeLeaf(fault.KeyHash, fault.Commitment)})
	}
	for _, start := range a.chains.Starts {
		chain := Chain{Place: start.Place}
		l, found := a.entryOf(proofs.MakeLeaf(start.KeyHash, start.Commitment))
		if found != nil {
			chain.Log, chain.Index, chain.Witnessed = l.Origin, &found.index, l.witnessed(found.index)
		}
		if found == nil || l.inPeriod(found.index) {
			a.members[start.Member].Chains = append(a.members[start.Member].Chains, chain)
		}
	}
	notChecked := a.chains.NotChecked
	for _, inspector := range a.options.Inspectors {
		inspection := inspector.Finish()
		for _, finding := range inspection.Findings {
			a.locate(finding)
		}
		a.report.Proved, notChecked = append(a.report.Proved, inspection.Proved...), append(notChecked, inspection.NotChecked...)
	}
	for _, what := range notChecked {
		a.report.notChecked("%s", what)
	}
}

// entryOf returns a leaf's entry, from a log in whose period it lies if there is one.
func (a *auditRun) entryOf(leaf proofs.Leaf) (log *auditedLog, found *entry) {
	for _, l := range a.logs {
		if e := l.entries.find(leaf.Hash()); e != nil && (found == nil || !log.inPeriod(found.index)) {
			log, found = l, e
		}
	}
	return log, found
}

// locate reports a finding about one receipt with its place in the log, unless it lies outside the
// period. A fork is reported wherever it lies, since its other branch may lie inside.
func (a *auditRun) locate(finding *Finding) {
	if l, found := a.entryOf(finding.Leaf); found != nil {
		if !l.inPeriod(found.index) && finding.Code != receipts.CodeFork {
			return
		}
		finding.Log, finding.Indexes, finding.Witnessed = l.Origin, Ranges{}.with(found.index), l.witnessed(found.index)
		finding.Member, finding.Reason = l.keys[found.key].Member, a.reasonFor(l, found.index)
		if finding.Code == receipts.CodeBrokenLink && l.First > 0 {
			finding.Hint = "a chain that enters the period midway needs its predecessor shown too, in a file or a proof"
		}
	}
	a.report.find(finding)
}
