package receipts

import (
	"bytes"
	"cmp"
	"strings"
)

// The shapes of draft-farley-acta-signed-receipts that protect-mcp writes.
const (
	ShapeActaEnvelope  Shape = "acta-envelope"
	ShapeActaV2        Shape = "acta-v2"
	ShapeActaFlat      Shape = "acta-flat"
	ShapeActaCommitted Shape = "acta-committed"

	ShapeActaEnvelopeIndexOrder Shape = "acta-envelope-index-order"
	ShapeActaV2IndexOrder       Shape = "acta-v2-index-order"
	ShapeActaFlatIndexOrder     Shape = "acta-flat-index-order"

	actaCommittedType = "scopeblind.receipt.committed.v1"
	actaFailureType   = "scopeblind.signing_failure.v1"
	actaLinkName      = "previousReceiptHash"
)

func (s Shape) isActa() bool { return strings.HasPrefix(string(s), "acta-") }

var (
	actaEnvelopeIndexRule = actaIndexRule(ShapeActaEnvelopeIndexOrder, (*writer).payloadAlone)
	actaV2IndexRule       = actaIndexRule(ShapeActaV2IndexOrder, (*writer).allButSignature)
	actaFlatIndexRule     = actaIndexRule(ShapeActaFlatIndexOrder, (*writer).allButSignature)
)

func actaIndexRule(shape Shape, write func(*writer, Object) ([]byte, Hash)) *olderRule {
	return &olderRule{
		shape: shape,
		name:  `signed with numeric names in numeric order ("2" before "10"), protect-mcp's older rule, which departs from RFC 8785`,
		apply: func(o Object, _ *claim, w *writer) ([]byte, Hash) { return write(w.start(javaScriptJSON), o) },
	}
}

func (w *writer) payloadAlone(o Object) (message []byte, whole Hash) {
	payload := w.marking(o, "payload")
	return w.message(w.text[payload.value:payload.end]), w.hash()
}

// actaParser returns the parser for a receipt's shape, or nil.
func actaParser(o Object) func(Object, *claim, *writer) *Finding {
	switch signature := o.Get("signature").Kind(); {
	case o.is("type", actaCommittedType):
		return parseActaCommitted
	case o.is("type", actaFailureType):
		return parseActaFailure
	case signature == '{' && o.has("payload"):
		return parseActaEnvelope
	case signature == '"' && o.has("payload") && o.isNumber("v", 2):
		return parseActaV2
	case signature == '"' && !o.has("payload") && o.isNumber("v", 1):
		return parseActaFlat
	// With issuer_id, it may be an envelope's payload, dressed as flat to escape the envelope's rules.
	case signature == '"' && !o.has("payload") && !o.has("v") && !o.has("issuer_id"):
		return parseActaUnmarked
	}
	return nil
}

func isActa(o Object) bool { return actaParser(o) != nil }

func parseActa(o Object, c *claim, w *writer) *Finding { return actaParser(o)(o, c, w) }

func parseActaEnvelope(o Object, c *claim, w *writer) *Finding {
	signature, finding := needEdDSA(o, new(membersSpace))
	if finding != nil { // Other formats have a payload and a signature object too.
		return cmp.Or(otherVersion(o), finding)
	}
	payload := objectOf(o.Get("payload"))
	if finding = cmp.Or(o.needObjects("payload"), payload.needStrings("type", "issuer_id"),
		signature.needStrings("kid"), signature.needHexSignature("sig", c)); finding != nil {
		return finding
	}
	if c.receipt.Time, finding = payload.needTime("issued_at"); finding != nil {
		return finding
	}
	if payload.is("type", "protectmcp:decision") {
		c.flawed(cmp.Or(payload.needStrings("tool_name"), payload.needOneOf("decision", "allow", "deny", "rate_limit", "require_approval")))
	}
	if payload.has("signature") { // Section 6.6 of the draft.
		c.flawed(failf(CodeMalformed, `its payload has a member "signature", which acta forbids even if it is empty`))
	}
	c.keyID, _ = payload.text("issuer_id")
	if kid, _ := signature.text("kid"); !bytes.Equal(kid, c.keyID) {
		c.flawed(failf(CodeKeyMismatch, "its issuer_id is %s, but its signature names the key id %s", clip(c.keyID), clip(kid)))
	}
	c.readActaBody(payload)
	c.receipt.Shape, c.receipt.Signed, c.older = ShapeActaEnvelope, payload, actaEnvelopeIndexRule
	c.message, c.link.self = w.start(rfc8785).payloadAlone(o)
	return nil
}

func parseActaV2(o Object, c *claim, w *writer) *Finding {
	if finding := cmp.Or(o.needObjects("payload"), o.needStrings("kid", "issuer")); finding != nil {
		return finding
	}
	// All of a v2 receipt is signed, so its link may stand beside the payload too.
	payload := new(membersSpace).of(o.Get("payload"))
	inner, outer := payload.Get(actaLinkName), o.Get(actaLinkName)
	if isNotNull(inner) && isNotNull(outer) && !bytes.Equal(plain(inner), plain(outer)) {
		c.flawed(failf(CodeMalformed, "has two different links, one in its payload and one beside it"))
	}
	if !isNotNull(inner) {
		inner = outer
	}
	c.readActaOwnKey(o)
	c.readActaOwnKey(payload)
	c.readActaLink(inner)
	c.readOtherActaLinks(o)
	c.readOtherActaLinks(payload)
	c.receipt.Shape, c.older = ShapeActaV2, actaV2IndexRule
	return parseActaBareSignature(o, c, w)
}

func parseActaFlat(o Object, c *claim, w *writer) *Finding {
	c.readActaBody(o)
	c.receipt.Shape, c.older = ShapeActaFlat, actaFlatIndexRule
	return parseActaBareSignature(o, c, w)
}

// parseActaUnmarked reads a flat receipt with no version, which could as well be any other format.
func parseActaUnmarked(o Object, c *claim, w *writer) *Finding {
	if c.unmarked = true; parseActaFlat(o, c, w) != nil {
		return unsupportedShape(o)
	}
	return nil
}

func parseActaBareSignature(o Object, c *claim, w *writer) *Finding {
	if algorithm := plain(o.Get("algorithm")); algorithm != nil && !bytes.EqualFold(algorithm, []byte("ed25519")) && string(algorithm) != "EdDSA" {
		return unsupportedAlgorithm(algorithm)
	}
	if finding := cmp.Or(o.needHexSignature("signature", c), c.readActaTime(o)); finding != nil {
		return finding
	}
	if c.keyID, _ = o.text("kid"); c.keyID == nil {
		c.keyID, _ = o.text("issuer")
		c.keyIDIsHint = true
	}
	c.signsAllButSignature(o, w)
	return nil
}

func parseActaCommitted(o Object, c *claim, w *writer) *Finding {
	signature, finding := needEdDSA(o, new(membersSpace))
	if finding != nil {
		return finding
	}
	if finding = cmp.Or(needBase64Signature(signature, c), c.readActaTime(o)); finding != nil {
		return finding
	}
	if o.has("committed_fields_root") && !o.hex("committed_fields_root", new(Hash)[:]) {
		c.flawed(malformed("committed_fields_root", "a hash of 64 lower-case hex digits"))
	}
	c.keyID, _ = signature.text("kid")
	c.readActaOwnKey(signature)
	c.readActaBody(o)
	c.signsAllButSignature(o, w)
	c.receipt.Shape, c.message = ShapeActaCommitted, w.digestOf(c.message)
	return nil
}

// parseActaFailure reads the line that stands in for a receipt. The next one may link to it.
func parseActaFailure(o Object, c *claim, w *writer) *Finding {
	c.readActaBody(o)
	c.link.chained = !c.link.first
	c.message = w.start(rfc8785).object(o).whole()
	c.link.self, c.void = w.hash(), failf(CodeUnsigned, "records that a receipt could not be signed, and proves nothing itself")
	return nil
}

func (c *claim) readActaTime(o Object) (finding *Finding) {
	name := "timestamp"
	if o.has("issued_at") {
		name = "issued_at"
	}
	c.receipt.Time, finding = o.needTime(name)
	return finding
}

// readActaBody reads the link, and any key, among the members that say what happened.
func (c *claim) readActaBody(body Object) {
	c.readActaOwnKey(body)
	c.readActaLink(body.Get(actaLinkName))
	c.readOtherActaLinks(body)
}

// readOtherActaLinks notices a receipt that continues a chain in a way that the draft does not
// define. Its makers disagree on what such a link hashes, so it cannot be checked, and the receipt
// must not pass for the start of a chain.
func (c *claim) readOtherActaLinks(body Object) {
	if !c.link.first {
		return
	}
	for _, member := range body {
		if continuesChain(member) {
			c.caveat = Findingf(Unproven, CodeUnknownLink,
				"its place in a chain is given by %s, which rlog cannot check, so a gap or fork would go unseen",
				clip(member.Name)).WithHint("have its signer link receipts by " + actaLinkName + ", as the draft says")
			return
		}
	}
}

func continuesChain(member Member) bool {
	switch string(member.Name) {
	case "parent_receipt_hash", "prev_hash", "previous_receipt_hash":
		digits := bytes.TrimPrefix(plain(member.Value), []byte(hashPrefix))
		return isFilled(member.Value) && string(digits) != "genesis" && len(bytes.Trim(digits, "0")) > 0
	case "sequence":
		number, _ := Object{member}.float("sequence")
		return number > 1
	}
	return false
}

func (c *claim) readActaLink(previous Value) {
	c.link = link{chained: true, first: !isNotNull(previous)}
	if c.link.first {
		return
	}
	digits := bytes.TrimPrefix(plain(previous), []byte(hashPrefix))
	if previous.Kind() != '"' {
		digits = nil
	}
	c.link.setPrevious(digits, parseHexHash)
	if algorithm, _, prefixed := bytes.Cut(digits, []byte(":")); prefixed {
		c.flawed(Findingf(Unproven, CodeUnsupportedAlgorithm, "its link uses the hash %s; rlog supports only sha256", clip(algorithm)))
	} else if _, ok := parseHexHash(digits); !ok {
		c.flawed(malformed(actaLinkName, "a hash of 64 lower-case hex digits"))
	}
}

func (c *claim) readActaOwnKey(o Object) {
	texts := [...][]byte{plain(o.Get("public_key")), plain(o.Get("verification_key")), nil}
	if jwk := o.Get("verification_jwk"); jwk != nil {
		texts[2] = plain(objectOf(jwk).Get("x"))
	}
	for _, text := range texts {
		var key PublicKey
		if !decodeLowerHex(key[:], text) && !decodeBase64URL(key[:], text) {
			continue
		}
		if c.hasOwnKey && key != c.ownKey {
			c.flawed(failf(CodeKeyMismatch, "carries two different keys as its signer's"))
		}
		c.ownKey, c.hasOwnKey = key, true
	}
}

var actaBundle = wrapper{
	list:       "receipts",
	recognises: func(o Object) bool { return o.is("format", "scopeblind:audit-bundle") },
	open: func(o Object, yield func(int, Item) bool) {
		wrapping := &wrapping{unproven: "the audit bundle's own keys, anchors and disclosures: nobody signed the bundle"}
		for offset, receipt := range elements(o.Get("receipts")) {
			if !yield(offset, Item{JSON: receipt, wrapping: wrapping}) {
				return
			}
		}
	},
}
