package log

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"rlog/api"
	"rlog/api/registry"
	"rlog/receipts"
)

func (l *Log) addMember(ctx context.Context, member api.NewMember) (*api.Changed, error) {
	return l.enact(ctx, func(*roster) (*act, error) {
		kind := cmp.Or(member.Kind, registry.KindMember)
		record := registry.Record{Type: registry.AddMember, Member: member.Name, Kind: kind}
		return &act{Record: record, token: newToken()}, nil
	})
}

func (l *Log) addKeys(ctx context.Context, member string, keys []receipts.Key) (*api.Changed, error) {
	return l.enact(ctx, func(r *roster) (*act, error) {
		if len(keys) == 0 {
			return nil, errors.New(`no keys were given; send a JWK Set: {"keys": [...]}`)
		}
		record := registry.Record{Type: registry.AddKeys, Member: member}
		for _, key := range keys {
			key.Role, key.Ends = cmp.Or(key.Role, receipts.RoleAgent), nil
			known := r.Key(key.Public.Hash())
			if known != nil && len(known.Ends) > 0 {
				return nil, fmt.Errorf("key %s is retired, and cannot come back; make a new key", key.Public)
			} else if known == nil || known.Member != member || known.Role != key.Role {
				record.Keys = append(record.Keys, key)
			}
		}
		if len(record.Keys) == 0 {
			return nil, nil
		}
		return &act{Record: record}, nil
	})
}

func (l *Log) retireKeys(ctx context.Context, member string, retirement api.Retirement) (*api.Changed, error) {
	return l.enact(ctx, func(*roster) (*act, error) {
		if len(retirement.Keys) == 0 || retirement.Compromised.After(time.Now().Add(time.Minute)) {
			return nil, errors.New("a retirement needs at least one key, and a time of compromise, if any, that is past")
		}
		record := registry.Record{Type: registry.RetireKey, Member: member, Compromised: retirement.Compromised.UTC()}
		for _, key := range retirement.Keys {
			record.Keys = append(record.Keys, receipts.Key{Public: key.Public})
		}
		return &act{Record: record}, nil
	})
}

func (l *Log) setGrant(ctx context.Context, member, auditor string, granted bool) (*api.Changed, error) {
	return l.enact(ctx, func(*roster) (*act, error) {
		record := registry.Record{Type: registry.RevokeAuditor, Member: member, Auditor: auditor}
		if granted {
			record.Type = registry.GrantAuditor
		}
		return &act{Record: record}, nil
	})
}

// record carries out an act that needs no deciding.
func (l *Log) record(ctx context.Context, record registry.Record) (*api.Changed, error) {
	return l.enact(ctx, func(*roster) (*act, error) { return &act{Record: record}, nil })
}

func (l *Log) changeTokens(ctx context.Context, holder string, change api.TokenChange) (*api.Changed, error) {
	return l.enact(ctx, func(r *roster) (*act, error) {
		a := &act{Record: registry.Record{Type: registry.RevokeTokens, Member: holder}}
		if change.Issue {
			a.Type, a.token = registry.IssueToken, newToken()
		}
		member := r.Members[holder]
		if member == nil {
			return a, nil // The roster says what is wrong.
		}
		for _, token := range member.Tokens {
			if change.Revoke == api.AllTokens || (len(change.Revoke) >= api.TokenIDLength && strings.HasPrefix(token.String(), change.Revoke)) {
				a.Revoked = append(a.Revoked, token)
			}
		}
		if len(a.Revoked) == 0 && (!change.Issue || (change.Revoke != "" && change.Revoke != api.AllTokens)) {
			return nil, fmt.Errorf("%q has no such token; rlog token list shows their ids", holder)
		}
		return a, nil
	})
}

func (l *Log) seal(ctx context.Context, seal api.Seal) (*api.Changed, error) {
	if seal.Successor != "" {
		if _, err := seal.Successor.LogVerifier(); err != nil {
			return nil, refusef(api.CodeBadRequest, "the successor: %v", err)
		} else if seal.Successor.Name() == l.origin() {
			return nil, refusef(api.CodeBadRequest, "the successor needs an origin of its own")
		}
	}
	return l.record(ctx, registry.Record{Type: registry.Seal, Successor: seal.Successor})
}

// keySet returns the keys that a member may sign with now. Other programs know nothing of a
// key's end, so a retired key must not be in it.
func (l *Log) keySet(name string) (receipts.KeySet, error) {
	var set receipts.KeySet
	member := l.roster.Load().Members[name]
	if member == nil || member.Kind != registry.KindMember {
		return set, refusef(api.CodeNotFound, "the log has no member %q", name)
	}
	for _, key := range member.Keys {
		if len(key.Ends) == 0 {
			set.Keys = append(set.Keys, key)
		}
	}
	return set, nil
}
