package log

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"rlog/api"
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

// takeOver is how long a round is left to the front end that signed its checkpoint.
const takeOver = 2 * time.Second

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

// leaveToOthers notes that another front end has signed a checkpoint, and so is asking the witnesses.
// The caller holds mu.
func (c *collector) leaveToOthers(size uint64) {
	if !c.awaitsOthers() {
		c.others.size, c.others.seen = size, time.Now()
	}
}

func (c *collector) awaitsOthers() bool {
	newest := c.newest.Load()
	return c.others.size > 0 && (newest == nil || newest.Size < c.others.size)
}

// untilTakeOver returns how much longer another front end's round may take. The guard needs answers of its own.
func (c *collector) untilTakeOver(policy *proofs.Policy) time.Duration {
	if !c.awaitsOthers() || !c.guard.passed || !policy.NeedsWitnesses() {
		return 0
	}
	return takeOver - time.Since(c.others.seen)
}

// adopt takes another front end's head for the outcome of a round. The caller holds mu.
func (c *collector) adopt(head proofs.Head) {
	if c.round == nil || !c.guard.passed || head.Size < c.round.checkpoint.Size || head.PastPolicy {
		return
	}
	if r := c.round; !r.adopted && r.checkpoint.Size == head.Size && r.untried > 0 {
		r.witnessed = true // The head may be this very round's, to which more answers will come.
		return
	}
	c.round = &round{checkpoint: head.Checkpoint, policy: c.round.policy, started: time.Now(), witnessed: true, adopted: true}
	for _, witness := range c.round.policy.Witnesses() {
		if slices.ContainsFunc(head.Cosignatures, func(cosignature proofs.Cosignature) bool { return cosignature.Label == witness.Label }) {
			state := c.witnesses[witness.VKey]
			state.cosigned, state.problem = c.round, nil
		}
	}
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

// head returns the round's checkpoint with its cosignatures, or nil if they do not meet the policy.
func (r *round) head() (*proofs.Head, error) {
	var cosignatures []proofs.Cosignature
	var note strings.Builder
	note.WriteString(r.checkpoint.Note)
	for _, witness := range r.policy.Witnesses() {
		if cosignature, found := r.cosignatures[witness.Label]; found {
			cosignatures = append(cosignatures, cosignature.Cosignature)
			note.WriteString(cosignature.Line)
		}
	}
	if !r.policy.NeedsWitnesses() || !r.policy.Quorum(func(label string) bool { return r.cosignatures[label].Line != "" }) {
		return nil, nil
	}
	head, err := r.policy.NewHead(proofs.Checkpoint{Origin: r.checkpoint.Origin, Tree: r.checkpoint.Tree, Note: note.String()}, cosignatures)
	return &head, err
}

// file adds a cosignature to its round, unless that is over, and stores the head that comes of it.
func (c *collector) file(r *round, witness proofs.VKey, cosignature client.Cosignature) {
	c.filing.Lock()
	defer c.filing.Unlock()
	c.mu.Lock()
	current := r == c.round
	if c.mu.Unlock(); !current {
		return
	}
	// A label is good for one policy only, and the witness may have outlived several.
	for _, listed := range r.policy.Witnesses() {
		if listed.VKey == witness {
			cosignature.Label = listed.Label
			r.cosignatures[listed.Label] = cosignature
		}
	}
	head, err := r.head()
	if head == nil {
		return
	} else if err == nil {
		err = c.log.store.AddHead(context.Background(), *head, c.log.roster.Load().sealed())
	}
	c.log.stopUnlessItPasses(err)
	c.mu.Lock()
	defer c.mu.Unlock()
	if r.witnessed, r.spoilt = r.witnessed || err == nil, err != nil; err != nil {
		return
	}
	if newest := c.newest.Load(); newest == nil || newest.Size <= head.Size {
		c.newest.Store(&storage.StoredHead{Size: head.Size, ExistedBy: head.ExistedBy, Note: []byte(head.Note)})
	}
}

// head returns the newest checkpoint that meets the policy, or nil.
func (c *collector) head() *storage.StoredHead {
	if signed := c.signed.Load(); !c.log.roster.Load().Policy.NeedsWitnesses() {
		return &storage.StoredHead{Size: signed.Size, Note: []byte(signed.Note)}
	}
	return c.newest.Load()
}

// covering returns the earliest head that holds the entry at index, waiting for one if need be.
func (c *collector) covering(ctx context.Context, index uint64, wait time.Duration) (*storage.StoredHead, error) {
	if index >= c.log.store.Size() {
		return nil, refusef(api.CodeNotLogged, "the log has no entry at index %d", index)
	}
	var newest *storage.StoredHead
	covered := func() bool {
		newest = c.head()
		return newest != nil && index < newest.Size
	}
	if !covered() && wait > 0 {
		c.start()
		ctx, cancel := context.WithTimeout(ctx, wait)
		defer cancel()
		c.hurry(ctx, covered)
	}
	if !covered() {
		if err := context.Cause(c.log.stopped); err != nil {
			return nil, err
		}
		return nil, refusef(proofs.CodeNotWitnessed, "in the log, but not yet witnessed%s; ask again later", c.problems())
	}
	earliest, err := c.log.store.HeadCovering(index)
	if earliest == nil {
		return newest, err
	}
	return earliest, err
}
