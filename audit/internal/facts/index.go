package facts

import (
	"cmp"
	"iter"
	"slices"
)

// An Index maps fingerprints to any number of values. It gathers them in memory, writes each full
// batch as a sorted run, and merges runs of like size. Keys of one size that are spread evenly, and
// never changed or removed, need much less work than a general key-value store does.
type Index struct {
	// Runs are in order of age, and each is at least twice as long as the next.
	Runs []*run `json:"runs"`

	store   *Store
	pending []record
	// newest and older chain the positions in pending whose keys share a bucket, from 1. They are built on
	// demand, since some indexes are hardly ever asked.
	newest []int32
	older  []int32
}

type record struct {
	key   uint64
	value uint32
}

const maxPending = 1 << 18

// Print returns a fingerprint under the store's secret.
func (x *Index) Print(text []byte) uint64 { return x.store.Print(text) }

// Add adds a value. The key must be a fingerprint, as runs rely on keys being spread evenly.
func (x *Index) Add(key uint64, value uint32) {
	x.pending = append(x.pending, record{key, value})
	if len(x.pending) == maxPending {
		x.flush()
	}
}

// Values yields a key's values, oldest first.
func (x *Index) Values(key uint64) iter.Seq[uint32] {
	return func(yield func(uint32) bool) {
		for _, r := range x.Runs {
			if r.mayHold(x.store, key) && !r.values(x.store, key, yield) {
				return
			}
		}
		for _, value := range slices.Backward(x.pendingValues(key)) {
			if !yield(value) {
				return
			}
		}
	}
}

// Last returns a key's newest value.
func (x *Index) Last(key uint64) (last uint32, found bool) {
	for value := range x.Values(key) {
		last = value
		found = true
	}
	return last, found
}

// pendingValues returns a key's values in memory, newest first.
func (x *Index) pendingValues(key uint64) (values []uint32) {
	const buckets = 2 * maxPending
	if x.newest == nil {
		x.newest = make([]int32, buckets)
	}
	for _, added := range x.pending[len(x.older):] {
		x.older = append(x.older, x.newest[added.key%buckets])
		x.newest[added.key%buckets] = int32(len(x.older))
	}
	for at := x.newest[key%buckets]; at != 0; at = x.older[at-1] {
		if found := x.pending[at-1]; found.key == key {
			values = append(values, found.value)
		}
	}
	return values
}

func (x *Index) flush() {
	if len(x.pending) == 0 {
		return
	}
	writer := newRunWriter(x.store, len(x.pending))
	for _, r := range sortedByKey(x.pending) {
		writer.add(r)
	}
	x.Runs = append(x.Runs, writer.finish())
	x.pending = x.pending[:0]
	x.older = x.older[:0]
	clear(x.newest)
	for n := len(x.Runs); n > 1 && x.Runs[n-2].Count < 2*x.Runs[n-1].Count; n-- {
		x.Runs = append(x.Runs[:n-2], mergeRuns(x.store, x.Runs[n-2], x.Runs[n-1]))
	}
}

// sortedByKey keeps the order of a key's values. One pass by the keys' top bits leaves little to sort.
func sortedByKey(records []record) []record {
	const bucketBits = 16
	starts := make([]int32, 1<<bucketBits+1)
	for _, r := range records {
		starts[r.key>>(64-bucketBits)+1]++
	}
	for i := 1; i < len(starts); i++ {
		starts[i] += starts[i-1]
	}
	sorted := make([]record, len(records))
	ends := slices.Clone(starts)
	for _, r := range records {
		bucket := r.key >> (64 - bucketBits)
		sorted[ends[bucket]] = r
		ends[bucket]++
	}
	for i, start := range starts {
		slices.SortStableFunc(sorted[start:ends[i]], func(a, b record) int { return cmp.Compare(a.key, b.key) })
	}
	return sorted
}

func (x *Index) commit() {
	x.flush()
	for _, r := range x.Runs {
		r.commit(x.store)
	}
}
