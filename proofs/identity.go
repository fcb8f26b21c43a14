package proofs

import (
	"fmt"
	"iter"
	"slices"
	"time"

	"github.com/go-json-experiment/json"

	"rlog/receipts"
	"rlog/receipts/findings"
	"rlog/receipts/shapes"
)

// An Identity is the chain that one identity key has signed in one log, and what it adds up to. It is a
// value: After leaves it as it is.
type Identity struct {
	// Key is the identity key, with its Member.
	Key    receipts.Key
	Origin string
	// Keys are the member's other keys: those that it had without the chain, and those granted since.
	Keys []receipts.Key
	// Length counts the entries. The last has the commitment Last, and stands at LastIndex.
	Length    uint64
	Last      Hash
	LastIndex uint64
	// Affirmed is the date of the last affirmation, and zero if none is known to be witnessed.
	Affirmed time.Time
	// Public says that the member lets anyone read the chain.
	Public bool
}

// IdentityKey returns the identity key that has not ended among a member's keys, or nil.
func IdentityKey(keys []receipts.Key) *receipts.Key {
	for i, key := range keys {
		if key.Role == receipts.RoleIdentity && len(key.Ends) == 0 {
			return &keys[i]
		}
	}
	return nil
}

// HasIdentity reports whether any of a member's keys is an identity key, ended or not.
func HasIdentity(keys []receipts.Key) bool {
	return slices.ContainsFunc(keys, func(key receipts.Key) bool { return key.Role == receipts.RoleIdentity })
}

// HasIdentity reports whether any member has an identity key.
func (t *Trust) HasIdentity() bool {
	for _, keys := range t.Members {
		if HasIdentity(keys) {
			return true
		}
	}
	return false
}

// checkOneIdentity refuses a member's keys if several are identity keys in use.
func checkOneIdentity(member string, keys []receipts.Key) error {
	first := IdentityKey(keys)
	for _, key := range keys {
		if key.Role == receipts.RoleIdentity && len(key.Ends) == 0 && key.Public != first.Public {
			return fmt.Errorf("%q has the identity keys %s and %s; a member has one", member, first.Public, key.Public)
		}
	}
	return nil
}

// Request returns a key's consent to be granted in a role.
func (id Identity) Request(key *receipts.PrivateKey, role receipts.Role) (GrantRequest, error) {
	request := GrantRequest{Key: key.Public()}
	request.Key.Role = role
	var err error
	request.Countersignature, err = key.Countersign(id.Origin, id.Key, role)
	return request, err
}

// Sign returns the chain's next entry, as canonical JSON. It refuses one that After would.
func (id Identity) Sign(key *receipts.PrivateKey, change KeyChange, now time.Time) ([]byte, error) {
	if key.Public().Public != id.Key.Public {
		return nil, fmt.Errorf("the identity key of %q is %s, and this is %s", id.Key.Member, id.Key.Public,
			key.Public().Public)
	}
	body, err := json.Marshal(IdentityEntry{
		Type:      shapes.IdentityType,
		Member:    id.Key.Member,
		Origin:    id.Origin,
		Sequence:  id.Length,
		Previous:  id.Last,
		Time:      now.UTC().Truncate(time.Second),
		KeyChange: change,
	})
	if err != nil {
		return nil, err
	}
	text, err := key.Declare(body)
	if err != nil {
		return nil, err
	}
	entry, err := id.Open(text)
	if err != nil {
		return nil, err
	}
	return text, id.Check(entry)
}

// Open verifies and reads an entry that the identity key has signed. Its errors are of type *findings.Finding.
func (id Identity) Open(text []byte) (*IdentityEntry, error) {
	ring, err := receipts.NewKeyring(id.Key)
	if err != nil {
		return nil, err
	}
	receipt, err := receipts.Checker{Keys: ring}.CheckOne(text)
	if err != nil {
		return nil, err
	}
	return parseIdentityEntry(receipt)
}

// Check reports why an entry cannot be the chain's next. Its errors are of type *findings.Finding.
func (id Identity) Check(entry *IdentityEntry) error { return id.checkAt(entry, MaxTreeSize) }

func (id Identity) checkAt(entry *IdentityEntry, index uint64) error {
	switch {
	case entry.Leaf.KeyHash() != id.Key.Public.Hash():
		return failf(CodeBadGrant, "is signed by another identity key than %s", id.Key.Public)
	case entry.Origin != id.Origin:
		return failf(CodeBadGrant, "is for the log %s, not for %q", findings.Clip(entry.Origin), id.Origin)
	case entry.Sequence < id.Length:
		return failf(findings.CodeFork, "is a second entry with sequence %d by the identity key of %s",
			entry.Sequence, id.Key.Member)
	case entry.Sequence > id.Length || entry.Previous != id.Last:
		return failf(findings.CodeBrokenLink, "does not follow the %d entries that the identity key of %s has signed",
			id.Length, id.Key.Member)
	case entry.Act != ActGrant:
		return nil
	}
	i := id.find(entry.Key.Public)
	if i < 0 {
		return nil
	}
	known := id.Keys[i]
	if known.RoleOrAgent() != entry.Key.Role {
		return failf(CodeBadGrant, "key %s has the role %s already; a key has one role", known.Public,
			known.RoleOrAgent())
	}
	precedes := func(end receipts.KeyEnd) bool { return end.Origin == id.Origin && end.Index < index }
	if slices.ContainsFunc(known.Ends, precedes) {
		return failf(CodeBadGrant, "key %s has ended, and cannot be granted again", known.Public)
	}
	return nil
}

// After returns the chain with its next entry, which is logged at index. witnessed is the entry's date,
// or zero if that is not known. Its errors are of type *findings.Finding.
func (id Identity) After(entry *IdentityEntry, index uint64, witnessed time.Time) (Identity, error) {
	if err := id.checkAt(entry, index); err != nil {
		return id, err
	}
	if id.Length > 0 && index <= id.LastIndex {
		return id, failf(findings.CodeOutOfOrder, "is logged at index %d, before the entry that it follows", index)
	}
	id.Length++
	id.Last = entry.Leaf.Commitment()
	id.LastIndex = index
	// An identity key that has ended still takes away, but no longer gives.
	counts := CheckKeyEnd(&id.Key, id.Origin, index, witnessed, witnessed) == nil
	switch {
	case entry.Act == ActEnd, entry.Act == ActGrant && counts:
		id.Keys = id.keysAfter(entry, index, witnessed)
	case entry.Act == ActAffirm && counts:
		id.Public = entry.Public
		// The member cannot speak for the future, nor the log make an old word new by holding it back.
		date := slices.MinFunc([]time.Time{entry.Time, witnessed}, time.Time.Compare)
		if date.After(id.Affirmed) {
			id.Affirmed = date
		}
	}
	return id, nil
}

func (id Identity) find(public receipts.PublicKey) int {
	return slices.IndexFunc(id.Keys, func(key receipts.Key) bool { return key.Public == public })
}

func (id Identity) keysAfter(entry *IdentityEntry, index uint64, witnessed time.Time) []receipts.Key {
	keys := slices.Clone(id.Keys)
	if i := id.find(entry.Key.Public); i >= 0 {
		keys[i] = *entry.applyTo(&keys[i], index, witnessed)
	} else if key := entry.applyTo(nil, index, witnessed); key != nil {
		keys = append(keys, *key)
	}
	return keys
}

// MergeKey returns a known key with the ends and grants that other adds. No end is ever lost, and a
// key that is pinned for itself stays so.
func MergeKey(known, other receipts.Key) receipts.Key {
	for _, end := range other.Ends {
		if !slices.ContainsFunc(known.Ends, end.Equal) {
			known.Ends = append(slices.Clip(known.Ends), end)
		}
	}
	for _, grant := range other.Grants {
		if len(known.Grants) > 0 && !slices.Contains(known.Grants, grant) {
			known.Grants = append(slices.Clip(known.Grants), grant)
		}
	}
	return known
}

// MemberChains is what all of one member's identity keys have signed in one log.
type MemberChains struct {
	// Keys are the member's keys after those entries.
	Keys []receipts.Key
	// Identities has each identity key's chain, and Opened the index that was given for each entry's leaf.
	Identities map[receipts.PublicKey]Identity
	Opened     map[Leaf]uint64
}

// FollowIdentities folds entries, by index and in the log's order, into a member's keys. It passes over those
// that none of the identity keys among them has signed. place checks that an entry is at its index, and returns
// its date or zero. With an error comes the state before the entry that caused it.
func FollowIdentities(
	origin, member string, keys []receipts.Key, entries iter.Seq2[uint64, []byte],
	place func(entry *IdentityEntry, index uint64) (witnessed time.Time, _ error),
) (MemberChains, error) {
	chains := MemberChains{slices.Clone(keys), map[receipts.PublicKey]Identity{}, map[Leaf]uint64{}}
	at := map[receipts.PublicKey]int{}
	for i, key := range keys {
		at[key.Public] = i
		if key.Role == receipts.RoleIdentity {
			key.Member = member
			chains.Identities[key.Public] = Identity{Key: key, Origin: origin}
		}
	}
	for index, text := range entries {
		signer, _ := receipts.CarriedKey(text)
		identity, pinned := chains.Identities[signer.Public]
		if !pinned {
			continue
		}
		entry, err := identity.Open(text)
		if err != nil {
			return chains, err
		}
		witnessed, err := place(entry, index)
		if err != nil {
			return chains, err
		}
		identity.Keys = nil // The entry is applied to its one key, so that a long chain costs no more for each.
		if entry.Key != nil {
			if i, known := at[entry.Key.Public]; known {
				identity.Keys = chains.Keys[i : i+1]
			}
		}
		if identity, err = identity.After(entry, index, witnessed); err != nil {
			return chains, err
		}
		for _, key := range identity.Keys {
			chains.setKey(at, key)
		}
		identity.Keys = chains.Keys
		chains.Identities[signer.Public] = identity
		chains.Opened[entry.Leaf] = index
	}
	return chains, nil
}

// setKey changes a key or adds it. at has the keys' places.
func (c *MemberChains) setKey(at map[receipts.PublicKey]int, key receipts.Key) {
	if i, known := at[key.Public]; known {
		c.Keys[i] = key
		return
	}
	at[key.Public] = len(c.Keys)
	c.Keys = append(c.Keys, key)
}
