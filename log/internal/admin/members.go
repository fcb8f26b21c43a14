package admin

import (
	"cmp"
	"strings"
	"time"

	"rlog/api"
	"rlog/api/registry"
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

// AddKeys registers those of the keys that the member does not have yet.
func AddKeys(member string, keys []receipts.Key) Decision {
	return func(s *State) (*Change, error) {
		if len(keys) == 0 {
			return nil, badRequest(`no keys were given; send a JWK Set: {"keys": [...]}`)
		}
		record := registry.Record{Type: registry.AddKeys, Member: member}
		for _, key := range keys {
			key.Role = cmp.Or(key.Role, receipts.RoleAgent)
			key.Ends = nil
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
		return &Change{Record: record}, nil
	}
}

// RetireKeys ends a member's keys.
func RetireKeys(member string, retirement api.Retirement) Decision {
	return func(*State) (*Change, error) {
		if len(retirement.Keys) == 0 || retirement.Compromised.After(time.Now().Add(time.Minute)) {
			return nil, badRequest(
				"a retirement needs at least one key, and a time of compromise, if any, that is past")
		}
		record := registry.Record{Type: registry.RetireKey, Member: member, Compromised: retirement.Compromised.UTC()}
		for _, key := range retirement.Keys {
			record.Keys = append(record.Keys, receipts.Key{Public: key.Public})
		}
		return &Change{Record: record}, nil
	}
}

// ChangeTokens issues a token, revokes some, or both.
func ChangeTokens(holder string, wanted api.TokenChange) Decision {
	return func(s *State) (*Change, error) {
		change := &Change{Record: registry.Record{Type: registry.RevokeTokens, Member: holder}}
		if wanted.Issue {
			change.Type = registry.IssueToken
			change.issueToken()
		}
		member := s.Members[holder]
		if member == nil {
			return change, nil // The registry says what is wrong.
		}
		all := wanted.Revoke == api.AllTokens
		for _, token := range member.Tokens {
			named := len(wanted.Revoke) >= api.TokenIDLength && strings.HasPrefix(token.String(), wanted.Revoke)
			if all || named {
				change.Revoked = append(change.Revoked, token)
			}
		}
		mayRevokeNone := wanted.Issue && (wanted.Revoke == "" || all)
		if len(change.Revoked) == 0 && !mayRevokeNone {
			return nil, badRequest("%q has no such token; rlog token list shows their ids", holder)
		}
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
