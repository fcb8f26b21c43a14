package format

import (
	"strconv"

	"rlog/receipts/findings"
	"rlog/receipts/internal/codec"
	"rlog/receipts/rawjson"
	"rlog/receipts/shapes"
)

// The tool-call receipts of Microsoft's "AI Agents for Beginners", lesson 18.
const (
	shapeLesson18Digest shapes.Shape = "lesson18-digest"

	// ToolCallType is the value of their field "type".
	ToolCallType = "agent.tool_call.v1"
)

var lessonDigestRule = &OlderRule{
	Shape: shapeLesson18Digest,
	Name:  "signed over the SHA-256 digest of its content, the lesson's older rule",
	apply: func(_ rawjson.Object, c *Claim, w *Writer) ([]byte, [32]byte) {
		return w.digestOf(c.Message), c.Link.Self
	},
}

// IsToolCall reports whether an object calls itself a tool-call receipt.
func IsToolCall(o rawjson.Object) bool { return o.Is("type", ToolCallType) }

func parseToolCall(o rawjson.Object, c *Claim, w *Writer) *findings.Finding {
	if finding := parseToolCallBody(o, c); finding != nil {
		return finding
	}
	signature, finding := needEdDSA(o, new(rawjson.Buffer))
	if finding != nil {
		return finding
	}
	if finding := needBase64Signature(signature, c); finding != nil {
		return finding
	}
	ownKey, _ := signature.Bytes("public_key")
	c.HasOwnKey = codec.DecodeBase64URL(c.OwnKey[:], ownKey)
	c.OwnKeyIsHint = true
	c.KeyID, _ = signature.Bytes("key_id")
	c.Shape = shapes.Lesson18
	c.Older = lessonDigestRule
	c.signsAllButSignature(o, w)
	return nil
}

// parseToolCallBody checks the fields that a signer supplies.
func parseToolCallBody(o rawjson.Object, c *Claim) (finding *findings.Finding) {
	if finding = needStrings(o, "agent_id", "tool_name", "tool_args_hash", "result_hash", "policy_id"); finding != nil {
		return finding
	}
	if c.Time, finding = needTime(o, "timestamp"); finding != nil {
		return finding
	}
	c.Link = Link{Chained: true, Numbered: true}
	if c.Link.Sequence, finding = needCount(o, "sequence"); finding != nil {
		return finding
	}
	return c.Link.readNullableLink(o, "previous_receipt_hash", codec.ParsePrefixedHash)
}

// needEdDSA returns the fields of a signature object, once its algorithm is known to be ours.
func needEdDSA(o rawjson.Object, space *rawjson.Buffer) (rawjson.Object, *findings.Finding) {
	if finding := needObjects(o, "signature"); finding != nil {
		return nil, finding
	}
	signature := space.Of(o.Get("signature"))
	if !signature.Is("alg", "EdDSA") {
		return nil, unsupportedAlgorithm(rawjson.Plain(signature.Get("alg")))
	}
	return signature, nil
}

func needBase64Signature(signature rawjson.Object, c *Claim) *findings.Finding {
	if sig, _ := signature.Bytes("sig"); !codec.DecodeBase64URL(c.Signature[:], sig) {
		return malformed("signature.sig", "64 bytes as base64url without padding")
	}
	return nil
}

// signsAllButSignature takes o's canonical form for the receipt's hash, and that form without the
// signature for the message. It takes the signature out of o.
func (c *Claim) signsAllButSignature(o rawjson.Object, w *Writer) {
	c.Message, c.Link.Self = w.start(rfc8785).allButSignature(o)
	c.Signed = o.Remove("signature")
}

func (w *Writer) allButSignature(o rawjson.Object) (message []byte, whole [32]byte) {
	signature := w.marking(o, "signature")
	return w.without(signature), w.hash()
}

// HashedParts are the parts of a call that a receipt holds only a hash of, under the part's name and "_hash".
var HashedParts = []string{"tool_args", "result"}

// CheckCall refuses a call that a receipt cannot be made of.
func CheckCall(call rawjson.Object) *findings.Finding {
	for _, name := range []string{"signature", "sequence", "previous_receipt_hash"} {
		if call.Get(name) != nil {
			return AddedBySigning(name)
		}
	}
	for _, part := range HashedParts {
		if (call.Get(part) == nil) == (call.Get(part+"_hash") == nil) {
			return findings.Failf(findings.CodeMalformed,
				"a call needs exactly one of the members %q and %q", part, part+"_hash")
		}
	}
	return nil
}

// AddedBySigning is the finding that a call has a field which only its receipt may have.
func AddedBySigning(name string) *findings.Finding {
	return findings.Failf(findings.CodeMalformed, "a call to be signed must not have the member %q", name).
		WithHint("signing adds it; is this a receipt already?")
}

// CheckToolCall checks all that is about to be signed as a tool-call receipt.
func CheckToolCall(body rawjson.Object) *findings.Finding {
	if !IsToolCall(body) {
		return malformed("type", strconv.Quote(ToolCallType))
	}
	return parseToolCallBody(body, new(Claim))
}
