package audit

import (
	"hash/maphash"
	"iter"

	"rlog/proofs"
	"rlog/receipts/findings"
)

// An entry is the first occurrence of a leaf under a covered member's key. It holds no pointers,
// as there may be tens of millions.
type entry struct {
	hash  proofs.Hash
	index uint64
	// claimed is the shown receipt's own timestamp, in Unix seconds.
	claimed int64
	key     keyNumber
	// shown is where the receipt was shown. It is zero if it was not.
	shown findings.PackedPlace
}

// An entryTable holds entries in the order of the log, and finds them by leaf hash.
type entryTable struct {
	pages [][]entry         // never moved, so that growing costs no second copy
	slots map[uint32]uint32 // a seeded hash, or the next that is free, to the entry's number
	seed  maphash.Seed
	next  uint32 // the entry after the last that was found
}

const (
	pageEntries = 1 << 12
	// maxEntries keeps most slots free. A table of that size takes 80 GB.
	maxEntries = 1 << 30
)

// lookup returns the entry with the hash, or else the free slot for it.
func (t *entryTable) lookup(hash proofs.Hash) (*entry, uint32) {
	if t.slots == nil {
		t.slots = map[uint32]uint32{}
		t.seed = maphash.MakeSeed()
	}
	for slot := uint32(maphash.Comparable(t.seed, hash)); ; slot++ {
		n, taken := t.slots[slot]
		if !taken {
			return nil, slot
		}
		if found := t.at(n); found.hash == hash {
			return found, slot
		}
	}
}

func (t *entryTable) find(hash proofs.Hash) *entry {
	// Receipts mostly come in the order of the log, and a look into slots misses the processor's caches.
	const lookAhead = 8
	for n := t.next; n < min(t.next+lookAhead, uint32(len(t.slots))); n++ {
		if t.at(n).hash == hash {
			t.next = n + 1
			return t.at(n)
		}
	}
	found, slot := t.lookup(hash)
	if found != nil {
		t.next = t.slots[slot] + 1
	}
	return found
}

// add ignores a repeated leaf, which counts once, at its first index.
func (t *entryTable) add(e entry) {
	found, slot := t.lookup(e.hash)
	if found != nil {
		return
	}
	n := len(t.slots)
	if n%pageEntries == 0 {
		t.pages = append(t.pages, make([]entry, 0, pageEntries))
	}
	t.slots[slot] = uint32(n)
	t.pages[n/pageEntries] = append(t.pages[n/pageEntries], e)
}

func (t *entryTable) all() iter.Seq[*entry] {
	return func(yield func(*entry) bool) {
		for _, page := range t.pages {
			for i := range page {
				if !yield(&page[i]) {
					return
				}
			}
		}
	}
}
