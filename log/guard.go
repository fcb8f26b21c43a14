package log

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"rlog/api"
	"rlog/client"
	"rlog/proofs"
)

// The guard holds a starting log's writes until its witnesses show that no head is ahead of it.
// Only they can tell an old backup from the real thing. collector.mu guards it.
type guard struct {
	passed bool
	// policyChanged says that witnesses were changed while writes were held. New ones know
	// nothing, so their word alone must not outweigh old ones that are merely away.
	policyChanged bool
}

const restoreAdvice = "this is an old copy of the log, or another copy has run meanwhile, and writing to it would fork the log; restore the newest copy, or catch up with rlog restore --from EXPORT"

// checkGuard lets writes in, or stops the log, if the answers so far allow. The caller holds mu.
func (c *collector) checkGuard() {
	r := c.round
	if c.guard.passed || c.log.stopped.Err() != nil {
		return
	}
	cosigned, objects := map[string]bool{}, map[string]bool{}
	for _, witness := range r.policy.Witnesses() {
		state := c.witnesses[witness.VKey]
		stale, isStale := errors.AsType[*client.SizeError](state.problem)
		// Any round's cosignature shows that the witness then held nothing that this tree lacks.
		cosigned[witness.Label] = state.cosigned != nil
		if (isStale && stale.Size > r.checkpoint.Size) || errors.Is(state.problem, client.ErrInconsistent) {
			objects[witness.Label] = true
		}
	}
	quorum := r.policy.Quorum(func(label string) bool { return cosigned[label] })
	// Any head ahead would need a quorum of the others.
	noneAhead := !r.policy.NeedsWitnesses() || !r.policy.Quorum(func(label string) bool { return !cosigned[label] })
	switch {
	case len(objects) > 1 && r.policy.NeedsWitnesses() && r.policy.Quorum(func(label string) bool { return objects[label] }):
		c.log.stop(fmt.Errorf("a quorum of witnesses holds a tree that this log, with %d entries, does not extend: %s", r.checkpoint.Size, restoreAdvice))
	case c.log.restored.Load() && (len(cosigned) == 0 || slices.Contains(slices.Collect(maps.Values(cosigned)), false)):
		// A backup is old by its nature, and any one witness may hold what no quorum does.
	case noneAhead && (quorum || (r.untried == 0 && !c.guard.policyChanged && len(objects) <= 1)):
		c.guard.passed = true
		c.running.Go(func() {
			c.log.openForWrites()
			c.mu.Lock()
			defer c.mu.Unlock()
			c.broadcast()
		})
	}
}

// examine stops the log if a witness can show a checkpoint, signed by this log's key, that the
// tree does not hold. A witness's bare claim proves nothing.
func (c *collector) examine(ctx context.Context, remote *client.Witness) {
	signed, err := remote.Checkpoint(ctx, c.log.origin())
	if err != nil {
		return
	}
	shown, err := proofs.OpenCheckpoint(signed, c.log.keys.verifier)
	if err != nil || c.log.store.KeepUp(ctx) != nil {
		return
	}
	if size := c.log.store.Tiled(); shown.Size > size {
		c.log.stop(fmt.Errorf("a witness holds this log's own signature on %d entries, but only %d are here: %s", shown.Size, size, restoreAdvice))
	} else if own, err := c.log.prover.Tree(ctx, shown.Size); err == nil && own != shown.Tree {
		c.log.stop(fmt.Errorf("a witness holds this log's own signature on other first %d entries than those here: %s", shown.Size, restoreAdvice))
	}
}

// awaitWritable returns once the log takes writes, or once every witness has been tried in vain.
func (l *Log) awaitWritable(ctx context.Context) error {
	if c := l.heads; !l.writable.Load() {
		c.start()
		c.await(ctx, func() bool {
			return l.writable.Load() || (!c.guard.passed && c.round != nil && c.round.untried == 0)
		})
	}
	if err := context.Cause(l.stopped); err != nil || l.writable.Load() {
		return err
	}
	return l.whyHeld()
}

func (l *Log) whyHeld() error {
	if l.restored.Load() && len(l.Policy().Witnesses()) == 0 {
		return refusef(api.CodeWritesHeld, "this log is a restored backup, and has no witness to confirm that it is up to date; if it is, run rlog restore --vouch")
	} else if l.restored.Load() {
		return refusef(api.CodeWritesHeld, "this log is a restored backup, and serves nothing until every witness has confirmed that it is up to date%s; "+
			"start them, or replace dead ones with rlog witness add and remove", l.heads.problems())
	}
	return refusef(api.CodeWritesHeld, "the log takes no writes until enough witnesses have confirmed that it is up to date%s; "+
		"start them, or replace dead ones with rlog witness add and remove", l.heads.problems())
}
