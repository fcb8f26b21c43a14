package audit

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"rlog/audit/internal/facts"
	"rlog/proofs"
	"rlog/receipts"
	"rlog/receipts/committed"
	"rlog/receipts/findings"
	"rlog/receipts/rawjson"
	"rlog/receipts/shapes"
	"rlog/recorder"
	"rlog/recorder/toolpolicy"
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

// callFacts are what a recorder's receipts say: which calls have no known outcome, and which cite
// approvals. They grow with the calls that are open or approved, not with all calls.
type callFacts struct {
	Seen int `json:"seen"`
	// Spans lists the members that have shown calls which their agents reported afterwards.
	Spans map[string]bool `json:"spans"`
	// Calls are by member and id, and not by key, since a call can outlast a key.
	Calls map[string]*call `json:"calls"`
	// Approvals are by the hash that an intent cites.
	Approvals map[string]approval `json:"approvals"`
	Approved  []approvedCall      `json:"approved"`
	Faults    []callFault         `json:"faults"`
	// Differing has the calls that a tool policy decided otherwise, by their leaves.
	Differing map[proofs.Hash]callFault `json:"differing"`
}

func newCallFacts() callFacts {
	return callFacts{
		Spans:     map[string]bool{},
		Calls:     map[string]*call{},
		Approvals: map[string]approval{},
		Differing: map[proofs.Hash]callFault{},
	}
}

// A shownAt says where a receipt was shown.
type shownAt struct {
	Place   findings.Place `json:"place"`
	Member  string         `json:"member"`
	Leaf    proofs.Hash    `json:"leaf"`
	Ordinal int            `json:"ordinal"`
}

type callFault struct {
	At      shownAt           `json:"at"`
	Finding *findings.Finding `json:"finding"`
}

type call struct {
	At   shownAt `json:"at"`
	Tool string  `json:"tool"`
	// Terms is a hash of what the first receipt said of the call, which the others repeat.
	Terms     receipts.Hash `json:"terms"`
	Approved  bool          `json:"approved"`
	HasIntent bool          `json:"has_intent"`
	Settled   bool          `json:"settled"`
	Ended     bool          `json:"ended"`
	// TurnedAway says that a result says that the call did not run, and MayHaveRun that one says anything else.
	TurnedAway bool `json:"turned_away"`
	MayHaveRun bool `json:"may_have_run"`
	// SaltedIntent is the leaf of an intent with values. A sample draws it, unless a result has values too.
	SaltedIntent proofs.Hash `json:"salted_intent,omitzero"`
	SaltedResult bool        `json:"salted_result,omitzero"`
}

// isDrawnByIntent reports whether the call's values are only in its intent.
func (c *call) isDrawnByIntent() bool { return c.SaltedIntent != proofs.Hash{} && !c.SaltedResult }

type approval struct {
	// Signed holds the fields that say what was approved, and for how long.
	Signed     jsontext.Value `json:"signed"`
	Commitment receipts.Hash  `json:"commitment"`
	Key        receipts.Hash  `json:"key"`
}

type approvedCall struct {
	At shownAt `json:"at"`
	// Intent holds the recorder's own fields.
	Intent jsontext.Value `json:"intent"`
	// Call is its key in Calls, or empty if that is another call's.
	Call string `json:"call"`
}

func (c *callFacts) fault(at shownAt, finding *findings.Finding) {
	c.Faults = append(c.Faults, callFault{at, finding})
}

// add takes each good receipt once, and returns what it is among calls.
func (c *callFacts) add(result *receipts.Result, leaf proofs.Hash) facts.Traits {
	c.Seen++
	receipt := result.Receipt
	if hash, isApproval := result.ApprovalHash(); isApproval {
		c.Approvals[hash.Prefixed()] = approval{approvalTerms(receipt.Signed), receipt.Commitment, receipt.KeyHash}
		return 0
	}
	if receipt.Shape == shapes.Action || receipt.Shape.IsRejection() || receipt.Shape.IsDeclaration() {
		return 0
	}
	record, ours := recorder.AsRecord(receipt.Signed)
	if !ours || receipt.Shape != shapes.Lesson18 {
		return facts.Foreign
	}
	at := shownAt{result.Place, result.Member(), leaf, c.Seen}
	if record.Phase() == recorder.PhaseRefusal {
		return facts.Decides
	}
	// No policy had a say in such a call, and it is whole as it is.
	if record.Way() == recorder.WaySpan && record.Phase() == recorder.PhaseResult && record.ApprovalRef() == "" &&
		record.Decision() == "" {
		c.Spans[at.Member] = true
		return facts.Decides
	}
	return c.addStep(record, at)
}

// addStep takes an intent or a result.
func (c *callFacts) addStep(record recorder.Record, at shownAt) (traits facts.Traits) {
	key, isNew := c.follow(record, at)
	if isNew {
		traits |= facts.Decides
		decision := cmp.Or(record.Decision(), toolpolicy.Allow)
		if decision != toolpolicy.Allow && (decision != toolpolicy.Hold || record.ApprovalRef() == "") {
			c.fault(at, findings.Newf(findings.Fails, codeNotAllowed,
				"the call of %q was made, though its decision is %q and it cites no approval", record.Tool(), decision))
		}
	}
	if record.Phase() != recorder.PhaseIntent {
		return traits
	}
	if record.ApprovalRef() != "" {
		c.Approved = append(c.Approved, approvedCall{at, only(record.Object, recorder.IsOwnField), key})
	}
	return traits | facts.Intent
}

// approvalTerms leaves out the approver's name, and any action but a held call's, which is all hashes and names.
func approvalTerms(signed rawjson.Object) jsontext.Value {
	names := []string{"type", "action_digest", "policy_version", "approved_at", "expires_at"}
	action, _ := rawjson.Parse(signed.Get("action")) // If it is no object, it is no held call's.
	if len(receipts.CallAction(action)) == len(action) {
		names = append(names, "action")
	}
	return only(signed, func(name string) bool { return slices.Contains(names, name) })
}

// only returns some of a good receipt's fields, so that a state holds none of its content.
func only(signed rawjson.Object, keep func(name string) bool) jsontext.Value {
	kept := slices.DeleteFunc(slices.Clone(signed), func(field rawjson.Field) bool { return !keep(string(field.Name)) })
	text, _ := kept.MarshalJSON() // They have been read as JSON.
	return text
}

// follow notes an intent or a result. It returns its call's key, and whether it is the first to tell of the call.
func (c *callFacts) follow(record recorder.Record, at shownAt) (key string, isNew bool) {
	terms := receipts.Hash(sha256.Sum256(fmt.Appendf(nil, "%q", []string{
		record.AgentID(), record.Tool(), record.ArgsHash(),
		string(record.Decision()), record.PolicyDigest(), record.ApprovalRef(),
	})))
	key = at.Member + " " + record.CallID()
	isIntent := record.Phase() == recorder.PhaseIntent
	open, known := c.Calls[key]
	if !known {
		open = &call{At: at, Tool: record.Tool(), Terms: terms, Approved: record.ApprovalRef() != ""}
		c.Calls[key] = open
	} else if open.Terms != terms || (isIntent && open.HasIntent) {
		c.fault(at, findings.Newf(findings.Fails, codeCallDiffers,
			"has the call_id of %s, but is another call", open.At.Place))
		return "", true
	}
	switch outcome := record.Outcome(); {
	case isIntent:
		open.HasIntent = true
	case outcome == recorder.OutcomeNotRun:
		open.TurnedAway = true
	default:
		open.MayHaveRun = true
		open.Ended = open.Ended || outcome == recorder.OutcomeUnknown
	}
	open.Settled = open.Settled || record.Outcome().Settles()
	if _, salted := committed.Root(record.Object); salted && isIntent {
		open.SaltedIntent = at.Leaf
	} else if salted {
		open.SaltedResult = true
	}
	if open.HasIntent && open.Settled && !open.Approved && !open.isDrawnByIntent() {
		delete(c.Calls, key)
	}
	return key, !known
}

func (a *auditRun) reportCall(at shownAt, fault *findings.Finding) {
	finding := &Finding{Finding: *fault, Count: 1}
	finding.Place = at.Place
	finding.Member = at.Member
	a.locate(finding, at.Leaf)
}

// judgeCalls reports what is wrong with the recorded calls of the period.
func (a *auditRun) judgeCalls() {
	for _, fault := range a.calls.Faults {
		a.reportCall(fault.At, fault.Finding)
	}
	calls := slices.SortedFunc(maps.Values(a.calls.Calls), func(x, y *call) int { return x.At.Ordinal - y.At.Ordinal })
	for _, c := range calls {
		if c.Approved && !c.HasIntent {
			a.reportCall(c.At, findings.Newf(findings.Unproven, codeNotAllowed,
				"the intent of this held call of %q is not shown, so its approval cannot be checked", c.Tool).
				WithHint("show the call's earlier receipt too"))
		}
	}
	a.judgeApprovals()
	for _, c := range calls {
		if !c.Settled {
			a.reportCall(c.At, c.outcomeUnknown())
		}
	}
	for _, member := range a.Members {
		if a.calls.Spans[member] {
			a.report.notChecked("that %s has receipts for all its agents' calls: some came in as OpenTelemetry spans, "+
				"which are an agent's own account afterwards, and can be dropped before they arrive", member)
		}
	}
}

func (c *call) outcomeUnknown() *findings.Finding {
	why := "it has no result yet"
	if c.Ended {
		why = "it was cancelled or cut off"
	}
	return findings.Newf(receipts.Holds, codeOutcomeUnknown,
		"outcome unknown: the call of %q may or may not have taken effect, as %s", c.Tool, why).
		WithHint("the tool's own records can tell; see rlog reconcile")
}

func (a *auditRun) judgeApprovals() {
	logged := map[proofs.Hash]loggedAt{}
	for _, c := range a.calls.Approved {
		logged[c.At.Leaf] = a.entryOf(c.At.Leaf)
	}
	// The fault is the use that was logged later, whatever the receipts' dates and the files' order.
	inOrder := slices.SortedStableFunc(slices.Values(a.calls.Approved), func(x, y approvedCall) int {
		return logged[x.At.Leaf].compare(logged[y.At.Leaf])
	})
	used := map[receipts.Hash]findings.Place{}
	for _, c := range inOrder {
		if fault := a.judgeApproval(c, used); fault != nil {
			a.reportCall(c.At, fault)
		}
	}
}

// judgeApproval returns why a held call should not have run, or else notes that it used its approval.
func (a *auditRun) judgeApproval(c approvedCall, used map[receipts.Hash]findings.Place) *findings.Finding {
	fields, _ := rawjson.Parse(c.Intent) // This package wrote it.
	intent := recorder.Record{Object: fields}
	fault := func(verdict findings.Verdict, why string) *findings.Finding {
		return findings.Newf(verdict, codeNotAllowed,
			"the held call of %q was made on an approval that %s", intent.Tool(), why)
	}
	cited := a.calls.Approvals[intent.ApprovalRef()]
	key := a.trusted[cited.Key]
	if key == nil {
		return fault(findings.Unproven, "is not among these receipts").
			WithHint("show " + recorder.ApprovalsFile + " too, and have the approver's key in the trust directory")
	}
	if foreign := key.CheckApprovesFor(c.At.Member); foreign != nil {
		return foreign
	}
	signed, _ := rawjson.Parse(cited.Signed)
	if err := recorder.CheckApproval(signed, intent, intent.Time()); err != nil {
		return fault(findings.Fails, "does not count, because "+err.Error())
	}
	// A call that never ran uses nothing up.
	if made := a.calls.Calls[c.Call]; made != nil && made.TurnedAway && !made.MayHaveRun {
		return nil
	}
	if first, again := used[cited.Commitment]; again {
		return fault(findings.Fails, first.String()+" used already")
	}
	used[cited.Commitment] = c.At.Place
	return nil
}
