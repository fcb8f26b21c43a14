package registry

import (
	"errors"
	"fmt"
	"slices"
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

func (r *Registry) addIdentityEntry(member *Member, record Record, index uint64) error {
	if !member.HasIdentity() || len(r.Key(member.IdentityKey().Hash()).Ends) > 0 {
		return fmt.Errorf("%q has no identity key in use", member.Name)
	}
	identity := member.Identity()
	entry, err := identity.Open(record.Entry.Receipt)
	if err != nil {
		return err
	}
	if entry.Leaf != record.Entry.Leaf || index == 0 {
		return errors.New("the record gives its entry another leaf")
	}
	isNew := entry.Act == proofs.ActGrant && !r.owns(member, entry.Key.Public)
	if isNew {
		if err := r.checkNewKey(*entry.Key); err != nil {
			return err
		}
	}
	identity, err = identity.After(entry, index-1, time.Time{})
	if err != nil {
		return err
	}
	if isNew {
		r.keys[entry.Key.Public.Hash()] = keySlot{member.Name, len(member.Keys)}
	}
	if entry.Act == proofs.ActGrant {
		member.labelKeys([]receipts.Key{*entry.Key}, record.Label)
	}
	member.Keys = identity.Keys
	member.identity = identity
	member.identityEntries = append(slices.Clip(member.identityEntries), record.Entry)
	return nil
}
