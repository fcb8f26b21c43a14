package receipts

import (
	"cmp"
	"fmt"
	"slices"

	"rlog/receipts/internal/batch"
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
	ready *batch.Key
}

func newVerifier(key Key, trust trust) *verifier {
	return &verifier{Key: key, trust: trust, hash: key.Public.Hash(), ready: batch.NewKey(key.Public.ed25519)}
}

func (v *verifier) verifies(message []byte, c *claim) bool {
	return v.ready.Verifies(message, &c.Signature)
}

// A Keyring is a fixed set of pinned keys. A nil Keyring is empty. It is safe for concurrent use, and
// faster the longer it is kept.
type Keyring struct {
	byPublic map[PublicKey]*verifier
	// all and byID leave out passkeys, which are tried only on receipts that name them.
	all     []*verifier
	byID    map[string][]*verifier
	roles   map[Role]bool
	signers recentSigners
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
			ring.byPublic[key.Public] = v
			ring.roles[key.RoleOrAgent()] = true
		case v.Member != key.Member:
			return nil, fmt.Errorf("key %s is given to both %q and %q; a key has one member", key.Public, v.Member,
				key.Member)
		case v.RoleOrAgent() != key.RoleOrAgent():
			return nil, fmt.Errorf("key %s is given as both %s and %s; a key has one role", key.Public,
				min(v.RoleOrAgent(), key.RoleOrAgent()), max(v.RoleOrAgent(), key.RoleOrAgent()))
		case v.Site != key.Site && v.Site != Site{} && key.Site != Site{}:
			return nil, fmt.Errorf("passkey %s is given for both %q and %q; a passkey has one site", key.Public,
				v.Site.Origin, key.Site.Origin)
		default:
			v.Site = cmp.Or(v.Site, key.Site)
			v.Ends = append(slices.Clip(v.Ends), key.Ends...)
			if key.ValidFrom.After(v.ValidFrom) {
				v.ValidFrom = key.ValidFrom
			}
			if !key.ValidUntil.IsZero() && (v.ValidUntil.IsZero() || key.ValidUntil.Before(v.ValidUntil)) {
				v.ValidUntil = key.ValidUntil
			}
		}
		if key.Public.IsPasskey() {
			continue
		}
		if !listed {
			ring.all = append(ring.all, v)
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
	return len(r.byPublic)
}

func (r *Keyring) hasRole(role Role) bool { return r != nil && r.roles[role] }

func (r *Keyring) find(public PublicKey) *verifier {
	if r == nil {
		return nil
	}
	return r.byPublic[public]
}
