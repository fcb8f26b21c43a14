// Package registry holds a log's own records, and the state that they add up to: its members, with
// their keys, tokens and holds, and its policy.
package registry

import (
	"errors"
	"fmt"
	"slices"

	"rlog/proofs"
	"rlog/receipts"
)

// A Kind says what the holder of a token is.
type Kind string

// The kinds of token holder.
const (
	KindMember   Kind = "member"
	KindAuditor  Kind = "auditor"
	KindOperator Kind = "operator"
	// KindWitness is only in invitations. A witness holds no token.
	KindWitness Kind = "witness"
)

// A Member is an organisation or person that the log knows.
type Member struct {
	Name   string  `json:"name"`
	Kind   Kind    `json:"kind"`
	Rights []Right `json:"rights,omitempty"`
	// Ended says that the membership is over, for good. What was logged before still counts.
	Ended     bool                          `json:"ended,omitzero"`
	Keys      []receipts.Key                `json:"keys"`
	KeyLabels map[receipts.PublicKey]string `json:"key_labels,omitempty"`
	// Auditors may read the member's kept receipts.
	Auditors []string `json:"auditors,omitempty"`
	// Tokens holds the SHA-256 of each of its tokens that works.
	Tokens     []proofs.Hash              `json:"tokens,omitempty"`
	TokenTerms map[proofs.Hash]TokenTerms `json:"token_terms,omitempty"`
	// Nothing of the member's is erased within RetentionDays of being witnessed, or under a hold.
	RetentionDays uint32 `json:"retention_days,omitzero"`
	Holds         []Hold `json:"holds,omitempty"`

	identity        proofs.Identity
	identityEntries []IdentityEntry
}

// A Registry is the state that a log's records add up to.
type Registry struct {
	Members map[string]*Member
	// Invitations holds all that were ever made, by their hashes.
	Invitations map[proofs.Hash]Invitation
	Policy      *proofs.Policy
	Custom      bool
	Past        []proofs.PastPolicy
	// Sealed says that the log takes no more receipts. Successor may name the log that does.
	Sealed    bool
	Successor proofs.VKey
	// Partial says that records about other members were withheld, so an auditor may be unknown.
	Partial bool

	origin   string
	adminKey proofs.Hash
	keys     map[proofs.Hash]keySlot
	tokens   map[proofs.Hash]string
	// invited has each party's newest invitation.
	invited map[party]proofs.Hash
}

// New returns the state of a log before its first record.
func New(log proofs.VKey, adminKey receipts.PublicKey) (*Registry, error) {
	policy, err := proofs.DefaultPolicy(log, nil)
	return &Registry{
		Members:     map[string]*Member{},
		Invitations: map[proofs.Hash]Invitation{},
		Policy:      policy,
		origin:      log.Name(),
		adminKey:    adminKey.Hash(),
		keys:        map[proofs.Hash]keySlot{},
		tokens:      map[proofs.Hash]string{},
		invited:     map[party]proofs.Hash{},
	}, err
}

// Apply carries out the record that stands at index. After an error the registry must be discarded.
func (r *Registry) Apply(record Record, index uint64) error {
	if err := checkLabel(record.Label); err != nil {
		return err
	}
	switch record.Type {
	case AddMember:
		return r.addMember(record)
	case Invite:
		return r.invite(record.Invitation)
	case Withdraw:
		r.withdraw(record.Invitation.Name, record.Invitation.Kind)
		return nil
	case Join:
		return r.join(record, index)
	case SetPolicy:
		return r.setPolicy(record)
	case Seal:
		if r.Sealed {
			return errors.New("the log is sealed already")
		}
		r.Sealed = true
		r.Successor = record.Successor
		return nil
	}
	member := r.Members[record.Member]
	if member == nil {
		return fmt.Errorf("the log has no member %q; add it with rlog member add", record.Member)
	}
	return r.changeMember(member, record, index)
}

// onlyForMembers lists the changes that end with a membership. Its receipts may still be held or erased, and
// a key's compromise may come to light later.
var onlyForMembers = []Type{IssueToken, AddKeys, AddIdentityEntry, SetRights, EndMember}

func (r *Registry) changeMember(member *Member, record Record, index uint64) error {
	if member.Ended && slices.Contains(onlyForMembers, record.Type) {
		return fmt.Errorf("the membership of %q has ended; it can come back only under another name", member.Name)
	}
	switch record.Type {
	case IssueToken, RevokeTokens:
		return r.changeTokens(member, record)
	case SetRights:
		return member.setRights(record.Rights)
	case EndMember:
		r.endAll(member, index)
		r.withdraw(member.Name, member.Kind)
		member.Rights = nil
		member.Ended = true
		return nil
	}
	if member.Kind != KindMember {
		return fmt.Errorf("%q is an %s, and has no keys or receipts of its own", member.Name, member.Kind)
	}
	switch record.Type {
	case AddKeys:
		return r.addKeys(member, record.Keys, record.Label)
	case AddIdentityEntry:
		return r.addIdentityEntry(member, record, index)
	case RetireKey:
		return r.retireKeys(member, record, index)
	case GrantAuditor, RevokeAuditor:
		return r.setGrant(member, record)
	case SetRetention:
		member.RetentionDays = record.RetentionDays
		return nil
	case PlaceHold, ReleaseHold:
		return member.changeHolds(record)
	case Erase, EraseValues:
		return nil
	}
	return fmt.Errorf("the record type %q is not known to this rlog; a newer one may know it", record.Type)
}

func (r *Registry) addMember(record Record) error {
	if r.Members[record.Member] != nil {
		return fmt.Errorf("the log has a member %q already; choose another name", record.Member)
	}
	rights, known := firstRights[record.Kind]
	if !known {
		return fmt.Errorf("%q is not a kind of member", record.Kind)
	}
	if err := proofs.CheckMemberName(record.Member); err != nil {
		return err
	}
	r.Members[record.Member] = &Member{Name: record.Member, Kind: record.Kind, Rights: rights}
	return r.changeTokens(r.Members[record.Member], record)
}

func (m *Member) changeHolds(record Record) error {
	name := record.Hold.Name
	switch i := slices.IndexFunc(m.Holds, func(h Hold) bool { return h.Name == name }); {
	case record.Type == ReleaseHold && i < 0:
		return fmt.Errorf("%q has no hold %q; rlog member list shows its holds", m.Name, name)
	case record.Type == ReleaseHold:
		m.Holds = slices.Delete(m.Holds, i, i+1)
	case i >= 0:
		return fmt.Errorf("%q has a hold %q already; choose another name", m.Name, name)
	case proofs.CheckMemberName(name) != nil:
		return fmt.Errorf(
			"%q cannot be a hold's name: use up to 64 lower-case letters, digits, dots, hyphens and underscores", name)
	default:
		m.Holds = append(m.Holds, record.Hold)
	}
	return nil
}

func (r *Registry) setGrant(member *Member, record Record) error {
	auditor := r.Members[record.Auditor]
	if !r.Partial && (auditor == nil || auditor.Kind != KindAuditor) {
		return fmt.Errorf("the log has no auditor %q; the operator adds one with rlog member add --auditor",
			record.Auditor)
	}
	member.Auditors = slices.DeleteFunc(member.Auditors, func(name string) bool { return name == record.Auditor })
	if record.Type == GrantAuditor {
		member.Auditors = append(member.Auditors, record.Auditor)
	}
	return nil
}

func (r *Registry) setPolicy(record Record) error {
	if record.Policy == nil {
		return errors.New("the record holds no policy")
	}
	if record.Invited != (proofs.Hash{}) {
		if _, err := r.useInvitation(record.Invited); err != nil {
			return err
		}
	}
	if record.Closes.Size > 0 {
		r.Past = append(r.Past, proofs.PastPolicy{Origin: r.origin, Last: record.Closes, Policy: r.Policy})
	}
	r.Policy = record.Policy
	r.Custom = record.Custom
	return nil
}
