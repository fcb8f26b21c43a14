package chain

import (
	"rlog/receipts"
	"rlog/receipts/internal/format"
)

// unknownTerms are those of a receipt that is erased. They breach nothing.
var unknownTerms = &format.Terms{}

// AddErased lets a chain pass through a receipt that no longer exists, on the word of whoever
// noted its link. Call it after the receipts that are shown.
func (c *Checker) AddErased(key receipts.Key, commitment receipts.Hash, noted receipts.Link) {
	if noted.Hash == (receipts.Hash{}) {
		return
	}
	r := &entry{Result: &receipts.Result{Receipt: &receipts.Receipt{Commitment: commitment}}, member: key.Member}
	own := &r.claim.Link
	*own = format.Link{
		Chained:  true,
		Self:     noted.Hash,
		First:    noted.Previous == nil,
		Numbered: noted.Sequence != nil,
		Terms:    unknownTerms,
	}
	if !own.First {
		own.Previous = *noted.Previous
	}
	if own.Numbered {
		own.Sequence = *noted.Sequence
		if own.First {
			own.FirstSequence = uint8(min(own.Sequence, 1)) // Formats count from 0 or from 1.
		}
	}
	if previous := c.key(r, own.Previous); !c.repeats(own, previous, commitment) {
		c.judge(r, Position{Ordinal: c.added, Member: key.Member, KeyHash: key.Public.Hash(), Commitment: commitment},
			previous)
		c.added++
		c.anchor(r, false)
	}
}
