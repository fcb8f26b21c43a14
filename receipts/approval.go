package receipts

import "time"

// The lesson's approvals, which a person signs, and the actions that cite them.
const (
	ShapeApproval Shape = "lesson18-approval"
	ShapeAction   Shape = "lesson18-action"

	ApprovalType = "human.approval.v1"
	ActionType   = "agent.action.v1"

	approverUnproven = "that approver_id names the person who holds the approver's key"
)

// A consent is what an approval allows, or what an action says that it was allowed.
type consent struct {
	action Hash
	// Of an approval. One that names no expiry has the zero time, and so has always expired.
	policyVersion string
	expires       time.Time
	// Of an action.
	approval Hash
}

func isApproval(o Object) bool { return o.is("type", ApprovalType) }

func isAction(o Object) bool { return o.is("type", ActionType) }

func parseApproval(o Object, c *claim, w *writer) (finding *Finding) {
	c.receipt.Shape, c.consent = ShapeApproval, new(consent)
	if finding = parseConsentSignature(o, c); finding != nil {
		return finding
	}
	if finding = o.needStrings("approver_id"); finding != nil {
		return finding
	}
	if c.receipt.Time, finding = o.needTime("approved_at"); finding != nil {
		return finding
	}
	c.consent.policyVersion, _ = o.Text("policy_version")
	if isFilled(o.Get("expires_at")) {
		if c.consent.expires, finding = o.needTime("expires_at"); finding != nil {
			return finding
		}
	}
	return parseConsentAction(o, c, w, CodeApprovalDigest)
}

func parseAction(o Object, c *claim, w *writer) (finding *Finding) {
	c.receipt.Shape, c.consent = ShapeAction, new(consent)
	if finding = parseConsentSignature(o, c); finding != nil {
		return finding
	}
	if finding = o.needStrings("agent_id"); finding != nil {
		return finding
	}
	// With both, a reader could take one for the time while the other was judged.
	timeName := "executed_at"
	if o.has("claimed_at") && o.has(timeName) {
		return failf(CodeMalformed, `an action has "executed_at" or "claimed_at", not both`)
	} else if o.has("claimed_at") {
		timeName = "claimed_at"
	}
	if c.receipt.Time, finding = o.needTime(timeName); finding != nil {
		return finding
	}
	if approval, ok := parsePrefixedHash(plain(o.Get("parent_approval_ref"))); ok {
		c.consent.approval = approval
	}
	return parseConsentAction(o, c, w, CodeActionDigest)
}

func parseConsentSignature(o Object, c *claim) *Finding {
	signature, finding := needEdDSA(o, new(membersSpace))
	if finding != nil {
		return finding
	}
	if finding := signature.needStrings("key_id", "sig"); finding != nil {
		return failf(CodeMalformedSignature, "in the signature, %s", finding.Message)
	}
	c.keyID, _ = signature.text("key_id")
	if needBase64Signature(signature, c) != nil {
		c.void = failf(CodeBadSignature, "the signature is not 64 bytes as base64url without padding")
	}
	return nil
}

func parseConsentAction(o Object, c *claim, w *writer, mismatch Code) *Finding {
	if finding := o.needObjects("action"); finding != nil {
		return finding
	}
	c.consent.action = w.start(rfc8785).value(o.Get("action")).hash()
	digest, _ := o.text("action_digest")
	if stated, ok := parsePrefixedHash(digest); !ok || stated != c.consent.action {
		c.flawed(failf(mismatch, "its action_digest is not the digest of its action"))
	}
	c.signsAllButSignature(o, w)
	return nil
}
