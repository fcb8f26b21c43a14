package passkey

import (
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"slices"

	"rlog/receipts/findings"
	"rlog/receipts/internal/codec"
	"rlog/receipts/rawjson"
)

// Bytes are written as base64url, and have one spelling.
type Bytes []byte

// MarshalText implements encoding.TextMarshaler.
func (b Bytes) MarshalText() ([]byte, error) { return codec.Base64URL.AppendEncode(nil, b), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (b *Bytes) UnmarshalText(text []byte) error {
	*b = make(Bytes, codec.Base64URL.DecodedLen(len(text)))
	if !codec.DecodeBase64URL(*b, text) {
		return errors.New("expected base64url without padding")
	}
	return nil
}

// An Assertion is a passkey's answer to one challenge.
type Assertion struct {
	AuthenticatorData Bytes `json:"authenticator_data"`
	ClientDataJSON    Bytes `json:"client_data_json"`
	// Signature is r and then s under ES256, and otherwise as the device wrote it.
	Signature Bytes `json:"sig"`
}

// Challenge returns what a passkey is asked to sign for a receipt's message.
func Challenge(message []byte) [32]byte { return codec.Sum([]byte("rlog/passkey/v1\n"), message) }

// Authenticator data starts with the hash of the relying party's id, a byte of flags and a counter.
const (
	flagsAt           = sha256.Size
	leastDataSize     = flagsAt + 1 + 4
	flagUserPresent   = 0x01
	flagUserVerified  = 0x04
	typeOfAnAssertion = "webauthn.get"
)

// Check returns why an assertion is not this key's answer to the challenge, given at the site by a person whom
// the device verified, or nil. It leaves the counter alone, since synced passkeys keep none.
func (k Key) Check(site Site, challenge [32]byte, a Assertion) *findings.Finding {
	clientHash := sha256.Sum256(a.ClientDataJSON)
	if !k.verifies(slices.Concat(a.AuthenticatorData, clientHash[:]), a.Signature) {
		return findings.Failf(findings.CodeBadSignature,
			"the passkey's signature does not match: it was changed, or made by another key")
	}
	client, finding := rawjson.Parse(a.ClientDataJSON)
	if finding != nil || len(a.AuthenticatorData) < leastDataSize || !client.Is("type", typeOfAnAssertion) {
		return findings.Failf(findings.CodeMalformedSignature, "what the passkey signed is not a WebAuthn assertion")
	}
	const presentAndVerified = flagUserPresent | flagUserVerified
	switch framed := client.Get("crossOrigin"); {
	case !client.Is("challenge", codec.Base64URL.EncodeToString(challenge[:])):
		return findings.Failf(findings.CodeWrongChallenge, "the passkey signed something else than this")
	case site.Origin == "":
		return findings.Newf(findings.Unproven, findings.CodeWrongOrigin, "no site is pinned with its passkey").
			WithHint("give the passkey as a JWK, which names its site")
	case !client.Is("origin", site.Origin):
		return findings.Failf(findings.CodeWrongOrigin, "the passkey was used on %s, and counts only on %s",
			findings.Clip(rawjson.Plain(client.Get("origin"))), findings.Clip(site.Origin))
	case framed != nil && framed.Kind() != 'f':
		return findings.Failf(findings.CodeWrongOrigin, "the passkey was used in a frame inside another site")
	case [sha256.Size]byte(a.AuthenticatorData) != sha256.Sum256([]byte(site.RPID)):
		return findings.Failf(findings.CodeWrongOrigin,
			"the passkey answered another relying party than %s", findings.Clip(site.RPID))
	case a.AuthenticatorData[flagsAt]&presentAndVerified != presentAndVerified:
		return findings.Failf(findings.CodeUserNotVerified,
			"the device did not check that its holder was there, by fingerprint, face or PIN")
	}
	return nil
}

// Committed returns what stands for the signature in a receipt's commitment. Its length follows from the
// algorithm and its own first bytes, so it cannot run into the message.
func (k Key) Committed(a Assertion) []byte {
	var length []byte
	if k.algorithm == RS256 {
		length = binary.BigEndian.AppendUint16(nil, uint16(len(a.Signature)))
	}
	dataHash := sha256.Sum256(a.AuthenticatorData)
	clientHash := sha256.Sum256(a.ClientDataJSON)
	return slices.Concat(length, k.Normal(a.Signature), dataHash[:], clientHash[:])
}
