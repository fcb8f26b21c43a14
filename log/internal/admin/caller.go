package admin

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"rlog/api"
	"rlog/api/registry"
	"rlog/log/internal/refusal"
	"rlog/proofs"
	"rlog/receipts"
)

// A Caller is whoever a request comes from. The zero value is a stranger.
type Caller struct {
	registry.Member
	Scope registry.Scope
	// Owner is true for the owner of the log's directory, who can read its files anyway.
	Owner bool
	// Invitation is set, and nothing else, for one who shows an invitation in place of a token.
	Invitation *registry.Invitation

	token proofs.Hash
}

var errUnknownToken = refusal.Errorf(api.CodeUnauthorized,
	"the log does not know this token, or it is revoked; ask the operator for one")

// Identify returns the holder of a token, or of an invitation that can be used.
func (s *State) Identify(token string) (Caller, error) {
	hash := api.HashToken(token)
	if strings.HasPrefix(token, api.InvitationPrefix) {
		invitation, err := s.openInvitation(hash)
		return Caller{Invitation: invitation}, err
	}
	member := s.TokenHolder(hash)
	if member == nil {
		return Caller{}, errUnknownToken
	}
	return Caller{Member: *member, Scope: member.TermsOf(hash).Scope, token: hash}, nil
}

// Confirm refuses a caller who was identified in an earlier state, and has lost its token or a right since.
func (s *State) Confirm(c Caller) error {
	if c.Invitation != nil {
		_, err := s.openInvitation(c.Invitation.Hash)
		return err
	}
	if c.Owner {
		return nil
	}
	member := s.TokenHolder(c.token)
	if member == nil {
		return errUnknownToken
	}
	if slices.ContainsFunc(c.Rights, func(right registry.Right) bool { return !member.Has(right) }) {
		return refusal.Errorf(api.CodeUnavailable, "your rights have just changed; send this again")
	}
	return nil
}

// MayRead reports whether the caller has a token that is for more than adding receipts.
func (c Caller) MayRead() bool { return c.Owner || (c.Name != "" && c.Scope != registry.ScopeAdd) }

// IsOperator reports whether the caller may administer the log. Where that right was given later, it
// does not reach the tokens that were handed out for less.
func (c Caller) IsOperator() bool {
	reaches := c.Scope == registry.ScopeAdmin || (c.Kind == registry.KindOperator && c.MayRead())
	return c.Owner || (reaches && c.Has(registry.RightOperate))
}

// Manages reports whether the caller may change a member's keys and tokens.
func (c Caller) Manages(member string) bool {
	return c.IsOperator() || (c.Name == member && c.Scope == registry.ScopeAdmin)
}

// Need refuses a caller whom the operator has not given a right.
func (c Caller) Need(right registry.Right) error {
	if c.Owner || c.Has(right) {
		return nil
	}
	return refusal.Errorf(api.CodeForbidden,
		"%q does not have the right %q; ask the operator, who gives it with rlog member rights", c.Name, right)
}

// Reads reports whether the caller may read a member's kept receipts.
func (c Caller) Reads(member *registry.Member) bool {
	if member == nil || member.Kind != registry.KindMember || !c.MayRead() {
		return false
	}
	return c.Owner || c.Name == member.Name || slices.Contains(member.Auditors, c.Name)
}

// Sees reports whether the caller may read one of the log's records. An audit needs them all. For a
// member, another's holds, auditors, tokens and erasures are none of its business.
func (c Caller) Sees(record registry.Record) bool {
	return c.IsOperator() || c.Has(registry.RightAudit) || record.Member == "" || record.Member == c.Name
}

// ListKeys returns as much of the registry as the caller may see.
func (s *State) ListKeys(c Caller) *api.Keys {
	keys := &api.Keys{You: c.Name}
	for _, name := range slices.Sorted(maps.Keys(s.Members)) {
		member := *s.Members[name]
		if c.Reads(&member) {
			keys.Readable = append(keys.Readable, name)
		}
		// Who audits whom, and what is on hold, is no other member's business.
		if !c.IsOperator() && (c.Name != name || !c.MayRead()) {
			member = registry.Member{Name: name, Kind: member.Kind, Ended: member.Ended, Keys: member.Keys}
		}
		if member.Kind == registry.KindMember || c.IsOperator() || c.Name == name {
			keys.Members = append(keys.Members, member)
		}
	}
	if c.IsOperator() {
		keys.Invitations = s.openInvitations()
	}
	return keys
}

func (s *State) openInvitations() []registry.Invitation {
	now := time.Now()
	open := slices.DeleteFunc(slices.Collect(maps.Values(s.Invitations)),
		func(i registry.Invitation) bool { return !i.Open(now) })
	slices.SortFunc(open, func(a, b registry.Invitation) int {
		return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Name, b.Name))
	})
	return open
}

// KeySet returns the keys that a member may sign with now. Other programs know nothing of a
// key's end or role, so neither a retired key nor an identity key must be in it.
func (s *State) KeySet(name string) (receipts.KeySet, error) {
	var set receipts.KeySet
	member := s.Members[name]
	if member == nil || member.Kind != registry.KindMember {
		return set, refusal.Errorf(api.CodeNotFound, "the log has no member %q", name)
	}
	for _, key := range member.Keys {
		if len(key.Ends) == 0 && key.Role != receipts.RoleIdentity {
			set.Keys = append(set.Keys, key)
		}
	}
	return set, nil
}
