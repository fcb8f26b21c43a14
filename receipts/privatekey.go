package receipts

import (
	"bytes"
	"crypto"
	stded25519 "crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"errors"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/oasisprotocol/curve25519-voi/primitives/ed25519"

	"rlog/receipts/internal/codec"
)

// A PrivateKey signs receipts.
type PrivateKey struct {
	signer crypto.Signer
	public Key
	seed   []byte // nil if the key is held elsewhere
}

// GenerateKey returns a new random key.
func GenerateKey() *PrivateKey {
	var seed [ed25519.SeedSize]byte
	rand.Read(seed[:])
	return KeyFromSeed(seed)
}

// KeyFromSeed returns the key with the given RFC 8032 seed.
func KeyFromSeed(seed [ed25519.SeedSize]byte) *PrivateKey {
	key := ed25519.NewKeyFromSeed(seed[:])
	return &PrivateKey{key, Key{Public: bareKey([ed25519.PublicKeySize]byte(key[ed25519.SeedSize:]))}, seed[:]}
}

// KeyFromSigner returns a key that is held elsewhere, such as in an ssh-agent or an HSM.
func KeyFromSigner(signer crypto.Signer) (*PrivateKey, error) {
	raw, _ := signer.Public().(stded25519.PublicKey)
	public, err := NewPublicKey(raw)
	return &PrivateKey{signer: signer, public: Key{Public: public}}, err
}

// ParsePrivateKey reads a private JWK or PKCS #8 PEM key. Its errors never quote the input. Package
// keyfile reads OpenSSH keys too.
func ParsePrivateKey(data []byte) (*PrivateKey, error) {
	text, err := keyText(data)
	if err != nil {
		return nil, err
	}
	if text[0] == '{' {
		return parsePrivateJWK(text)
	}
	return parsePrivatePEM(text)
}

var (
	errPublicKey     = errors.New("this is a public key; signing needs the private one, as a JWK or PEM file")
	errNotPrivateKey = errors.New("not an Ed25519 private key in JWK or PEM form; make one with rlog keygen")
)

func parsePrivatePEM(text []byte) (*PrivateKey, error) {
	block, _ := pem.Decode(text)
	switch {
	case block == nil:
		return nil, errNotPrivateKey
	case block.Type == "PUBLIC KEY":
		return nil, errPublicKey
	case block.Type == "OPENSSH PRIVATE KEY":
		return nil, errors.New("this is an OpenSSH key; read it with keyfile.ParsePrivate")
	case bytes.Contains(text, []byte("ENCRYPTED")):
		return nil, errors.New("the key has a passphrase; give a key file without one")
	}
	parsed, err := x509.ParsePKCS8PrivateKey(block.Bytes)
	key, isEd25519 := parsed.(stded25519.PrivateKey)
	if err != nil || !isEd25519 {
		return nil, errNotPrivateKey
	}
	return KeyFromSeed([ed25519.SeedSize]byte(key.Seed())), nil
}

func parsePrivateJWK(text []byte) (*PrivateKey, error) {
	if _, err := ParseJWKs(text); err == nil {
		return nil, errPublicKey
	}
	var j jwk
	if err := unmarshalSecret(text, &j); err != nil {
		return nil, err
	}
	var seed [ed25519.SeedSize]byte
	if !j.isEd25519() || !codec.DecodeBase64URL(seed[:], []byte(j.Private)) {
		return nil, errors.New(`not a private Ed25519 JWK with a 32-byte "d"; make one with rlog keygen`)
	}
	key := KeyFromSeed(seed)
	key.public.ID = j.ID
	if key.Public().Public.String() != j.Public {
		return nil, errors.New(`the JWK's "x" is not the public half of its "d"; restore the file from a backup`)
	}
	return key, nil
}

// Public returns the key's public half.
func (k *PrivateKey) Public() Key { return k.public }

// JWK returns the content of the key's file, with the secret unless that is held elsewhere.
func (k *PrivateKey) JWK() []byte {
	j := newJWK(k.Public())
	j.Private = codec.Base64URL.EncodeToString(k.seed)
	text, _ := json.Marshal(j, jsontext.Multiline(true)) // Plain strings always marshal.
	return append(text, '\n')
}

func (k *PrivateKey) sign(message []byte) ([]byte, error) {
	return k.signer.Sign(nil, message, crypto.Hash(0))
}
