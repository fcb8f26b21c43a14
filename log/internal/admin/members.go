package admin

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"rlog/api"
	"rlog/api/registry"
	"rlog/log/internal/refusal"
	"rlog/proofs"
	"rlog/receipts"
)

// AddMember adds a member, with its first token.
func AddMember(member api.NewMember) Decision {
	return func(*State) (*Change, error) {
		kind := cmp.Or(member.Kind, registry.KindMember)
		change := &Change{Record: registry.Record{Type: registry.AddMember, Member: member.Name, Kind: kind}}
		change.issueToken()
		return change, nil
	}
}

// ChangeRights gives a member some rights, and takes others.
func ChangeRights(name string, wanted api.RightsChange) Decision {
	return func(s *State) (*Change, error) {
		denied := func(right registry.Right) bool { return slices.Contains(wanted.Deny, right) }
		if len(wanted.Allow)+len(wanted.Deny) == 0 || slices.ContainsFunc(wanted.Allow, denied) {
			return nil, badRequest("name some rights to allow or to deny, and none for both")
		}
		record := registry.Record{Type: registry.SetRights, Member: name}
		if member := s.Members[name]; member != nil {
			record.Rights = slices.Concat(slices.DeleteFunc(slices.Clone(member.Rights), denied), wanted.Allow)
			slices.Sort(record.Rights)
			record.Rights = slices.Compact(record.Rights)
		}
		return &Change{Record: record}, nil
	}
}

// AddKeys registers those of the keys that the member does not have yet.
func AddKeys(member string, wanted api.NewKeys) Decision {
	return func(s *State) (*Change, error) {
		if len(wanted.Keys) == 0 {
			return nil, badRequest(`no keys were given; send a JWK Set: {"keys": [...]}`)
		}
		record := registry.Record{Type: registry.AddKeys, Member: member, Label: wanted.Label}
		for _, key := range wanted.Keys {
			key.Role = cmp.Or(key.Role, receipts.RoleAgent)
			key.Ends = nil
			key.Grants = nil
			known := s.Key(key.Public.Hash())
			if known != nil && len(known.Ends) > 0 {
				return nil, badRequest("key %s is retired, and cannot come back; make a new key", key.Public)
			}
			if known == nil || known.Member != member || known.Role != key.Role {
				record.Keys = append(record.Keys, key)
			}
		}
		if len(record.Keys) == 0 {
			return nil, nil
		}
		if m := s.Members[member]; m != nil && m.HasIdentity() && !m.Ended {
			return nil, refusal.Errorf(api.CodeIdentityKey,
				"%q %v; the member runs rlog key add with --identity", member, registry.ErrHasIdentity)
		}
		return &Change{Record: record}, nil
	}
}

// RetireKeys ends a member's keys.
func RetireKeys(c Caller, member string, retirement api.Retirement) Decision {
	return func(s *State) (*Change, error) {
		if len(retirement.Keys) == 0 || isFuture(retirement.Compromised) {
			return nil, badRequest(
				"a retirement needs at least one key, and a time of compromise, if any, that is past")
		}
		record := registry.Record{Type: registry.RetireKey, Member: member, Compromised: retirement.Compromised.UTC()}
		for _, key := range retirement.Keys {
			record.Keys = append(record.Keys, receipts.Key{Public: key.Public})
		}
		record.ByMember = c.Name == member
		if m := s.Members[member]; m != nil && m.HasIdentity() {
			if err := s.checkRetirement(c, m, record.Keys); err != nil {
				return nil, err
			}
		}
		return &Change{Record: record}, nil
	}
}

func isFuture(t time.Time) bool { return t.After(time.Now().Add(time.Minute)) }

// checkRetirement leaves the end of a member's keys to its identity key for as long as that can sign one,
// since verifiers learn of ends from its chain alone. The operator can end the identity key itself.
func (s *State) checkRetirement(c Caller, member *registry.Member, keys []receipts.Key) error {
	identity := proofs.IdentityKey(member.Keys)
	isOther := func(key receipts.Key) bool { return key.Public != identity.Public }
	if c.IsOperator() && (identity == nil || s.Sealed || !slices.ContainsFunc(keys, isOther)) {
		return nil
	}
	return refusal.Errorf(api.CodeIdentityKey,
		"%q has an identity key, and only that ends its other keys; give it with --identity, or revoke the tokens "+
			"to stop a thief at once; only the operator ends the identity key itself", member.Name)
}

// AddIdentityEntry logs what a member's identity key has signed, unless that is done already.
func AddIdentityEntry(name string, wanted api.IdentityEntry) Decision {
	return func(s *State) (*Change, error) {
		member := s.Members[name]
		if member == nil || !member.HasIdentity() {
			return nil, badRequest("%q has no identity key; register one with rlog key add --role identity", name)
		}
		entry, err := member.Identity().Open(wanted.Receipt)
		if err != nil {
			return nil, badRequest("the entry is refused: %v", err)
		}
		isSame := func(logged registry.IdentityEntry) bool { return logged.Leaf == entry.Leaf }
		if slices.ContainsFunc(member.IdentityEntries(), isSame) {
			return nil, nil
		}
		if err := s.checkEntry(member, entry); err != nil {
			return nil, err
		}
		return &Change{Record: registry.Record{
			Type: registry.AddIdentityEntry, Member: name, Label: wanted.Label,
			Entry: registry.IdentityEntry{Receipt: wanted.Receipt, Leaf: entry.Leaf},
		}}, nil
	}
}

func (s *State) checkEntry(member *registry.Member, entry *proofs.IdentityEntry) error {
	if s.Sealed {
		return badRequest("the log is sealed, and takes no more entries; send it to its successor")
	}
	if isFuture(entry.Compromised) {
		return badRequest("a time of compromise must be past")
	}
	if entry.Act == proofs.ActEnd {
		key := s.Key(entry.Key.Public.Hash())
		if key == nil || key.Member != member.Name {
			return badRequest("key %s is not one of %q's", entry.Key.Public, member.Name)
		}
	}
	if err := member.Identity().Check(entry); err != nil {
		return badRequest("the entry is refused: %v", err)
	}
	return nil
}

// maxTokens bounds what one member can make the log hold and copy at each change.
const maxTokens = 1000

// ChangeTokens issues a token, revokes some, or both.
func ChangeTokens(c Caller, holder string, wanted api.TokenChange) Decision {
	return func(s *State) (*Change, error) {
		change := &Change{Record: registry.Record{Type: registry.RevokeTokens, Member: holder}}
		member := s.Members[holder]
		if member == nil {
			return change, nil // The registry says what is wrong.
		}
		all := wanted.Revoke == api.AllTokens
		replaced := c.token
		for _, token := range member.Tokens {
			named := len(wanted.Revoke) >= api.TokenIDLength && strings.HasPrefix(token.String(), wanted.Revoke)
			if all || named {
				change.Revoked = append(change.Revoked, token)
			}
			if named {
				replaced = token
			}
		}
		mayRevokeNone := wanted.Issue && (wanted.Revoke == "" || all)
		if len(change.Revoked) == 0 && !mayRevokeNone {
			return nil, badRequest("%q has no such token; rlog token list shows their ids", holder)
		}
		if !wanted.Issue {
			return change, nil
		}
		if !c.IsOperator() && len(member.Tokens)-len(change.Revoked) >= maxTokens {
			return nil, badRequest("%q has %d tokens; revoke some first", holder, len(member.Tokens))
		}
		var inherited registry.TokenTerms
		if wanted.Revoke != "" {
			inherited = member.TokenTerms[replaced]
		}
		change.Type = registry.IssueToken
		change.Scope = cmp.Or(wanted.Scope, inherited.Scope)
		change.Label = cmp.Or(wanted.Label, inherited.Label)
		change.issueToken()
		return change, nil
	}
}

// Seal makes the log take no more receipts.
func Seal(seal api.Seal) Decision {
	return func(s *State) (*Change, error) {
		if seal.Successor != "" {
			if _, err := seal.Successor.LogVerifier(); err != nil {
				return nil, badRequest("the successor: %v", err)
			}
			if seal.Successor.Name() == s.log.Name() {
				return nil, badRequest("the successor needs an origin of its own")
			}
		}
		return &Change{Record: registry.Record{Type: registry.Seal, Successor: seal.Successor}}, nil
	}
}
