package log

import (
	"crypto/rand"
	"crypto/sha256"
	"maps"
	"slices"

	"rlog/api"
	"rlog/api/registry"
	"rlog/proofs"
)

// The prefix lets scanners for leaked secrets recognise a token.
func newToken() string { return "rlog_" + rand.Text() + rand.Text() }

// A token has too much entropy to be guessed, so a plain hash is enough to store it.
func hashToken(token string) proofs.Hash { return sha256.Sum256([]byte(token)) }

// A caller is whoever a request comes from. The zero value is a stranger.
type caller struct {
	registry.Member
	// owner is true for the owner of the log's directory, who can read its files anyway.
	owner bool
}

func (l *Log) identify(token string) (caller, error) {
	if member := l.roster.Load().TokenHolder(hashToken(token)); member != nil {
		return caller{Member: *member}, nil
	}
	return caller{}, refusef(api.CodeUnauthorized, "the log does not know this token, or it is revoked; ask the operator for one")
}

// An access is a rule for who may use a route.
type access struct {
	allows func(caller) bool
	who    string
}

var (
	anyone    = access{func(caller) bool { return true }, "anyone"}
	anyToken  = access{func(c caller) bool { return c.owner || c.Name != "" }, "the holder of a token"}
	members   = access{func(c caller) bool { return c.owner || c.Kind == registry.KindMember }, "a member"}
	operators = access{caller.isOperator, "the operator"}
	owners    = access{func(c caller) bool { return c.owner }, "the owner of the log's directory"}
)

func (c caller) isOperator() bool { return c.owner || c.Kind == registry.KindOperator }

func (a access) check(c caller) error {
	switch {
	case a.allows(c):
		return nil
	case c.Name == "":
		return refusef(api.CodeUnauthorized, "this needs a token, as Authorization: Bearer TOKEN")
	}
	return refusef(api.CodeForbidden, "only %s may do this, and the token is that of the %s %q", a.who, c.Kind, c.Name)
}

// reads reports whether the caller may read a member's kept receipts.
func (c caller) reads(member *registry.Member) bool {
	return member != nil && member.Kind == registry.KindMember && (c.owner || c.Name == member.Name || slices.Contains(member.Auditors, c.Name))
}

// sees reports whether the caller may read one of the log's records. An audit needs them all. For a
// member, another's holds, auditors, tokens and erasures are none of its business.
func (c caller) sees(record registry.Record) bool {
	return c.isOperator() || c.Kind == registry.KindAuditor || record.Member == "" || record.Member == c.Name
}

func (l *Log) listKeys(c caller) *api.Keys {
	roster, keys := l.roster.Load(), &api.Keys{You: c.Name}
	for _, name := range slices.Sorted(maps.Keys(roster.Members)) {
		member := *roster.Members[name]
		if c.reads(&member) {
			keys.Readable = append(keys.Readable, name)
		}
		// Who audits whom, and what is on hold, is no other member's business.
		if !c.isOperator() && c.Name != name {
			member = registry.Member{Name: name, Kind: member.Kind, Keys: member.Keys}
		}
		if member.Kind == registry.KindMember || c.isOperator() || c.Name == name {
			keys.Members = append(keys.Members, member)
		}
	}
	return keys
}
