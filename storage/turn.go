package storage

import (
	"context"
	"errors"
	"fmt"

	"rlog/tiles"
)

// A Turn is a time in which nobody else writes entries or records, in this process or any other.
type Turn struct {
	store *Store
	// NewRecords says that there are records beyond those of Seen.
	NewRecords bool
}

// InTurn runs work as the log's only writer, with nothing left half done by the one before.
func (s *Store) InTurn(ctx context.Context, work func(*Turn) error) error {
	return s.locked(ctx, func(now state) error {
		if now.indexed < now.Appended || now.extra != nil {
			if err := s.finishTurn(s.open, now); err != nil {
				return s.noteFailure(err)
			}
		}
		return work(&Turn{s, now.newRecords})
	})
}

// locked runs work under this process's lock and the back end's. The state is empty if that has none.
func (s *Store) locked(ctx context.Context, work func(state) error) error {
	select {
	case s.turn <- struct{}{}:
		defer func() { <-s.turn }()
	case <-ctx.Done():
		return ctx.Err()
	}
	if err := s.failed(); err != nil {
		return err
	} else if s.sharing == nil {
		return work(state{})
	}
	unlock, err := s.sharing.Lock(ctx)
	if err != nil {
		return s.noteFailure(err)
	}
	defer unlock()
	now, err := s.look(ctx, journalKey(0))
	if err != nil {
		return s.noteFailure(err)
	}
	return work(now)
}

// apart runs work while no other process writes. Unlike a turn, it holds up no append where there
// is no other process.
func (s *Store) apart(ctx context.Context, work func(state) error) error {
	if s.sharing != nil {
		return s.locked(ctx, work)
	} else if err := s.failed(); err != nil { // The write that failed may have changed the policy.
		return err
	}
	return work(state{})
}

// finishTurn finishes a turn that a failure or a death cut short.
func (s *Store) finishTurn(ctx context.Context, now state) error {
	if now.indexed < now.Appended {
		if err := s.AwaitTiles(ctx, now.Appended); err != nil {
			return err
		}
	}
	tree, err := s.backend.Tree(ctx)
	if err != nil {
		return err
	}
	raise(&s.tiled, tree.Size)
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

// noteFailure makes the Store take no more writes, unless the cause may mend by itself.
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
func (t *Turn) Seen(count uint64) { t.store.seen.Store(count) }

// Append is Store.Append within a turn.
func (t *Turn) Append(ctx context.Context, entries []Entry) ([]Placed, error) {
	r := newRequest(entries)
	return r.placed, t.store.noteWrite(t.store.commit(context.WithoutCancel(ctx), []*request{r}))
}
