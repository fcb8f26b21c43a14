package audit

import (
	"cmp"
	"fmt"
	"slices"

	"rlog/audit/internal/facts"
	"rlog/internal/words"
	"rlog/proofs"
	"rlog/receipts"
	"rlog/receipts/committed"
	"rlog/receipts/findings"
	"rlog/recorder"
	"rlog/recorder/toolpolicy"
	"rlog/recorder/vault"
)

// decide decides a call again by the tool policies, and notes which did in its receipt's facts.
func (a *auditRun) decide(result *receipts.Result, leaf proofs.Hash, logged loggedAt, shown *facts.Receipt) {
	policies := a.options.ToolPolicies
	// A call outside the period matters only to a later audit.
	matters := logged.isInPeriod() || a.options.State != ""
	settled := a.isDecided(*shown) && !shown.Has(facts.OtherPolicy)
	if len(policies) == 0 || !shown.Has(facts.Decides) || !matters || settled {
		return
	}
	at := shownAt{Place: result.Place, Member: result.Member(), Leaf: leaf}
	opened, err := a.values.Opened(result)
	if err != nil {
		a.badValues[leaf] = callFault{at, findings.From(err)}
		return
	}
	if opened == nil || opened.Whole(committed.PartArgs) == nil {
		return
	}
	record, _ := recorder.AsRecord(result.Receipt.Signed)
	// An agent may have left a span's arguments out, or cut them short.
	if record.Way() == recorder.WaySpan && opened.Whole(committed.PartArgs).Kind() != '{' {
		return
	}
	named := slices.IndexFunc(policies, func(p *toolpolicy.Policy) bool {
		return p.Digest().Prefixed() == record.PolicyDigest()
	})
	policy := policies[max(named, 0)]
	shown.Policy = a.state.numberOf(policy)
	shown.Traits &^= facts.OtherPolicy
	if named < 0 {
		shown.Traits |= facts.OtherPolicy
	}
	delete(a.calls.Differing, leaf)
	// The reason is left out of the report, as it may quote an argument.
	decision, _ := policy.Decide(record.AgentID(), record.Tool(), opened.Whole(committed.PartArgs))
	if claimed := cmp.Or(record.Decision(), toolpolicy.Allow); decision != claimed {
		a.calls.Differing[leaf] = callFault{at, findings.Newf(findings.Fails, codeDecisionDiffers,
			"the call of %q got the decision %q, but the policy says %q", record.Tool(), claimed, decision)}
	}
}

// numberOf returns the number by which the index names a tool policy.
func (s *state) numberOf(policy *toolpolicy.Policy) uint16 {
	if !slices.Contains(s.Policies, policy.Digest()) {
		s.Policies = append(s.Policies, policy.Digest())
	}
	return uint16(slices.Index(s.Policies, policy.Digest()) + 1)
}

// isDecided reports whether a call has been decided by the policy that this audit would use.
func (a *auditRun) isDecided(shown facts.Receipt) bool {
	if shown.Policy == 0 {
		return false
	}
	given := slices.IndexFunc(a.options.ToolPolicies, func(p *toolpolicy.Policy) bool {
		return p.Digest() == a.state.Policies[shown.Policy-1]
	})
	return given == 0 || (given > 0 && !shown.Has(facts.OtherPolicy))
}

// Why a call could not be decided again.
var (
	valuesNotKept = findings.Newf(findings.Unproven, vault.CodeNotKept,
		"the call's arguments are not opened, so it could not be decided again").
		WithHint("give --values the signer's store, or a disclosure of tool_args; " +
			"if they are gone, the member can put that on record with rlog erase --missing")
	notDecided = findings.Newf(findings.Unproven, codeNotInState,
		"the call was shown to an earlier audit, which did not decide it by these policies").
		WithHint("show the receipts and their values again, or give --policy for each version that it had")
	valuesErased = findings.Newf(findings.Unproven, codeValuesErased,
		"the call's arguments are erased, as the log's own records say, so it could not be decided again").
		WithHint("--accept-erasures accepts those records in place of the values")
)

// A decisionTally counts the receipts of the period by what came of deciding them again.
type decisionTally struct {
	// foreign counts the receipts that are no recorder's.
	decided, undecided, foreign int
	// otherPolicy stands for the calls that name none of the policies.
	otherPolicy *Finding
}

func (a *auditRun) judgeDecisions() {
	if len(a.options.ToolPolicies) == 0 {
		return
	}
	var tally decisionTally
	for _, l := range a.logs {
		for _, member := range a.Members {
			undecided := a.newRuns(l, member)
			for entry := range a.entriesOfMember(l, member, outsidePeriod) {
				a.judgeDecision(entry, &tally, &undecided)
			}
			undecided.flush()
		}
	}
	a.reportDecisions(tally)
}

func (a *auditRun) judgeDecision(e loggedAt, tally *decisionTally, undecided *runs) {
	damage, damaged := a.badValues[e.Hash]
	switch {
	case !a.countsHere(e):
	case e.Has(facts.Foreign):
		tally.foreign++
	case !e.Has(facts.Decides):
	case damaged:
		a.reportCall(damage.At, damage.Finding)
	case !a.isDecided(e.Receipt):
		tally.undecided++
		undecided.add(e.Index, a.places.Unpack(e.Place), a.whyUndecided(e))
	default:
		tally.decided++
		if fault, differs := a.calls.Differing[e.Hash]; differs {
			a.reportCall(fault.At, fault.Finding)
		}
		if e.Has(facts.OtherPolicy) {
			tally.noteOtherPolicy(e.key.Member, a.places.Unpack(e.Place))
		}
	}
}

// countsHere reports whether an entry is in the period, and is the one that stands for its receipt.
func (e *examination) countsHere(entry loggedAt) bool {
	return entry.isInPeriod() && (!entry.Twin || e.entryOf(entry.Hash).log == entry.log)
}

func (a *auditRun) whyUndecided(e loggedAt) *findings.Finding {
	switch {
	case a.valuesAreErased(e):
		return valuesErased
	case e.Audit != a.state.Audit:
		return notDecided
	}
	return valuesNotKept
}

// valuesAreErased asks all the logs: after a seal, the record is in the log's successor.
func (e *examination) valuesAreErased(entry loggedAt) bool {
	erasure := erasedValues{entry.key.Member, entry.Hash}
	return slices.ContainsFunc(e.logs, func(l *auditedLog) bool { return l.erasedValues[erasure] })
}

func (t *decisionTally) noteOtherPolicy(member string, place findings.Place) {
	if t.otherPolicy == nil {
		t.otherPolicy = findingf(receipts.Holds, codeOtherPolicy,
			"the receipt names no policy, or one that was not given, so the first one given was used").
			withHint("give --policy for each version that was in use")
		t.otherPolicy.Place = place
		t.otherPolicy.Member = member
	}
	t.otherPolicy.Count++
}

func (a *auditRun) reportDecisions(tally decisionTally) {
	if tally.otherPolicy != nil {
		a.report.find(tally.otherPolicy)
	}
	if tally.decided > 0 {
		a.report.Proved = append(a.report.Proved, fmt.Sprintf(
			"the policy was followed: it decides each of %s as its receipt says%s",
			words.Count(tally.decided, "recorded call"), a.report.exceptAsAccepted()))
	}
	if tally.undecided > 0 {
		a.report.notChecked("the policy, for %s whose arguments are not opened",
			words.Count(tally.undecided, "recorded call"))
	}
	if tally.foreign > 0 {
		a.report.notChecked("the policy, for %s that no proxy or recorder issued",
			words.Count(tally.foreign, "receipt"))
	}
	if tally.decided == 0 && tally.undecided == 0 && a.entriesRead() {
		finding := findingf(findings.Unproven, codeNoCalls,
			"none of the period's receipts is a proxy's or recorder's, "+
				"so there was no call to check against the policy")
		a.report.find(finding.withHint("check --member, --from and --to, or audit without --policy"))
	}
}
