package sello

import (
	"bytes"
	"cmp"
	"crypto/ecdh"
	"crypto/hpke"
	"crypto/x509"
	"encoding/pem"
	"errors"

	"github.com/fxamacker/cbor/v2"
	"github.com/go-json-experiment/json"

	"rlog/receipts"
	"rlog/receipts/findings"
	"rlog/receipts/internal/codec"
	"rlog/receipts/internal/cose"
	"rlog/receipts/internal/format"
	"rlog/receipts/rawjson"
)

// CodeSealed is the finding that a receipt cannot be decrypted.
const CodeSealed findings.Code = "not-decrypted"

const keySize = 32

// An OwnerKey is the X25519 key that services encrypt an owner's receipts to.
type OwnerKey struct{ private *ecdh.PrivateKey }

// ParseOwnerKey reads a private key as Sello writes it, or as base64url, hex or PEM. Its errors never quote it.
func ParseOwnerKey(data []byte) (*OwnerKey, error) {
	text := bytes.TrimSpace(receipts.DecodeBytes(data))
	if block, _ := pem.Decode(text); block != nil {
		parsed, _ := x509.ParsePKCS8PrivateKey(block.Bytes)
		private, is := parsed.(*ecdh.PrivateKey)
		if !is {
			return nil, errors.New("this PEM block is not an X25519 private key")
		}
		return &OwnerKey{private}, nil
	}
	for _, prefix := range []string{"sello_owner_dev_", "sello_owner_live_"} {
		text = bytes.TrimPrefix(text, []byte(prefix))
	}
	raw := make([]byte, keySize)
	if !codec.DecodeBase64URL(raw, text) && !codec.DecodeHex(raw, bytes.ToLower(text)) {
		return nil, errors.New(
			"not an owner's key: expected sello_owner_…, 43 characters of base64url, 64 hex digits or PEM",
		)
	}
	private, err := ecdh.X25519().NewPrivateKey(raw)
	return &OwnerKey{private}, err
}

// An opening lets anyone decrypt one receipt, and no other. Nobody has to believe it: with other values,
// the signed ciphertext does not authenticate.
type opening struct {
	Service string `json:"service"`
	// Owner is the owner's public key, and Secret what it shares with this receipt's ephemeral key.
	Owner  receipts.Hash `json:"owner"`
	Secret receipts.Hash `json:"secret"`
}

// openingMember is where a receipt carries its opening, unsigned.
const openingMember = "opening"

// These make an opening stand in for the owner's private key.

func (o *opening) Curve() ecdh.Curve { return ecdh.X25519() }

func (o *opening) ECDH(*ecdh.PublicKey) ([]byte, error) { return o.Secret[:], nil }

func (o *opening) PublicKey() *ecdh.PublicKey {
	key, _ := ecdh.X25519().NewPublicKey(o.Owner[:]) // Any 32 bytes are one.
	return key
}

// Open returns a receipt with an opening in it, which Read then takes. service is the identifier that the
// registry gives for its signer. Its errors are of type *findings.Finding.
func (k *OwnerKey) Open(receipt []byte, service string) ([]byte, error) {
	fields, envelope, err := parse(receipt)
	if err != nil {
		return nil, err
	}
	ephemeral, _ := ecdh.X25519().NewPublicKey(envelope.Payload[:keySize]) // Any 32 bytes are one.
	secret, err := k.private.ECDH(ephemeral)
	if err != nil {
		return nil, findings.Failf(findings.CodeMalformed, "its payload starts with a key of small order")
	}
	o := &opening{service, receipts.Hash(k.private.PublicKey().Bytes()), receipts.Hash(secret)}
	// The secret leaves only once it has opened this payload. A service could otherwise copy another's
	// ephemeral key, to have the owner give that receipt's secret away.
	plaintext, opens := o.decrypt(envelope)
	if !opens {
		return nil, findings.Newf(findings.Unproven, CodeSealed,
			"cannot be decrypted as a receipt of %s", findings.Clip(service)).
			WithHint("check that the owner's key is the one that the token names, and the service's identifier")
	}
	if _, err := parseBody(plaintext, service); err != nil {
		return nil, err
	}
	text, err := json.Marshal(o)
	if err != nil {
		return nil, findings.From(err)
	}
	return rawjson.Object{}.With("envelope", fields.Get("envelope")).With(openingMember, text).MarshalJSON()
}

// Read decrypts a receipt by the opening in it, or returns nil if it has none. It checks no signature. Its errors
// are of type *findings.Finding.
func Read(receipt []byte) (*Body, error) {
	if !new(rawjson.Buffer).Of(receipt).Has(openingMember) {
		return nil, nil
	}
	fields, envelope, err := parse(receipt)
	if err != nil {
		return nil, err
	}
	var o opening
	err = json.Unmarshal(fields.Get(openingMember), &o)
	plaintext, opens := o.decrypt(envelope)
	if err != nil || !opens {
		return nil, findings.Failf(findings.CodeBadOpening, "its opening does not decrypt it")
	}
	return parseBody(plaintext, o.Service)
}

func parse(receipt []byte) (rawjson.Object, cose.Envelope, error) {
	const shortest = keySize + 16 + 1 // with the tag, and one byte
	fields, err := receipts.ParseObject(receipt)
	if err != nil {
		return nil, cose.Envelope{}, err
	}
	envelope, finding := format.SelloEnvelope(fields)
	if len(envelope.Payload) < shortest {
		finding = cmp.Or(finding, findings.Failf(findings.CodeMalformed, "its payload is too short to hold a receipt"))
	}
	if finding != nil {
		return nil, envelope, finding
	}
	return fields, envelope, nil
}

func (o *opening) decrypt(envelope cose.Envelope) (plaintext []byte, opens bool) {
	info, infoErr := cbor.Marshal([]any{"sello/0.1.0/receipt", o.Service, envelope.TokenRef[:]})
	key, keyErr := hpke.NewDHKEMPrivateKey(o)
	if cmp.Or(infoErr, keyErr) != nil {
		return nil, false
	}
	ephemeral := envelope.Payload[:keySize]
	recipient, err := hpke.NewRecipient(ephemeral, key, hpke.HKDFSHA256(), hpke.ChaCha20Poly1305(), info)
	if err != nil {
		return nil, false
	}
	plaintext, err = recipient.Open(envelope.Protected, envelope.Payload[keySize:])
	return plaintext, err == nil
}
