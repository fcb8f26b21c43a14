package format

import (
	"rlog/receipts/findings"
	"rlog/receipts/internal/codec"
	"rlog/receipts/internal/passkey"
	"rlog/receipts/rawjson"
)

// A person's decision may be signed with a passkey.
const (
	// PasskeyField names the signer. It is signed, since anyone can work out a second key under which
	// an ECDSA signature holds.
	PasskeyField = "approver_key"
	// NonceField makes each challenge a new one.
	NonceField = "nonce"

	passkeyAlg      = "WebAuthn"
	passkeyUnproven = "that a passkey's holder was shown the action: a device shows only the site, " +
		"whose page is trusted for the rest; nor " + approverUnproven
)

// A PasskeySignature is an assertion, with the key that its receipt names.
type PasskeySignature struct {
	Key passkey.Key
	passkey.Assertion
}

// Block returns the value of a receipt's field "signature". Twins have the same.
func (s PasskeySignature) Block() []byte {
	encoded := func(name string, value []byte) rawjson.Field {
		return rawjson.NewField(name, rawjson.Quote(codec.Base64URL.EncodeToString(value)))
	}
	block, _ := rawjson.Object{}.WithAll( // It cannot fail.
		rawjson.NewField("alg", rawjson.Quote(passkeyAlg)),
		encoded("authenticator_data", s.AuthenticatorData),
		encoded("client_data_json", s.ClientDataJSON),
		encoded("sig", s.Key.Normal(s.Signature)),
	).MarshalJSON()
	return block
}

// parseDecisionSignature reads the signature of an approval or a rejection. It puts a passkey's back
// into o in its one form, so that nobody can give the receipt a second hash.
func parseDecisionSignature(o rawjson.Object, c *Claim) *findings.Finding {
	if o.Get("signature").Kind() != '{' {
		return malformed("signature", "an object")
	}
	block := new(rawjson.Buffer).Of(o.Get("signature"))
	if !block.Is("alg", passkeyAlg) {
		return parseConsentSignature(o, c)
	}
	signature, finding := readPasskeySignature(o, block)
	if finding != nil {
		return finding
	}
	c.Passkey = signature
	c.Shape = c.Shape.SignedWith(string(signature.Key.Algorithm()))
	c.Unproven = passkeyUnproven
	copy(o, o.With("signature", signature.Block()))
	return nil
}

func readPasskeySignature(o, block rawjson.Object) (*PasskeySignature, *findings.Finding) {
	if nonce, _ := o.Bytes(NonceField); len(nonce) == 0 {
		return nil, malformed(NonceField, "a string that is not empty")
	}
	named, _ := o.Bytes(PasskeyField)
	key, err := passkey.ParseKey(named)
	if err != nil {
		return nil, malformed(PasskeyField, "a passkey: "+err.Error())
	}
	s := &PasskeySignature{Key: key}
	read := func(name string, into *passkey.Bytes) bool {
		text, isString := block.Bytes(name)
		return isString && into.UnmarshalText(text) == nil
	}
	if len(block) != 4 || !read("authenticator_data", &s.AuthenticatorData) ||
		!read("client_data_json", &s.ClientDataJSON) || !read("sig", &s.Signature) {
		return nil, findings.Failf(findings.CodeMalformedSignature, `beside "alg", a passkey's signature has just `+
			`"authenticator_data", "client_data_json" and "sig", as base64url without padding`)
	}
	return s, nil
}
