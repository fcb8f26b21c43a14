package receipts

import (
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"sync"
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
	// Ends says from where, in each log that has ended it, the key no longer counts.
	Ends []KeyEnd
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
	if k.Role == "" {
		return RoleAgent
	}
	return k.Role
}

func (k *Key) validAt(t time.Time) bool {
	return (k.ValidFrom.IsZero() || !t.Before(k.ValidFrom)) && (k.ValidUntil.IsZero() || t.Before(k.ValidUntil))
}

// A trust is the reason to believe a key.
type trust uint8

const (
	untrusted trust = iota // the receipt carries it
	pinned
	rotatedTo
)

// A verifier is a key made ready for checking signatures.
type verifier struct {
	Key
	trust trust
	hash  Hash
	// Most keys of a large ring sign nothing in one run, so these are made when first needed.
	forSingles lazy[ed25519.ExpandedPublicKey]
	forBatches lazy[curve.EdwardsPoint]
}

// A lazy holds what is made of a key, or nil if nothing can be.
type lazy[T any] struct {
	once  sync.Once
	value *T
}

func (l *lazy[T]) of(key *PublicKey, prepare func([]byte) (*T, error)) *T {
	l.once.Do(func() { l.value, _ = prepare(key[:]) })
	return l.value
}

func newVerifier(key Key, trust trust) *verifier {
	return &verifier{Key: key, trust: trust, hash: key.Public.Hash()}
}

func (v *verifier) expanded() *ed25519.ExpandedPublicKey {
	return v.forSingles.of(&v.Public, func(raw []byte) (*ed25519.ExpandedPublicKey, error) { return ed25519.NewExpandedPublicKey(raw) })
}

func (v *verifier) point() *curve.EdwardsPoint { return v.forBatches.of(&v.Public, keyPoint) }

// A Keyring is a fixed set of pinned keys. A nil Keyring is empty. It is safe for concurrent use, and
// faster the longer it is kept.
type Keyring struct {
	all      []*verifier
	byPublic map[PublicKey]*verifier
	byID     map[string][]*verifier
	roles    map[Role]bool
	signers  recentSigners
}

// NewKeyring pins keys. A key may be listed again, but not with another member or role;
// the limits of each listing then apply.
func NewKeyring(keys ...Key) (*Keyring, error) {
	ring := &Keyring{byPublic: map[PublicKey]*verifier{}, byID: map[string][]*verifier{}, roles: map[Role]bool{}}
	for _, key := range keys {
		v, listed := ring.byPublic[key.Public]
		switch {
		case !listed:
			v = newVerifier(key, pinned)
			ring.all = append(ring.all, v)
			ring.byPublic[key.Public], ring.roles[key.RoleOrAgent()] = v, true
		case v.Member != key.Member:
			return nil, fmt.Errorf("key %s is given to both %q and %q; a key has one member", key.Public, v.Member, key.Member)
		case v.RoleOrAgent() != key.RoleOrAgent():
			return nil, fmt.Errorf("key %s is given as both agent and approver; a key has one role", key.Public)
		default:
			v.Ends = append(v.Ends[:len(v.Ends):len(v.Ends)], key.Ends...)
			if key.ValidFrom.After(v.ValidFrom) {
				v.ValidFrom = key.ValidFrom
			}
			if !key.ValidUntil.IsZero() && (v.ValidUntil.IsZero() || key.ValidUntil.Before(v.ValidUntil)) {
				v.ValidUntil = key.ValidUntil
			}
		}
		ring.byID[key.ID] = append(ring.byID[key.ID], v)
	}
	return ring, nil
}

// Len returns the number of distinct keys.
func (r *Keyring) Len() int {
	if r == nil {
		return 0
	}
	return len(r.all)
}

func (r *Keyring) hasRole(role Role) bool { return r != nil && r.roles[role] }

func (r *Keyring) find(public PublicKey) *verifier {
	if r == nil {
		return nil
	}
	return r.byPublic[public]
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
