package admin

import (
	"crypto/rand"
	"crypto/sha256"
	"maps"
	"slices"

	"rlog/api"
	"rlog/api/registry"
	"rlog/log/internal/refusal"
	"rlog/proofs"
	"rlog/receipts"
)

// The prefix lets scanners for leaked secrets recognise a token.
func newToken() string { return "rlog_" + rand.Text() + rand.Text() }

// A token has too much entropy to be guessed, so a plain hash is enough to store it.
func hashToken(token string) proofs.Hash { return sha256.Sum256([]byte(token)) }

// A Caller is whoever a request comes from. The zero value is a stranger.
type Caller struct {
	registry.Member
	// Owner is true for the owner of the log's directory, who can read its files anyway.
	Owner bool
}

// Identify returns the holder of a token.
func (s *State) Identify(token string) (Caller, error) {
	member := s.TokenHolder(hashToken(token))
	if member == nil {
		return Caller{}, refusal.Errorf(api.CodeUnauthorized,
			"the log does not know this token, or it is revoked; ask the operator for one")
	}
	return Caller{Member: *member}, nil
}

// IsOperator reports whether the caller may administer the log.
func (c Caller) IsOperator() bool { return c.Owner || c.Kind == registry.KindOperator }

// Reads reports whether the caller may read a member's kept receipts.
func (c Caller) Reads(member *registry.Member) bool {
	if member == nil || member.Kind != registry.KindMember {
		return false
	}
	return c.Owner || c.Name == member.Name || slices.Contains(member.Auditors, c.Name)
}

// Sees reports whether the caller may read one of the log's records. An audit needs them all. For a
// member, another's holds, auditors, tokens and erasures are none of its business.
func (c Caller) Sees(record registry.Record) bool {
	return c.IsOperator() || c.Kind == registry.KindAuditor || record.Member == "" || record.Member == c.Name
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
		if !c.IsOperator() && c.Name != name {
			member = registry.Member{Name: name, Kind: member.Kind, Keys: member.Keys}
		}
		if member.Kind == registry.KindMember || c.IsOperator() || c.Name == name {
			keys.Members = append(keys.Members, member)
		}
	}
	return keys
}

// KeySet returns the keys that a member may sign with now. Other programs know nothing of a
// key's end, so a retired key must not be in it.
func (s *State) KeySet(name string) (receipts.KeySet, error) {
	var set receipts.KeySet
	member := s.Members[name]
	if member == nil || member.Kind != registry.KindMember {
		return set, refusal.Errorf(api.CodeNotFound, "the log has no member %q", name)
	}
	for _, key := range member.Keys {
		if len(key.Ends) == 0 {
			set.Keys = append(set.Keys, key)
		}
	}
	return set, nil
}
