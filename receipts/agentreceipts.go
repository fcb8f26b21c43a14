package receipts

import (
	"bytes"
	"cmp"
	"slices"
)

// ShapeAgentReceipt is that of the Agent Receipts protocol, now Obsigna.
const ShapeAgentReceipt Shape = "agent-receipts"

const agentReceiptProofType = "Ed25519Signature2020"

var agentReceiptVersions = []string{"0.1.0", "0.2.0", "0.2.1", "0.3.0", "0.4.0", "0.5.0", "0.6.0", "0.7.0"}

// agentReceiptJSON is RFC 8785 without the optional members that are null.
var agentReceiptJSON = &dialect{compare: compareUTF16, number: appendCanonicalNumber, omits: func(m Member) bool {
	return m.Value[0] == 'n' && string(m.Name) != "previous_receipt_hash"
}}

func isAgentReceipt(o Object) bool {
	for _, kind := range elements(o.Get("type")) {
		if string(plain(kind)) == "AgentReceipt" {
			return true
		}
	}
	return false
}

func parseAgentReceipt(o Object, c *claim, w *writer) *Finding {
	if version, _ := o.text("version"); slices.Contains(agentReceiptVersions, string(version)) {
		return parseAgentReceiptBody(o, c, w)
	}
	// All versions so far share one signing rule, so an unknown one is tried under it.
	unknown := unsupportedVersion("Agent Receipts", o.Get("version"))
	if unknown.Verdict == Fails {
		return unknown
	}
	finding := parseAgentReceiptBody(o, c, w)
	if finding != nil || c.flaw != nil {
		return unknown
	}
	c.unverified = unknown
	c.caveat = Findingf(Unproven, CodeUnsupportedShape, "its signature holds, but %s", unknown.Message).
		WithHint(upgradeHint)
	return nil
}

func parseAgentReceiptBody(o Object, c *claim, w *writer) (finding *Finding) {
	if finding = parseAgentReceiptProof(o.Get("proof"), c); finding != nil {
		return finding
	}
	o = o.remove("proof")
	if c.message = w.start(agentReceiptJSON).object(o).whole(); w.finding != nil {
		return w.finding
	} else if w.omitted { // A dropped member must not pass for a signed one.
		o = objectOf(bytes.Clone(c.message))
	}
	c.receipt.Shape, c.receipt.Signed = ShapeAgentReceipt, o
	issuer, named := new(membersSpace).of(o.Get("issuer")).Text("id")
	if !named {
		return malformed("issuer.id", "a string")
	} else if o.Get("@context").Kind() != '[' {
		return malformed("@context", "an array")
	}
	if c.receipt.Time, finding = o.needTime("issuanceDate"); finding != nil {
		return finding
	}
	subject := new(membersSpace).of(o.Get("credentialSubject"))
	if finding = cmp.Or(o.needStrings("id"), o.needObjects("credentialSubject"), subject.needObjects("principal", "action", "outcome", "chain")); finding != nil {
		return finding
	}
	c.link = link{chained: true, numbered: true, firstSequence: 1, self: w.hash(), terms: &terms{chain: chainName{issuer: issuer}}}
	if key, _ := new(membersSpace).of(subject.Get("action")).text("idempotency_key"); len(key) > 0 {
		c.id = key
	}
	if c.keyID == nil {
		c.keyID = []byte(issuer)
	}
	if subject.has("delegation") {
		c.reference = "that a delegated Agent Receipts chain has the parent that it names"
	}
	if rotation := subject.Get("keyRotation"); rotation != nil {
		c.link.terms.rotation, finding = parseKeyRotation(objectOf(rotation))
		c.flawed(finding)
	}
	return parseAgentReceiptChain(new(membersSpace).of(subject.Get("chain")), c)
}

func parseAgentReceiptProof(value Value, c *claim) *Finding {
	c.keyIDIsHint = true
	if !isNotNull(value) {
		c.void = unsigned()
		return nil
	}
	proof := new(membersSpace).of(value)
	if !proof.is("type", agentReceiptProofType) {
		return failf(CodeUnsupportedAlgorithm, "the proof's type is %s; rlog supports only %s", clip(plain(proof.Get("type"))), agentReceiptProofType)
	}
	if !decodeMultibase(c.signature[:], plain(proof.Get("proofValue"))) {
		return malformed("proof.proofValue", `"u" and 64 bytes as base64url without padding`)
	}
	c.keyID, _ = proof.text("verificationMethod")
	return nil
}

func decodeMultibase(dst, text []byte) bool {
	digits, found := bytes.CutPrefix(text, []byte("u"))
	return found && decodeBase64URL(dst, digits)
}

func parseAgentReceiptChain(chain Object, c *claim) (finding *Finding) {
	terms := c.link.terms
	if terms.chain.id, _ = chain.Text("chain_id"); terms.chain.id == "" {
		return malformed("chain_id", "a string that is not empty")
	}
	if c.link.sequence, finding = chain.needCount("sequence"); finding != nil || c.link.sequence == 0 {
		return malformed("sequence", "a whole number from 1 up")
	}
	terminal := chain.Get("terminal").Kind()
	terms.closes = terminal == 't'
	switch {
	case chain.has("terminal") && terminal != 't' && terminal != 'f':
		c.flawed(malformed("terminal", "true or false"))
	case chain.has("status") && !terms.closes:
		c.flawed(failf(CodeMalformed, `only a terminal receipt may give its chain a "status"`))
	case chain.has("status"):
		c.flawed(chain.needOneOf("status", "complete", "interrupted"))
	}
	return c.link.readNullableLink(chain, "previous_receipt_hash", parsePrefixedHash)
}

func parseKeyRotation(event Object) (*rotation, *Finding) {
	if finding := cmp.Or(event.needOneOf("event_type", "key_rotated"), event.needOneOf("signed_with", "old")); finding != nil {
		return nil, failf(CodeBadRotation, "in keyRotation, %s", finding.Message)
	}
	for _, name := range []string{"old_algorithm", "new_algorithm"} {
		if !event.is(name, "ed25519") {
			return nil, unsupportedAlgorithm(plain(event.Get(name)))
		}
	}
	var raw PublicKey
	if !decodeMultibase(raw[:], plain(event.Get("new_public_key"))) {
		return nil, failf(CodeBadRotation, `its new_public_key is not "u" and 32 bytes as base64url`)
	}
	to, err := NewPublicKey(raw[:])
	if err != nil {
		return nil, failf(CodeBadRotation, "its new_public_key cannot be used: %v", err)
	}
	if !event.is("new_key_fingerprint", to.Hash().Prefixed()) {
		return nil, failf(CodeBadRotation, "its new_key_fingerprint is not that of its new_public_key")
	}
	from, ok := parsePrefixedHash(plain(event.Get("old_key_fingerprint")))
	if !ok {
		return nil, failf(CodeBadRotation, "its old_key_fingerprint is not a hash")
	}
	return &rotation{from: from, to: to}, nil
}
