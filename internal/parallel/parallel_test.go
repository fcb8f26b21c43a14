package parallel

import (
	"slices"
	"testing"
)

func TestMapUnlessAloneKeepsTheOrderAndStopsAnywhere(t *testing.T) {
	in := []int{1, 2, 3, 4, 5, 6}
	want := []int{-1, -2, -3, -4, -5, -6}
	for size := range len(in) + 1 {
		for width := 1; width <= 3; width++ {
			for stop := 1; stop <= size+1; stop++ {
				var got []int
				for out := range MapUnlessAlone(slices.Values(in[:size]), width, func(n int) int { return -n }) {
					if got = append(got, out); len(got) == stop {
						break
					}
				}
				if !slices.Equal(got, want[:min(size, stop)]) {
					t.Errorf("%d values, width %d, stopping at %d: got %v", size, width, stop, got)
				}
			}
		}
	}
}
