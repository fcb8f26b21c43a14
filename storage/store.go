package storage

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"sync"
	"sync/atomic"
	"time"

	"rlog/internal/tiles"
	"rlog/proofs"
)

// A Store is one log's data. It is safe for concurrent use.
type Store struct {
	backend     Backend
	coordinator coordinator
	identity    Identity
	size        atomic.Uint64 // entries that are durable and indexed
	seen        atomic.Uint64 // see WriteTx.Seen

	indexLock indexLock

	writer   chan struct{} // full during a write transaction
	requests chan *request
	lastLone atomic.Pointer[time.Time] // see turnSize
	failure  atomic.Pointer[error]

	open    context.Context // ends with Close
	stop    context.CancelFunc
	stopped sync.WaitGroup
}

// Identity ties a store to one log.
type Identity struct {
	Log proofs.VKey
	// OwnKey is the hash of the log's administrative key.
	OwnKey proofs.Hash
}

func (id Identity) format(table string) []byte {
	return fmt.Appendf(nil, "rlog/%s/v1 %s", table, id.Log)
}

// Initialise marks a new backend as belonging to a log.
func Initialise(backend Backend, identity Identity) error {
	return backend.Private().Write(Synced, func(b Batch) { b.Set(spaceFormat.key(), identity.format("private")) })
}

// Open takes over a backend. Call Recover before anything but reading tiles.
func Open(ctx context.Context, backend Backend, identity Identity) (*Store, error) {
	s := &Store{backend: backend, identity: identity, writer: make(chan struct{}, 1), requests: make(chan *request)}
	if err := s.checkFormat(backend.Private(), "private", false); err != nil {
		return nil, err
	}
	err := s.checkFormat(backend.Index(), "index", true)
	if errors.Is(err, ErrIndexDamaged) { // Recover fills it.
		err = backend.ClearIndex(err)
		if err == nil {
			err = s.checkFormat(backend.Index(), "index", true)
		}
	}
	if err != nil {
		return nil, err
	}
	tree, err := backend.Tree(ctx)
	if err != nil {
		return nil, err
	}
	s.coordinator = newCoordinator(s, tree)
	s.open, s.stop = context.WithCancel(context.Background())
	s.stopped.Go(s.sequence)
	return s, nil
}

func (s *Store) checkFormat(table Table, name string, mayBeNew bool) error {
	want := s.identity.format(name)
	got, err := table.Get(spaceFormat.key())
	switch {
	case err != nil:
		return fmt.Errorf("the %s store cannot be read: %w", name, err)
	case got == nil && mayBeNew:
		return table.Write(Lazy, func(b Batch) { b.Set(spaceFormat.key(), want) })
	case string(got) != string(want) && mayBeNew:
		return fmt.Errorf("the %s store is marked %q, not %q; remove it, and it will be rebuilt", name, got, want)
	case string(got) != string(want):
		return fmt.Errorf("the %s store is marked %q, not %q; put this log's own back, or use the rlog that wrote it",
			name, got, want)
	}
	return nil
}

// Close finishes the write under way and releases the backend.
func (s *Store) Close() error {
	s.stop()
	s.stopped.Wait()
	return s.backend.Close()
}

// Size returns the number of entries in the tree.
func (s *Store) Size() uint64 { return s.size.Load() }

// Tiled returns how many of the entries can be read from tiles, and so can be signed.
func (s *Store) Tiled() uint64 { return min(s.Size(), s.coordinator.tiled()) }

// raise makes a number at least n.
func raise(number *atomic.Uint64, n uint64) {
	for old := number.Load(); old < n && !number.CompareAndSwap(old, n); {
		old = number.Load()
	}
}

// ReadTile implements tiles.Source. It always reads the widest tile there is: a narrower file may
// be left from a write that a crash undid.
func (s *Store) ReadTile(ctx context.Context, level, index uint64, partial uint8) ([]byte, error) {
	width, err := s.presentWidth(level, index, partial)
	if err != nil {
		return nil, err
	}
	tile, err := s.backend.ReadTile(ctx, level, index, uint8(width))
	if width < tiles.Width {
		tile = tiles.TrimTile(tile, width)
	}
	return tile, err
}

// ReadEntryBundle implements tiles.Source.
func (s *Store) ReadEntryBundle(ctx context.Context, index uint64, partial uint8) ([]byte, error) {
	width, err := s.presentWidth(0, index, partial)
	if err != nil {
		return nil, err
	}
	return s.backend.ReadEntryBundle(ctx, index, uint8(width))
}

func (s *Store) presentWidth(level, index uint64, partial uint8) (int, error) {
	width := tiles.Covered(level, index, s.coordinator.tiled())
	if width < tiles.Width && (partial == 0 || int(partial) > width) {
		return 0, fs.ErrNotExist
	}
	return width, nil
}

// ReadCheckpoint returns the newest checkpoint that the log has signed.
func (s *Store) ReadCheckpoint(ctx context.Context) ([]byte, error) {
	return s.backend.ReadCheckpoint(ctx)
}

// WriteCheckpoint makes a checkpoint durable. Do so before anyone else sees it.
func (s *Store) WriteCheckpoint(ctx context.Context, checkpoint proofs.Checkpoint) error {
	return s.backend.WriteCheckpoint(ctx, []byte(checkpoint.Note))
}

// Budgets returns what ChangeBudgets has stored, or nil.
func (s *Store) Budgets() ([]byte, error) { return s.backend.Private().Get(spaceBudgets.key()) }

// ChangeBudgets replaces the witnesses' budgets with what change makes of them. Only one goroutine at a time may.
func (s *Store) ChangeBudgets(
	ctx context.Context, durability Durability, change func(old []byte) ([]byte, error),
) error {
	return s.coordinator.exclusive(ctx, func(state) error {
		value, err := s.Budgets()
		if err == nil {
			value, err = change(value)
		}
		if err != nil {
			return err
		}
		return s.backend.Private().Write(durability, func(b Batch) { b.Set(spaceBudgets.key(), value) })
	})
}

// ErrClosed is returned by Append after Close.
var ErrClosed = errors.New("the log is shutting down")

// Private yields all that the private table holds, as it is when the first pair is asked for.
func (s *Store) Private() iter.Seq2[Pair, error] {
	return s.backend.Private().Scan([]byte{0}, []byte{0xff}, Ascending)
}
