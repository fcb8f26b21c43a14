package receipts

import (
	"crypto"
	"crypto/rand"
	"errors"

	"rlog/receipts/findings"
	"rlog/receipts/internal/format"
	"rlog/receipts/internal/passkey"
	"rlog/receipts/rawjson"
)

// A Site is the one place where a passkey's signatures count: a page's Origin, and the RPID of its
// relying party.
type Site = passkey.Site

// SiteAt returns the site of an origin whose host is its own relying party.
func SiteAt(origin string) Site { return passkey.SiteAt(origin) }

// An Assertion is a passkey's answer to one challenge. PublicKey.NewAssertion makes one.
type Assertion = passkey.Assertion

// NewPasskey returns the approver's key for a passkey of ES256, RS256 or Ed25519 that was made on a site.
func NewPasskey(public crypto.PublicKey, site Site) (Key, error) {
	inner, err := passkey.FromPublic(public)
	if err != nil {
		return Key{}, err
	}
	key := Key{Public: PublicKey{passkey: inner}, Role: RoleApprover, Site: site}
	return key, key.Validate()
}

var errNoPasskey = errors.New("the key is no passkey")

// NewAssertion takes a passkey's answer as a browser gives it.
func (k PublicKey) NewAssertion(authenticatorData, clientDataJSON, signature []byte) (Assertion, error) {
	signature, err := k.passkey.FromDevice(signature)
	return Assertion{AuthenticatorData: authenticatorData, ClientDataJSON: clientDataJSON, Signature: signature}, err
}

// CheckAssertion returns why an assertion is not this passkey's answer to a challenge, given on its site
// by a person whom the device verified, or nil.
func (k *Key) CheckAssertion(challenge Hash, a Assertion) *findings.Finding {
	if !k.Public.IsPasskey() {
		return findings.Failf(findings.CodeBadSignature, "%v", errNoPasskey)
	}
	return k.Public.passkey.Check(k.Site, challenge, a)
}

// A Draft is an approval or a rejection that waits for a passkey's signature.
type Draft struct {
	key       passkey.Key
	body      rawjson.Object
	challenge Hash
}

func newDraft(key PublicKey, action, body rawjson.Object) (*Draft, error) {
	if !key.IsPasskey() {
		return nil, errNoPasskey
	}
	body, err := withAction(body, action)
	if err != nil {
		return nil, err
	}
	body = body.With(format.PasskeyField, rawjson.Quote(key.String())).
		With(format.NonceField, rawjson.Quote(rand.Text()))
	message, finding := body.AppendCanonical(nil)
	if finding != nil {
		return nil, finding
	}
	return &Draft{key: key.passkey, body: body, challenge: passkey.Challenge(message)}, nil
}

// Challenge returns what the passkey must be asked to sign.
func (d *Draft) Challenge() Hash { return d.challenge }

// Seal returns the receipt. It checks nothing; a Checker does.
func (d *Draft) Seal(a Assertion) ([]byte, error) {
	return withSignature(d.body, format.PasskeySignature{Key: d.key, Assertion: a}.Block(), 0)
}

// checkPasskey tries a receipt under the one passkey that it names, if that is pinned.
func (c *checking) checkPasskey(r *Result) *findings.Finding {
	signature := r.claim.Passkey
	public := PublicKey{passkey: signature.Key}
	r.key = c.Keys.find(public)
	switch {
	case r.key != nil:
		return r.key.CheckAssertion(passkey.Challenge(r.claim.Message), signature.Assertion)
	case c.Keys.hasRole(RoleApprover):
		return findings.Failf(findings.CodeUnknownKey,
			"names the passkey %s, which is not one of the trusted keys", findings.Clip(public.String())).
			WithHint("a key inside a receipt proves nothing; get the signer's key by another channel")
	}
	return noKeyOfRole(RoleApprover)
}
