package log

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"rlog/client"
	"rlog/proofs"
	"rlog/storage"
)

// A collector signs checkpoints and gathers their cosignatures.
//
// It works in rounds of one checkpoint each, since only cosignatures on the same checkpoint add up
// to a quorum. Every witness has its own goroutine, which is never cancelled for being slow and
// always goes on with the newest round.
type collector struct {
	log     *Log
	signed  atomic.Pointer[proofs.Checkpoint]
	newest  atomic.Pointer[storage.StoredHead]
	budgets *budgets

	once    sync.Once
	cancel  context.CancelFunc
	running sync.WaitGroup
	nudge   chan struct{}
	waiting atomic.Int64

	// filing is held while a head is filed, and by whoever may change the policy. It comes before mu.
	filing sync.Mutex

	mu        sync.Mutex
	changed   chan struct{} // closed and replaced whenever something below changes
	round     *round
	witnesses map[proofs.VKey]*witnessState
	guard     guard
	// fork is set once a witness has shown valid evidence against this log.
	fork *shownFork
	// others is the first checkpoint that another front end has signed and no head covers yet.
	others struct {
		size uint64
		seen time.Time
	}
}

type round struct {
	checkpoint   proofs.Checkpoint
	policy       *proofs.Policy
	started      time.Time
	cosignatures map[string]client.Cosignature // by label; filing guards it
	untried      int                           // witnesses that have neither answered nor failed
	witnessed    bool
	// adopted says that the head is another front end's. spoilt says that no head will come of the round.
	adopted, spoilt bool
}

// The least time from one round to the next: with someone waiting for it, with nobody waiting, and
// while there is no quorum.
const (
	urgentGap  = 5 * time.Millisecond
	relaxedGap = 200 * time.Millisecond
	stalledGap = time.Second
)

func newCollector(l *Log, signed proofs.Checkpoint, newest *storage.StoredHead) *collector {
	c := &collector{log: l, budgets: &budgets{store: l.store}, nudge: make(chan struct{}, 1), changed: make(chan struct{}), witnesses: map[proofs.VKey]*witnessState{}}
	c.signed.Store(&signed)
	c.newest.Store(newest)
	return c
}

// start sets the collector going. A log that is only read never contacts its witnesses.
func (c *collector) start() {
	c.once.Do(func() {
		ctx, cancel := context.WithCancel(c.log.stopped)
		c.mu.Lock()
		defer c.mu.Unlock()
		c.cancel = cancel
		c.running.Go(func() { c.run(ctx) })
	})
}

// closeGrace is how long a closing log gives its witnesses to see the final tree.
const closeGrace = time.Second

func (c *collector) close() {
	if c.once.Do(func() {}); c.cancel == nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), closeGrace)
	defer cancel()
	c.hurry(ctx, func() bool {
		r := c.round
		return r != nil && (r.checkpoint.Size == c.log.store.Tiled() || c.untilAffordable(r.policy) > closeGrace) && !c.awaitsHealthyWitness()
	})
	c.cancel()
	c.running.Wait()
}

// grew says that the tree may have grown.
func (c *collector) grew() {
	select {
	case c.nudge <- struct{}{}:
	default:
	}
}

// broadcast wakes all who wait. The caller holds mu.
func (c *collector) broadcast() {
	close(c.changed)
	c.changed = make(chan struct{})
}

// await reports whether done, which runs with mu held, came true before ctx or the log ended.
func (c *collector) await(ctx context.Context, done func() bool) bool {
	for {
		c.mu.Lock()
		finished, changed := done(), c.changed
		c.mu.Unlock()
		if finished {
			return true
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return false
		case <-c.log.stopped.Done():
			return false
		}
	}
}

// hurry is await for someone who needs the next round soon.
func (c *collector) hurry(ctx context.Context, done func() bool) bool {
	c.waiting.Add(1)
	defer c.waiting.Add(-1)
	c.grew()
	return c.await(ctx, done)
}

func (c *collector) run(ctx context.Context) {
	timer := time.NewTimer(0)
	defer timer.Stop()
	for ctx.Err() == nil {
		c.mu.Lock()
		wait, changed := c.untilNextRound(), c.changed
		c.mu.Unlock()
		if wait <= 0 {
			err := c.startRound(ctx)
			if err == nil || ctx.Err() != nil {
				continue
			}
			c.log.stopUnlessItPasses(err)
			select {
			case <-time.After(relaxedGap):
			case <-ctx.Done():
			}
			continue
		}
		timer.Reset(wait)
		select {
		case <-timer.C:
		case <-changed:
		case <-c.nudge:
		case <-ctx.Done():
		}
	}
}

func (c *collector) untilNextRound() time.Duration {
	r := c.round
	if r == nil {
		return 0
	}
	gap := c.log.options.Refresh
	switch {
	case r.spoilt && !r.witnessed:
		gap = relaxedGap
	case !r.witnessed && r.untried > 0: // Moving on now could outrun a slow witness that the quorum needs.
		return witnessTimeout
	case c.log.store.Tiled() == r.checkpoint.Size:
	case !r.witnessed:
		gap = stalledGap
	case c.waiting.Load() > 0:
		gap = urgentGap
	default:
		gap = relaxedGap
	}
	return max(gap-time.Since(r.started), c.untilAffordable(r.policy), c.untilTakeOver(r.policy))
}

// untilAffordable returns how long it is until the budgets let a quorum of the witnesses that work
// be asked. A round that starts sooner would spend some budgets on a checkpoint that the others miss.
func (c *collector) untilAffordable(policy *proofs.Policy) time.Duration {
	waits, now := map[string]time.Duration{}, time.Now()
	for _, witness := range policy.Witnesses() {
		if c.witnesses[witness.VKey].problem == nil {
			waits[witness.Label] = c.budgets.wait(witness.VKey, now)
		}
	}
	for _, limit := range slices.Compact(append([]time.Duration{0}, slices.Sorted(maps.Values(waits))...)) {
		if policy.Quorum(func(label string) bool { wait, works := waits[label]; return works && wait <= limit }) {
			return limit
		}
	}
	return 0
}

// signTree signs the tree as it stands, durably, if it has grown. Only one goroutine at a time may.
func (c *collector) signTree(ctx context.Context) error {
	if size := c.log.store.Tiled(); size > c.signed.Load().Size {
		tree, err := c.log.prover.Tree(ctx, size)
		if err != nil {
			return err
		}
		checkpoint, err := proofs.SignCheckpoint(tree, c.log.keys.signer)
		if err != nil {
			return err
		}
		if err := c.log.store.WriteCheckpoint(ctx, checkpoint); passes(err) {
			return err
		} else if err != nil {
			return fmt.Errorf("%w: %w", storage.ErrWriteFailed, err)
		}
		c.mu.Lock()
		defer c.mu.Unlock()
		if size > c.signed.Load().Size {
			c.signed.Store(&checkpoint)
		}
	}
	return nil
}

func (c *collector) startRound(ctx context.Context) error {
	if err := c.signTree(ctx); errors.Is(err, storage.ErrStale) {
		return c.log.store.KeepUp(ctx)
	} else if err != nil {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	policy := c.log.roster.Load().Policy
	c.round = &round{
		checkpoint: *c.signed.Load(), policy: policy, started: time.Now(), cosignatures: map[string]client.Cosignature{},
		untried: len(policy.Witnesses()), witnessed: !policy.NeedsWitnesses(),
	}
	c.followPolicy(ctx, policy)
	c.noteWhoIsBehind()
	c.checkGuard()
	c.broadcast()
	return nil
}

// changePolicy runs store, which puts a new policy in force, and drops the round under the old
// one. The caller holds filing. unlogged says that the policy's record is not yet in the tree.
func (c *collector) changePolicy(unlogged bool, store func(last *storage.StoredHead) error) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	last, err := c.log.store.LastHead()
	if err == nil {
		err = store(last)
	}
	if err != nil {
		return err
	}
	newest, err := c.log.store.NewestHead()
	c.newest.Store(newest)
	c.round, c.guard.policyChanged = nil, c.guard.policyChanged || unlogged
	c.broadcast()
	return err
}

// signed returns the newest checkpoint that the log has signed.
func (l *Log) signed() *proofs.Checkpoint { return l.heads.signed.Load() }

// startCosigning has the witnesses asked from now on.
func (l *Log) startCosigning() { l.heads.start() }

// changePolicy runs store, which puts a new policy in force.
func (l *Log) changePolicy(unlogged bool, store func(last *storage.StoredHead) error) error {
	return l.heads.changePolicy(unlogged, store)
}
