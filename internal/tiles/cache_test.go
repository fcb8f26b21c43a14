package tiles

import "testing"

func TestATileNeverGetsAnothersWaist(t *testing.T) {
	var table waistTable
	first := tileID{0, 0}
	rival := tileID{0, Width * Width}
	upper := tileID{1, 0}
	table.put(tileID{0, 1}, waist{{9}})
	if _, found := table.get(first); found {
		t.Error("an empty place passes for the first tile's")
	}
	table.put(first, waist{{1}})
	table.put(upper, waist{{2}})
	if got, found := table.get(first); !found || got != (waist{{1}}) {
		t.Errorf("the first tile's waist is %v, found %v", got[0], found)
	}
	for _, other := range []tileID{rival, upper} {
		if _, found := table.get(other); found {
			t.Errorf("tile %v gets the waist of the first", other)
		}
	}
}
