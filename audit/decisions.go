package audit

import (
	"cmp"
	"fmt"
	"slices"

	"rlog/internal/words"
	"rlog/receipts"
	"rlog/receipts/committed"
	"rlog/receipts/findings"
	"rlog/recorder"
	"rlog/recorder/toolpolicy"
	"rlog/recorder/vault"
)

// decisions is what comes of deciding recorded calls again by tool policies.
type decisions struct {
	policies []*toolpolicy.Policy
	values   *vault.Store

	// foreign counts the receipts that are no recorder's.
	decided, foreign int
	// unopened holds the calls whose arguments are not at hand.
	unopened []loggedAt
	// otherPolicy stands for the calls that name none of the policies.
	otherPolicy *Finding
}

// decide decides a call again, if it was logged in the period. One that is in no log is either after
// the period, or has a finding that says so.
func (j *callJudge) decide(result *receipts.Result, record recorder.Record, at shownAt, logged loggedAt) {
	if len(j.policies) == 0 || logged.entry == nil || logged.isOutsidePeriod() {
		return
	}
	opened, err := j.values.Opened(result)
	if err != nil {
		j.fault(at, findings.From(err))
		return
	}
	if opened == nil || opened.Whole(committed.PartArgs) == nil {
		j.unopened = append(j.unopened, logged)
		return
	}
	j.decided++
	named := slices.IndexFunc(j.policies, func(p *toolpolicy.Policy) bool {
		return p.Digest().Prefixed() == record.PolicyDigest()
	})
	if named < 0 {
		j.noteOtherPolicy(at)
	}
	// The reason is left out of the report, as it may quote an argument.
	decision, _ := j.policies[max(named, 0)].Decide(record.AgentID(), record.Tool(), opened.Whole(committed.PartArgs))
	if claimed := cmp.Or(record.Decision(), toolpolicy.Allow); decision != claimed {
		j.fault(at, findings.Newf(findings.Fails, codeDecisionDiffers,
			"the call of %q got the decision %q, but the policy says %q", record.Tool(), claimed, decision))
	}
}

func (d *decisions) noteOtherPolicy(at shownAt) {
	if d.otherPolicy == nil {
		d.otherPolicy = findingf(receipts.Holds, codeOtherPolicy,
			"the receipt names no policy, or one that was not given, so the first one given was used").
			withHint("give --policy for each version that was in use")
		d.otherPolicy.Place = at.Place
		d.otherPolicy.Member = at.member
	}
	d.otherPolicy.Count++
}

// Why a call could not be decided again.
var (
	valuesNotKept = findings.Newf(findings.Unproven, vault.CodeNotKept,
		"the call's arguments are not opened, so it could not be decided again").
		WithHint("give --values the signer's store, or a disclosure of tool_args; " +
			"if they are gone, the member can put that on record with rlog erase --missing")
	valuesErased = findings.Newf(findings.Unproven, codeValuesErased,
		"the call's arguments are erased, as the log's own records say, so it could not be decided again").
		WithHint("--accept-erasures accepts those records in place of the values")
)

func (a *auditRun) judgeDecisions() {
	d := &a.calls.decisions
	if d.otherPolicy != nil {
		a.report.find(d.otherPolicy)
	}
	slices.SortFunc(d.unopened, func(x, y loggedAt) int { return cmp.Compare(x.entry.index, y.entry.index) })
	for _, l := range a.logs {
		a.judgeUnopened(l)
	}
	if d.decided > 0 {
		a.report.Proved = append(a.report.Proved, fmt.Sprintf(
			"the policy was followed: it decides each of %s as its receipt says%s",
			words.Count(d.decided, "recorded call"), a.report.exceptAsAccepted()))
	}
	if len(d.unopened) > 0 {
		a.report.notChecked("the policy, for %s whose arguments are not opened",
			words.Count(len(d.unopened), "recorded call"))
	}
	if d.foreign > 0 {
		a.report.notChecked("the policy, for %s that no proxy or recorder issued", words.Count(d.foreign, "receipt"))
	}
	if d.decided == 0 && len(d.unopened) == 0 && a.entriesRead() {
		finding := findingf(findings.Unproven, codeNoCalls,
			"none of the period's receipts is a proxy's or recorder's, "+
				"so there was no call to check against the policy")
		a.report.find(finding.withHint("check --member, --from and --to, or audit without --policy"))
	}
}

// judgeUnopened reports a log's calls that could not be decided again, joined for each member.
func (a *auditRun) judgeUnopened(l *auditedLog) {
	byMember := map[string]*runs{}
	for _, member := range a.Members {
		byMember[member] = new(a.newRuns(l))
	}
	for _, call := range a.calls.unopened {
		if call.log != l {
			continue
		}
		member := l.keys[call.entry.key].Member
		kind := valuesNotKept
		// After a seal, the record is in the log's successor.
		erasure := erasedValues{member, call.entry.hash}
		if slices.ContainsFunc(a.logs, func(other *auditedLog) bool { return other.erasedValues[erasure] }) {
			kind = valuesErased
		}
		byMember[member].add(call.entry.index, member, a.places.Unpack(call.entry.shown), kind)
	}
	for _, member := range a.Members {
		byMember[member].flush()
	}
}
