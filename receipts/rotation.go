package receipts

import (
	"bytes"
	"cmp"
	"iter"
	"slices"
	"sync"

	"rlog/receipts/findings"
	"rlog/receipts/internal/format"
)

// rotations holds the keys that named chains have handed over to, in the order of their receipts.
type rotations struct {
	mutex   sync.RWMutex
	byChain map[format.ChainName][]rotatedKey
}

type rotatedKey struct {
	after uint64 // the sequence number of the receipt that named it
	key   *verifier
}

func (k rotatedKey) compare(sequence uint64) int { return cmp.Compare(k.after, sequence) }

// keyFor returns the key of the last rotation before a receipt, or nil.
func (r *rotations) keyFor(link *format.Link) *verifier {
	if !link.InNamedChain() {
		return nil
	}
	r.mutex.RLock()
	defer r.mutex.RUnlock()
	keys := r.byChain[link.Terms.Chain]
	if i, _ := slices.BinarySearchFunc(keys, link.Sequence, rotatedKey.compare); i > 0 {
		return keys[i-1].key
	}
	return nil
}

func (r *rotations) add(link *format.Link, key *verifier) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if r.byChain == nil {
		r.byChain = map[format.ChainName][]rotatedKey{}
	}
	keys := r.byChain[link.Terms.Chain]
	if i, known := slices.BinarySearchFunc(keys, link.Sequence, rotatedKey.compare); !known {
		r.byChain[link.Terms.Chain] = slices.Insert(keys, i, rotatedKey{link.Sequence, key})
	}
}

// maxHeldBack bounds the text that waits for a rotation in a later file.
const maxHeldBack = 64 << 20

// followRotations is Check for a Checker that follows rotations. A receipt under an unknown key
// waits for the end of the input, since files come in any order.
func (c *checking) followRotations(items iter.Seq[Item], yield func(*Result) bool) {
	type waiting struct {
		Item
		sequence uint64
	}
	var held []waiting
	room := maxHeldBack
	for r := range c.check(items) {
		if !c.follow(r) {
			room -= len(r.JSON)
			if room >= 0 {
				held = append(
					held,
					waiting{
						Item{Place: r.Place, JSON: bytes.Clone(r.JSON), wrapping: r.wrapping},
						r.claim.Link.Sequence,
					},
				)
				continue
			}
			r.Finding.Hint = "if the chain's key was rotated in another file, name that file first, " +
				"or give the new key too"
		}
		if !yield(r) {
			return
		}
	}
	slices.SortStableFunc(held, func(a, b waiting) int { return cmp.Compare(a.sequence, b.sequence) })
	heldItems := func(yield func(Item) bool) {
		for _, w := range held {
			if !yield(w.Item) {
				return
			}
		}
	}
	for r := range c.check(heldItems) {
		c.follow(r)
		r.heldBack = true
		if !yield(r) {
			return
		}
	}
}

// follow applies the rotations that came too late for r's worker, and takes r's own. It reports
// whether r's verdict is final.
func (c *checking) follow(r *Result) (final bool) {
	link := &r.claim.Link
	if !link.InNamedChain() {
		return true
	}
	if r.Finding != nil && r.Finding.Code == findings.CodeBadSignature {
		key := c.rotations.keyFor(link)
		if key == nil || parseClaim(r.JSON, &r.claim) != nil || !key.verifies(r.claim.Message, &r.claim) {
			return false
		}
		r.key = key
		r.valid = true
		c.conclude(r)
	}
	if rotation := link.Terms.Rotation; rotation != nil && r.Receipt != nil {
		key := c.Keys.find(bareKey(rotation.To))
		if key == nil {
			key = newVerifier(Key{Public: bareKey(rotation.To), Member: r.key.Member, Ends: r.key.Ends}, rotatedTo)
		}
		c.rotations.add(link, key)
	}
	return true
}
