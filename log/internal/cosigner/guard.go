package cosigner

import (
	"context"
	"errors"
	"fmt"

	"rlog/internal/witnessclient"
	"rlog/proofs"
)

// The guard holds a starting log's writes until its witnesses show that no head is ahead of it.
// Only they can tell an old backup from the real thing. Cosigner.mu guards it.
type guard struct {
	// It decides once: passed is set, or err.
	passed bool
	err    error
	// done says that the log has been told.
	done bool
	// policyChanged says that witnesses were changed while writes were held. New ones know
	// nothing, so their word alone must not outweigh old ones that are merely away.
	policyChanged bool
}

func (g *guard) decided() bool { return g.passed || g.err != nil }

var errOldCopy = errors.New("this is an old copy of the log, or another copy has run meanwhile, " +
	"and writing to it would fork the log; restore the newest copy, or catch up with rlog restore --from EXPORT")

// AwaitGuard waits until the log has been opened for writes or stopped, or until every witness has been
// asked in vain.
func (c *Cosigner) AwaitGuard(ctx context.Context) {
	c.Start()
	c.await(ctx, func() bool {
		if c.guard.decided() {
			return c.guard.done
		}
		return c.round != nil && c.round.pending == 0
	})
}

// runGuard tells the log what the guard decides.
func (c *Cosigner) runGuard(ctx context.Context) {
	c.await(ctx, c.guard.decided)
	c.mu.Lock()
	decision := c.guard
	c.mu.Unlock()
	switch {
	case decision.err != nil:
		c.log.Fail(decision.err)
	case decision.passed:
		c.log.OpenForWrites()
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.guard.done = true
	c.broadcast()
}

// checkGuard decides, if the answers so far allow. The caller holds mu, and broadcasts.
func (c *Cosigner) checkGuard() {
	if c.guard.decided() || c.stopped.Err() != nil {
		return
	}
	r := c.round
	cosigned := map[string]bool{}
	objects := map[string]bool{}
	for _, witness := range r.policy.Witnesses() {
		state := c.witnesses[witness.VKey]
		// Any round's cosignature shows that the witness then held nothing that this tree lacks.
		if state.cosigned != nil {
			cosigned[witness.Label] = true
		}
		if contradicts(state.err, r.checkpoint.Size) {
			objects[witness.Label] = true
		}
	}
	needsWitnesses := r.policy.NeedsWitnesses()
	if needsWitnesses && len(objects) > 1 && r.policy.Quorum(func(label string) bool { return objects[label] }) {
		c.guard.err = fmt.Errorf("a quorum of witnesses holds a tree that this log, with %d entries, "+
			"does not extend: %w", r.checkpoint.Size, errOldCopy)
		return
	}
	// A backup is old by its nature, and any one witness may hold what no quorum does.
	if c.config.Restored && (len(cosigned) == 0 || len(cosigned) < len(r.policy.Witnesses())) {
		return
	}
	// Any head ahead would need a quorum of the others.
	if needsWitnesses && r.policy.Quorum(func(label string) bool { return !cosigned[label] }) {
		return
	}
	quorum := r.policy.Quorum(func(label string) bool { return cosigned[label] })
	c.guard.passed = quorum || (r.pending == 0 && !c.guard.policyChanged && len(objects) <= 1)
}

// contradicts reports whether a witness's error claims that it holds what a tree of the given size lacks.
func contradicts(err error, size uint64) bool {
	if claimed, namesSize := errors.AsType[*witnessclient.SizeError](err); namesSize {
		return claimed.Size > size
	}
	return errors.Is(err, witnessclient.ErrInconsistent)
}

// checkWitnessCheckpoint stops the log if the witness can show a checkpoint, signed by this log's key,
// that the tree does not hold. A witness's bare claim proves nothing.
func (f *follower) checkWitnessCheckpoint(ctx context.Context) {
	log := f.c.log
	key := f.c.config.Verifier
	signed, err := f.remote.Checkpoint(ctx, key.Name())
	if err != nil {
		return
	}
	shown, err := proofs.OpenCheckpoint(signed, key)
	if err != nil {
		return
	}
	if err := log.Sync(ctx); err != nil {
		return
	}
	if size := log.Size(); shown.Size > size {
		log.Fail(fmt.Errorf("a witness holds this log's own signature on %d entries, but only %d are here: %w",
			shown.Size, size, errOldCopy))
		return
	}
	own, err := log.Tree(ctx, shown.Size)
	if err == nil && own != shown.Tree {
		log.Fail(fmt.Errorf("a witness holds this log's own signature on other first %d entries than those here: %w",
			shown.Size, errOldCopy))
	}
}
