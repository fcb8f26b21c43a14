package format

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"rlog/receipts/findings"
	"rlog/receipts/internal/batch"
	"rlog/receipts/internal/codec"
	"rlog/receipts/rawjson"
	"rlog/receipts/shapes"
)

// shapeAgentReceipt is that of the Agent Receipts protocol, now Obsigna.
const shapeAgentReceipt shapes.Shape = "agent-receipts"

const agentReceiptProofType = "Ed25519Signature2020"

var agentReceiptVersions = []string{"0.1.0", "0.2.0", "0.2.1", "0.3.0", "0.4.0", "0.5.0", "0.6.0", "0.7.0"}

// agentReceiptJSON is RFC 8785 without the optional fields that are null.
var agentReceiptJSON = &dialect{
	compare: rawjson.CompareNames,
	number:  rawjson.AppendNumber,
	omits: func(m rawjson.Field) bool {
		return m.Value[0] == 'n' && string(m.Name) != "previous_receipt_hash"
	},
}

func isAgentReceipt(o rawjson.Object) bool {
	for _, kind := range rawjson.Elements(o.Get("type")) {
		if string(rawjson.Plain(kind)) == "AgentReceipt" {
			return true
		}
	}
	return false
}

func parseAgentReceipt(o rawjson.Object, c *Claim, w *Writer) *findings.Finding {
	if version, _ := o.Bytes("version"); slices.Contains(agentReceiptVersions, string(version)) {
		return parseAgentReceiptBody(o, c, w)
	}
	// All versions so far share one signing rule, so an unknown one is tried under it.
	unknown := unsupportedVersion("Agent Receipts", o.Get("version"))
	if unknown.Verdict == findings.Fails {
		return unknown
	}
	finding := parseAgentReceiptBody(o, c, w)
	if finding != nil || c.Flaw != nil {
		return unknown
	}
	c.ofUnknownVersion(unknown)
	return nil
}

func parseAgentReceiptBody(o rawjson.Object, c *Claim, w *Writer) (finding *findings.Finding) {
	if finding = parseAgentReceiptProof(o.Get("proof"), c); finding != nil {
		return finding
	}
	o = o.Remove("proof")
	c.Message = w.start(agentReceiptJSON).object(o).whole()
	if w.finding != nil {
		return w.finding
	}
	if w.omitted { // A dropped field must not pass for a signed one.
		o = rawjson.Sorted(bytes.Clone(c.Message))
	}
	c.Shape = shapeAgentReceipt
	c.Signed = o
	issuer, named := new(rawjson.Buffer).Of(o.Get("issuer")).Text("id")
	if !named {
		return malformed("issuer.id", "a string")
	}
	if o.Get("@context").Kind() != '[' {
		return malformed("@context", "an array")
	}
	if c.Time, finding = needTime(o, "issuanceDate"); finding != nil {
		return finding
	}
	subject := new(rawjson.Buffer).Of(o.Get("credentialSubject"))
	finding = cmp.Or(needStrings(o, "id"), needObjects(o, "credentialSubject"),
		needObjects(subject, "principal", "action", "outcome", "chain"))
	if finding != nil {
		return finding
	}
	c.Link = Link{
		Chained:       true,
		Numbered:      true,
		FirstSequence: 1,
		Self:          w.hash(),
		Terms:         &Terms{Chain: ChainName{Issuer: issuer}},
	}
	if key, _ := new(rawjson.Buffer).Of(subject.Get("action")).Bytes("idempotency_key"); len(key) > 0 {
		c.ID = key
	}
	if c.KeyID == nil {
		c.KeyID = []byte(issuer)
	}
	if subject.Has("delegation") {
		c.Reference = "that a delegated Agent Receipts chain has the parent that it names"
	}
	if rotation := subject.Get("keyRotation"); rotation != nil {
		c.Link.Terms.Rotation, finding = parseKeyRotation(rawjson.Sorted(rotation))
		c.flawed(finding)
	}
	return parseAgentReceiptChain(new(rawjson.Buffer).Of(subject.Get("chain")), c)
}

func parseAgentReceiptProof(value jsontext.Value, c *Claim) *findings.Finding {
	c.KeyIDIsHint = true
	if !isNotNull(value) {
		c.Void = unsigned()
		return nil
	}
	proof := new(rawjson.Buffer).Of(value)
	if !proof.Is("type", agentReceiptProofType) {
		return findings.Failf(findings.CodeUnsupportedAlgorithm, "the proof's type is %s; rlog supports only %s",
			findings.Clip(rawjson.Plain(proof.Get("type"))), agentReceiptProofType)
	}
	if !decodeMultibase(c.Signature[:], rawjson.Plain(proof.Get("proofValue"))) {
		return malformed("proof.proofValue", `"u" and 64 bytes as base64url without padding`)
	}
	c.KeyID, _ = proof.Bytes("verificationMethod")
	return nil
}

func decodeMultibase(dst, text []byte) bool {
	digits, found := bytes.CutPrefix(text, []byte("u"))
	return found && codec.DecodeBase64URL(dst, digits)
}

func parseAgentReceiptChain(chain rawjson.Object, c *Claim) (finding *findings.Finding) {
	terms := c.Link.Terms
	if terms.Chain.ID, _ = chain.Text("chain_id"); terms.Chain.ID == "" {
		return malformed("chain_id", "a string that is not empty")
	}
	if c.Link.Sequence, finding = needCount(chain, "sequence"); finding != nil || c.Link.Sequence == 0 {
		return malformed("sequence", "a whole number from 1 up")
	}
	terminal := chain.Get("terminal").Kind()
	terms.Closes = terminal == 't'
	switch {
	case chain.Has("terminal") && terminal != 't' && terminal != 'f':
		c.flawed(malformed("terminal", "true or false"))
	case chain.Has("status") && !terms.Closes:
		c.flawed(findings.Failf(findings.CodeMalformed, `only a terminal receipt may give its chain a "status"`))
	case chain.Has("status"):
		c.flawed(needOneOf(chain, "status", "complete", "interrupted"))
	}
	return c.Link.readNullableLink(chain, "previous_receipt_hash", codec.ParsePrefixedHash)
}

func parseKeyRotation(event rawjson.Object) (*Rotation, *findings.Finding) {
	finding := cmp.Or(needOneOf(event, "event_type", "key_rotated"), needOneOf(event, "signed_with", "old"))
	if finding != nil {
		return nil, findings.Failf(findings.CodeBadRotation, "in keyRotation, %s", finding.Message)
	}
	for _, name := range []string{"old_algorithm", "new_algorithm"} {
		if !event.Is(name, "ed25519") {
			return nil, unsupportedAlgorithm(rawjson.Plain(event.Get(name)))
		}
	}
	var to [32]byte
	if !decodeMultibase(to[:], rawjson.Plain(event.Get("new_public_key"))) {
		return nil, findings.Failf(findings.CodeBadRotation, `its new_public_key is not "u" and 32 bytes as base64url`)
	}
	if err := batch.CheckKey(to[:]); err != nil {
		return nil, findings.Failf(findings.CodeBadRotation, "its new_public_key cannot be used: %v", err)
	}
	if !event.Is("new_key_fingerprint", codec.HashPrefix+hex.EncodeToString(new(sha256.Sum256(to[:]))[:])) {
		return nil, findings.Failf(findings.CodeBadRotation,
			"its new_key_fingerprint is not that of its new_public_key")
	}
	from, ok := codec.ParsePrefixedHash(rawjson.Plain(event.Get("old_key_fingerprint")))
	if !ok {
		return nil, findings.Failf(findings.CodeBadRotation, "its old_key_fingerprint is not a hash")
	}
	return &Rotation{From: from, To: to}, nil
}
