package client

import (
	"context"
	"maps"
	"net/http"
	"slices"

	"rlog/api/registry"
	"rlog/proofs"
	"rlog/receipts"
)

// scan dates the members for which every entry that could end a key has been shown: those under the identity
// keys and, where none of them can sign an end, those under the log's own key.
func (k *keyChecking) scan(ctx context.Context) error {
	if k.head.FreshAsOf.IsZero() {
		return nil
	}
	if err := k.openRecords(ctx); err != nil || len(k.toScan) == 0 {
		return unlessForbidden(err)
	}
	watched := map[proofs.Hash]bool{}
	for member := range k.toScan {
		for _, hash := range k.enders(member) {
			watched[hash] = true
		}
	}
	reader, err := k.tiles(ctx)
	if err != nil {
		return err
	}
	hidden, err := k.opened.scan(ctx, reader, slices.Min(slices.Collect(maps.Values(k.toScan))), watched)
	if err != nil {
		return unlessForbidden(err)
	}
	for _, member := range slices.Sorted(maps.Keys(k.toScan)) {
		k.dateByScan(member, hidden)
	}
	return nil
}

// unlessForbidden drops the error that the caller may not read the log's entries.
func unlessForbidden(err error) error {
	if hasStatus(err, http.StatusUnauthorized) || hasStatus(err, http.StatusForbidden) {
		return nil
	}
	return err
}

// enders returns the hashes of the keys that can end a member's.
func (k *keyChecking) enders(member string) (hashes []proofs.Hash) {
	for _, key := range k.claimed.Members[member] {
		if key.Role == receipts.RoleIdentity {
			hashes = append(hashes, key.Public.Hash())
		}
	}
	if k.endedByRecords(member) {
		hashes = append(hashes, k.claimed.AdminKeys[k.origin].Hash())
	}
	return hashes
}

// endedByRecords reports whether the log's own records may end a member's keys: now, since no identity key can,
// or before the member had one, if no scan has covered that time.
func (k *keyChecking) endedByRecords(member string) bool {
	keys := k.claimed.Members[member]
	sealed := k.claimed.Seals[k.origin] > 0 || k.pinned.Seals[k.origin] > 0
	unscanned := k.toScan[member] == 0 && slices.ContainsFunc(keys, isUngranted)
	return sealed || unscanned || proofs.IdentityKey(keys) == nil
}

// isUngranted reports whether a key counts without an identity key's word.
func isUngranted(key receipts.Key) bool {
	return key.Role != receipts.RoleIdentity && len(key.Grants) == 0
}

func (k *keyChecking) dateByScan(member string, hidden map[proofs.Hash]uint64) {
	for _, hash := range k.enders(member) {
		if index, found := hidden[hash]; found {
			k.Add(hiddenEntry(index, "a key that can end those of "+member))
			k.date(member, proofs.EndsKnown{})
			return
		}
	}
	known := proofs.EndsKnown{AsOf: k.head.FreshAsOf, Basis: proofs.BasisScan, Scanned: k.head.Size}
	if !known.AsOf.Before(k.claimed.EndsKnown[member][k.origin].AsOf) {
		k.date(member, known)
	}
}

// openRecords reads the log's records for the members whose keys those end. If any is withheld, or
// holds an end that the log does not list, no scan can date those members.
func (k *keyChecking) openRecords(ctx context.Context) error {
	if !slices.ContainsFunc(slices.Collect(maps.Keys(k.toScan)), k.endedByRecords) {
		return nil
	}
	ring, err := receipts.NewKeyring(receipts.Key{Public: k.claimed.AdminKeys[k.origin]})
	if err != nil {
		return err
	}
	from := slices.Min(slices.Collect(maps.Values(k.toScan)))
	for stored, err := range k.log.Records(ctx) {
		if unlessForbidden(err) != nil {
			return err
		}
		if err == nil && stored.Index < from {
			continue
		}
		if err != nil || stored.Withheld || !k.openRecord(ring, stored.Receipt, stored.Index) {
			maps.DeleteFunc(k.toScan, func(member string, _ uint64) bool { return k.endedByRecords(member) })
			return nil
		}
	}
	return nil
}

// openRecord reports whether a record can be read, and every end in it is among the claimed keys.
func (k *keyChecking) openRecord(admin *receipts.Keyring, text []byte, index uint64) bool {
	receipt, err := receipts.Checker{Keys: admin}.CheckOne(text)
	if err != nil {
		return false
	}
	record, err := registry.ParseRecord(receipt)
	if err != nil {
		return false
	}
	leaf := proofs.NewLeaf(receipt)
	if _, repeated := k.opened[leaf]; repeated {
		return false
	}
	k.opened[leaf] = index
	keys, wanted := k.claimed.Members[record.Member]
	if !wanted || index >= k.head.Size {
		return true
	}
	end := receipts.KeyEnd{Origin: k.origin, Index: index, Compromised: record.Compromised}
	if record.Type == registry.EndMember {
		inTime := func(listed receipts.KeyEnd) bool { return listed.Origin == k.origin && listed.Index <= index }
		outlasts := func(key receipts.Key) bool { return !slices.ContainsFunc(key.Ends, inTime) }
		return !slices.ContainsFunc(keys, outlasts)
	}
	lacksEnd := func(named receipts.Key) bool {
		key := MemberKeys{Keys: keys}.Find(named.Public)
		return key == nil || !slices.ContainsFunc(key.Ends, end.Equal)
	}
	return record.Type != registry.RetireKey || !slices.ContainsFunc(record.Keys, lacksEnd)
}
