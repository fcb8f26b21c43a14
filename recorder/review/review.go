// Package review lets an audit judge what a Recorder's receipts say: which calls have no known
// outcome, whether held calls had their approvals, and whether a policy decides as they claim.
package review

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"

	"rlog/audit"
	"rlog/internal/words"
	"rlog/proofs"
	"rlog/receipts"
	"rlog/recorder"
	"rlog/toolpolicy"
	"rlog/vault"
)

// Findings about recorded calls.
const (
	CodeOutcomeUnknown  receipts.Code = "outcome-unknown"
	CodeCallDiffers     receipts.Code = "call-differs"
	CodeNotAllowed      receipts.Code = "ran-unallowed"
	CodeDecisionDiffers receipts.Code = "decision-differs"
	CodeOtherPolicy     receipts.Code = "other-policy"
	CodeNoCalls         receipts.Code = "no-calls-decided"
)

// An Inspector is an audit.Inspector. Its memory grows with the calls that are open or approved,
// not with all calls.
type Inspector struct {
	// Policies, if there are any, decide each call again on the arguments that Values opens: the
	// one whose digest the receipt names, or else the first.
	Policies []*toolpolicy.Policy
	Values   *vault.Store

	seen      int
	calls     map[callKey]*call
	approvals map[string]approval // by the hash that an intent cites
	approved  []approvedCall
	findings  []*audit.Finding

	decided, foreign int
	unopened, other  tally
}

type callKey struct {
	signer receipts.Hash
	id     string
}

// A source says where a receipt was shown.
type source struct {
	receipts.Place
	member  string
	leaf    proofs.Leaf
	ordinal int
}

type call struct {
	source
	tool string
	// terms is a hash of what the first receipt said of the call, which the others repeat.
	terms                               receipts.Hash
	approved, hasIntent, settled, ended bool
}

type approval struct {
	signed     receipts.Object
	commitment receipts.Hash
}

type approvedCall struct {
	source
	record recorder.Record
}

// A tally stands for many receipts with one finding.
type tally struct {
	first source
	count int
}

func (t *tally) add(at source) {
	if t.count++; t.count == 1 {
		t.first = at
	}
}

// finding has no leaf, since the audit would drop it all if the first receipt lay outside its period.
func (t *tally) finding(finding *receipts.Finding) *audit.Finding {
	return &audit.Finding{Finding: *finding.At(t.first.Place), Member: t.first.member, Count: t.count}
}

func (in *Inspector) find(at source, finding *receipts.Finding) {
	in.findings = append(in.findings, &audit.Finding{Finding: *finding.At(at.Place), Member: at.member, Count: 1, Leaf: at.leaf})
}

// Inspect implements audit.Inspector.
func (in *Inspector) Inspect(result *receipts.Result) {
	if in.seen++; in.calls == nil {
		in.calls, in.approvals = map[callKey]*call{}, map[string]approval{}
	}
	receipt := result.Receipt
	record, ours := recorder.AsRecord(receipt.Signed)
	if receipt.Shape == receipts.ShapeApproval {
		hash, _ := receipts.ContentHash(result.JSON) // It has been verified.
		in.approvals[hash.Prefixed()] = approval{receipt.Signed.Clone(), receipt.Commitment}
		return
	} else if !ours || receipt.Shape != receipts.ShapeLesson18 {
		if receipt.Shape != receipts.ShapeAction {
			in.foreign++
		}
		return
	}
	at := source{result.Place, result.Member(), proofs.NewLeaf(receipt), in.seen}
	if record.Phase() == recorder.PhaseRefusal {
		in.decide(result, record, at)
		return
	}
	if in.follow(callKey{receipt.KeyHash, record.CallID()}, record, at) {
		in.decide(result, record, at)
		if decision := cmp.Or(record.Decision(), toolpolicy.Allow); decision != toolpolicy.Allow && (decision != toolpolicy.Hold || record.ApprovalRef() == "") {
			in.find(at, receipts.Findingf(receipts.Fails, CodeNotAllowed, "the call of %q was made, though its decision is %q and it cites no approval", record.Tool(), decision))
		}
	}
	if record.Phase() == recorder.PhaseIntent && record.ApprovalRef() != "" {
		in.approved = append(in.approved, approvedCall{at, recorder.Record{Object: record.Clone()}})
	}
}

// follow notes an intent or a result, and reports whether it is the first to tell of its call.
func (in *Inspector) follow(key callKey, record recorder.Record, at source) (isNew bool) {
	terms := receipts.Hash(sha256.Sum256(fmt.Appendf(nil, "%q", []string{
		record.AgentID(), record.Tool(), record.ArgsHash(), string(record.Decision()), record.PolicyDigest(), record.ApprovalRef(),
	})))
	c, isIntent := in.calls[key], record.Phase() == recorder.PhaseIntent
	if isNew = c == nil; isNew {
		c = &call{source: at, tool: record.Tool(), terms: terms, approved: record.ApprovalRef() != ""}
		in.calls[key] = c
	} else if c.terms != terms || (isIntent && c.hasIntent) {
		in.find(at, receipts.Findingf(receipts.Fails, CodeCallDiffers, "has the call_id of %s, but is another call", c.Place))
		return true
	}
	c.hasIntent, c.settled = c.hasIntent || isIntent, c.settled || record.Outcome().Settles()
	c.ended = c.ended || record.Outcome() == recorder.OutcomeUnknown
	if c.hasIntent && c.settled && !c.approved {
		delete(in.calls, key)
	}
	return isNew
}

func (in *Inspector) decide(result *receipts.Result, record recorder.Record, at source) {
	if len(in.Policies) == 0 {
		return
	}
	opened, err := in.Values.Opened(result)
	if err != nil {
		in.find(at, receipts.AsFinding(err))
		return
	} else if opened == nil || opened.Whole(receipts.PartArgs) == nil {
		in.unopened.add(at)
		return
	}
	named := slices.IndexFunc(in.Policies, func(p *toolpolicy.Policy) bool { return p.Digest().Prefixed() == record.PolicyDigest() })
	if in.decided++; named < 0 {
		in.other.add(at)
	}
	// The reason is left out of the report, as it may quote an argument.
	decision, _ := in.Policies[max(named, 0)].Decide(record.AgentID(), record.Tool(), opened.Whole(receipts.PartArgs))
	if claimed := cmp.Or(record.Decision(), toolpolicy.Allow); decision != claimed {
		in.find(at, receipts.Findingf(receipts.Fails, CodeDecisionDiffers, "the call of %q got the decision %q, but the policy says %q", record.Tool(), claimed, decision))
	}
}

// Finish implements audit.Inspector.
func (in *Inspector) Finish() (inspection audit.Inspection) {
	calls := slices.SortedFunc(maps.Values(in.calls), func(a, b *call) int { return a.ordinal - b.ordinal })
	in.checkApprovals(calls)
	followed := len(in.findings) == 0
	for _, c := range calls {
		why := "it has no result yet"
		if c.ended {
			why = "it was cancelled or cut off"
		}
		if !c.settled {
			in.find(c.source, receipts.Findingf(receipts.Holds, CodeOutcomeUnknown, "outcome unknown: the call of %q may or may not have taken effect, as %s", c.tool, why).
				WithHint("the tool's own records can tell; see rlog reconcile"))
		}
	}
	if len(in.Policies) > 0 {
		in.concludePolicy(&inspection, followed)
	}
	inspection.Findings = in.findings
	return inspection
}

func (in *Inspector) checkApprovals(calls []*call) {
	for _, c := range calls {
		if c.approved && !c.hasIntent {
			in.find(c.source, receipts.Findingf(receipts.Unproven, CodeNotAllowed, "the intent of this held call of %q is not shown, so its approval cannot be checked", c.tool))
		}
	}
	used := map[receipts.Hash]source{}
	for _, c := range in.approved {
		cited, shown := in.approvals[c.record.ApprovalRef()]
		if !shown {
			in.find(c.source, receipts.Findingf(receipts.Unproven, CodeNotAllowed, "the held call of %q was made on an approval that is not among these receipts", c.record.Tool()).
				WithHint("show "+recorder.ApprovalsFile+" too, and have the approver's key in the trust directory"))
		} else if err := recorder.CheckApproval(cited.signed, c.record, c.record.Time()); err != nil {
			in.find(c.source, receipts.Findingf(receipts.Fails, CodeNotAllowed, "the held call of %q was made on an approval that does not count, because %v", c.record.Tool(), err))
		} else if first, again := used[cited.commitment]; again {
			in.find(c.source, receipts.Findingf(receipts.Fails, CodeNotAllowed, "the held call of %q was made on an approval that %s used already", c.record.Tool(), first.Place))
		} else {
			used[cited.commitment] = c.source
		}
	}
}

func (in *Inspector) concludePolicy(inspection *audit.Inspection, followed bool) {
	if in.other.count > 0 {
		in.findings = append(in.findings, in.other.finding(receipts.Findingf(receipts.Holds, CodeOtherPolicy,
			"the receipt names no policy, or one that was not given, and was held to the first that was").WithHint("give --policy for each version that was in use")))
	}
	switch {
	case in.unopened.count > 0:
		in.findings = append(in.findings, in.unopened.finding(receipts.Findingf(receipts.Unproven, vault.CodeNotKept,
			"the call's arguments are not opened, so it could not be decided again").WithHint("give --values the signer's store, or a disclosure of tool_args")))
	case in.decided == 0 && followed:
		in.findings = append(in.findings, &audit.Finding{Finding: *receipts.Findingf(receipts.Unproven, CodeNoCalls,
			"none of the receipts is a proxy's or recorder's, so the policy was held against nothing")})
	case followed:
		inspection.Proved = append(inspection.Proved, fmt.Sprintf("the policy was followed: it decides each of %s as its receipt says", words.Count(in.decided, "recorded call")))
	}
	if in.foreign > 0 {
		inspection.NotChecked = append(inspection.NotChecked, "the policy, for "+words.Count(in.foreign, "receipt")+" that no proxy or recorder issued")
	}
}
