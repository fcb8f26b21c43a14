package batch

import (
	"errors"
	"fmt"
	"sync"

	"github.com/oasisprotocol/curve25519-voi/curve"
	"github.com/oasisprotocol/curve25519-voi/primitives/ed25519"
)

// A Key is a public key made ready for checking signatures. It is safe for concurrent use.
type Key struct {
	public [32]byte
	// Most keys of a large ring sign nothing in one run, so these are made when first needed.
	forSingles lazy[ed25519.ExpandedPublicKey]
	forBatches lazy[curve.EdwardsPoint]
}

// NewKey takes any bytes. Under those that CheckKey refuses, no signature is valid.
func NewKey(public [32]byte) *Key { return &Key{public: public} }

// Verifies checks one signature, with the library's code alone.
func (k *Key) Verifies(message []byte, signature *[64]byte) bool {
	expanded := k.forSingles.of(&k.public, expand)
	return expanded != nil && ed25519.VerifyExpanded(expanded, message, signature[:])
}

func expand(raw []byte) (*ed25519.ExpandedPublicKey, error) { return ed25519.NewExpandedPublicKey(raw) }

func (k *Key) point() *curve.EdwardsPoint { return k.forBatches.of(&k.public, keyPoint) }

// CheckKey refuses bytes that are no public key, and keys of small order, for which anyone can sign.
func CheckKey(raw []byte) error {
	_, err := keyPoint(raw)
	return err
}

func keyPoint(raw []byte) (*curve.EdwardsPoint, error) {
	point := new(curve.EdwardsPoint)
	switch {
	case len(raw) != ed25519.PublicKeySize:
		return nil, fmt.Errorf("an Ed25519 public key has 32 bytes, not %d", len(raw))
	case !decodePoint(point, raw):
		return nil, errors.New("these 32 bytes are not an Ed25519 public key; check that the key was copied whole")
	case point.IsSmallOrder():
		return nil, errors.New("the key has small order, so anyone could sign with it; make a new key")
	}
	return point, nil
}

// decodePoint sets point, and reports whether 32 bytes were its one encoding.
func decodePoint(point *curve.EdwardsPoint, encoded []byte) bool {
	compressed := (*curve.CompressedEdwardsY)(encoded)
	_, err := point.SetCompressedY(compressed)
	return err == nil && compressed.IsCanonicalVartime()
}

// A lazy holds what is made of a key, or nil if nothing can be.
type lazy[T any] struct {
	once  sync.Once
	value *T
}

func (l *lazy[T]) of(key *[32]byte, prepare func([]byte) (*T, error)) *T {
	l.once.Do(func() { l.value, _ = prepare(key[:]) })
	return l.value
}
