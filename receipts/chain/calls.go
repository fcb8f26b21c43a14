package chain

import (
	"rlog/receipts"
	"rlog/receipts/findings"
	"rlog/receipts/internal/format"
	"rlog/receipts/shapes"
)

// judgeCalls checks the receipts of held calls against their approvals. A call whose outcome is
// unknown has no action, so its receipts are all that cites the approval.
func (a *approvals) judgeCalls(results []*entry, policyVersion string) []*findings.Finding {
	var found []*findings.Finding
	usedBy := map[*approval]*entry{}
	intents := map[callTerms]bool{}
	for _, r := range results {
		if r.Receipt != nil && r.Receipt.Signed.Is("phase", "intent") {
			intents[termsOf(r)] = true
		}
	}
	for _, r := range results {
		if r.Receipt == nil || r.Receipt.Shape != shapes.Lesson18 {
			continue
		}
		hash, cites := r.Receipt.CitedApproval()
		if !cites {
			continue
		}
		cited := a.byHash[hash]
		var finding *findings.Finding
		// A call that never ran gives its approval back.
		mayHaveRun := r.Receipt.Signed.Is("phase", "result") && !r.Receipt.Signed.Is("outcome", "not_run")
		switch first := usedBy[cited]; {
		case cited == nil:
			finding = findings.Newf(findings.Unproven, findings.CodeNotBound,
				"is of a held call whose approval is not here").
				WithHint("ask for a proof that holds the approval too")
		case mayHaveRun && first != nil && termsOf(first) != termsOf(r):
			finding = findings.Failf(findings.CodeApprovalReplayed,
				"uses an approval that the call at %s has used", first.Place)
		case r.Receipt.Signed.Is("phase", "intent"):
			finding = cited.refusal(intendedAction(r), policyVersion)
		case cited.key.CheckApprovesFor(r.member) != nil:
			finding = cited.key.CheckApprovesFor(r.member)
		case !intents[termsOf(r)]: // A result commits to more than was approved, so only its intent can be compared.
			finding = findings.Newf(findings.Unproven, findings.CodeNotBound,
				"is of a held call whose intent is not here, so its approval cannot be checked").
				WithHint("ask for a proof that holds all of the call's receipts")
		}
		if finding != nil {
			found = append(found, finding.At(r.Place))
		} else if mayHaveRun {
			usedBy[cited] = r
		}
	}
	return found
}

// callTerms are what all the receipts of one call repeat.
type callTerms struct{ member, id, agent, tool, args, policy, approval string }

func termsOf(r *entry) callTerms {
	text := func(name string) string {
		value, _ := r.Receipt.Signed.Text(name)
		return value
	}
	return callTerms{
		r.member, text("call_id"), text("agent_id"), text("tool_name"),
		text("tool_args_hash"), text("policy_digest"), text("approval_ref"),
	}
}

func intendedAction(intent *entry) *action {
	text, _ := receipts.CallAction(intent.Receipt.Signed).MarshalJSON() // Its fields have been read as JSON.
	digest, _ := receipts.ContentHash(text)
	return &action{
		Consent:  &format.Consent{Action: digest},
		Position: Position{Member: intent.member},
		done:     intent.Receipt.Time,
	}
}
