package parallel_test

import (
	"testing"

	"rlog/internal/parallel"
)

func TestGatherEndsWhenTheGroupIsFullOrStopsGrowing(t *testing.T) {
	const limit = 10
	for _, c := range []struct {
		sizes []int
		want  int
	}{
		{[]int{1, 1, 2}, 2},
		{[]int{1, 3, 4, 4, 5}, 4},
		{[]int{1, limit, limit + 1}, 2},
		{[]int{limit, limit}, 1},
	} {
		counts := 0
		parallel.Gather(func() (int, bool) {
			size := c.sizes[counts]
			counts++
			return size, size >= limit
		})
		if counts != c.want {
			t.Errorf("sizes %v were counted %d times, want %d", c.sizes, counts, c.want)
		}
	}
}
