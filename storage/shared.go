package storage

import (
	"context"
	"encoding/binary"
	"fmt"
	"sync/atomic"
	"time"
)

// A sharedWriter is the coordinator of a Store whose back end other processes write to as well.
type sharedWriter struct {
	store     *Store
	sharing   Sharing
	tiledSize atomic.Uint64
	// syncs takes the channels on which callers of sync wait. It is nil until follow.
	syncs chan chan error
}

func (c *sharedWriter) lock(ctx context.Context, work func(state) error) error {
	unlock, err := c.sharing.Lock(ctx)
	if err != nil {
		return c.store.noteFailure(err)
	}
	defer unlock()
	now, err := c.readState(ctx, true)
	if err != nil {
		return c.store.noteFailure(err)
	}
	return work(now)
}

// exclusive holds up this process's appends too, since a process has the back end's lock only once.
func (c *sharedWriter) exclusive(ctx context.Context, work func(state) error) error {
	return c.store.locked(ctx, work)
}

func (c *sharedWriter) tiled() uint64         { return c.tiledSize.Load() }
func (c *sharedWriter) noteTiled(size uint64) { raise(&c.tiledSize, size) }

func (c *sharedWriter) refresh(ctx context.Context) error {
	_, err := c.readState(ctx, false)
	return err
}

// readState also brings the sizes up to date. The journal may be large, so it is read only on request.
func (c *sharedWriter) readState(ctx context.Context, withJournal bool) (state, error) {
	// These come first: the snapshot can then be no older than they are.
	size := c.store.Size()
	tiled := c.tiled()
	seen := c.store.seen.Load()

	const nextRecord, policy, head, budgets, journal = 0, 1, 2, 3, 4
	keys := [][]byte{
		nextRecord: spaceRecord.numbered(seen),
		policy:     spacePolicy.key(),
		head:       spaceNewestHead.key(),
		budgets:    spaceBudgets.key(),
	}
	if withJournal {
		keys = append(keys, journalKey(0))
	}
	snapshot, err := c.sharing.Snapshot(ctx, [][]byte{spaceWatermark.key()}, keys)
	if err != nil {
		return state{}, err
	}
	indexed, _ := binary.Uvarint(snapshot.Index[0])
	if known := max(size, indexed); snapshot.Appended < known || snapshot.Tiled.Size < tiled {
		return state{}, fmt.Errorf("the log had %d entries, and its storage has gone back to %d: %s",
			known, snapshot.Appended, olderCopy)
	}
	c.noteTiled(snapshot.Tiled.Size)
	raise(&c.store.size, indexed)
	policyAt, _ := binary.Uvarint(snapshot.Private[policy])
	return state{
		Snapshot:   snapshot,
		indexed:    indexed,
		newRecords: snapshot.Private[nextRecord] != nil,
		newPolicy:  policyAt > seen,
		journalled: withJournal && snapshot.Private[journal] != nil,
		head:       snapshot.Private[head],
		budgets:    snapshot.Private[budgets],
	}, nil
}

const (
	followInterval = 50 * time.Millisecond
	// repairInterval is how soon an idle process finishes what another left half done.
	repairInterval = time.Second
)

func (c *sharedWriter) follow(learn func(context.Context, News) error, outcome func(error)) {
	c.syncs = make(chan chan error)
	c.store.stopped.Go(func() { c.pollNews(learn, outcome) })
	c.store.stopped.Go(c.repairWhileIdle)
}

// pollNews answers all who are waiting in sync with one snapshot.
func (c *sharedWriter) pollNews(learn func(context.Context, News) error, outcome func(error)) {
	open := c.store.open
	ticks := time.Tick(followInterval)
	for {
		var waiting []chan error
		select {
		case first := <-c.syncs:
			waiting = append(drain(c.syncs), first)
		case <-ticks:
		case <-open.Done():
			return
		}
		err := c.deliverNews(open, learn)
		if open.Err() == nil {
			outcome(err)
		}
		for _, answer := range waiting {
			answer <- err
		}
	}
}

func (c *sharedWriter) deliverNews(ctx context.Context, learn func(context.Context, News) error) error {
	if err := c.store.failed(); err != nil {
		return err
	}
	now, err := c.readState(ctx, false)
	if err != nil {
		return err
	}
	return learn(ctx, News{now.newRecords, now.Checkpoint, decodeHead(now.head), now.budgets})
}

// repairWhileIdle runs empty transactions, each of which starts by finishing the one before.
func (c *sharedWriter) repairWhileIdle() {
	ticks := time.Tick(repairInterval)
	for {
		select {
		case <-ticks:
			// pollNews reports a failure that lasts.
			_ = c.store.Update(c.store.open, func(*WriteTx) error { return nil })
		case <-c.store.open.Done():
			return
		}
	}
}

func (c *sharedWriter) sync(ctx context.Context) error {
	if c.syncs == nil {
		return nil
	}
	answer := make(chan error, 1)
	select {
	case c.syncs <- answer:
	case <-c.store.open.Done():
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
