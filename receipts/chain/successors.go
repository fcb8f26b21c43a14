package chain

import (
	"encoding/binary"
	"hash/maphash"

	"rlog/receipts"
)

// successors remembers, as fingerprints, which receipt follows each one that is no open end.
// Receipts that come in order are never looked up, so the index is built only on demand.
type successors struct {
	seed      maphash.Seed // secret, so that nobody can search for colliding fingerprints
	unindexed [][]succession
	index     map[linkPrint]commitmentPrint
}

type (
	linkPrint       [8]byte
	commitmentPrint [4]byte
)

type succession struct {
	link linkPrint
	next commitmentPrint
}

func newSuccessors() successors {
	return successors{seed: maphash.MakeSeed(), index: map[linkPrint]commitmentPrint{}}
}

func (s *successors) fingerprint(key linkKey, next receipts.Hash) (short succession) {
	binary.LittleEndian.PutUint64(short.link[:], maphash.Comparable(s.seed, key))
	binary.LittleEndian.PutUint32(short.next[:], uint32(maphash.Comparable(s.seed, next)))
	return short
}

func (s *successors) add(key linkKey, next receipts.Hash) {
	const blockSize = 4096
	if n := len(s.unindexed); n == 0 || len(s.unindexed[n-1]) == blockSize {
		s.unindexed = append(s.unindexed, nil)
	}
	last := &s.unindexed[len(s.unindexed)-1]
	*last = append(*last, s.fingerprint(key, next))
}

// find reports whether a receipt has a successor, and whether that has the given commitment.
func (s *successors) find(key linkKey, next receipts.Hash) (found, same bool) {
	for i, block := range s.unindexed {
		for _, entry := range block {
			s.index[entry.link] = entry.next
		}
		s.unindexed[i] = nil
	}
	s.unindexed = s.unindexed[:0]
	want := s.fingerprint(key, next)
	got, found := s.index[want.link]
	return found, found && got == want.next
}
