package registry

import (
	"errors"
	"fmt"
	"slices"

	"rlog/proofs"
	"rlog/receipts"
)

type keySlot struct {
	member string
	at     int
	// grant is the first entry that grants the key, if any does.
	grant *IdentityEntry
}

// Key returns the member's key with the given hash, or nil.
func (r *Registry) Key(hash proofs.Hash) *receipts.Key {
	if slot, found := r.keys[hash]; found {
		return &r.Members[slot.member].Keys[slot.at]
	}
	return nil
}

func (r *Registry) owns(member *Member, public receipts.PublicKey) bool {
	key := r.Key(public.Hash())
	return key != nil && key.Member == member.Name
}

// ErrHasIdentity is why a key that the member's identity key has not granted is refused.
var ErrHasIdentity = errors.New("has an identity key, and only that can give it another key")

func (r *Registry) addKeys(member *Member, keys []receipts.Key, label string) error {
	for _, key := range keys {
		if member.HasIdentity() {
			return fmt.Errorf("%q %w", member.Name, ErrHasIdentity)
		}
		if err := r.checkNewKey(key); err != nil {
			return err
		}
		added := receipts.Key{
			Public: key.Public, ID: key.ID, Role: key.Role, Member: member.Name, Replaces: key.Replaces, Site: key.Site,
		}
		r.setKey(member, added)
		if key.Role == receipts.RoleIdentity {
			member.identity = proofs.Identity{Key: added, Origin: r.origin}
		}
	}
	member.labelKeys(keys, label)
	return nil
}

func (r *Registry) checkNewKey(key receipts.Key) error {
	hash := key.Public.Hash()
	if known := r.Key(hash); known != nil {
		return fmt.Errorf("key %s is registered already, to %q as %s; a key has one member and one role",
			key.Public, known.Member, known.Role)
	}
	if hash == r.adminKey {
		return fmt.Errorf("key %s is the log's own; a member needs a key of its own", key.Public)
	}
	if key.Role == "" {
		return fmt.Errorf("key %s has no role", key.Public)
	}
	return key.Validate()
}

func (m *Member) labelKeys(keys []receipts.Key, label string) {
	if label == "" {
		return
	}
	if m.KeyLabels == nil {
		m.KeyLabels = map[receipts.PublicKey]string{}
	}
	for _, key := range keys {
		m.KeyLabels[key.Public] = label
	}
}

func (r *Registry) retireKeys(member *Member, record Record, index uint64) error {
	for _, named := range record.Keys {
		if !r.owns(member, named.Public) {
			return fmt.Errorf("key %s is not one of %q's", named.Public, member.Name)
		}
		key := r.Key(named.Public.Hash())
		// A compromise may come to light after the retirement.
		if len(key.Ends) > 0 && record.Compromised.IsZero() {
			return fmt.Errorf("key %s is retired already", named.Public)
		}
		end := receipts.KeyEnd{
			Origin: r.origin, Index: index, Compromised: record.Compromised, ByMember: record.ByMember,
		}
		key.Ends = append(slices.Clip(key.Ends), end)
	}
	return nil
}

// endAll ends a member's keys and tokens.
func (r *Registry) endAll(member *Member, index uint64) {
	for i, key := range member.Keys {
		if len(key.Ends) == 0 {
			member.Keys[i].Ends = []receipts.KeyEnd{{Origin: r.origin, Index: index}}
		}
	}
	r.revokeTokens(member, slices.Clone(member.Tokens))
}
