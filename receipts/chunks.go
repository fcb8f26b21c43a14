package receipts

import (
	"iter"
	"runtime"

	"rlog/internal/parallel"
)

// A chunk is large enough for signature batches to pay off fully, and small enough to stream.
const (
	chunkItems = 2048
	chunkBytes = 2 << 20
)

// mapChunks runs f on all cores, and yields its results in order. One chunk takes no goroutine.
func mapChunks[Out any](items iter.Seq[Item], f func([]Item) []Out) iter.Seq[*Out] {
	return func(yield func(*Out) bool) {
		chunks := parallel.Batches(items, chunkItems, chunkBytes, func(item Item) int { return len(item.JSON) })
		for results := range parallel.MapUnlessAlone(chunks, runtime.GOMAXPROCS(0)+1, f) {
			for i := range results {
				if !yield(&results[i]) {
					return
				}
			}
		}
	}
}

// MapItems calls f for each item, on all cores, and yields the results in the items' order.
// Keeping a result keeps its neighbours in memory too.
func MapItems[Out any](items iter.Seq[Item], f func(Item) Out) iter.Seq[*Out] {
	return mapChunks(items, func(chunk []Item) []Out {
		results := make([]Out, len(chunk))
		for i, item := range chunk {
			results[i] = f(item)
		}
		return results
	})
}
