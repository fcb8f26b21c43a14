package cosigner

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"rlog/internal/witnessclient"
	"rlog/proofs"
	"rlog/storage"
)

// A round is the attempt to get one checkpoint cosigned.
type round struct {
	checkpoint proofs.Checkpoint
	policy     *proofs.Policy
	started    time.Time
	// adopted says that the head is another front end's, so that nobody is asked.
	adopted bool

	// cosignatures, by label, belongs to the goroutine that stores heads.
	cosignatures map[string]witnessclient.Cosignature

	// Cosigner.mu guards the rest.
	pending   int // witnesses that have neither answered nor failed
	witnessed bool
	// abandoned says that no head will come of the round, unless one has.
	abandoned bool
}

// The least time from one round to the next: with someone waiting for it, with nobody waiting, and
// while there is no quorum.
const (
	urgentGap  = 5 * time.Millisecond
	relaxedGap = 200 * time.Millisecond
	stalledGap = time.Second
)

// AwaitRound waits until a tree of at least size entries is witnessed, or every witness has been
// asked about one in vain.
func (c *Cosigner) AwaitRound(ctx context.Context, size uint64) {
	c.Start()
	c.awaitUrgently(ctx, func() bool {
		r := c.round
		return r != nil && r.checkpoint.Size >= size && (r.witnessed || r.pending == 0)
	})
}

func (c *Cosigner) runRounds(ctx context.Context) {
	timer := time.NewTimer(0)
	defer timer.Stop()
	for ctx.Err() == nil {
		size := c.log.Size()
		c.mu.Lock()
		wait := c.untilNextRound(size)
		changed := c.changed
		c.mu.Unlock()

		if wait > 0 {
			timer.Reset(wait)
			select {
			case <-timer.C:
			case <-changed:
			case <-c.wake:
			case <-ctx.Done():
			}
			continue
		}
		err := c.startRound(ctx)
		if err != nil && ctx.Err() == nil {
			c.log.Fail(err)
			sleep(ctx, relaxedGap)
		}
	}
}

// untilNextRound is given the size of the tree. The caller holds mu.
func (c *Cosigner) untilNextRound(size uint64) time.Duration {
	r := c.round
	if r == nil {
		return 0
	}
	var gap time.Duration
	switch {
	case r.abandoned && !r.witnessed:
		gap = relaxedGap
	case !r.witnessed && r.pending > 0: // Moving on now could outrun a slow witness that the quorum needs.
		return witnessTimeout
	case size <= r.checkpoint.Size:
		gap = c.config.Refresh
	case !r.witnessed:
		gap = stalledGap
	case c.waiters.Load() > 0:
		gap = urgentGap
	default:
		gap = relaxedGap
	}
	return max(gap-time.Since(r.started), c.untilAffordable(r.policy), c.untilTakeOver(r.policy))
}

// untilAffordable returns how long it is until the budgets let a quorum of the witnesses that work
// be asked. A round that starts sooner would spend some budgets on a checkpoint that the others miss.
// The caller holds mu.
func (c *Cosigner) untilAffordable(policy *proofs.Policy) time.Duration {
	now := time.Now()
	waits := map[string]time.Duration{}
	for _, witness := range policy.Witnesses() {
		if c.witnesses[witness.VKey].err == nil {
			waits[witness.Label] = c.budgets.wait(witness.VKey, now)
		}
	}
	limits := append([]time.Duration{0}, slices.Sorted(maps.Values(waits))...)
	for _, limit := range slices.Compact(limits) {
		affordable := func(label string) bool {
			wait, works := waits[label]
			return works && wait <= limit
		}
		if policy.Quorum(affordable) {
			return limit
		}
	}
	return 0
}

// SignTree signs the tree as it stands, durably, if it has grown. It must not be called between Start
// and Close, when the rounds do it.
func (c *Cosigner) SignTree(ctx context.Context) error {
	size := c.log.Size()
	if size <= c.Signed().Size {
		return nil
	}
	tree, err := c.log.Tree(ctx, size)
	if err != nil {
		return err
	}
	checkpoint, err := proofs.SignCheckpoint(tree, c.config.Signer)
	if err != nil {
		return err
	}
	if err := c.log.WriteCheckpoint(ctx, checkpoint); err != nil {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if size > c.Signed().Size { // Learn may have brought a larger one.
		c.signed.Store(&checkpoint)
	}
	return nil
}

func (c *Cosigner) startRound(ctx context.Context) error {
	err := c.SignTree(ctx)
	if errors.Is(err, storage.ErrStale) {
		return c.log.Sync(ctx)
	}
	if err != nil {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	policy := c.policy()
	c.round = &round{
		checkpoint:   *c.Signed(),
		policy:       policy,
		started:      time.Now(),
		cosignatures: map[string]witnessclient.Cosignature{},
		pending:      len(policy.Witnesses()),
		witnessed:    !policy.NeedsWitnesses(),
	}
	c.followPolicy(ctx, policy)
	c.noteWhoIsBehind()
	c.checkGuard()
	c.broadcast()
	return nil
}
