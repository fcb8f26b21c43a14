package audit

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"

	"rlog/proofs"
	"rlog/receipts"
	"rlog/receipts/findings"
	"rlog/receipts/rawjson"
	"rlog/receipts/shapes"
	"rlog/recorder"
	"rlog/recorder/toolpolicy"
	"rlog/recorder/vault"
)

// Findings about recorded calls.
const (
	codeOutcomeUnknown  findings.Code = "outcome-unknown"
	codeCallDiffers     findings.Code = "call-differs"
	codeNotAllowed      findings.Code = "ran-unallowed"
	codeDecisionDiffers findings.Code = "decision-differs"
	codeOtherPolicy     findings.Code = "other-policy"
	codeNoCalls         findings.Code = "no-calls-decided"
)

// A callJudge judges what a recorder's receipts say: which calls have no known outcome, and whether
// held calls had their approvals. Its memory grows with the calls that are open or approved, not
// with all calls.
type callJudge struct {
	decisions

	seen      int
	calls     map[callKey]*call
	approvals map[string]approval // by the hash that an intent cites
	approved  []approvedCall
	faults    []callFault
}

func newCallJudge(policies []*toolpolicy.Policy, values *vault.Store) *callJudge {
	return &callJudge{
		decisions: decisions{policies: policies, values: values},
		calls:     map[callKey]*call{},
		approvals: map[string]approval{},
	}
}

// A callKey names the member and not its key, since a call can outlast a key.
type callKey struct{ member, id string }

// A shownAt says where a receipt was shown.
type shownAt struct {
	findings.Place
	member  string
	leaf    proofs.Leaf
	ordinal int
}

type callFault struct {
	shownAt
	finding *findings.Finding
}

type call struct {
	shownAt
	tool string
	// terms is a hash of what the first receipt said of the call, which the others repeat.
	terms                               receipts.Hash
	approved, hasIntent, settled, ended bool
	// turnedAway says that a result says that the call did not run, and mayHaveRun that one says anything else.
	turnedAway, mayHaveRun bool
}

type approval struct {
	signed     rawjson.Object
	commitment receipts.Hash
	key        *receipts.Key
}

type approvedCall struct {
	shownAt
	record recorder.Record
	call   *call
	logged loggedAt
}

func (j *callJudge) fault(at shownAt, finding *findings.Finding) {
	j.faults = append(j.faults, callFault{at, finding.At(at.Place)})
}

// add takes each good receipt once.
func (j *callJudge) add(result *receipts.Result, logged loggedAt) {
	j.seen++
	receipt := result.Receipt
	if hash, isApproval := result.ApprovalHash(); isApproval {
		j.approvals[hash.Prefixed()] = approval{receipt.Signed.Clone(), receipt.Commitment, receipt.Key}
		return
	}
	record, ours := recorder.AsRecord(receipt.Signed)
	if !ours || receipt.Shape != shapes.Lesson18 {
		if receipt.Shape != shapes.Action && !receipt.Shape.IsRejection() && !logged.isOutsidePeriod() {
			j.foreign++
		}
		return
	}
	at := shownAt{result.Place, result.Member(), proofs.NewLeaf(receipt), j.seen}
	if record.Phase() == recorder.PhaseRefusal {
		j.decide(result, record, at, logged)
		return
	}
	c, isNew := j.follow(record, at)
	if isNew {
		j.decide(result, record, at, logged)
		decision := cmp.Or(record.Decision(), toolpolicy.Allow)
		if decision != toolpolicy.Allow && (decision != toolpolicy.Hold || record.ApprovalRef() == "") {
			j.fault(at, findings.Newf(findings.Fails, codeNotAllowed,
				"the call of %q was made, though its decision is %q and it cites no approval", record.Tool(), decision))
		}
	}
	if record.Phase() == recorder.PhaseIntent && record.ApprovalRef() != "" {
		j.approved = append(j.approved, approvedCall{at, recorder.Record{Object: record.Clone()}, c, logged})
	}
}

// follow notes an intent or a result, and reports whether it is the first to tell of its call.
func (j *callJudge) follow(record recorder.Record, at shownAt) (_ *call, isNew bool) {
	terms := receipts.Hash(sha256.Sum256(fmt.Appendf(nil, "%q", []string{
		record.AgentID(), record.Tool(), record.ArgsHash(),
		string(record.Decision()), record.PolicyDigest(), record.ApprovalRef(),
	})))
	key := callKey{at.member, record.CallID()}
	isIntent := record.Phase() == recorder.PhaseIntent
	c, known := j.calls[key]
	if !known {
		c = &call{shownAt: at, tool: record.Tool(), terms: terms, approved: record.ApprovalRef() != ""}
		j.calls[key] = c
	} else if c.terms != terms || (isIntent && c.hasIntent) {
		j.fault(at, findings.Newf(findings.Fails, codeCallDiffers,
			"has the call_id of %s, but is another call", c.Place))
		return &call{mayHaveRun: true}, true
	}
	switch outcome := record.Outcome(); {
	case isIntent:
		c.hasIntent = true
	case outcome == recorder.OutcomeNotRun:
		c.turnedAway = true
	default:
		c.mayHaveRun = true
		c.ended = c.ended || outcome == recorder.OutcomeUnknown
	}
	c.settled = c.settled || record.Outcome().Settles()
	if c.hasIntent && c.settled && !c.approved {
		delete(j.calls, key)
	}
	return c, !known
}

// finish completes the faults.
func (j *callJudge) finish() {
	calls := slices.SortedFunc(maps.Values(j.calls), func(a, b *call) int { return a.ordinal - b.ordinal })
	for _, c := range calls {
		if c.approved && !c.hasIntent {
			j.fault(c.shownAt, findings.Newf(findings.Unproven, codeNotAllowed,
				"the intent of this held call of %q is not shown, so its approval cannot be checked", c.tool).
				WithHint("show the call's earlier receipt too"))
		}
	}
	j.checkApprovals()
	for _, c := range calls {
		if c.settled {
			continue
		}
		why := "it has no result yet"
		if c.ended {
			why = "it was cancelled or cut off"
		}
		j.fault(c.shownAt, findings.Newf(receipts.Holds, codeOutcomeUnknown,
			"outcome unknown: the call of %q may or may not have taken effect, as %s", c.tool, why).
			WithHint("the tool's own records can tell; see rlog reconcile"))
	}
}

func (j *callJudge) checkApprovals() {
	// The fault is the use that was logged later, whatever the receipts' dates and the files' order.
	slices.SortStableFunc(j.approved, func(a, b approvedCall) int { return a.logged.compare(b.logged) })
	used := map[receipts.Hash]findings.Place{}
	for _, c := range j.approved {
		fault := func(verdict findings.Verdict, why string) *findings.Finding {
			return findings.Newf(verdict, codeNotAllowed,
				"the held call of %q was made on an approval that %s", c.record.Tool(), why)
		}
		cited, shown := j.approvals[c.record.ApprovalRef()]
		if !shown {
			j.fault(c.shownAt, fault(findings.Unproven, "is not among these receipts").
				WithHint("show "+recorder.ApprovalsFile+" too, and have the approver's key in the trust directory"))
			continue
		}
		err := recorder.CheckApproval(cited.signed, c.record, c.record.Time())
		foreign := cited.key.CheckApprovesFor(c.member)
		first, again := used[cited.commitment]
		switch {
		case foreign != nil:
			j.fault(c.shownAt, foreign)
		case err != nil:
			j.fault(c.shownAt, fault(findings.Fails, "does not count, because "+err.Error()))
		case c.call.turnedAway && !c.call.mayHaveRun: // A call that never ran uses nothing up.
		case again:
			j.fault(c.shownAt, fault(findings.Fails, first.String()+" used already"))
		default:
			used[cited.commitment] = c.Place
		}
	}
}

// judgeCalls reports what is wrong with the recorded calls of the period.
func (a *auditRun) judgeCalls() {
	a.calls.finish()
	for _, fault := range a.calls.faults {
		a.locate(&Finding{Finding: *fault.finding, Member: fault.member, Count: 1}, fault.leaf.Hash())
	}
	if len(a.calls.policies) > 0 {
		a.judgeDecisions()
	}
}
