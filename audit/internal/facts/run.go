package facts

import (
	"bufio"
	"fmt"
	"io"
	"math/bits"
	"os"
	"slices"
	"sort"
)

// A run is a file of records sorted by key, in blocks. Its trailer has each block's first key and
// checksum, and then a Bloom filter of all the keys.
type run struct {
	Name  string `json:"name"`
	Count int    `json:"count"`
	// Sum is the trailer's checksum.
	Sum uint32 `json:"sum"`

	file *os.File
	// uncommitted says that no manifest names the file.
	uncommitted bool
	trailer     []byte // nil until it is needed
	block       []byte
}

const (
	recordSize   = 12
	blockRecords = 256
	fenceSize    = 12
	// keysPerWord lets about one absent key in a hundred through the filter.
	keysPerWord = 5
)

func (r *run) blocks() int { return (r.Count + blockRecords - 1) / blockRecords }

func (r *run) filterWords() int { return r.Count/keysPerWord + 1 }

func (r *run) trailerSize() int { return r.blocks()*fenceSize + 8*r.filterWords() }

// filterBits returns a key's word of the filter, and its bits in that. The key's top bits choose the
// word, so that sorted keys fill the filter in order.
func (r *run) filterBits(key uint64) (word []byte, mask uint64) {
	number, _ := bits.Mul64(key, uint64(r.filterWords()))
	for shift := 0; shift < 30; shift += 6 {
		mask |= 1 << (key >> shift & 63)
	}
	return r.trailer[r.blocks()*fenceSize+8*int(number):], mask
}

func (r *run) firstKey(block int) uint64 { return order.Uint64(r.trailer[block*fenceSize:]) }

// load reads the trailer, and reports whether the run can be used.
func (r *run) load(s *Store) bool {
	if r.trailer != nil || s.err != nil {
		return s.err == nil
	}
	if r.file == nil {
		file, err := s.open(r.Name, 0)
		if err != nil {
			s.fail(fmt.Errorf("%w: %w", err, errDamaged))
			return false
		}
		r.file = file
	}
	r.trailer = make([]byte, r.trailerSize())
	s.readAt(r.file, r.trailer, int64(r.Count)*recordSize, r.Sum)
	return s.err == nil
}

func (r *run) mayHold(s *Store, key uint64) bool {
	if !r.load(s) {
		return false
	}
	word, mask := r.filterBits(key)
	return order.Uint64(word)&mask == mask
}

// readBlock returns a block's records, which last until the next call.
func (r *run) readBlock(s *Store, block int) []byte {
	size := min(blockRecords, r.Count-block*blockRecords) * recordSize
	r.block = slices.Grow(r.block[:0], size)[:size]
	s.readAt(r.file, r.block, int64(block)*blockRecords*recordSize, order.Uint32(r.trailer[block*fenceSize+8:]))
	return r.block
}

func decodeRecord(data []byte) record { return record{order.Uint64(data), order.Uint32(data[8:])} }

// values hands yield a key's values, and reports whether it wants more.
func (r *run) values(s *Store, key uint64, yield func(uint32) bool) bool {
	after := sort.Search(r.blocks(), func(block int) bool { return r.firstKey(block) >= key })
	for block := max(after-1, 0); block < r.blocks() && r.firstKey(block) <= key; block++ {
		var found []uint32 // The block may be read over by what yield does.
		for data := range slices.Chunk(r.readBlock(s, block), recordSize) {
			if next := decodeRecord(data); next.key == key {
				found = append(found, next.value)
			}
		}
		for _, value := range found {
			if !yield(value) {
				return false
			}
		}
	}
	return true
}

func (r *run) commit(s *Store) {
	if r.uncommitted && s.err == nil {
		s.fail(r.file.Sync())
		r.uncommitted = false
	}
}

// discard closes a run that a merge has replaced. One that the manifest names must outlast it.
func (r *run) discard(s *Store) {
	s.closeFile(r.file)
	if r.uncommitted && r.file != nil {
		os.Remove(r.file.Name())
	}
}

// A runWriter takes a known number of records, in order.
type runWriter struct {
	*run
	store   *Store
	out     *bufio.Writer
	written int
}

func newRunWriter(s *Store, count int) *runWriter {
	s.Serial++
	w := &runWriter{run: &run{Name: fmt.Sprint(runPrefix, s.Serial), Count: count, uncommitted: true}, store: s}
	w.trailer = make([]byte, w.trailerSize())
	w.out = bufio.NewWriterSize(io.Discard, 128<<10)
	file, err := s.open(w.Name, os.O_CREATE|os.O_TRUNC)
	s.fail(err)
	if err == nil {
		w.file = file
		w.out.Reset(file)
	}
	return w
}

func (w *runWriter) add(r record) {
	word, mask := w.filterBits(r.key)
	order.PutUint64(word, order.Uint64(word)|mask)
	w.block = order.AppendUint32(order.AppendUint64(w.block, r.key), r.value)
	w.written++
	if w.written%blockRecords != 0 && w.written != w.Count {
		return
	}
	fence := w.trailer[(w.written-1)/blockRecords*fenceSize:]
	copy(fence, w.block[:8])
	order.PutUint32(fence[8:], checksum(w.block))
	_, _ = w.out.Write(w.block) // Flush repeats an error.
	w.block = w.block[:0]
}

func (w *runWriter) finish() *run {
	w.Sum = checksum(w.trailer)
	_, _ = w.out.Write(w.trailer)
	w.store.fail(w.out.Flush())
	w.trailer = nil // Some indexes are never asked.
	return w.run
}

// A cursor goes through a run.
type cursor struct {
	*run
	rest []byte
	next int // the block to read
}

// more reports whether a record is left, at the start of rest.
func (c *cursor) more(s *Store) bool {
	if len(c.rest) == 0 && c.next < c.blocks() && c.load(s) {
		c.rest = c.readBlock(s, c.next)
		c.next++
	}
	return len(c.rest) > 0
}

func mergeRuns(s *Store, older, newer *run) *run {
	writer := newRunWriter(s, older.Count+newer.Count)
	first := &cursor{run: older}
	second := &cursor{run: newer}
	for {
		hasFirst := first.more(s)
		hasSecond := second.more(s)
		if !hasFirst && !hasSecond {
			break
		}
		from := first
		if !hasFirst || (hasSecond && order.Uint64(second.rest) < order.Uint64(first.rest)) {
			from = second
		}
		writer.add(decodeRecord(from.rest))
		from.rest = from.rest[recordSize:]
	}
	older.discard(s)
	newer.discard(s)
	return writer.finish()
}
