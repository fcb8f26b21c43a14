package receipts

import (
	"fmt"
	"slices"
	"sync"

	"github.com/oasisprotocol/curve25519-voi/curve"
	"github.com/oasisprotocol/curve25519-voi/primitives/ed25519"
)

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
			v.Ends = append(slices.Clip(v.Ends), key.Ends...)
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
