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
		case mayHaveRun && first != nil && !sameCall(first.Receipt, r.Receipt):
			finding = findings.Failf(findings.CodeApprovalReplayed,
				"uses an approval that the call at %s has used", first.Place)
		case r.Receipt.Signed.Is("phase", "intent"):
			finding = cited.refusal(intendedAction(r), policyVersion)
		default: // A result commits to more than was approved, and may come after the approval has expired.
			finding = cited.key.CheckApprovesFor(r.member)
		}
		if finding != nil {
			found = append(found, finding.At(r.Place))
		} else if mayHaveRun {
			usedBy[cited] = r
		}
	}
	return found
}

func sameCall(a, b *receipts.Receipt) bool {
	id, _ := a.Signed.Text("call_id")
	return a.Key.Member == b.Key.Member && b.Signed.Is("call_id", id)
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
