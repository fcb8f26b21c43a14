package receipts

// The members by which a recorder's receipt of a held call cites its approval.
const (
	callFormatMember = "recorder"
	callApprovalRef  = "approval_ref"
)

// CallAction returns what a person approves of a held call, from the signed members of its intent.
// It names the arguments by their salted root, so that an approval is as safe to keep and show as
// any other receipt.
func CallAction(intent Object) (action Object) {
	for _, name := range []string{"agent_id", "tool_name", "committed_fields_root", "policy_digest"} {
		if value := intent.Get(name); value != nil {
			action = action.With(name, value)
		}
	}
	return action
}

// CitedApproval returns the hash of the approval that an action, or a receipt of a held call, cites.
func (r *Receipt) CitedApproval() (Hash, bool) {
	switch {
	case r.Shape == ShapeAction:
		return parsePrefixedHash(plain(r.Signed.Get("parent_approval_ref")))
	case r.Shape == ShapeLesson18 && r.Signed.has(callFormatMember):
		return parsePrefixedHash(plain(r.Signed.Get(callApprovalRef)))
	}
	return Hash{}, false
}

// ApprovalHash returns the hash by which others cite a good approval.
func (r *Result) ApprovalHash() (Hash, bool) {
	return r.claim.link.self, r.Receipt != nil && r.Receipt.Shape == ShapeApproval
}

// MayConcernApproval reports whether text that has not been verified calls itself an approval or an action.
func MayConcernApproval(fields Object) bool { return isApproval(fields) || isAction(fields) }

// judgeCalls checks the receipts of held calls against their approvals. A call whose outcome is
// unknown has no action, so its receipts are all that cites the approval.
func (a *approvals) judgeCalls(results []*Result, policyVersion string) []*Finding {
	var findings []*Finding
	usedBy := map[*approval]*Result{}
	for _, r := range results {
		if r.Receipt == nil || r.Receipt.Shape != ShapeLesson18 {
			continue
		}
		hash, cites := r.Receipt.CitedApproval()
		if !cites {
			continue
		}
		cited := a.byHash[hash]
		var finding *Finding
		// A call that never ran gives its approval back.
		mayHaveRun := r.Receipt.Signed.is("phase", "result") && !r.Receipt.Signed.is("outcome", "not_run")
		switch first := usedBy[cited]; {
		case cited == nil:
			finding = Findingf(Unproven, CodeNotBound, "is of a held call whose approval is not here").
				WithHint("ask for a proof that holds the approval too")
		case mayHaveRun && first != nil && !sameCall(first.Receipt, r.Receipt):
			finding = failf(CodeApprovalReplayed, "uses an approval that the call at %s has used", first.Place)
		case r.Receipt.Signed.is("phase", "intent"):
			finding = cited.refusal(intendedAction(r), policyVersion)
		default: // A result commits to more than was approved, and may come after the approval has expired.
			finding = cited.key.CheckApprovesFor(r.Member())
		}
		if finding != nil {
			findings = append(findings, finding.At(r.Place))
		} else if mayHaveRun {
			usedBy[cited] = r
		}
	}
	return findings
}

func sameCall(a, b *Receipt) bool {
	id, _ := a.Signed.Text("call_id")
	return a.Key.Member == b.Key.Member && b.Signed.is("call_id", id)
}

func intendedAction(intent *Result) *action {
	text, _ := CallAction(intent.Receipt.Signed).MarshalJSON() // Its members have been read as JSON.
	digest, _ := ContentHash(text)
	return &action{consent: &consent{action: digest}, Position: Position{Member: intent.Member()}, done: intent.Receipt.Time}
}
