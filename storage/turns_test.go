package storage_test

import (
	"sync"
	"testing"

	"rlog/internal/testkit"
	"rlog/internal/testkit/faults"
	"rlog/storage"
)

func TestALargeRequestTakesTurnsWhileLoneOnesArrive(t *testing.T) {
	t.Parallel()
	p := newEmbedded(t)
	all := entries(0, 1201)
	bulk := all[1:]
	// The third write is the request's second part, and there is none unless it is split.
	thirdWrite := faults.Fault{Write: faults.Write{Kind: faults.Tree, Nth: 3}, Way: faults.Lost}
	p.use(t, thirdWrite, func(store *storage.Store) {
		testkit.Must(store.Append(t.Context(), all[:1]))
		if _, err := store.Append(t.Context(), bulk); err == nil {
			t.Fatal("the request went in whole")
		}
	})
	p.use(t, faults.Fault{}, func(store *storage.Store) {
		testkit.Must(store.Append(t.Context(), all[:1]))
		placed := testkit.Must(store.Append(t.Context(), append(bulk, bulk[600])))
		for i, place := range placed[:len(bulk)] {
			if place.Index != uint64(i+1) {
				t.Fatalf("entry %d stands at %d", i+1, place.Index)
			}
		}
		if last := placed[len(bulk)]; last != (storage.Placed{Index: 601, Repeated: true}) {
			t.Errorf("a leaf that is repeated in a later part stands at %+v", last)
		}
	})
}

func TestRequestsThatAWriteLeavesOverAreAnsweredToo(t *testing.T) {
	t.Parallel()
	all := entries(0, 1000)
	newEmbedded(t).use(t, faults.Fault{}, func(store *storage.Store) {
		var callers sync.WaitGroup
		for _, entry := range all {
			callers.Go(func() {
				placed, err := store.Append(t.Context(), []storage.Entry{entry})
				index, found, _ := store.Position(entry.Leaf.Hash())
				if err != nil || !found || placed[0] != (storage.Placed{Index: index}) {
					t.Errorf("the entry at %d was answered with %v, %v", index, placed, err)
				}
			})
		}
		callers.Wait()
		checkWhole(t, store, all)
	})
}
