package storage

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"golang.org/x/sync/errgroup"
)

const (
	// minReserved is the least group that placeWhileNew is worth its transaction for.
	minReserved = 1024
	// MaxReserved is the most keys that are reserved at once.
	MaxReserved = 4096
)

// placeWhileNew is a faster Store.place, since all writers wait for that. Entering
// leaves in the index, where they are expected to land, finds any repeat without a lookup. One step
// is appended while the next is entered. It stops before the first step with a repeat, and returns
// how many leaves it has placed.
func (c *sharedWriter) placeWhileNew(ctx context.Context, p *plan) (done int, err error) {
	if len(p.leaves) < minReserved {
		return 0, nil
	}
	s := c.store
	before := s.Size()
	enter := func(b Batch, from, to int) {
		entries := make([]indexEntry, 0, to-from)
		for slot := from; slot < to; slot++ {
			entries = append(entries, s.indexEntry(p, slot))
		}
		setEntries(b, entries)
	}
	err = c.sharing.Reserve(ctx, func(reserve func(func(Batch)) error, final Batch) (err error) {
		var appending errgroup.Group
		for done < len(p.leaves) {
			from := done
			to := min(done+MaxReserved, len(p.leaves))
			for slot := from; slot < to; slot++ {
				p.indexes[slot] = before + uint64(slot)
			}
			err = reserve(func(b Batch) { enter(b, from, to) })
			if err = cmp.Or(appending.Wait(), err); err != nil {
				break
			}
			done = to
			appending.Go(func() error {
				indexes, err := s.appendUpTo(ctx, p.leaves[from:to], before+uint64(to))
				if err == nil && !slices.Equal(indexes, p.indexes[from:to]) {
					// Tessera does not promise to keep the order.
					copy(p.indexes[from:], indexes)
					enter(final, from, to)
				}
				return err
			})
		}
		if err = cmp.Or(appending.Wait(), err); err != nil && !errors.Is(err, ErrTaken) {
			return err
		}
		setWatermark(final, before+uint64(done))
		return nil
	})
	if err == nil {
		raise(&s.size, before+uint64(done))
	}
	return done, err
}
