package proofs

import (
	"fmt"
	"maps"
	"slices"
	"time"
)

// A Basis is the reason to believe that a trust lacks no end of a member's keys.
type Basis string

// The bases.
const (
	// BasisScan is a scan of every entry of the log.
	BasisScan Basis = "scan"
	// BasisIdentity is an affirmation by the member's identity key.
	BasisIdentity Basis = "identity"
	// BasisLog is the log's word when a member with no identity key was first pinned. It never advances a date.
	BasisLog Basis = "log"
)

// EndsKnown says as of when a trust knows every end of one member's keys in one log. An offline proof
// cannot show that a key was not ended later.
type EndsKnown struct {
	// AsOf is zero if there is no such time.
	AsOf  time.Time `json:"as_of,omitzero"`
	Basis Basis     `json:"basis,omitzero"`
	// Scanned counts the log's entries that a scan has covered, so that the next can start there.
	Scanned uint64 `json:"scanned,omitzero"`
}

// MemberEnds says as of when a trust knows the ends of a member's keys in all its logs.
type MemberEnds struct {
	Member string    `json:"member"`
	AsOf   time.Time `json:"as_of,omitzero"`
	Basis  Basis     `json:"basis,omitzero"`
}

// EndsAsOf returns the earliest of a member's dates, since a compromise in one log counts in all.
func (t *Trust) EndsAsOf(member string) MemberEnds {
	ends := MemberEnds{Member: member}
	for i, origin := range t.LogsOf(member) {
		known := t.EndsKnown[member][origin]
		if i == 0 || known.AsOf.Before(ends.AsOf) {
			ends.AsOf = known.AsOf
			ends.Basis = known.Basis
		}
	}
	return ends
}

// LogsOf returns the origins of the logs that may hold a member's receipts: those that it was pinned
// from or, if the trust does not say, all.
func (t *Trust) LogsOf(member string) []string {
	origins := slices.Collect(maps.Keys(t.EndsKnown[member]))
	for _, log := range t.Logs() {
		if origin := log.VKey.Name(); !t.listsMembersOf(origin) || len(t.EndsKnown[member]) == 0 {
			origins = append(origins, origin)
		}
	}
	slices.Sort(origins)
	return slices.Compact(origins)
}

func (t *Trust) listsMembersOf(origin string) bool {
	for _, logs := range t.EndsKnown {
		if _, listed := logs[origin]; listed {
			return true
		}
	}
	return false
}

func (e MemberEnds) String() string {
	if e.AsOf.IsZero() {
		return fmt.Sprintf("the trust does not say as of when it knows the ends of %s's keys", e.Member)
	}
	text := fmt.Sprintf("the trust knows the ends of %s's keys as of %s", e.Member, e.AsOf.UTC().Format(time.RFC3339))
	switch e.Basis {
	case BasisScan:
		return text + ", by a scan of every entry"
	case BasisIdentity:
		return text + ", on its identity key's word"
	}
	return text + ", on the log's word"
}
