package storage

import (
	"context"
	"fmt"
	"time"

	"rlog/proofs"
)

// A coordinator is all that a Store does about other processes that write to its back end.
type coordinator interface {
	// lock runs work while no other process writes, and tells it what they have left behind.
	// The caller holds Store.writer.
	lock(ctx context.Context, work func(state) error) error
	// exclusive is lock for a write that this process's appends need not wait for. The caller holds nothing.
	exclusive(ctx context.Context, work func(state) error) error
	// placeWhileNew may place the first leaves of a plan in a faster way than Store.place. It returns how many.
	placeWhileNew(ctx context.Context, p *plan) (done int, err error)

	// tiled returns how many entries are known to have tiles, and noteTiled makes that at least size.
	tiled() uint64
	noteTiled(size uint64)
	// refresh brings tiled and Store.Size up to date.
	refresh(ctx context.Context) error

	// follow and sync are Store.Follow and Store.Sync.
	follow(learn func(context.Context, News) error, outcome func(error))
	sync(ctx context.Context) error
}

// A state is what other processes have done, in the Store's terms. It is zero if there are none.
type state struct {
	Snapshot
	indexed uint64
	// newRecords says that there are records beyond those of WriteTx.Seen, and newPolicy that one sets a policy.
	newRecords, newPolicy bool
	// journalled says that receipts wait in the journal. Only lock finds that out.
	journalled    bool
	head, budgets []byte
}

// newCoordinator is the one place that asks whether a back end is shared.
func newCoordinator(s *Store, tree proofs.Tree) coordinator {
	sharing := s.backend.Sharing()
	if sharing == nil {
		s.size.Store(tree.Size)
		return soleWriter{s}
	}
	c := &sharedWriter{store: s, sharing: sharing}
	c.noteTiled(tree.Size)
	return c
}

// A soleWriter is the coordinator of an embedded log. There is nobody to wait for or to learn from,
// and tiles are written with their entries.
type soleWriter struct{ store *Store }

func (soleWriter) lock(_ context.Context, work func(state) error) error { return work(state{}) }

func (c soleWriter) exclusive(_ context.Context, work func(state) error) error {
	// The write that failed may have changed the policy.
	if err := c.store.failed(); err != nil {
		return err
	}
	return work(state{})
}

func (soleWriter) placeWhileNew(context.Context, *plan) (int, error)     { return 0, nil }
func (c soleWriter) tiled() uint64                                       { return c.store.Size() }
func (soleWriter) noteTiled(uint64)                                      {}
func (soleWriter) refresh(context.Context) error                         { return nil }
func (soleWriter) follow(func(context.Context, News) error, func(error)) {}
func (soleWriter) sync(context.Context) error                            { return nil }

// News is what all of a log's writers have done, beyond what Size and Tiled say.
type News struct {
	// Records says that there are records beyond those of WriteTx.Seen.
	Records    bool
	Checkpoint []byte
	Head       *StoredHead
	Budgets    []byte
}

// Follow has learn called with the news, often, and one call at a time, until Close. outcome is then
// told how that went. If no other process can write, neither is ever called.
func (s *Store) Follow(learn func(context.Context, News) error, outcome func(error)) {
	s.coordinator.follow(learn, outcome)
}

// Sync returns once the function given to Follow has learnt all that was done before this call.
func (s *Store) Sync(ctx context.Context) error { return s.coordinator.sync(ctx) }

const (
	// maxUntiled bounds the entries that wait for their tiles.
	maxUntiled = 1 << 17
	// tileTimeout is how long a write waits for tiles.
	tileTimeout = 5 * time.Second
	tilePoll    = 10 * time.Millisecond
)

// AwaitTiles returns once the tiles of the first size entries can be read, or after a few seconds.
func (s *Store) AwaitTiles(ctx context.Context, size uint64) error {
	deadline := time.Now().Add(tileTimeout)
	for s.coordinator.tiled() < size {
		if time.Now().After(deadline) {
			behind := max(size, s.Size()) - s.coordinator.tiled()
			return fmt.Errorf("%w: the tiles are %d entries behind", ErrUnavailable, behind)
		}
		select {
		case <-time.After(tilePoll):
		case <-ctx.Done():
			return ctx.Err()
		}
		if err := s.coordinator.refresh(ctx); err != nil {
			return err
		}
	}
	return nil
}
