package format

import (
	"time"

	"rlog/receipts/findings"
	"rlog/receipts/internal/codec"
	"rlog/receipts/rawjson"
	"rlog/receipts/shapes"
)

// The lesson's approvals, which a person signs, and the actions that cite them. A rejection is rlog's own
// counterpart of an approval.

const approverUnproven = "that approver_id names the person who holds the approver's key"

// A Consent is what an approval allows, or what an action says that it was allowed.
type Consent struct {
	IsApproval bool
	Action     [32]byte
	// Of an approval. One that names no expiry has the zero time, and so has always expired.
	PolicyVersion string
	Expires       time.Time
	// Of an action.
	Approval [32]byte
}

// IsApproval reports whether an object calls itself an approval.
func IsApproval(o rawjson.Object) bool { return o.Is("type", shapes.ApprovalType) }

// IsRejection reports whether an object calls itself a rejection.
func IsRejection(o rawjson.Object) bool { return o.Is("type", shapes.RejectionType) }

// IsAction reports whether an object calls itself an approved action.
func IsAction(o rawjson.Object) bool { return o.Is("type", shapes.ActionType) }

func parseApproval(o rawjson.Object, c *Claim, w *Writer) (finding *findings.Finding) {
	c.Shape = shapes.Approval
	c.Consent = &Consent{IsApproval: true}
	if finding = parseDecisionSignature(o, c); finding != nil {
		return finding
	}
	if finding = needStrings(o, "approver_id"); finding != nil {
		return finding
	}
	if c.Time, finding = needTime(o, "approved_at"); finding != nil {
		return finding
	}
	c.Consent.PolicyVersion, _ = o.Text("policy_version")
	if isFilled(o.Get("expires_at")) {
		if c.Consent.Expires, finding = needTime(o, "expires_at"); finding != nil {
			return finding
		}
	}
	c.Consent.Action, finding = parseConsentAction(o, c, w, findings.CodeApprovalDigest)
	return finding
}

// parseRejection sets no Consent, since a rejection allows nothing.
func parseRejection(o rawjson.Object, c *Claim, w *Writer) (finding *findings.Finding) {
	c.Shape = shapes.Rejection
	if finding = parseDecisionSignature(o, c); finding != nil {
		return finding
	}
	if finding = needStrings(o, "approver_id", "reason"); finding != nil {
		return finding
	}
	if c.Time, finding = needTime(o, "rejected_at"); finding != nil {
		return finding
	}
	_, finding = parseConsentAction(o, c, w, findings.CodeApprovalDigest)
	return finding
}

func parseAction(o rawjson.Object, c *Claim, w *Writer) (finding *findings.Finding) {
	c.Shape = shapes.Action
	c.Consent = new(Consent)
	if finding = parseConsentSignature(o, c); finding != nil {
		return finding
	}
	if finding = needStrings(o, "agent_id"); finding != nil {
		return finding
	}
	// With both, a reader could take one for the time while the other was judged.
	timeName := "executed_at"
	if o.Has("claimed_at") && o.Has(timeName) {
		return findings.Failf(findings.CodeMalformed, `an action has "executed_at" or "claimed_at", not both`)
	}
	if o.Has("claimed_at") {
		timeName = "claimed_at"
	}
	if c.Time, finding = needTime(o, timeName); finding != nil {
		return finding
	}
	if approval, ok := codec.ParsePrefixedHash(rawjson.Plain(o.Get("parent_approval_ref"))); ok {
		c.Consent.Approval = approval
	}
	c.Consent.Action, finding = parseConsentAction(o, c, w, findings.CodeActionDigest)
	return finding
}

func parseConsentSignature(o rawjson.Object, c *Claim) *findings.Finding {
	signature, finding := needEdDSA(o, new(rawjson.Buffer))
	if finding != nil {
		return finding
	}
	if finding := needStrings(signature, "key_id", "sig"); finding != nil {
		return findings.Failf(findings.CodeMalformedSignature, "in the signature, %s", finding.Message)
	}
	c.KeyID, _ = signature.Bytes("key_id")
	if needBase64Signature(signature, c) != nil {
		c.Void = findings.Failf(findings.CodeBadSignature, "the signature is not 64 bytes as base64url without padding")
	}
	return nil
}

// parseConsentAction finishes the claim, and returns the digest of its action.
func parseConsentAction(
	o rawjson.Object, c *Claim, w *Writer, mismatch findings.Code,
) (action [32]byte, _ *findings.Finding) {
	if finding := needObjects(o, "action"); finding != nil {
		return action, finding
	}
	action = w.start(rfc8785).value(o.Get("action")).hash()
	digest, _ := o.Bytes("action_digest")
	if stated, ok := codec.ParsePrefixedHash(digest); !ok || stated != action {
		c.flawed(findings.Failf(mismatch, "its action_digest is not the digest of its action"))
	}
	c.signsAllButSignature(o, w)
	return action, nil
}
