// Package cosigner signs a log's checkpoints, and collects the witnesses' cosignatures on them.
//
// It works in rounds of one checkpoint each, since only cosignatures on the same checkpoint add up
// to a quorum. One goroutine starts the rounds (rounds.go). Each witness has its own, which is never
// cancelled for being slow and always goes on with the newest round (witness.go). One stores the
// heads that come of them (heads.go), and one opens the log for writes (guard.go).
package cosigner

import (
	"context"
	"log/slog"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/mod/sumdb/note"

	"rlog/proofs"
	"rlog/storage"
)

// Log is what a Cosigner needs of its log. The Cosigner's mutex is never held during a call, so a
// method may block, or call the Cosigner.
type Log interface {
	// Size returns how many entries have their tiles, and so can be signed.
	Size() uint64
	Tree(ctx context.Context, size uint64) (proofs.Tree, error)
	Consistency(ctx context.Context, older, newer uint64) ([]proofs.Hash, error)
	// WriteCheckpoint stores a checkpoint durably. Nobody sees it before that.
	WriteCheckpoint(ctx context.Context, checkpoint proofs.Checkpoint) error
	// AddHead stores a head that meets policy. It fails with storage.ErrStale unless that is the
	// policy last given to SetTrust.
	AddHead(head proofs.Head, policy *proofs.Policy) error
	// Sync returns once what other front ends have written has been passed to Learn.
	Sync(ctx context.Context) error
	// OpenForWrites is called at most once, when the witnesses have shown that the log is up to date.
	OpenForWrites()
	// Fail stops the log, unless the error is transient.
	Fail(err error)
}

// Config is what a Cosigner starts from.
type Config struct {
	Signer   note.Signer
	Verifier note.Verifier
	// Signed is the newest stored checkpoint.
	Signed  proofs.Checkpoint
	Budgets BudgetStore
	// Restored says that the log is a backup, which every witness must confirm.
	Restored bool
	// Refresh is how often an idle log has its head cosigned afresh.
	Refresh time.Duration
	Logger  *slog.Logger
	// Transport may be nil.
	Transport http.RoundTripper
}

// A Cosigner is safe for concurrent use.
type Cosigner struct {
	log     Log
	config  Config
	budgets *budgets
	// stopped ends when the log does.
	stopped context.Context

	// These are read without mu, and written with it.
	signed atomic.Pointer[proofs.Checkpoint]
	newest atomic.Pointer[storage.StoredHead]
	trust  atomic.Pointer[proofs.Trust]

	startOnce sync.Once
	cancel    context.CancelFunc // nil unless it was started
	running   sync.WaitGroup
	wake      chan struct{} // for the goroutine that starts rounds
	collected chan collected
	waiters   atomic.Int64

	mu        sync.Mutex
	changed   chan struct{} // closed and replaced whenever something below changes
	round     *round        // nil at first, and after a change of policy
	witnesses map[proofs.VKey]*witnessState
	guard     guard
	elsewhere otherRound
	fork      *Fork
}

// New returns a Cosigner that lasts until stopped ends or it is closed. It needs SetTrust next.
func New(stopped context.Context, log Log, config Config) (*Cosigner, error) {
	c := &Cosigner{
		log:       log,
		config:    config,
		budgets:   &budgets{store: config.Budgets},
		stopped:   stopped,
		wake:      make(chan struct{}, 1),
		collected: make(chan collected),
		changed:   make(chan struct{}),
	}
	c.signed.Store(&config.Signed)
	if err := c.budgets.load(); err != nil {
		return nil, err
	}
	return c, nil
}

// SetTrust puts a policy in force, and drops the round under the old one. newest is the newest stored
// head, or nil. unlogged says that the policy has changed, and the record of that is not yet in the tree.
func (c *Cosigner) SetTrust(trust *proofs.Trust, newest *storage.StoredHead, unlogged bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.trust.Store(trust)
	c.newest.Store(newest)
	c.round = nil
	if unlogged {
		c.guard.policyChanged = true
	}
	c.broadcast()
}

func (c *Cosigner) policy() *proofs.Policy { return c.trust.Load().Policy }

// Start has the witnesses asked from now on, as each Await method does too. So a log that is only
// read never contacts them.
func (c *Cosigner) Start() {
	c.startOnce.Do(func() {
		ctx, cancel := context.WithCancel(c.stopped)
		c.cancel = cancel
		c.running.Go(func() { c.runRounds(ctx) })
		c.running.Go(func() { c.storeHeads(ctx) })
		c.running.Go(func() { c.runGuard(ctx) })
	})
}

// closeGrace is how long a closing log gives its witnesses to see the final tree.
const closeGrace = time.Second

// Close lets the witnesses catch up briefly, and ends all goroutines. SignTree still works afterwards.
func (c *Cosigner) Close() {
	c.startOnce.Do(func() {})
	if c.cancel == nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), closeGrace)
	defer cancel()
	size := c.log.Size()
	c.awaitUrgently(ctx, func() bool {
		r := c.round
		if r == nil {
			return false
		}
		last := r.checkpoint.Size >= size || c.untilAffordable(r.policy) > closeGrace
		return last && !c.awaitsHealthyWitness()
	})
	c.cancel()
	c.running.Wait()
}

// Notify says that the tree may have grown.
func (c *Cosigner) Notify() {
	select {
	case c.wake <- struct{}{}:
	default:
	}
}

// Signed returns the newest checkpoint that the log has signed.
func (c *Cosigner) Signed() *proofs.Checkpoint { return c.signed.Load() }

// broadcast wakes all who wait. The caller holds mu.
func (c *Cosigner) broadcast() {
	close(c.changed)
	c.changed = make(chan struct{})
}

// await returns once done, which runs with mu held, is true, or once ctx or the log has ended.
func (c *Cosigner) await(ctx context.Context, done func() bool) {
	for {
		c.mu.Lock()
		finished := done()
		changed := c.changed
		c.mu.Unlock()
		if finished {
			return
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return
		case <-c.stopped.Done():
			return
		}
	}
}

// awaitUrgently is await for someone who needs the next round soon.
func (c *Cosigner) awaitUrgently(ctx context.Context, done func() bool) {
	c.waiters.Add(1)
	defer c.waiters.Add(-1)
	c.Notify()
	c.await(ctx, done)
}

func sleep(ctx context.Context, d time.Duration) {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
}
