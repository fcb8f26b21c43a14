package log

import (
	"context"
	"errors"
	"slices"
	"time"

	"rlog/proofs"
	"rlog/storage"
)

// What a Log holds in memory is a copy: where the storage is shared, other front ends change the
// original. Each request therefore starts with Store.KeepUp, and each change is made in a turn.

// passes reports whether an error is one that the log outlives.
func passes(err error) bool {
	return errors.Is(err, storage.ErrUnavailable) || errors.Is(err, storage.ErrStale)
}

// stopUnlessItPasses stops the log for any other error.
func (l *Log) stopUnlessItPasses(err error) {
	if err != nil && !passes(err) {
		l.stop(err)
	}
}

// inTurn runs work, which may be nil, as the log's only writer and with the records up to date.
func (l *Log) inTurn(ctx context.Context, work func(*storage.Turn) error) error {
	l.admission.Lock()
	defer l.admission.Unlock()
	l.heads.filing.Lock()
	defer l.heads.filing.Unlock()
	if err := context.Cause(l.stopped); err != nil {
		return err
	}
	return l.store.InTurn(ctx, func(turn *storage.Turn) (err error) {
		if turn.NewRecords {
			err = l.loadRecords(turn)
		}
		if err == nil && l.writable.Load() { // Their front end may have died, or hold its writes.
			err = l.logRecords(ctx, turn)
		}
		if err != nil || work == nil {
			return err
		}
		return work(turn)
	})
}

// learn takes in what other front ends have done.
func (l *Log) learn(ctx context.Context, news storage.News) error {
	if news.Records {
		if err := l.inTurn(ctx, nil); err != nil {
			return err
		}
	}
	return l.heads.learn(news)
}

// noteStorage is told how each look at a shared storage went.
func (l *Log) noteStorage(err error) {
	l.stopUnlessItPasses(err)
	if was := l.cutOff.Swap(err != nil); passes(err) && !was {
		l.options.Logger.Warn("refusing requests until the storage is back", "cause", err)
	} else if err == nil && was {
		l.options.Logger.Info("the storage is back")
	}
}

// learn takes in other front ends' checkpoints, heads and spending.
func (c *collector) learn(news storage.News) error {
	c.grew()
	c.mu.Lock()
	defer c.mu.Unlock()
	if known := c.signed.Load(); string(news.Checkpoint) != known.Note {
		signed, err := proofs.OpenCheckpoint(news.Checkpoint, c.log.keys.verifier)
		if err != nil {
			return err
		} else if signed.Size > known.Size {
			c.signed.Store(&signed)
			c.leaveToOthers(signed.Size)
			c.broadcast()
		}
	}
	if stored := news.Head; stored != nil && stored.After(c.newest.Load()) {
		// The news may be older than a change of policy that has dropped this head.
		if head, err := c.log.info().Trust().OpenHead(stored.Note); err == nil {
			c.newest.Store(stored)
			c.adopt(head)
			c.broadcast()
		}
	}
	changed, err := c.budgets.learn(news.Budgets)
	if changed {
		c.broadcast()
	}
	return err
}

// takeOver is how long a round is left to the front end that signed its checkpoint.
const takeOver = 2 * time.Second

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
		i := slices.IndexFunc(head.Cosignatures, func(s proofs.Cosignature) bool { return s.Label == witness.Label })
		if i >= 0 {
			state := c.witnesses[witness.VKey]
			state.noteCosigned(c.round, head.Cosignatures[i].Time)
		}
	}
	c.noteWhoIsBehind()
}
