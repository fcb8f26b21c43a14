package registry

import (
	"errors"
	"fmt"
	"time"

	"rlog/proofs"
	"rlog/receipts"
)

// An Invitation lets one party join once.
type Invitation struct {
	// Hash is the SHA-256 of the credential that the invitation's file yields.
	Hash    proofs.Hash `json:"hash,omitzero"`
	Name    string      `json:"name"`
	Kind    Kind        `json:"kind"`
	Expires time.Time   `json:"expires,omitzero"`
	// URL and Optional are a witness's.
	URL      string `json:"url,omitzero"`
	Optional bool   `json:"optional,omitzero"`
	// NewIdentity says that the member is one already, and takes an identity key in place of Replaces, if any.
	NewIdentity bool               `json:"new_identity,omitzero"`
	Replaces    receipts.PublicKey `json:"replaces,omitzero"`

	Used      bool `json:"-"`
	Withdrawn bool `json:"-"`
}

// Open reports whether the invitation can be used at a time.
func (i Invitation) Open(now time.Time) bool { return !i.Used && !i.Withdrawn && now.Before(i.Expires) }

// IsFor reports whether the invitation is for this party.
func (i Invitation) IsFor(name string, kind Kind) bool {
	return partyOf(i.Name, i.Kind) == partyOf(name, kind)
}

// A party is one who can be invited. Witnesses have names of their own.
type party struct {
	name      string
	isWitness bool
}

func partyOf(name string, kind Kind) party { return party{name, kind == KindWitness} }

// invite adds an invitation, in place of any that the same party has not used.
func (r *Registry) invite(invitation Invitation) error {
	if invitation.Hash == (proofs.Hash{}) {
		return errors.New("the record holds no invitation")
	}
	r.withdraw(invitation.Name, invitation.Kind)
	r.Invitations[invitation.Hash] = invitation
	r.invited[partyOf(invitation.Name, invitation.Kind)] = invitation.Hash
	return nil
}

func (r *Registry) withdraw(name string, kind Kind) {
	hash := r.invited[partyOf(name, kind)]
	if invitation, found := r.Invitations[hash]; found && invitation.IsFor(name, kind) && !invitation.Used {
		invitation.Withdrawn = true
		r.Invitations[hash] = invitation
	}
}

func (r *Registry) useInvitation(hash proofs.Hash) (Invitation, error) {
	invitation, found := r.Invitations[hash]
	if !found || invitation.Used || invitation.Withdrawn {
		return invitation, errors.New("the record cites no open invitation")
	}
	invitation.Used = true
	r.Invitations[hash] = invitation
	return invitation, nil
}

// join adds an invited member with its first token and any identity key, or gives those to one that is there.
func (r *Registry) join(record Record, index uint64) error {
	invitation, err := r.useInvitation(record.Invited)
	if err != nil {
		return err
	}
	if invitation.Name != record.Member || invitation.Kind != record.Kind {
		return errors.New("the record cites another's invitation")
	}
	if invitation.NewIdentity {
		err = r.rejoin(invitation, record, index)
	} else {
		err = r.addMember(record)
	}
	if err != nil || len(record.Keys) == 0 {
		return err
	}
	if record.Kind != KindMember || len(record.Keys) > 1 || record.Keys[0].Role != receipts.RoleIdentity {
		return errors.New("only a member brings a key along, and only its identity key")
	}
	return r.addKeys(r.Members[record.Member], record.Keys, "")
}

func (r *Registry) rejoin(invitation Invitation, record Record, index uint64) error {
	member := r.Members[record.Member]
	if member == nil || member.Ended || member.IdentityKey() != invitation.Replaces {
		return fmt.Errorf("%q has changed since it was invited; ask the operator for a new invitation", record.Member)
	}
	if len(record.Keys) == 0 {
		return errors.New("this invitation is for taking a new identity key, and none was sent")
	}
	if member.HasIdentity() { // Whoever has the former key may have granted keys, and may have the tokens too.
		r.endAll(member, index)
		member.identity = proofs.Identity{}
	}
	return r.changeTokens(member, record)
}
