package client

import (
	"context"
	"errors"
	"fmt"
	"time"

	"rlog/api"
	"rlog/proofs"
	"rlog/receipts"
)

// A KeyEditor adds and ends one member's keys: by grants and ends if it has the member's identity key, and
// otherwise on the strength of the token.
type KeyEditor struct {
	Log    *Log
	Member string
	// Identity may be nil.
	Identity *receipts.PrivateKey
}

// A NewKey is a key to be added. A grant needs the key's consent, and so Private or Request.
type NewKey struct {
	Public  receipts.Key
	Private *receipts.PrivateKey
	Request *proofs.GrantRequest
}

// Key returns the key's public half.
func (k NewKey) Key() receipts.Key {
	switch {
	case k.Private != nil:
		return k.Private.Public()
	case k.Request != nil:
		return k.Request.Key
	}
	return k.Public
}

// Add gives the member a key in a role, unless it has the key already.
func (e KeyEditor) Add(ctx context.Context, key NewKey, role receipts.Role, label string) error {
	return e.add(ctx, key, role, label, receipts.PublicKey{})
}

// BeginRotation is Add for a key that takes the role of an old one, and replaces it. End the old key once
// RotationNotice has passed. It may be called again until then.
func (e KeyEditor) BeginRotation(ctx context.Context, old receipts.PublicKey, next NewKey, label string) error {
	former, err := e.Find(ctx, old)
	if err != nil {
		return err
	}
	if former == nil || len(former.Ends) > 0 || old == next.Key().Public || former.Role == receipts.RoleIdentity {
		return fmt.Errorf("the old key must be an agent or approver key that %q has in use, and the new one another; "+
			"rlog key list shows them", e.Member)
	}
	return e.add(ctx, next, former.Role, label, old)
}

// Find returns one of the member's keys as the log lists it, or nil.
func (e KeyEditor) Find(ctx context.Context, public receipts.PublicKey) (*receipts.Key, error) {
	keys, err := e.Log.Keys(ctx)
	if err != nil {
		return nil, err
	}
	return MemberKeys{Keys: keys.ByMember()[e.Member]}.Find(public), nil
}

func (e KeyEditor) add(
	ctx context.Context, key NewKey, role receipts.Role, label string, replaces receipts.PublicKey,
) error {
	if e.Identity == nil {
		public := key.Key()
		public.Role = role
		public.Replaces = replaces
		_, err := e.Log.AddLabelledKeys(ctx, e.Member, api.NewKeys{Keys: []receipts.Key{public}, Label: label})
		return err
	}
	identity, err := e.Log.Identity(ctx, e.Member)
	if err != nil {
		return err
	}
	known := MemberKeys{Keys: identity.Keys}.Find(key.Key().Public)
	if known != nil && len(known.Grants) > 0 && len(known.Ends) == 0 && known.Role == role {
		return nil
	}
	request, err := key.consent(identity, role)
	if err != nil {
		return err
	}
	request.Key.Replaces = replaces
	return e.Log.ChangeKeys(ctx, e.Member, e.Identity, request.Grant(), label)
}

func (k NewKey) consent(identity proofs.Identity, role receipts.Role) (proofs.GrantRequest, error) {
	switch {
	case k.Private != nil:
		return identity.Request(k.Private, role)
	case k.Request == nil:
		return proofs.GrantRequest{}, errors.New(
			"a key must consent to its grant; give its private file, or the request that its holder has made")
	case k.Request.Key.RoleOrAgent() != role:
		return proofs.GrantRequest{}, fmt.Errorf("the key asks for the role %s, not %s", k.Request.Key.RoleOrAgent(),
			role)
	}
	return *k.Request, nil
}

// End ends keys of the member. If compromised is set, only what was witnessed before then stays valid.
func (e KeyEditor) End(ctx context.Context, keys []receipts.Key, compromised time.Time) (*api.Changed, error) {
	if e.Identity == nil {
		return e.Log.RetireKeys(ctx, e.Member, api.Retirement{Keys: keys, Compromised: compromised})
	}
	for _, key := range keys {
		if err := e.signEnd(ctx, key.Public, compromised); err != nil {
			return nil, err
		}
	}
	return &api.Changed{}, nil
}

func (e KeyEditor) signEnd(ctx context.Context, public receipts.PublicKey, compromised time.Time) error {
	key, err := e.Find(ctx, public)
	if err != nil {
		return err
	}
	if key == nil {
		return fmt.Errorf("key %s is not one of %q's; rlog key list shows them", public, e.Member)
	}
	if compromised.IsZero() && len(key.Ends) > 0 {
		return fmt.Errorf("key %s is retired already", public)
	}
	return e.Log.ChangeKeys(ctx, e.Member, e.Identity, proofs.EndKey(*key, compromised), "")
}
