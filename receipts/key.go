package receipts

import (
	"cmp"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"time"

	"github.com/oasisprotocol/curve25519-voi/curve"
	"github.com/oasisprotocol/curve25519-voi/primitives/ed25519"
)

// A PublicKey is an Ed25519 public key. As text it is base64url.
type PublicKey [ed25519.PublicKeySize]byte

var base64url = base64.RawURLEncoding.Strict()

// decodeBase64URL fills dst, and reports whether text was its one unpadded spelling.
func decodeBase64URL(dst, text []byte) bool {
	if len(text) != base64url.EncodedLen(len(dst)) {
		return false
	}
	n, err := base64url.Decode(dst, text)
	return err == nil && n == len(dst)
}

// NewPublicKey checks raw key bytes. It refuses keys of small order, for which anyone can sign.
func NewPublicKey(raw []byte) (PublicKey, error) {
	if _, err := keyPoint(raw); err != nil {
		return PublicKey{}, err
	}
	return PublicKey(raw), nil
}

func keyPoint(raw []byte) (*curve.EdwardsPoint, error) {
	point := new(curve.EdwardsPoint)
	switch {
	case len(raw) != len(PublicKey{}):
		return nil, fmt.Errorf("an Ed25519 public key has 32 bytes, not %d", len(raw))
	case !decodePoint(point, raw):
		return nil, errors.New("these 32 bytes are not an Ed25519 public key; check that the key was copied whole")
	case point.IsSmallOrder():
		return nil, errors.New("the key has small order, so anyone could sign with it; make a new key")
	}
	return point, nil
}

// Hash returns the key's SHA-256, which names it in leaves and fingerprints.
func (k PublicKey) Hash() Hash { return sha256.Sum256(k[:]) }

func (k PublicKey) String() string { return base64url.EncodeToString(k[:]) }

// MarshalText implements encoding.TextMarshaler.
func (k PublicKey) MarshalText() ([]byte, error) { return []byte(k.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (k *PublicKey) UnmarshalText(text []byte) (err error) {
	if !decodeBase64URL(k[:], text) {
		return errors.New("a public key is 43 characters of base64url")
	}
	*k, err = NewPublicKey(k[:])
	return err
}

// A Role says what a key may sign. A key has one role.
type Role string

// The roles.
const (
	RoleAgent    Role = "agent"
	RoleApprover Role = "approver"
)

// UnmarshalText implements encoding.TextUnmarshaler.
func (r *Role) UnmarshalText(text []byte) error {
	if *r = Role(text); *r != RoleAgent && *r != RoleApprover {
		return fmt.Errorf("role %s is neither %q nor %q", clip(text), RoleAgent, RoleApprover)
	}
	return nil
}

// A Key is a public key with what its holder is trusted for.
type Key struct {
	Public PublicKey
	// ID is the key's "kid". A bare key has none and answers to any.
	ID string
	// Member owns the key. Chains may pass between keys of one member.
	Member string
	// Role is RoleAgent if empty.
	Role Role
	// ApprovesFor names the other members whose actions an approver's key may approve.
	ApprovesFor []string
	// Ends says from where, in each log that has ended it, the key no longer counts.
	Ends []KeyEnd
	// Replaces, if set, is a key that is retired soon after this one is registered. It warns those
	// who sign with that key, and no verdict rests on it.
	Replaces PublicKey
	// ValidFrom and ValidUntil, if set, bound the times that the key's receipts may claim. The
	// first instant is included and the second is not.
	ValidFrom, ValidUntil time.Time
}

// A KeyEnd is the retirement of a key in one log.
type KeyEnd struct {
	Origin string `json:"origin"`
	// Index is that of the retirement record. Only entries before it count.
	Index uint64 `json:"index"`
	// Compromised, if set, leaves only the entries that were witnessed before that time.
	Compromised time.Time `json:"compromised,omitzero"`
}

// RoleOrAgent returns the key's role.
func (k Key) RoleOrAgent() Role {
	return cmp.Or(k.Role, RoleAgent)
}

func (k *Key) validAt(t time.Time) bool {
	return (k.ValidFrom.IsZero() || !t.Before(k.ValidFrom)) && (k.ValidUntil.IsZero() || t.Before(k.ValidUntil))
}

// Equal reports whether two ends say the same.
func (e KeyEnd) Equal(other KeyEnd) bool {
	return e.Origin == other.Origin && e.Index == other.Index && e.Compromised.Equal(other.Compromised)
}

func (e KeyEnd) String() string {
	text := fmt.Sprintf("retired at index %d of %s", e.Index, e.Origin)
	if !e.Compromised.IsZero() {
		text += ", compromised from " + e.Compromised.UTC().Format(time.RFC3339)
	}
	return text
}
