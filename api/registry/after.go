package registry

import (
	"iter"
	"maps"
	"slices"

	"rlog/proofs"
)

// After applies records, each with its index, to a copy, and leaves the registry as it is for those who are
// reading it. The two share whatever the records do not change, so Apply must not be called on either again.
func (r *Registry) After(records iter.Seq2[uint64, Record]) (*Registry, error) {
	next := successor{Registry: *r, ownsMember: map[string]bool{}}
	next.Members = maps.Clone(r.Members)
	next.Past = slices.Clip(r.Past)
	for index, record := range records {
		next.unshare(record)
		if err := next.Apply(record, index); err != nil {
			return nil, err
		}
	}
	return new(next.Registry), nil
}

// A successor copies each part of a registry once, before its first change.
type successor struct {
	Registry
	ownsKeys, ownsTokens, ownsInvitations bool
	ownsMember                            map[string]bool
}

func (s *successor) unshare(record Record) {
	ends := record.Type == EndMember
	if !s.ownsKeys && (len(record.Keys) > 0 || record.Type == AddIdentityEntry) {
		s.keys = maps.Clone(s.keys)
		s.ownsKeys = true
	}
	if !s.ownsTokens && (record.Token != (proofs.Hash{}) || len(record.Revoked) > 0 || record.Type == Join || ends) {
		s.tokens = maps.Clone(s.tokens)
		s.ownsTokens = true
	}
	invites := record.Type == Invite || record.Type == Withdraw || record.Invited != (proofs.Hash{})
	if !s.ownsInvitations && (invites || ends) {
		s.Invitations = maps.Clone(s.Invitations)
		s.invited = maps.Clone(s.invited)
		s.ownsInvitations = true
	}
	if member := s.Members[record.Member]; member != nil && !s.ownsMember[record.Member] {
		s.Members[record.Member] = member.clone()
		s.ownsMember[record.Member] = true
	}
}

func (m *Member) clone() *Member {
	clone := *m
	clone.Keys = slices.Clone(m.Keys)
	clone.KeyLabels = maps.Clone(m.KeyLabels)
	clone.Auditors = slices.Clone(m.Auditors)
	clone.Tokens = slices.Clone(m.Tokens)
	clone.TokenTerms = maps.Clone(m.TokenTerms)
	clone.Holds = slices.Clone(m.Holds)
	clone.identityEntries = slices.Clip(m.identityEntries)
	return &clone
}
