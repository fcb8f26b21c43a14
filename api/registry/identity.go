package registry

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"rlog/proofs"
	"rlog/receipts"
)

// An IdentityEntry is what a member's identity key signed. Its leaf is logged just before that of the
// record which holds it.
type IdentityEntry struct {
	Receipt jsontext.Value `json:"receipt"`
	Leaf    proofs.Leaf    `json:"leaf"`
}

// HasIdentity reports whether the member has ever had an identity key. From then on only such a key
// gives it others.
func (m *Member) HasIdentity() bool { return m.identity.Key.Public != (receipts.PublicKey{}) }

// IdentityKey returns the member's latest identity key, ended or not, or the zero key.
func (m *Member) IdentityKey() receipts.PublicKey { return m.identity.Key.Public }

// Identity returns the chain of the member's latest identity key.
func (m *Member) Identity() proofs.Identity {
	identity := m.identity
	identity.Keys = m.Keys
	return identity
}

// IdentityEntries returns what all of the member's identity keys have signed, in order.
func (m *Member) IdentityEntries() []IdentityEntry { return m.identityEntries }

// Grant returns the first entry that grants a key, or nil.
func (r *Registry) Grant(key receipts.PublicKey) *IdentityEntry { return r.keys[key.Hash()].grant }

func (r *Registry) addIdentityEntry(member *Member, record Record, index uint64) error {
	if !member.HasIdentity() || len(r.Key(member.IdentityKey().Hash()).Ends) > 0 {
		return fmt.Errorf("%q has no identity key in use", member.Name)
	}
	identity := member.identity
	entry, err := identity.Open(record.Entry.Receipt)
	if err != nil {
		return err
	}
	if entry.Leaf != record.Entry.Leaf || index == 0 {
		return errors.New("the record gives its entry another leaf")
	}
	identity.Keys = nil // The entry is applied to its one key, so that a long chain costs no more for each.
	if entry.Key != nil && r.owns(member, entry.Key.Public) {
		identity.Keys = []receipts.Key{*r.Key(entry.Key.Public.Hash())}
	} else if entry.Act == proofs.ActGrant {
		if err := r.checkNewKey(*entry.Key); err != nil {
			return err
		}
	}
	identity, err = identity.After(entry, index-1, time.Time{})
	if err != nil {
		return err
	}
	for _, key := range identity.Keys {
		slot := r.setKey(member, key)
		if entry.Act == proofs.ActGrant {
			slot.grant = cmp.Or(slot.grant, new(record.Entry))
			r.keys[key.Public.Hash()] = slot
			member.labelKeys(identity.Keys, record.Label)
		}
	}
	member.identity = identity
	member.identityEntries = append(member.identityEntries, record.Entry)
	return nil
}

// setKey changes one of a member's keys, or adds it.
func (r *Registry) setKey(member *Member, key receipts.Key) keySlot {
	slot, found := r.keys[key.Public.Hash()]
	if found {
		member.Keys[slot.at] = key
		return slot
	}
	slot = keySlot{member: member.Name, at: len(member.Keys)}
	r.keys[key.Public.Hash()] = slot
	member.Keys = append(member.Keys, key)
	return slot
}
