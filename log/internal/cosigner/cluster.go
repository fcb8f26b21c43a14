package cosigner

import (
	"time"

	"rlog/proofs"
	"rlog/storage"
)

// An otherRound is the first checkpoint that another front end has signed and no head covers yet.
type otherRound struct {
	size uint64
	seen time.Time
}

// takeOver is how long a round is left to the front end that signed its checkpoint.
const takeOver = 2 * time.Second

// Learn takes in other front ends' checkpoints, heads and spending.
func (c *Cosigner) Learn(news storage.News) error {
	c.Notify()
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := c.learnCheckpoint(news.Checkpoint); err != nil {
		return err
	}
	c.learnHead(news.Head)
	changed, err := c.budgets.learn(news.Budgets)
	if changed {
		c.broadcast()
	}
	return err
}

// The methods below need mu held.

func (c *Cosigner) learnCheckpoint(text []byte) error {
	known := c.Signed()
	if string(text) == known.Note {
		return nil
	}
	signed, err := proofs.OpenCheckpoint(text, c.config.Verifier)
	if err != nil || signed.Size <= known.Size {
		return err
	}
	c.signed.Store(&signed)
	if !c.awaitsOtherRound() { // Whoever signed it is asking the witnesses.
		c.elsewhere = otherRound{signed.Size, time.Now()}
	}
	c.broadcast()
	return nil
}

func (c *Cosigner) learnHead(stored *storage.StoredHead) {
	if stored == nil || !stored.After(c.newest.Load()) {
		return
	}
	head, err := c.trust.Load().OpenHead(stored.Note)
	if err != nil { // The news may be older than a change of policy that has dropped this head.
		return
	}
	c.newest.Store(stored)
	c.adopt(head)
	c.broadcast()
}

func (c *Cosigner) awaitsOtherRound() bool {
	newest := c.newest.Load()
	return c.elsewhere.size > 0 && (newest == nil || newest.Size < c.elsewhere.size)
}

// untilTakeOver returns how much longer another front end's round may take. The guard needs answers of its own.
func (c *Cosigner) untilTakeOver(policy *proofs.Policy) time.Duration {
	if !c.awaitsOtherRound() || !c.guard.passed || !policy.NeedsWitnesses() {
		return 0
	}
	return takeOver - time.Since(c.elsewhere.seen)
}

// adopt takes another front end's head for the outcome of a round.
func (c *Cosigner) adopt(head proofs.Head) {
	r := c.round
	if r == nil || !c.guard.passed || head.Size < r.checkpoint.Size || head.PastPolicy {
		return
	}
	if !r.adopted && r.checkpoint.Size == head.Size && r.pending > 0 {
		r.witnessed = true // The head may be this very round's, to which more answers will come.
		return
	}
	c.round = &round{checkpoint: head.Checkpoint, policy: r.policy, started: time.Now(), witnessed: true, adopted: true}
	for _, witness := range r.policy.Witnesses() {
		for _, cosignature := range head.Cosignatures {
			if cosignature.Label == witness.Label {
				c.witnesses[witness.VKey].noteCosigned(c.round, cosignature.Time)
			}
		}
	}
	c.noteWhoIsBehind()
}
