package storage

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"time"

	"rlog/proofs"
)

// Sharing is what a back end adds when several processes write to it. They take turns, so that each
// can work as the only writer would.
type Sharing interface {
	// Lock waits until no other process holds the lock, and all that the last holder wrote can be seen.
	// It is lost if its holder vanishes. From then until unlock, that holder's writes to the tables fail.
	Lock(ctx context.Context) (unlock func(), err error)
	// Look returns the state of the tree, and the values of the given keys, all at one instant.
	Look(ctx context.Context, index, private [][]byte) (Sight, error)
	// Reserve changes the index as a whole, if work succeeds: first by what work reserves, then by
	// final. reserve takes up to MaxReserved keys, or none of them, with ErrTaken, if one is there already.
	// work must write to no table.
	Reserve(ctx context.Context, work func(reserve func(func(Batch)) error, final Batch) error) error
}

// A Sight is a shared back end at one instant.
type Sight struct {
	// Appended counts the durable entries. Tiled is the part of them whose tiles can be read.
	Appended   uint64
	Tiled      proofs.Tree
	Checkpoint []byte
	// Index and Private hold a value, or nil, for each key that was asked for.
	Index, Private [][]byte
}

var (
	// ErrUnavailable marks a failure that may mend by itself. A write may have been saved all the
	// same; the next turn finds out.
	ErrUnavailable = errors.New("the log cannot reach its storage")
	// ErrStale refuses a write that overlooks what another process has done. Keep up, and try again.
	ErrStale = errors.New("another front end has moved the log on")
	// ErrTaken is for Sharing.Reserve.
	ErrTaken = errors.New("a key is in the index already")
)

// A state is a Sight in the Store's terms.
type state struct {
	Sight
	indexed uint64
	// newRecords says that there are records beyond those of Turn.Seen, and newPolicy that one sets a policy.
	newRecords, newPolicy bool
	head, budgets         []byte
	// extra is the value of the key that look was given.
	extra []byte
}

// look brings the Store's sizes up to date.
func (s *Store) look(ctx context.Context, extraKey ...[]byte) (now state, err error) {
	size, tiled, seen := s.size.Load(), s.tiled.Load(), s.seen.Load()
	private := append([][]byte{spaceRecord.numbered(seen), spacePolicy.key(), spaceNewestHead.key(), spaceBudgets.key()}, extraKey...)
	if now.Sight, err = s.sharing.Look(ctx, [][]byte{spaceWatermark.key()}, private); err != nil {
		return now, err
	}
	now.indexed, _ = binary.Uvarint(now.Index[0])
	if known := max(size, now.indexed); now.Appended < known || now.Tiled.Size < tiled {
		return now, fmt.Errorf("the log had %d entries, and its storage has gone back to %d: %s", known, now.Appended, olderCopy)
	}
	policyAt, _ := binary.Uvarint(now.Private[1])
	now.newRecords, now.newPolicy, now.head, now.budgets = now.Private[0] != nil, policyAt > seen, now.Private[2], now.Private[3]
	if len(extraKey) > 0 {
		now.extra = now.Private[4]
	}
	raise(&s.tiled, now.Tiled.Size)
	raise(&s.size, now.indexed)
	return now, nil
}

const (
	// maxUntiled bounds the entries that wait for their tiles.
	maxUntiled = 1 << 17
	// tilePatience is how long a write waits for tiles.
	tilePatience = 5 * time.Second
	tilePoll     = 10 * time.Millisecond
)

// AwaitTiles returns once the tiles of the first size entries can be read, or after a few seconds.
func (s *Store) AwaitTiles(ctx context.Context, size uint64) error {
	for giveUp := time.Now().Add(tilePatience); s.tiledSize() < size; {
		if time.Now().After(giveUp) {
			return fmt.Errorf("%w: the tiles are %d entries behind", ErrUnavailable, max(size, s.Size())-s.tiledSize())
		}
		select {
		case <-time.After(tilePoll):
		case <-ctx.Done():
			return ctx.Err()
		}
		if _, err := s.look(ctx); err != nil {
			return err
		}
	}
	return nil
}

// News is what all of a log's writers have done, beyond what Size and Tiled say.
type News struct {
	// Records says that there are records beyond those of Turn.Seen.
	Records    bool
	Checkpoint []byte
	Head       *StoredHead
	Budgets    []byte
}

const (
	followInterval = 50 * time.Millisecond
	// tidyInterval is how soon an idle process finishes what another left half done.
	tidyInterval = time.Second
)

// Follow has learn called with the news, often, and one call at a time, until Close. outcome is then
// told how that went. If no other process can write, neither is ever called.
func (s *Store) Follow(learn func(context.Context, News) error, outcome func(error)) {
	if s.sharing == nil {
		return
	}
	s.askers = make(chan chan error)
	s.stopped.Go(func() {
		for ticks := time.Tick(followInterval); ; {
			var askers []chan error
			select {
			case asker := <-s.askers:
				askers = append(drain(s.askers), asker)
			case <-ticks:
			case <-s.open.Done():
				return
			}
			err := s.failed()
			if err == nil {
				var now state
				if now, err = s.look(s.open); err == nil {
					err = learn(s.open, News{now.newRecords, now.Checkpoint, decodeHead(now.head), now.budgets})
				}
			}
			if s.open.Err() == nil {
				outcome(err)
			}
			for _, asker := range askers {
				asker <- err
			}
		}
	})
	s.stopped.Go(s.tidy)
}

func drain[T any](from <-chan T) (waiting []T) {
	for {
		select {
		case next := <-from:
			waiting = append(waiting, next)
		default:
			return waiting
		}
	}
}

// tidy takes turns, each of which starts by finishing the one before.
func (s *Store) tidy() {
	for ticks := time.Tick(tidyInterval); ; {
		select {
		case <-ticks:
			_ = s.InTurn(s.open, func(*Turn) error { return nil }) // Follow reports a failure that lasts.
		case <-s.open.Done():
			return
		}
	}
}

// KeepUp returns once the function given to Follow has learnt all that was done before this call.
func (s *Store) KeepUp(ctx context.Context) error {
	if s.askers == nil {
		return nil
	}
	answer := make(chan error, 1)
	select {
	case s.askers <- answer:
	case <-s.open.Done():
		return ErrClosed
	case <-ctx.Done():
		return ctx.Err()
	}
	select {
	case err := <-answer:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}
