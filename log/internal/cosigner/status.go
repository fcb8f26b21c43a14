package cosigner

import (
	"context"
	"fmt"
	"time"

	"rlog/proofs"
)

// WitnessStatus is how one witness has fared since the Cosigner started.
type WitnessStatus struct {
	// CosignedAt is the date of its last cosignature, or zero, and Size is what that covers.
	CosignedAt time.Time
	Size       uint64
	// Err is why the last request failed, or nil.
	Err error
	// Behind is how long it has owed a cosignature and given none.
	Behind time.Duration
	// PerDay is its budget, or 0, and BudgetWait is how long that holds up the next request.
	PerDay     uint64
	BudgetWait time.Duration
}

// Problem says why the witness does not cosign, or returns "".
func (s WitnessStatus) Problem() string {
	switch {
	case s.Err != nil:
		return s.Err.Error()
	case s.BudgetWait > closeGrace:
		return fmt.Sprintf("its budget allows the next request in %v", s.BudgetWait.Round(time.Second))
	}
	return ""
}

// Witness returns the status of a witness, which need not have been asked.
func (c *Cosigner) Witness(vkey proofs.VKey) WitnessStatus {
	status := WitnessStatus{PerDay: c.budgets.perDay(vkey), BudgetWait: c.budgets.wait(vkey, time.Now())}
	c.mu.Lock()
	defer c.mu.Unlock()
	state := c.witnesses[vkey]
	if state == nil {
		return status
	}
	status.Err = state.err
	if state.cosigned != nil {
		status.CosignedAt = state.cosignedAt
		status.Size = state.cosigned.checkpoint.Size
	}
	if !state.behindSince.IsZero() {
		status.Behind = time.Since(state.behindSince)
	}
	return status
}

// Stalled reports whether the newest round has no quorum, and those who could make one have failed.
// A hung witness counts by its last failure, since a busy log has always just asked it again.
func (c *Cosigner) Stalled() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	r := c.round
	if r == nil || r.witnessed {
		return false
	}
	working := map[string]bool{}
	for _, witness := range r.policy.Witnesses() {
		working[witness.Label] = c.witnesses[witness.VKey].err == nil
	}
	return r.pending == 0 || !r.policy.Quorum(func(label string) bool { return working[label] })
}

// A Fork is a fork of this log, and the name of the witness that holds the evidence.
type Fork struct {
	proofs.Fork
	Witness string
}

// Fork returns nil unless a witness has shown valid evidence against the log.
func (c *Cosigner) Fork() *Fork {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.fork
}

// askForEvidence notes the fork, if a witness that refuses to cosign can prove one.
func (f *follower) askForEvidence(ctx context.Context) {
	c := f.c
	if c.Fork() != nil {
		return
	}
	text, err := f.remote.Evidence(ctx, c.config.Verifier.Name())
	if err != nil {
		return
	}
	evidence, err := proofs.ParseEvidence(text)
	if err != nil {
		return
	}
	fork, err := evidence.Verify(c.config.Verifier)
	if err != nil {
		return
	}
	c.config.Logger.Error("a witness holds evidence that this log signed two histories", "witness", f.vkey.Name())
	c.mu.Lock()
	defer c.mu.Unlock()
	c.fork = &Fork{fork, f.vkey.Name()}
}
