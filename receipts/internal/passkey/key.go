// Package passkey checks WebAuthn assertions offline. A passkey does not sign a message: it signs what its
// device and the browser say of one ceremony, and the message's hash is that ceremony's challenge.
package passkey

import (
	"bytes"
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rsa"
	"crypto/sha256"
	"errors"
	"fmt"
	"math/big"

	"rlog/receipts/findings"
	"rlog/receipts/internal/batch"
	"rlog/receipts/internal/codec"
)

// An Algorithm is a frozen name. It is part of a key's hash and of its receipts' shapes.
type Algorithm string

// The algorithms, each with the one encoding of its keys.
const (
	ES256   Algorithm = "webauthn-es256"   // the uncompressed point on P-256
	RS256   Algorithm = "webauthn-rs256"   // the modulus, with no leading zero
	Ed25519 Algorithm = "webauthn-ed25519" // the 32 bytes of RFC 8032
)

// RSAExponent is that of every RS256 key.
const RSAExponent = 65537

// A Key is a passkey's public key. Two are equal if they are the same key.
type Key struct {
	algorithm Algorithm
	encoding  string
}

// NewKey checks that encoding is a key's one encoding.
func NewKey(algorithm Algorithm, encoding []byte) (Key, error) {
	var err error
	switch algorithm {
	case ES256:
		_, err = ecdsa.ParseUncompressedPublicKey(elliptic.P256(), encoding)
	case RS256:
		err = checkModulus(encoding)
	case Ed25519:
		err = batch.CheckKey(encoding)
	default:
		err = fmt.Errorf("rlog knows no kind of key named %s", findings.Clip(algorithm))
	}
	if err != nil {
		return Key{}, err
	}
	return Key{algorithm, string(encoding)}, nil
}

func checkModulus(encoding []byte) error {
	modulus := new(big.Int).SetBytes(encoding)
	if bits := modulus.BitLen(); bits < 2048 || bits > 4096 || encoding[0] == 0 || modulus.Bit(0) == 0 {
		return errors.New("an RSA key needs an odd modulus of 2048 to 4096 bits, with no leading zero")
	}
	return nil
}

// ErrOtherKind is returned for a key that no algorithm here takes.
var ErrOtherKind = errors.New("a passkey is ECDSA on P-256, RSA with the exponent 65537, or Ed25519")

// FromPublic takes a key as the standard library holds it.
func FromPublic(public crypto.PublicKey) (Key, error) {
	switch key := public.(type) {
	case *ecdsa.PublicKey:
		if point, err := key.Bytes(); err == nil && key.Curve == elliptic.P256() {
			return NewKey(ES256, point)
		}
	case *rsa.PublicKey:
		if key.E == RSAExponent {
			return NewKey(RS256, key.N.Bytes())
		}
	case ed25519.PublicKey:
		return NewKey(Ed25519, key)
	}
	return Key{}, ErrOtherKind
}

// ParseKey reads what String writes.
func ParseKey(text []byte) (Key, error) {
	algorithm, encoded, _ := bytes.Cut(text, []byte(":"))
	var encoding Bytes
	if err := encoding.UnmarshalText(encoded); err != nil {
		return Key{}, err
	}
	return NewKey(Algorithm(algorithm), encoding)
}

func (k Key) String() string {
	return string(k.algorithm) + ":" + codec.Base64URL.EncodeToString(k.Encoding())
}

// Algorithm is empty for the zero Key.
func (k Key) Algorithm() Algorithm { return k.algorithm }

// Encoding returns what NewKey took.
func (k Key) Encoding() []byte { return []byte(k.encoding) }

// Hash names the key in leaves. More than 32 bytes are hashed, so no bare Ed25519 key has the same.
func (k Key) Hash() [32]byte {
	return sha256.Sum256([]byte("rlog/key/v1\n" + string(k.algorithm) + "\n" + k.encoding))
}

// verifies checks a signature in the form that a receipt has it.
func (k Key) verifies(message, signature []byte) bool {
	digest := sha256.Sum256(message)
	switch {
	case k.algorithm == RS256:
		public := &rsa.PublicKey{N: new(big.Int).SetBytes(k.Encoding()), E: RSAExponent}
		return rsa.VerifyPKCS1v15(public, crypto.SHA256, digest[:], signature) == nil
	case len(signature) != 2*scalarSize:
		return false
	case k.algorithm == Ed25519:
		return batch.NewKey([32]byte(k.Encoding())).Verifies(message, (*[64]byte)(signature))
	}
	public, err := ecdsa.ParseUncompressedPublicKey(elliptic.P256(), k.Encoding())
	r := new(big.Int).SetBytes(signature[:scalarSize])
	s := new(big.Int).SetBytes(signature[scalarSize:])
	return err == nil && ecdsa.Verify(public, digest[:], r, s)
}
