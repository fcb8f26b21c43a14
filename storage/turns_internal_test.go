package storage

import (
	"slices"
	"testing"
)

func TestOnlyABusyGroupIsCutAtATile(t *testing.T) {
	requests := func(count, entries int) []*request {
		return slices.Repeat([]*request{{entries: make([]Entry, entries)}}, count)
	}
	for name, c := range map[string]struct {
		group []*request
		size  uint64
		later int
	}{
		"many, past a tile":            {requests(300, 1), 10, 54},
		"many, up to a tile":           {requests(502, 1), 10, 0},
		"few, past a tile":             {requests(20, 1), 250, 0},
		"a lone one after a large one": {append(requests(1, 512), requests(1, 1)...), 0, 0},
		"one lies across the edge":     {requests(300, 2), 1, 0},
		"all were refused":             {requests(300, 0), 10, 0},
	} {
		now, later := endWithTile(c.group, c.size)
		if len(later) != c.later || len(now)+len(later) != len(c.group) {
			t.Errorf("%s: %d go now and %d later, want %d later", name, len(now), len(later), c.later)
		}
	}
}
