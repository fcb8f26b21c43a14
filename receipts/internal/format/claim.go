package format

import (
	"bytes"
	"cmp"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"rlog/receipts/findings"
	"rlog/receipts/internal/codec"
	"rlog/receipts/rawjson"
	"rlog/receipts/shapes"
)

// A Claim is a parsed receipt whose signature has not been checked.
type Claim struct {
	Shape shapes.Shape
	Time  time.Time
	// Signed holds the fields that the signature covers, and no others.
	Signed    rawjson.Object
	Message   []byte
	Signature [64]byte
	// Passkey, if set, stands in for Signature.
	Passkey *PasskeySignature
	Relations

	// The receipt may carry a key or name one. Neither is ever a reason to trust it.
	OwnKey    [32]byte
	KeyID     []byte
	HasOwnKey bool
	// OwnKeyIsHint lets another pinned key than the one carried be the signer.
	OwnKeyIsHint bool
	// KeyIDIsHint lets a pinned key with another id be the signer.
	KeyIDIsHint bool
	// Unmarked says that nothing but a good signature would show the receipt to be of this format.
	Unmarked bool

	Older *OlderRule
	// Void is why there is no signature to check.
	Void *findings.Finding
	// Flaw is a rule of the format that the receipt breaks. A bad signature is reported first, as
	// it would explain the flaw.
	Flaw *findings.Finding
	// Unverified, if set, is what to report in place of a bad signature.
	Unverified *findings.Finding
}

// Relations are all that package chain needs to judge a receipt among others.
type Relations struct {
	Link    Link
	Consent *Consent // set for an approval, and for an action that cites one
	// ID is a signed value that no other receipt of the signer's organisation should have.
	ID []byte
	// Caveat is a signed part that rlog cannot judge. The receipt can be logged and counted, but no
	// check of it holds.
	Caveat *findings.Finding
	// Reference describes what the receipt cites outside its chain, which nothing checks.
	Reference string
	// Unproven says what a good receipt of its format still does not show.
	Unproven string

	// These two come from how the receipt was read, and no format sets them.
	Wrapping *Wrapping
	HeldBack bool // it comes after receipts that it stood before
}

// Parse fills in the claim from a receipt's fields, which it may reuse. The Message lasts until the
// Writer is released.
func (c *Claim) Parse(o rawjson.Object, w *Writer) *findings.Finding {
	format := formatOf(o)
	if format == nil {
		return unsupportedShape(o)
	}
	c.Unproven = format.unproven
	w.finding = nil
	finding := format.parse(o, c, w)
	return cmp.Or(w.finding, finding)
}

// UnderOlderRule returns what the receipt's Message and its Link's Self would be under the Older
// rule, if there is one and it gives another message.
func (c *Claim) UnderOlderRule(receipt []byte) (message []byte, self [32]byte, differs bool) {
	if c.Older == nil {
		return nil, self, false
	}
	w := new(Writer)
	message, self = c.Older.apply(rawjson.Sorted(bytes.TrimLeft(receipt, rawjson.Whitespace)), c, w)
	return message, self, w.finding == nil && !bytes.Equal(message, c.Message)
}

// ofUnknownVersion lets a receipt be logged and counted if it verifies under the known rule, and no more.
func (c *Claim) ofUnknownVersion(unknown *findings.Finding) {
	c.Unverified = unknown
	c.Caveat = findings.Newf(findings.Unproven, findings.CodeUnsupportedShape,
		"its signature holds, but %s", unknown.Message).
		WithHint(upgradeHint)
}

func (c *Claim) flawed(finding *findings.Finding) { c.Flaw = cmp.Or(c.Flaw, finding) }

// An OlderRule is a way in which a format used to be signed, and that no field marks.
type OlderRule struct {
	Shape shapes.Shape
	Name  string
	// apply returns the message, and the hash that a successor links to, of a receipt that has
	// been parsed into the claim.
	apply func(rawjson.Object, *Claim, *Writer) (message []byte, self [32]byte)
}

// readHexSignature reads a signature and the key beside it, for the formats that may omit both.
func (c *Claim) readHexSignature(o rawjson.Object, signatureName, keyName string) *findings.Finding {
	if isEmpty(o.Get(signatureName)) {
		c.Void = unsigned()
		return nil
	}
	if c.HasOwnKey = readHex(o, keyName, c.OwnKey[:]); !c.HasOwnKey && !isEmpty(o.Get(keyName)) {
		return malformed(keyName, "32 bytes as lower-case hex")
	}
	return needHexSignature(o, signatureName, c)
}

// checkStoredHash notes a flaw if a receipt's own copy of a hash is not the hash.
func (c *Claim) checkStoredHash(name string, stored jsontext.Value, want [32]byte) {
	if hash, ok := codec.ParseHash(rawjson.Plain(stored)); !ok || hash != want {
		c.flawed(findings.Failf(findings.CodeWrongHash,
			"member %q is not the hash of the members that it stands for", name))
	}
}
