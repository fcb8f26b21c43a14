// Package device plays a passkey's device and its browser, in software.
package device

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"math/big"
	"slices"
	"sync"

	"rlog/internal/testkit"
	"rlog/receipts"
	"rlog/receipts/rawjson"
)

// A Device holds one passkey. Change a copy's fields to have it misbehave.
type Device struct {
	Signer crypto.Signer
	Site   receipts.Site
	Type   string
	Flags  byte
	// Extra ends the client data, as further members.
	Extra string
}

// The flags of authenticator data.
const (
	Present  = 0x01
	Verified = 0x04
)

func newDevice(signer crypto.Signer, origin string) Device {
	return Device{Signer: signer, Site: receipts.SiteAt(origin), Type: "webauthn.get", Flags: Present | Verified}
}

// New returns a device with a new ES256 key.
func New(origin string) Device {
	return newDevice(testkit.Must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader)), origin)
}

var rsaKey = sync.OnceValue(func() *rsa.PrivateKey { return testkit.Must(rsa.GenerateKey(rand.Reader, 2048)) })

// OfEachKind returns a device for each algorithm, by its name.
func OfEachKind(origin string) map[string]Device {
	_, edwards, _ := ed25519.GenerateKey(nil)
	return map[string]Device{
		"webauthn-es256":   New(origin),
		"webauthn-rs256":   newDevice(rsaKey(), origin),
		"webauthn-ed25519": newDevice(edwards, origin),
	}
}

// Key returns the passkey's public half, with its site.
func (d Device) Key() receipts.Key {
	return testkit.Must(receipts.NewPasskey(d.Signer.Public(), d.Site))
}

// Answer returns what a browser would for a challenge.
func (d Device) Answer(challenge receipts.Hash) (authenticatorData, clientDataJSON, signature []byte) {
	party := sha256.Sum256([]byte(d.Site.RPID))
	authenticatorData = append(party[:], d.Flags, 0, 0, 0, 0)
	clientDataJSON = fmt.Appendf(nil, `{"type":%q,"challenge":%q,"origin":%q%s}`,
		d.Type, base64.RawURLEncoding.EncodeToString(challenge[:]), d.Site.Origin, d.Extra)
	clientHash := sha256.Sum256(clientDataJSON)
	hash := crypto.SHA256
	if _, signsWhole := d.Signer.(ed25519.PrivateKey); signsWhole {
		hash = 0
	}
	signature = testkit.Must(crypto.SignMessage(d.Signer, rand.Reader,
		slices.Concat(authenticatorData, clientHash[:]), hash))
	return authenticatorData, clientDataJSON, signature
}

// Assert is Answer in the form of a receipt.
func (d Device) Assert(challenge receipts.Hash) receipts.Assertion {
	return testkit.Must(d.Key().Public.NewAssertion(d.Answer(challenge)))
}

// A Decision is a receipts.Approval or a receipts.Rejection.
type Decision interface {
	Draft(receipts.PublicKey) (*receipts.Draft, error)
}

// Sign returns the decision's receipt.
func (d Device) Sign(decision Decision) []byte {
	draft := testkit.Must(decision.Draft(d.Key().Public))
	return testkit.Must(draft.Seal(d.Assert(draft.Challenge())))
}

// Twin returns an ES256 receipt with the twin of its signature, which takes no key to make.
func Twin(receipt []byte) []byte {
	fields := testkit.Must(receipts.ParseObject(receipt))
	block := testkit.Must(receipts.ParseObject(fields.Get("signature")))
	text, _ := block.Text("sig")
	signature := testkit.Must(base64.RawURLEncoding.DecodeString(text))
	s := new(big.Int).SetBytes(signature[32:])
	s.Sub(elliptic.P256().Params().N, s).FillBytes(signature[32:])
	block = block.With("sig", rawjson.Quote(base64.RawURLEncoding.EncodeToString(signature)))
	return testkit.Must(fields.With("signature", testkit.Must(block.MarshalJSON())).MarshalJSON())
}
