package chain

import (
	"encoding/binary"
	"hash/maphash"

	"rlog/receipts"
)

// An Index holds a few bytes for each of very many receipts.
type Index interface {
	// Print returns a fingerprint under a secret, so that nobody can search for two that collide.
	Print(text []byte) uint64
	Add(print uint64, value uint32)
	// Last returns the value that was added last with a fingerprint.
	Last(print uint64) (value uint32, found bool)
}

// Memory is the part of what a Checker knows that grows with each receipt.
type Memory struct {
	// Successors says which receipt follows each one that is no open end. Receipts that come in order
	// are never looked up in it.
	Successors Index
	// Seen holds the ids, and the receipts that follow none.
	Seen Index
}

// A mapIndex is an Index in memory. Its map is built only on demand.
type mapIndex struct {
	seed      maphash.Seed
	unindexed [][]indexed
	values    map[shortPrint]uint32
}

// A shortPrint is a fingerprint that needs no padding beside a value.
type shortPrint [8]byte

type indexed struct {
	print shortPrint
	value uint32
}

func newMapIndex() *mapIndex {
	return &mapIndex{seed: maphash.MakeSeed(), values: map[shortPrint]uint32{}}
}

func shorten(print uint64) (short shortPrint) {
	binary.LittleEndian.PutUint64(short[:], print)
	return short
}

func (m *mapIndex) Print(text []byte) uint64 { return maphash.Bytes(m.seed, text) }

func (m *mapIndex) Add(print uint64, value uint32) {
	const blockSize = 4096
	if n := len(m.unindexed); n == 0 || len(m.unindexed[n-1]) == blockSize {
		m.unindexed = append(m.unindexed, nil)
	}
	last := &m.unindexed[len(m.unindexed)-1]
	*last = append(*last, indexed{shorten(print), value})
}

func (m *mapIndex) Last(print uint64) (uint32, bool) {
	for i, block := range m.unindexed {
		for _, added := range block {
			m.values[added.print] = added.value
		}
		m.unindexed[i] = nil
	}
	m.unindexed = m.unindexed[:0]
	value, found := m.values[shorten(print)]
	return value, found
}

// An overlay reads an Index, and keeps what is added to itself.
type overlay struct {
	Index
	added map[uint64]uint32
}

func newOverlay(base Index) overlay { return overlay{base, map[uint64]uint32{}} }

func (o overlay) Add(print uint64, value uint32) { o.added[print] = value }

func (o overlay) Last(print uint64) (uint32, bool) {
	if value, found := o.added[print]; found {
		return value, true
	}
	return o.Index.Last(print)
}

// A recall asks a Memory in a Checker's terms.
type recall struct {
	Memory
	scratch []byte
}

func (r *recall) linkPrint(key linkKey) uint64 {
	r.scratch = binary.LittleEndian.AppendUint32(r.scratch[:0], uint32(key.member))
	r.scratch = append(r.scratch, key.hash[:]...)
	return r.Successors.Print(r.scratch)
}

func (r *recall) commitmentPrint(commitment receipts.Hash) uint32 {
	r.scratch = append(r.scratch[:0], commitment[:]...)
	return uint32(r.Successors.Print(r.scratch))
}

func (r *recall) addSuccessor(key linkKey, next receipts.Hash) {
	r.Successors.Add(r.linkPrint(key), r.commitmentPrint(next))
}

// successor reports whether a receipt has a successor, and whether that has the given commitment.
func (r *recall) successor(key linkKey, next receipts.Hash) (found, same bool) {
	got, found := r.Successors.Last(r.linkPrint(key))
	return found, found && got == r.commitmentPrint(next)
}

// seenPrints returns 96 bits that stand for some texts.
func (r *recall) seenPrints(texts ...string) (uint64, uint32) {
	r.scratch = r.scratch[:0]
	for _, text := range texts {
		r.scratch = binary.AppendUvarint(r.scratch, uint64(len(text)))
		r.scratch = append(r.scratch, text...)
	}
	r.scratch = append(r.scratch, 0)
	return r.Seen.Print(r.scratch[:len(r.scratch)-1]), uint32(r.Seen.Print(r.scratch))
}

func (r *recall) see(texts ...string) { r.Seen.Add(r.seenPrints(texts...)) }

func (r *recall) hasSeen(texts ...string) bool {
	key, want := r.seenPrints(texts...)
	got, found := r.Seen.Last(key)
	return found && got == want
}
