package receipts

import (
	"rlog/receipts/findings"
	"rlog/receipts/internal/format"
)

// Holds is the verdict of a check that found nothing wrong and nothing unproven. The other three
// come with a finding, and are in package findings.
const Holds findings.Verdict = "holds"

// A Result is the verdict on one item's form and signature. Exactly one of Receipt and Finding is set.
type Result struct {
	Item
	Receipt *Receipt

	receipt    Receipt // what Receipt points to
	claim      claim
	parsed     bool
	key        *verifier // the key that the signature is, or was last, tried under
	valid      bool      // whether it verified under that key
	wellSigned bool
	heldBack   bool // it comes after results that it stood before
}

// Parsed reports whether the item is a well-formed receipt, so that its signature was judged.
func (r *Result) Parsed() bool { return r.parsed }

// WellSigned reports whether a pinned key's signature holds. The receipt may still break a rule
// of its format.
func (r *Result) WellSigned() bool { return r.wellSigned }

// Member returns the owner of the pinned key that the receipt was checked against, if there was one.
func (r *Result) Member() string {
	if r.key == nil {
		return ""
	}
	return r.key.Member
}

// Chained reports whether the receipt has a link, and whether it has a sequence number.
func (r *Result) Chained() (linked, numbered bool) {
	return r.claim.Link.Chained, r.claim.Link.Numbered
}

// Continues reports whether the receipt says that it comes after another.
func (r *Result) Continues() bool { return r.claim.Link.Continues() }

// A Link is a receipt's place in its chain, which can outlive the receipt.
type Link struct {
	// Hash is what a successor links to, and Previous what this receipt does, unless it is the first.
	Hash     Hash    `json:"hash"`
	Previous *Hash   `json:"previous,omitzero"`
	Sequence *uint64 `json:"sequence,omitzero"`
}

// Link returns the receipt's place in its chain, or the zero Link if it is in none.
func (r *Result) Link() Link {
	own := r.claim.Link
	if !own.Chained {
		return Link{}
	}
	link := Link{Hash: own.Self}
	if !own.First {
		link.Previous = (*Hash)(&own.Previous)
	}
	if own.Numbered {
		link.Sequence = &own.Sequence
	}
	return link
}

// Relations returns a copy of what the receipt says of others, for package chain.
func (r *Result) Relations() format.Relations {
	relations := r.claim.Relations
	relations.Wrapping = r.wrapping
	relations.HeldBack = r.heldBack
	return relations
}
