package cosigner

import (
	"context"
	"errors"
	"fmt"
	"net"
	"time"

	"rlog/internal/retry"
	"rlog/internal/witnessclient"
	"rlog/proofs"
	"rlog/storage"
)

// witnessState is what is known of one witness. Cosigner.mu guards it.
type witnessState struct {
	address string
	cancel  context.CancelFunc // ends its goroutine
	// asked and cosigned are the last rounds that the witness was asked about, and cosigned.
	asked, cosigned *round
	// skipped is a round that another front end had taken the witness past.
	skipped *round
	err     error // why the last request failed
	// cosignedAt is the date of its last cosignature, by its own clock.
	cosignedAt time.Time
	// behindSince is since when it has owed a cosignature and given none, or zero.
	behindSince time.Time
}

func (s *witnessState) noteAsked(r *round) {
	if s.asked != r {
		s.asked = r
		r.pending--
	}
}

func (s *witnessState) noteCosigned(r *round, at time.Time) {
	s.cosigned = r
	s.cosignedAt = at
	s.err = nil
	s.behindSince = time.Time{}
}

const (
	witnessTimeout = 5 * time.Second
	minRetryPause  = 50 * time.Millisecond
	maxRetryPause  = 2 * time.Second
	// A witness that has just started may ask for a proof from each size that its peers hold.
	maxCorrections = 4
)

// followPolicy gives each of the policy's witnesses its goroutine, and ends the others'.
// The caller holds mu.
func (c *Cosigner) followPolicy(ctx context.Context, policy *proofs.Policy) {
	current := map[proofs.VKey]*witnessState{}
	for _, witness := range policy.Witnesses() {
		state := c.witnesses[witness.VKey]
		if state == nil || state.address != witness.URL.String() {
			ctx, cancel := context.WithCancel(ctx)
			state = &witnessState{address: witness.URL.String(), cancel: cancel}
			f := &follower{c: c, vkey: witness.VKey, state: state}
			f.remote = witnessclient.New(witness, c.config.Transport)
			c.running.Go(func() { f.run(ctx) })
		}
		current[witness.VKey] = state
	}
	for key, state := range c.witnesses {
		if current[key] != state {
			state.cancel()
		}
	}
	c.witnesses = current
}

// noteWhoIsBehind starts the clock for each witness that has yet to cosign the round. The caller holds mu.
func (c *Cosigner) noteWhoIsBehind() {
	for _, state := range c.witnesses {
		if c.round != nil && state.cosigned != c.round && state.behindSince.IsZero() {
			state.behindSince = time.Now()
		}
	}
}

// awaitsHealthyWitness reports whether a witness that has been answering has yet to answer this
// round. The caller holds mu.
func (c *Cosigner) awaitsHealthyWitness() bool {
	for _, state := range c.witnesses {
		if !c.round.adopted && state.asked != c.round && state.err == nil {
			return true
		}
	}
	return false
}

// A follower is the goroutine that keeps one witness up to date.
type follower struct {
	c      *Cosigner
	vkey   proofs.VKey
	remote *witnessclient.Client
	state  *witnessState
	// size is what the witness is thought to hold.
	size uint64
}

var errOvertaken = errors.New("another front end has shown the witness a newer checkpoint")

func (f *follower) run(ctx context.Context) {
	defer f.remote.Close()
	if newest := f.c.newest.Load(); newest != nil {
		f.size = newest.Size
	}
	backoff := retry.NewBackoff(minRetryPause, maxRetryPause)
	for {
		r := f.awaitRound(ctx)
		if r == nil {
			return
		}
		cosignature, err := f.ask(ctx, r.checkpoint)
		switch {
		case ctx.Err() != nil:
			return
		case errors.Is(err, errOvertaken):
			f.skip(r)
		case err != nil:
			f.noteFailure(r, err)
			sleep(ctx, backoff.Next())
		default:
			f.c.collect(ctx, r, f.vkey, cosignature)
			f.noteSuccess(r, cosignature.Time)
			backoff.Reset()
		}
	}
}

// awaitRound returns the newest round once the witness has yet to cosign it and its budget allows,
// or nil once ctx ends.
func (f *follower) awaitRound(ctx context.Context) *round {
	for ctx.Err() == nil {
		r, wait, changed := f.dueRound()
		if r != nil && wait == 0 {
			return r
		}
		var affordable <-chan time.Time
		if r != nil {
			affordable = time.After(wait)
		}
		select {
		case <-affordable:
		case <-changed:
		case <-ctx.Done():
		}
	}
	return nil
}

// dueRound returns the round that the witness has yet to cosign, or nil, and the wait for its budget.
func (f *follower) dueRound() (r *round, wait time.Duration, changed <-chan struct{}) {
	c := f.c
	c.mu.Lock()
	defer c.mu.Unlock()
	r = c.round
	// A witness that has left the policy, or moved, has no part in the round.
	if r == nil || r.adopted || r == f.state.cosigned || r == f.state.skipped || c.witnesses[f.vkey] != f.state {
		return nil, 0, c.changed
	}
	if last := f.state.cosigned; last != nil && last.adopted {
		f.size = max(f.size, last.checkpoint.Size)
	}
	wait = c.budgets.wait(f.vkey, time.Now())
	if wait > closeGrace && f.state.asked != r { // Nobody should wait for it.
		f.state.noteAsked(r)
		c.checkGuard()
		c.broadcast()
	}
	return r, wait, c.changed
}

// ask gets one cosignature, with a proof from whichever size the witness names.
func (f *follower) ask(ctx context.Context, checkpoint proofs.Checkpoint) (witnessclient.Cosignature, error) {
	ctx, cancel := context.WithTimeout(ctx, witnessTimeout)
	defer cancel()
	for corrections := 0; f.size <= checkpoint.Size; corrections++ {
		path, err := f.c.log.Consistency(ctx, f.size, checkpoint.Size)
		if err != nil {
			return witnessclient.Cosignature{}, err
		}
		if err := f.c.budgets.spend(ctx, f.vkey); err != nil {
			return witnessclient.Cosignature{}, err
		}
		cosignature, err := f.remote.Cosign(ctx, checkpoint, f.size, path)
		if err == nil {
			f.size = checkpoint.Size
			return cosignature, nil
		}
		claimed, namesSize := errors.AsType[*witnessclient.SizeError](err)
		if !namesSize {
			return witnessclient.Cosignature{}, f.investigate(ctx, err)
		}
		ahead := claimed.Size > checkpoint.Size
		if ahead {
			if err := f.c.log.Sync(ctx); err != nil {
				return witnessclient.Cosignature{}, err
			}
		}
		if claimed.Size > f.c.Signed().Size {
			f.checkWitnessCheckpoint(ctx)
			return witnessclient.Cosignature{}, err
		}
		moved := claimed.Size != f.size
		f.size = claimed.Size
		if !ahead && (!moved || corrections == maxCorrections) {
			return witnessclient.Cosignature{}, err
		}
	}
	return witnessclient.Cosignature{}, errOvertaken
}

// investigate looks into a request that failed, and returns the error to report.
func (f *follower) investigate(ctx context.Context, err error) error {
	_, unreachable := errors.AsType[*net.OpError](err)
	switch {
	case errors.Is(err, witnessclient.ErrInconsistent):
		f.checkWitnessCheckpoint(ctx)
	case errors.Is(err, context.DeadlineExceeded):
		return fmt.Errorf("no answer within %v", witnessTimeout)
	case !unreachable:
		f.askForEvidence(ctx)
	}
	return err
}

// skip gives up on a round.
func (f *follower) skip(r *round) {
	f.c.mu.Lock()
	defer f.c.mu.Unlock()
	f.state.skipped = r
	r.abandoned = true
	f.c.broadcast()
}

func (f *follower) noteSuccess(r *round, at time.Time) {
	previous := f.record(r, at, nil)
	if previous != nil {
		f.c.config.Logger.Info("a witness cosigns again", "witness", f.vkey.Name())
	}
}

func (f *follower) noteFailure(r *round, err error) {
	if errors.Is(err, storage.ErrUnavailable) { // The details are not for whoever asks for a proof.
		err = storage.ErrUnavailable
	}
	previous := f.record(r, time.Time{}, err)
	if previous == nil {
		f.c.config.Logger.Warn("a witness does not cosign", "witness", f.vkey.Name(), "cause", err)
	}
}

// record notes the outcome of a request, and returns the error of the one before.
func (f *follower) record(r *round, at time.Time, err error) (previous error) {
	c := f.c
	c.mu.Lock()
	defer c.mu.Unlock()
	previous = f.state.err
	f.state.noteAsked(r)
	f.state.err = err
	if err == nil {
		f.state.noteCosigned(r, at)
		c.noteWhoIsBehind()
	}
	if r == c.round {
		c.checkGuard()
	}
	c.broadcast()
	return previous
}
