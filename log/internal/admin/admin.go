// Package admin decides a log's own changes: to members, keys, tokens, policy, retention and erasure.
//
// Each request becomes a [Decision], from the [State] to a [Change]. A [Chain] signs the change's record,
// and gives the next State. Nothing here locks or writes: the log does both.
package admin

import (
	"sync"

	"rlog/api"
	"rlog/api/registry"
	"rlog/log/internal/refusal"
	"rlog/proofs"
	"rlog/receipts"
	"rlog/storage"
)

// A State is what a log's records add up to. It is replaced, never changed.
type State struct {
	*registry.Registry
	log      proofs.VKey
	keyrings sync.Map // member's name, or "" for all, to *receipts.Keyring
}

// Keyring returns a member's keys or, for "", everyone's.
func (s *State) Keyring(member string) (*receipts.Keyring, error) {
	if ring, found := s.keyrings.Load(member); found {
		return ring.(*receipts.Keyring), nil
	}
	var keys []receipts.Key
	for name, m := range s.Members {
		if member == "" || member == name {
			keys = append(keys, m.Keys...)
		}
	}
	ring, err := receipts.NewKeyring(keys...)
	if err == nil {
		s.keyrings.Store(member, ring)
	}
	return ring, err
}

// PastUntil returns the size up to which heads belong to past policies.
func (s *State) PastUntil() uint64 {
	if len(s.Past) == 0 {
		return 0
	}
	return s.Past[len(s.Past)-1].Last.Size
}

// after returns the state once the records, which follow its own, are in force.
func (s *State) after(records ...Link) (*State, error) {
	next, err := s.After(func(yield func(uint64, registry.Record) bool) {
		for _, link := range records {
			if !yield(link.Index, link.Record) {
				return
			}
		}
	})
	if err != nil {
		return nil, err
	}
	return &State{Registry: next, log: s.log}, nil
}

// A Change is a record to be made, with what goes along with it.
type Change struct {
	registry.Record
	// NewToken, if set, is for the caller. The record holds only its hash.
	NewToken string
	// NewInvitation, if set, is for the caller too.
	NewInvitation *api.Invitation
	// Erase lists the kept receipts that go when the record is stored.
	Erase []storage.Erasure
}

func (c *Change) issueToken() {
	c.NewToken = api.NewToken()
	c.Token = api.HashToken(c.NewToken)
}

// A Decision works out a request's change from the state that it is made to. The change is nil if
// there is nothing to do. A Decision need not check what the registry will refuse.
type Decision func(*State) (*Change, error)

// Always decides on a record whatever the state.
func Always(record registry.Record) Decision {
	return func(*State) (*Change, error) { return &Change{Record: record}, nil }
}

// For makes a decision only if the caller's token still does what it did when the request came in.
// A thief could otherwise hold a request open until its token is revoked, and get a new one then.
func (decide Decision) For(c Caller) Decision {
	return func(s *State) (*Change, error) {
		if err := s.Confirm(c); err != nil {
			return nil, err
		}
		return decide(s)
	}
}

func badRequest(format string, args ...any) error {
	return refusal.Errorf(api.CodeBadRequest, format, args...)
}
