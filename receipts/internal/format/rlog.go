package format

import (
	"rlog/receipts/findings"
	"rlog/receipts/internal/codec"
	"rlog/receipts/rawjson"
	"rlog/receipts/shapes"
)

// rlog's own declarations: the entries of an identity key, and statements. They are signed as the
// lesson's receipts are, and package proofs reads what they say.

// IsDeclaration reports whether an object calls itself a declaration.
func IsDeclaration(o rawjson.Object) bool {
	return o.Is("type", shapes.IdentityType) || o.Is("type", shapes.StatementType)
}

func parseDeclaration(o rawjson.Object, c *Claim, w *Writer) (finding *findings.Finding) {
	c.Shape = shapes.Statement
	if o.Is("type", shapes.IdentityType) {
		c.Shape = shapes.Identity
	}
	if c.Time, finding = needTime(o, "timestamp"); finding != nil {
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
	if !c.HasOwnKey {
		return malformed("signature.public_key", "32 bytes as base64url without padding")
	}
	c.signsAllButSignature(o, w)
	return nil
}
