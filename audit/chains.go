package audit

import (
	"rlog/proofs"
	"rlog/receipts/chain"
	"rlog/receipts/findings"
)

// judgeChains reports the faults between receipts.
func (a *auditRun) judgeChains() {
	a.chains.Finish()
	for _, fault := range a.chains.Faults {
		finding := &Finding{Finding: *fault.Finding, Count: 1}
		leaf := proofs.MakeLeaf(fault.KeyHash, fault.Commitment).Hash()
		// What a receipt that is newer than the head cites may have been written after its file was read.
		standing := a.unlogged[leaf].standing
		logged := a.entryOf(leaf)
		excusable := a.unread || standing == pending || standing == beyondHead || logged.isInMargin() ||
			(logged.isLogged() && len(a.facts.ListOf(logged.ref).Missed) > 0)
		if isAbsence(finding.Code) && excusable {
			finding.Verdict = findings.Unproven
		}
		a.locate(finding, leaf)
	}
	for _, start := range a.chains.Starts {
		a.listChain(start)
	}
	for _, what := range a.chains.NotChecked {
		a.report.notChecked("%s", what)
	}
}

func (a *auditRun) listChain(start chain.Position) {
	leaf := proofs.MakeLeaf(start.KeyHash, start.Commitment).Hash()
	logged := a.entryOf(leaf)
	if !a.covered[start.Member] || logged.isOutsidePeriod() || a.unlogged[leaf].standing == afterPeriod {
		return
	}
	listed := Chain{Place: start.Place}
	if logged.isLogged() {
		listed.Log = logged.log.Origin
		listed.Index = new(logged.Index)
		listed.Witnessed = logged.log.witnessed(logged.Index)
	}
	a.members[start.Member].Chains = append(a.members[start.Member].Chains, listed)
}

// isAbsence reports whether a fault is that some other receipt is not shown.
func isAbsence(code findings.Code) bool {
	return code == findings.CodeBrokenLink || code == findings.CodeSequenceGap || code == findings.CodeNotBound
}

// locate reports a finding about one receipt with its place in the log, unless it lies outside the
// period. A fork is reported wherever it lies, since its other branch may lie inside.
func (a *auditRun) locate(finding *Finding, leaf proofs.Hash) {
	logged := a.entryOf(leaf)
	why, unlogged := a.unlogged[leaf]
	switch {
	case finding.Member != "" && !a.covered[finding.Member]: // An earlier audit covered it.
	case (logged.isOutsidePeriod() || why.standing == afterPeriod) && finding.Code != findings.CodeFork:
	case logged.isLogged():
		a.locateInLog(finding, logged)
	case unlogged:
		finding.IDs = IDRange{idOf(leaf), idOf(leaf)}
		finding.Reason = why.reason
		finding.offer(acceptByID)
		a.report.find(finding)
	default: // The receipt was refused, and has its ID in the finding which says so.
		finding.Reason = a.excuses.reasonAt(shownPlace{a.state.Audit, finding.Place})
		finding.offer(acceptByID)
		a.report.find(finding)
	}
}

func (a *auditRun) locateInLog(finding *Finding, logged loggedAt) {
	l := logged.log
	finding.Indexes = Ranges{}.with(logged.Index)
	finding.Witnessed = l.witnessedForFinding(logged.Index)
	finding.Member = logged.key.Member
	finding.Reason = a.reasonFor(l, logged.Index)
	if finding.Code == findings.CodeBrokenLink && l.First > 0 {
		finding.Hint = "a chain that enters the period midway needs its predecessor shown too, in a file or a proof; " +
			"an audit with --state remembers it"
	}
	finding.offer(acceptByIndex)
	a.findAbout(l, finding)
}
