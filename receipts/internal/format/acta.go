package format

import (
	"bytes"
	"cmp"

	"github.com/go-json-experiment/json/jsontext"

	"rlog/receipts/findings"
	"rlog/receipts/internal/codec"
	"rlog/receipts/rawjson"
	"rlog/receipts/shapes"
)

// The shapes of draft-farley-acta-signed-receipts that protect-mcp writes.
const (
	shapeActaEnvelope  shapes.Shape = "acta-envelope"
	shapeActaV2        shapes.Shape = "acta-v2"
	shapeActaFlat      shapes.Shape = "acta-flat"
	shapeActaCommitted shapes.Shape = "acta-committed"

	shapeActaEnvelopeIndexOrder shapes.Shape = "acta-envelope-index-order"
	shapeActaV2IndexOrder       shapes.Shape = "acta-v2-index-order"
	shapeActaFlatIndexOrder     shapes.Shape = "acta-flat-index-order"

	actaCommittedType = "scopeblind.receipt.committed.v1"
	actaFailureType   = "scopeblind.signing_failure.v1"
	actaLinkName      = "previousReceiptHash"
)

var (
	actaEnvelopeIndexRule = actaIndexRule(shapeActaEnvelopeIndexOrder, (*Writer).payloadAlone)
	actaV2IndexRule       = actaIndexRule(shapeActaV2IndexOrder, (*Writer).allButSignature)
	actaFlatIndexRule     = actaIndexRule(shapeActaFlatIndexOrder, (*Writer).allButSignature)
)

func actaIndexRule(shape shapes.Shape, write func(*Writer, rawjson.Object) ([]byte, [32]byte)) *OlderRule {
	return &OlderRule{
		Shape: shape,
		Name: `signed with numeric names in numeric order ("2" before "10"), ` +
			`protect-mcp's older rule, which departs from RFC 8785`,
		apply: func(o rawjson.Object, _ *Claim, w *Writer) ([]byte, [32]byte) {
			return write(w.start(javaScriptJSON), o)
		},
	}
}

func (w *Writer) payloadAlone(o rawjson.Object) (message []byte, whole [32]byte) {
	payload := w.marking(o, "payload")
	return w.message(w.text[payload.value:payload.end]), w.hash()
}

// actaParser returns the parser for a receipt's shape, or nil.
func actaParser(o rawjson.Object) func(rawjson.Object, *Claim, *Writer) *findings.Finding {
	switch signature := o.Get("signature").Kind(); {
	case o.Is("type", actaCommittedType):
		return parseActaCommitted
	case o.Is("type", actaFailureType):
		return parseActaFailure
	case signature == '{' && o.Has("payload"):
		return parseActaEnvelope
	case signature == '"' && o.Has("payload") && isNumber(o, "v", 2):
		return parseActaV2
	case signature == '"' && !o.Has("payload") && isNumber(o, "v", 1):
		return parseActaFlat
	// With issuer_id, it may be an envelope's payload, dressed as flat to escape the envelope's rules.
	case signature == '"' && !o.Has("payload") && !o.Has("v") && !o.Has("issuer_id"):
		return parseActaUnmarked
	}
	return nil
}

func isActa(o rawjson.Object) bool { return actaParser(o) != nil }

func parseActa(o rawjson.Object, c *Claim, w *Writer) *findings.Finding {
	return actaParser(o)(o, c, w)
}

func parseActaEnvelope(o rawjson.Object, c *Claim, w *Writer) *findings.Finding {
	signature, finding := needEdDSA(o, new(rawjson.Buffer))
	if finding != nil { // Other formats have a payload and a signature object too.
		return cmp.Or(otherVersion(o), finding)
	}
	payload := rawjson.Sorted(o.Get("payload"))
	if finding = cmp.Or(needObjects(o, "payload"), needStrings(payload, "type", "issuer_id"),
		needStrings(signature, "kid"), needHexSignature(signature, "sig", c)); finding != nil {
		return finding
	}
	if c.Time, finding = needTime(payload, "issued_at"); finding != nil {
		return finding
	}
	if payload.Is("type", "protectmcp:decision") {
		c.flawed(cmp.Or(needStrings(payload, "tool_name"),
			needOneOf(payload, "decision", "allow", "deny", "rate_limit", "require_approval")))
	}
	if payload.Has("signature") { // Section 6.6 of the draft.
		c.flawed(findings.Failf(findings.CodeMalformed,
			`its payload has a member "signature", which acta forbids even if it is empty`))
	}
	c.KeyID, _ = payload.Bytes("issuer_id")
	if kid, _ := signature.Bytes("kid"); !bytes.Equal(kid, c.KeyID) {
		c.flawed(findings.Failf(findings.CodeKeyMismatch,
			"its issuer_id is %s, but its signature names the key id %s", findings.Clip(c.KeyID), findings.Clip(kid)))
	}
	c.readActaBody(payload)
	c.Shape = shapeActaEnvelope
	c.Signed = payload
	c.Older = actaEnvelopeIndexRule
	c.Message, c.Link.Self = w.start(rfc8785).payloadAlone(o)
	return nil
}

func parseActaV2(o rawjson.Object, c *Claim, w *Writer) *findings.Finding {
	if finding := cmp.Or(needObjects(o, "payload"), needStrings(o, "kid", "issuer")); finding != nil {
		return finding
	}
	// All of a v2 receipt is signed, so its link may stand beside the payload too.
	payload := new(rawjson.Buffer).Of(o.Get("payload"))
	inner := payload.Get(actaLinkName)
	outer := o.Get(actaLinkName)
	if isNotNull(inner) && isNotNull(outer) && !bytes.Equal(rawjson.Plain(inner), rawjson.Plain(outer)) {
		c.flawed(findings.Failf(findings.CodeMalformed,
			"has two different links, one in its payload and one beside it"))
	}
	if !isNotNull(inner) {
		inner = outer
	}
	c.readActaOwnKey(o)
	c.readActaOwnKey(payload)
	c.readActaLink(inner)
	c.readOtherActaLinks(o)
	c.readOtherActaLinks(payload)
	c.Shape = shapeActaV2
	c.Older = actaV2IndexRule
	return parseActaBareSignature(o, c, w)
}

func parseActaFlat(o rawjson.Object, c *Claim, w *Writer) *findings.Finding {
	c.readActaBody(o)
	c.Shape = shapeActaFlat
	c.Older = actaFlatIndexRule
	return parseActaBareSignature(o, c, w)
}

// parseActaUnmarked reads a flat receipt with no version, which could as well be any other format.
func parseActaUnmarked(o rawjson.Object, c *Claim, w *Writer) *findings.Finding {
	c.Unmarked = true
	if parseActaFlat(o, c, w) != nil {
		return unsupportedShape(o)
	}
	return nil
}

func parseActaBareSignature(o rawjson.Object, c *Claim, w *Writer) *findings.Finding {
	algorithm := rawjson.Plain(o.Get("algorithm"))
	if algorithm != nil && !bytes.EqualFold(algorithm, []byte("ed25519")) && string(algorithm) != "EdDSA" {
		return unsupportedAlgorithm(algorithm)
	}
	if finding := cmp.Or(needHexSignature(o, "signature", c), c.readActaTime(o)); finding != nil {
		return finding
	}
	if c.KeyID, _ = o.Bytes("kid"); c.KeyID == nil {
		c.KeyID, _ = o.Bytes("issuer")
		c.KeyIDIsHint = true
	}
	c.signsAllButSignature(o, w)
	return nil
}

func parseActaCommitted(o rawjson.Object, c *Claim, w *Writer) *findings.Finding {
	signature, finding := needEdDSA(o, new(rawjson.Buffer))
	if finding != nil {
		return finding
	}
	if finding = cmp.Or(needBase64Signature(signature, c), c.readActaTime(o)); finding != nil {
		return finding
	}
	if o.Has("committed_fields_root") && !readHex(o, "committed_fields_root", new([32]byte)[:]) {
		c.flawed(malformed("committed_fields_root", "a hash of 64 lower-case hex digits"))
	}
	c.KeyID, _ = signature.Bytes("kid")
	c.readActaOwnKey(signature)
	c.readActaBody(o)
	c.signsAllButSignature(o, w)
	c.Shape = shapeActaCommitted
	c.Message = w.digestOf(c.Message)
	return nil
}

// parseActaFailure reads the line that stands in for a receipt. The next one may link to it.
func parseActaFailure(o rawjson.Object, c *Claim, w *Writer) *findings.Finding {
	c.readActaBody(o)
	c.Link.Chained = !c.Link.First
	c.Message = w.start(rfc8785).object(o).whole()
	c.Link.Self = w.hash()
	c.Void = findings.Failf(findings.CodeUnsigned,
		"records that a receipt could not be signed, and proves nothing itself")
	return nil
}

func (c *Claim) readActaTime(o rawjson.Object) (finding *findings.Finding) {
	name := "timestamp"
	if o.Has("issued_at") {
		name = "issued_at"
	}
	c.Time, finding = needTime(o, name)
	return finding
}

// readActaBody reads the link, and any key, among the fields that say what happened.
func (c *Claim) readActaBody(body rawjson.Object) {
	c.readActaOwnKey(body)
	c.readActaLink(body.Get(actaLinkName))
	c.readOtherActaLinks(body)
}

// readOtherActaLinks notices a receipt that continues a chain in a way that the draft does not
// define. Its makers disagree on what such a link hashes, so it cannot be checked, and the receipt
// must not pass for the start of a chain.
func (c *Claim) readOtherActaLinks(body rawjson.Object) {
	if !c.Link.First {
		return
	}
	for _, field := range body {
		if continuesChain(field) {
			c.Caveat = findings.Newf(findings.Unproven, findings.CodeUnknownLink,
				"its place in a chain is given by %s, which rlog cannot check, so a gap or fork would go unseen",
				findings.Clip(field.Name)).
				WithHint("have its signer link receipts by " + actaLinkName + ", as the draft says")
			return
		}
	}
}

func continuesChain(field rawjson.Field) bool {
	switch string(field.Name) {
	case "parent_receipt_hash", "prev_hash", "previous_receipt_hash":
		digits := bytes.TrimPrefix(rawjson.Plain(field.Value), []byte(codec.HashPrefix))
		return isFilled(field.Value) && string(digits) != "genesis" && len(bytes.Trim(digits, "0")) > 0
	case "sequence":
		number, _ := numberOf(rawjson.Object{field}, "sequence")
		return number > 1
	}
	return false
}

func (c *Claim) readActaLink(previous jsontext.Value) {
	c.Link = Link{Chained: true, First: !isNotNull(previous)}
	if c.Link.First {
		return
	}
	digits := bytes.TrimPrefix(rawjson.Plain(previous), []byte(codec.HashPrefix))
	if previous.Kind() != '"' {
		digits = nil
	}
	c.Link.setPrevious(digits, codec.ParseHash)
	if algorithm, _, prefixed := bytes.Cut(digits, []byte(":")); prefixed {
		c.flawed(findings.Newf(findings.Unproven, findings.CodeUnsupportedAlgorithm,
			"its link uses the hash %s; rlog supports only sha256", findings.Clip(algorithm)))
	} else if _, ok := codec.ParseHash(digits); !ok {
		c.flawed(malformed(actaLinkName, "a hash of 64 lower-case hex digits"))
	}
}

func (c *Claim) readActaOwnKey(o rawjson.Object) {
	texts := [...][]byte{rawjson.Plain(o.Get("public_key")), rawjson.Plain(o.Get("verification_key")), nil}
	if jwk := o.Get("verification_jwk"); jwk != nil {
		texts[2] = rawjson.Plain(rawjson.Sorted(jwk).Get("x"))
	}
	for _, text := range texts {
		var key [32]byte
		if !codec.DecodeHex(key[:], text) && !codec.DecodeBase64URL(key[:], text) {
			continue
		}
		if c.HasOwnKey && key != c.OwnKey {
			c.flawed(findings.Failf(findings.CodeKeyMismatch, "carries two different keys as its signer's"))
		}
		c.OwnKey = key
		c.HasOwnKey = true
	}
}

var actaBundle = Wrapper{
	list:       "receipts",
	recognises: func(o rawjson.Object) bool { return o.Is("format", "scopeblind:audit-bundle") },
	open: func(o rawjson.Object, yield func(int, Item) bool) {
		wrapping := &Wrapping{
			Unproven: "the audit bundle's own keys, anchors and disclosures: nobody signed the bundle",
		}
		for offset, receipt := range rawjson.Elements(o.Get("receipts")) {
			if !yield(offset, Item{JSON: receipt, Wrapping: wrapping}) {
				return
			}
		}
	},
}
