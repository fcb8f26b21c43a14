package client

import (
	"context"
	"slices"
	"time"

	"rlog/proofs"
	"rlog/receipts"
)

// RotationNotice is the time that a recorder needs to learn of a rotation, and to log its last
// receipts under the old key.
const RotationNotice = 5 * time.Second

// BeginRotation registers next in the role of a member's old key, and as its replacement. Retire
// the old key once RotationNotice has passed. It may be called again until then.
func (l *Log) BeginRotation(ctx context.Context, member string, old receipts.PublicKey, next receipts.Key) error {
	return KeyEditor{Log: l, Member: member}.BeginRotation(ctx, old, NewKey{Public: next}, "")
}

// MemberKeys are one member's keys, ended or not, as a log lists them.
type MemberKeys struct {
	Member string
	Keys   []receipts.Key
	// Others are the other members' keys when these last changed.
	Others []receipts.PublicKey
}

// Find returns nil for a key that is not the member's.
func (m MemberKeys) Find(public receipts.PublicKey) *receipts.Key {
	return m.first(func(key receipts.Key) bool { return key.Public == public })
}

// Replacing returns the key in use that was registered to replace old, or nil.
func (m MemberKeys) Replacing(old receipts.PublicKey) *receipts.Key {
	return m.first(func(key receipts.Key) bool { return key.Replaces == old && len(key.Ends) == 0 })
}

func (m MemberKeys) first(match func(receipts.Key) bool) *receipts.Key {
	i := slices.IndexFunc(m.Keys, match)
	if i < 0 {
		return nil
	}
	return &m.Keys[i]
}

// UpdateMemberKeys makes known the keys of the member that has own or, if none has, of the caller.
// It is cheap while they stay the same, however many members the log has.
func (l *Log) UpdateMemberKeys(ctx context.Context, own receipts.PublicKey, known *MemberKeys) error {
	if proofs.CheckMemberName(known.Member) == nil {
		inUse, err := fetch[receipts.KeySet](ctx, l, get("v1/members/"+known.Member+"/jwks.json", nil))
		if err != nil {
			return err
		}
		unlisted := func(key receipts.Key) bool { return len(key.Ends) > 0 || key.Role == receipts.RoleIdentity }
		before := slices.DeleteFunc(slices.Clone(known.Keys), unlisted)
		if slices.EqualFunc(before, inUse.Keys, func(a, b receipts.Key) bool { return a.Public == b.Public }) {
			return nil
		}
	}
	keys, err := l.Keys(ctx)
	if err != nil {
		return err
	}
	members := keys.ByMember()
	*known = MemberKeys{}
	if _, isMember := members[keys.You]; isMember {
		known.Member = keys.You
	}
	for name, keys := range members {
		if (MemberKeys{Keys: keys}).Find(own) != nil {
			known.Member = name
		}
	}
	known.Keys = members[known.Member]
	delete(members, known.Member)
	for _, keys := range members {
		for _, key := range keys {
			known.Others = append(known.Others, key.Public)
		}
	}
	return nil
}
