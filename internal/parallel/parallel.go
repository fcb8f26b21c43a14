// Package parallel runs a function over a stream on several cores and keeps the stream's order.
package parallel

import "iter"

// Map yields f of each value of in, in order, with at most width calls under way.
// It reads in on the caller's goroutine, and no call outlives it.
func Map[In, Out any](in iter.Seq[In], width int, f func(In) Out) iter.Seq[Out] {
	return func(yield func(Out) bool) {
		var running []chan Out
		defer func() {
			for _, done := range running {
				<-done
			}
		}()
		yieldOldest := func() bool {
			done := running[0]
			running = running[1:]
			return yield(<-done)
		}
		for value := range in {
			done := make(chan Out, 1)
			running = append(running, done)
			go func() { done <- f(value) }()
			if len(running) >= width && !yieldOldest() {
				return
			}
		}
		for len(running) > 0 {
			if !yieldOldest() {
				return
			}
		}
	}
}

// MapUnlessAlone is Map, but starts no goroutine for a stream of one value. So the first call waits
// for the second value, or for the end.
func MapUnlessAlone[In, Out any](in iter.Seq[In], width int, f func(In) Out) iter.Seq[Out] {
	return func(yield func(Out) bool) {
		var first, none In
		count := 0
		several := func(yield func(In) bool) {
			for value := range in {
				count++
				if count == 1 {
					first = value
					continue
				}
				if count == 2 && !yield(first) {
					return
				}
				first = none
				if !yield(value) {
					return
				}
			}
		}
		Map(several, width, f)(yield)
		if count == 1 {
			yield(f(first))
		}
	}
}

// Batches groups in into slices of at most count values. A slice also ends once its values weigh
// maxWeight together.
func Batches[T any](in iter.Seq[T], count, maxWeight int, weight func(T) int) iter.Seq[[]T] {
	return func(yield func([]T) bool) {
		var batch []T
		total := 0
		for value := range in {
			batch = append(batch, value)
			total += weight(value)
			if len(batch) < count && total < maxWeight {
				continue
			}
			if !yield(batch) {
				return
			}
			batch = make([]T, 0, len(batch))
			total = 0
		}
		if len(batch) > 0 {
			yield(batch)
		}
	}
}
