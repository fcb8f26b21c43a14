package log

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"time"

	"rlog/api"
	"rlog/client"
	"rlog/internal/words"
	"rlog/proofs"
	"rlog/storage"
)

// witnessState is what the collector knows of one witness. collector.mu guards it.
type witnessState struct {
	address string
	dismiss context.CancelFunc
	// tried and cosigned are the last rounds that the witness was asked about, and cosigned.
	tried, cosigned *round
	// skipped is a round that another front end had taken the witness past.
	skipped *round
	problem error // why the last try failed
	// cosignedAt is the date of its last cosignature, by its own clock.
	cosignedAt time.Time
	// behindSince is since when it has owed a cosignature and given none, or zero.
	behindSince time.Time
}

func (s *witnessState) noteCosigned(r *round, at time.Time) {
	s.cosigned = r
	s.cosignedAt = at
	s.problem = nil
	s.behindSince = time.Time{}
}

// noteWhoIsBehind starts the clock for each witness that has yet to cosign the round. The caller holds mu.
func (c *collector) noteWhoIsBehind() {
	for _, state := range c.witnesses {
		if state.cosigned != c.round && state.behindSince.IsZero() {
			state.behindSince = time.Now()
		}
	}
}

// A shownFork is a fork of this log, and the witness that holds the evidence.
type shownFork struct {
	proofs.Fork
	witness string
}

// askForEvidence notes the fork, if a witness that refuses to cosign can prove one.
func (c *collector) askForEvidence(ctx context.Context, witness proofs.VKey, remote *client.Witness) {
	if c.knownFork() != nil {
		return
	}
	text, err := remote.Evidence(ctx, c.log.origin())
	if err != nil {
		return
	}
	evidence, err := proofs.ParseEvidence(text)
	if err != nil {
		return
	}
	fork, err := evidence.Verify(c.log.keys.verifier)
	if err != nil {
		return
	}
	c.log.options.Logger.Error("a witness holds evidence that this log signed two histories", "witness", witness.Name())
	c.mu.Lock()
	defer c.mu.Unlock()
	c.fork = &shownFork{fork, witness.Name()}
}

func (c *collector) knownFork() *shownFork {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.fork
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
func (c *collector) followPolicy(ctx context.Context, policy *proofs.Policy) {
	current := map[proofs.VKey]*witnessState{}
	for _, witness := range policy.Witnesses() {
		state := c.witnesses[witness.VKey]
		if state == nil || state.address != witness.URL.String() {
			ctx, dismiss := context.WithCancel(ctx)
			state = &witnessState{address: witness.URL.String(), dismiss: dismiss}
			c.running.Go(func() { c.follow(ctx, witness, state) })
		}
		current[witness.VKey] = state
	}
	for key, state := range c.witnesses {
		if current[key] != state {
			state.dismiss()
		}
	}
	c.witnesses = current
}

// follow keeps one witness up to date until ctx ends.
func (c *collector) follow(ctx context.Context, witness proofs.Witness, state *witnessState) {
	remote := client.NewWitness(witness, c.log.options.Transport)
	defer remote.Close()
	var size uint64 // what the witness is thought to hold
	if newest := c.newest.Load(); newest != nil {
		size = newest.Size
	}
	pause := minRetryPause
	for r := c.nextTurn(ctx, witness.VKey, state); r != nil; r = c.nextTurn(ctx, witness.VKey, state) {
		c.mu.Lock()
		if state.cosigned != nil && state.cosigned.adopted {
			size = max(size, state.cosigned.checkpoint.Size)
		}
		c.mu.Unlock()
		cosignature, err := c.ask(ctx, witness.VKey, remote, r.checkpoint, &size)
		if ctx.Err() != nil {
			return
		} else if errors.Is(err, errOvertaken) {
			c.skip(state, r)
			continue
		} else if errors.Is(err, storage.ErrUnavailable) { // The details are not for whoever asks for a proof.
			err = storage.ErrUnavailable
		} else if err == nil {
			c.file(r, witness.VKey, cosignature)
		}
		if c.record(witness, state, r, cosignature.Time, err); err == nil {
			pause = minRetryPause
			continue
		}
		select {
		case <-time.After(pause):
			pause = min(2*pause, maxRetryPause)
		case <-ctx.Done():
		}
	}
}

// nextTurn returns the newest round once the witness has yet to cosign it and its budget allows,
// or nil once ctx ends.
func (c *collector) nextTurn(ctx context.Context, witness proofs.VKey, state *witnessState) *round {
	for ctx.Err() == nil {
		var r *round
		var wait time.Duration
		var changed <-chan struct{}
		if !c.await(ctx, func() bool {
			if r = c.round; r == nil || r.adopted || r == state.cosigned || r == state.skipped || ctx.Err() != nil {
				return false
			}
			if wait = c.budgets.wait(witness, time.Now()); wait > closeGrace && state.tried != r { // Nobody should wait for it.
				state.tried = r
				r.untried--
				c.checkGuard()
				c.broadcast()
			}
			changed = c.changed
			return true
		}) {
			break
		}
		if wait == 0 {
			return r
		}
		select {
		case <-time.After(wait):
		case <-changed:
		case <-ctx.Done():
		}
	}
	return nil
}

func (c *collector) setBudget(ctx context.Context, witness proofs.VKey, perDay uint64) error {
	err := c.budgets.set(ctx, witness, perDay)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.broadcast()
	return err
}

var errOvertaken = errors.New("another front end has shown the witness a newer checkpoint")

// ask gets one cosignature. It keeps size at what the witness holds.
func (c *collector) ask(ctx context.Context, witness proofs.VKey, remote *client.Witness, checkpoint proofs.Checkpoint, size *uint64) (client.Cosignature, error) {
	ctx, cancel := context.WithTimeout(ctx, witnessTimeout)
	defer cancel()
	for corrections := 0; ; corrections++ {
		if *size > checkpoint.Size {
			return client.Cosignature{}, errOvertaken
		}
		path, err := c.log.prover.Consistency(ctx, *size, checkpoint.Size)
		if err == nil {
			err = c.budgets.spend(ctx, witness)
		}
		if err != nil {
			return client.Cosignature{}, err
		}
		cosignature, err := remote.Cosign(ctx, checkpoint, *size, path)
		stale, isStale := errors.AsType[*client.SizeError](err)
		if isStale && stale.Size > checkpoint.Size {
			if err := c.log.store.KeepUp(ctx); err != nil {
				return cosignature, err
			}
		}
		switch {
		case err == nil:
			*size = checkpoint.Size
		case isStale && stale.Size <= c.signed.Load().Size:
			moved := stale.Size != *size
			*size = stale.Size
			if (moved && corrections < maxCorrections) || stale.Size > checkpoint.Size {
				continue
			}
		case isStale, errors.Is(err, client.ErrInconsistent):
			c.examine(ctx, remote)
		case errors.Is(err, context.DeadlineExceeded):
			err = fmt.Errorf("no answer within %v", witnessTimeout)
		case !errors.As(err, new(*url.Error)): // It is there, and refuses.
			c.askForEvidence(ctx, witness, remote)
		}
		return cosignature, err
	}
}

// skip gives up on a round, for one witness.
func (c *collector) skip(state *witnessState, r *round) {
	c.mu.Lock()
	defer c.mu.Unlock()
	state.skipped, r.spoilt = r, true
	c.broadcast()
}

// record notes the outcome of asking a witness about a round.
func (c *collector) record(witness proofs.Witness, state *witnessState, r *round, at time.Time, problem error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	defer c.broadcast()
	if name := witness.VKey.Name(); problem != nil && state.problem == nil {
		c.log.options.Logger.Warn("a witness does not cosign", "witness", name, "cause", problem)
	} else if problem == nil && state.problem != nil {
		c.log.options.Logger.Info("a witness cosigns again", "witness", name)
	}
	if state.tried != r {
		r.untried--
	}
	if state.tried, state.problem = r, problem; problem == nil {
		state.noteCosigned(r, at)
		if c.round != nil {
			c.noteWhoIsBehind()
		}
	}
	if r == c.round {
		c.checkGuard()
	}
}

// awaitsHealthyWitness reports whether a witness that has been answering has yet to answer this
// round. The caller holds mu.
func (c *collector) awaitsHealthyWitness() bool {
	for _, state := range c.witnesses {
		if !c.round.adopted && state.tried != c.round && state.problem == nil {
			return true
		}
	}
	return false
}

// hindrance says why a witness does not cosign, or returns "". The caller holds mu.
func (c *collector) hindrance(witness proofs.VKey) string {
	if state := c.witnesses[witness]; state != nil && state.problem != nil {
		return state.problem.Error()
	} else if wait := c.budgets.wait(witness, time.Now()); wait > closeGrace {
		return fmt.Sprintf("its budget allows the next request in %v", wait.Round(time.Second))
	}
	return ""
}

// problems says, in brackets, why witnesses do not cosign.
func (c *collector) problems() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	var problems []string
	for _, witness := range c.log.roster.Load().Policy.Witnesses() {
		if hindrance := c.hindrance(witness.VKey); hindrance != "" {
			problems = append(problems, witness.VKey.Name()+": "+hindrance)
		}
	}
	if tiled, size := c.log.store.Tiled(), c.log.store.Size(); tiled < size {
		problems = append(problems, fmt.Sprintf("the tiles of %s are not written yet", words.Count(size-tiled, "entry")))
	}
	if len(problems) == 0 {
		return ""
	}
	return " (" + strings.Join(problems, "; ") + ")"
}

// describe returns the policy, and how each witness has fared.
func (c *collector) describe() (*api.Witnesses, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	roster := c.log.roster.Load()
	all := &api.Witnesses{Policy: roster.Policy, Custom: roster.Custom}
	for _, witness := range roster.Policy.Witnesses() {
		status := api.WitnessStatus{PerDay: c.budgets.perDay(witness.VKey), Problem: c.hindrance(witness.VKey)}
		status.VKey, status.URL, status.Optional = witness.VKey, witness.URL.String(), witness.Optional
		if state := c.witnesses[witness.VKey]; state != nil && state.cosigned != nil {
			status.Cosigned = new(state.cosigned.checkpoint.Size)
		}
		all.Witnesses = append(all.Witnesses, status)
	}
	return all, nil
}
