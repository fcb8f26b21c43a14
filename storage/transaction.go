package storage

import (
	"context"
	"errors"
	"fmt"

	"rlog/internal/tiles"
)

// A WriteTx is a write transaction: while it lasts, nobody else writes entries or records, in this
// process or any other. Each of its writes commits by itself.
type WriteTx struct {
	store *Store
	// NewRecords says that there are records beyond those of Seen.
	NewRecords bool
}

// Update runs work as the log's only writer, with nothing left half done by the one before.
func (s *Store) Update(ctx context.Context, work func(*WriteTx) error) error {
	return s.locked(ctx, func(now state) error {
		if now.indexed < now.Appended || now.journalled {
			if err := s.repair(s.open, now); err != nil {
				return s.noteFailure(err)
			}
		}
		return work(&WriteTx{s, now.newRecords})
	})
}

// locked runs work while nobody else writes entries or records.
func (s *Store) locked(ctx context.Context, work func(state) error) error {
	select {
	case s.writer <- struct{}{}:
		defer func() { <-s.writer }()
	case <-ctx.Done():
		return ctx.Err()
	}
	if err := s.failed(); err != nil {
		return err
	}
	return s.coordinator.lock(ctx, work)
}

// repair finishes a transaction that a failure or a death cut short.
func (s *Store) repair(ctx context.Context, now state) error {
	if now.indexed < now.Appended {
		if err := s.AwaitTiles(ctx, now.Appended); err != nil {
			return err
		}
	}
	tree, err := s.backend.Tree(ctx)
	if err != nil {
		return err
	}
	s.coordinator.noteTiled(tree.Size)
	reader, err := tiles.NewReader(ctx, s, tree)
	if err != nil {
		return err
	}
	if err := s.withIndex(func(x index) error { return s.catchUp(ctx, x, reader, tree.Size) }); err != nil {
		return err
	}
	raise(&s.size, tree.Size)
	return s.settleJournal()
}

// noteFailure makes the Store take no more writes, unless the cause is transient.
func (s *Store) noteFailure(err error) error {
	if err == nil || errors.Is(err, ErrUnavailable) || errors.Is(err, context.Canceled) {
		return err
	}
	s.failure.CompareAndSwap(nil, &err)
	return err
}

// noteWrite is noteFailure for a write, whose outcome is then unknown.
func (s *Store) noteWrite(err error) error {
	if err == nil || errors.Is(err, ErrUnavailable) {
		return err
	}
	return s.noteFailure(fmt.Errorf("%w: %w", ErrWriteFailed, err))
}

func (s *Store) failed() error {
	if failure := s.failure.Load(); failure != nil {
		return *failure
	}
	return nil
}

// Seen says that this process goes by the first count records, and that they are all in the tree.
// While there are others, Store.Append refuses with ErrStale.
func (tx *WriteTx) Seen(count uint64) { tx.store.seen.Store(count) }

// Append is Store.Append within a transaction.
func (tx *WriteTx) Append(ctx context.Context, entries []Entry) ([]Placed, error) {
	r := newRequest(entries)
	return r.placed, tx.store.noteWrite(tx.store.commit(context.WithoutCancel(ctx), []*request{r}))
}
