package proofs

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"rlog/receipts"
)

// Trust is all that a verifier believes. It is the content of a trust directory or a trust file.
type Trust struct {
	Policy *Policy
	// AdminKeys holds, by origin, the key that signs each log's own records.
	AdminKeys map[string]receipts.PublicKey
	Past      []PastPolicy
	// Members holds each member's keys, by the member's name.
	Members map[string][]receipts.Key
}

// A PastPolicy is one that a log has replaced. It counts only for heads up to Last.
type PastPolicy struct {
	Origin string  `json:"origin"`
	Last   Tree    `json:"last"`
	Policy *Policy `json:"policy"`
}

// Keyring returns the members' keys, and any others given. t may be nil. The logs' own keys are not
// among them: an operator must not be able to sign a member's booking.
func (t *Trust) Keyring(others ...receipts.Key) (*receipts.Keyring, error) {
	if t == nil {
		return receipts.NewKeyring(others...)
	}
	var all []receipts.Key
	owners := map[receipts.PublicKey]string{}
	for _, member := range slices.Sorted(maps.Keys(t.Members)) {
		for _, key := range t.Members[member] {
			key.Member, owners[key.Public] = member, member
			all = append(all, key)
		}
	}
	for _, key := range others {
		key.Member = owners[key.Public]
		all = append(all, key)
	}
	return receipts.NewKeyring(all...)
}

// OpenHead verifies a checkpoint under the policy, or else under a past policy that covers it.
func (t *Trust) OpenHead(signed []byte) (Head, error) {
	checkpoint, cosignatures, err := t.Policy.OpenCheckpoint(signed)
	if err != nil {
		return Head{}, err
	}
	head, err := t.Policy.NewHead(checkpoint, cosignatures)
	if err == nil {
		return head, nil
	}
	for _, past := range t.Past {
		if past.Origin != checkpoint.Origin || (checkpoint.Size >= past.Last.Size && checkpoint.Tree != past.Last) {
			continue
		}
		if head, err := past.Policy.OpenHead(signed); err == nil {
			head.PastPolicy = true
			return head, nil
		}
	}
	return Head{}, err
}

// Only returns the trust with no members but those named.
func (t *Trust) Only(members ...string) (*Trust, error) {
	only := *t
	only.Members = map[string][]receipts.Key{}
	for _, member := range members {
		keys, found := t.Members[member]
		if !found {
			return nil, fmt.Errorf("there is no member %q; the members are %s", member, strings.Join(slices.Sorted(maps.Keys(t.Members)), ", "))
		}
		only.Members[member] = keys
	}
	return &only, nil
}
