package log

import (
	"context"
	"fmt"

	"rlog/api"
	"rlog/log/internal/admin"
	"rlog/log/internal/cosigner"
	"rlog/log/internal/refusal"
	"rlog/proofs"
	"rlog/storage"
)

// cosignedLog is the log as its cosigner sees it.
type cosignedLog struct{ l *Log }

func (l *Log) newCosigner(signed proofs.Checkpoint) (*cosigner.Cosigner, error) {
	return cosigner.New(l.stopped, cosignedLog{l}, cosigner.Config{
		Signer:    l.keys.signer,
		Verifier:  l.keys.verifier,
		Signed:    signed,
		Budgets:   l.store,
		Restored:  l.restored.Load(),
		Refresh:   l.options.Refresh,
		Logger:    l.options.Logger,
		Transport: l.options.Transport,
	})
}

func (c cosignedLog) Size() uint64                   { return c.l.store.Tiled() }
func (c cosignedLog) Sync(ctx context.Context) error { return c.l.store.Sync(ctx) }
func (c cosignedLog) OpenForWrites()                 { c.l.openForWrites() }
func (c cosignedLog) Fail(err error)                 { c.l.stopUnlessTransient(err) }

func (c cosignedLog) Tree(ctx context.Context, size uint64) (proofs.Tree, error) {
	return c.l.prover.Tree(ctx, size)
}

func (c cosignedLog) Consistency(ctx context.Context, older, newer uint64) ([]proofs.Hash, error) {
	return c.l.prover.Consistency(ctx, older, newer)
}

func (c cosignedLog) WriteCheckpoint(ctx context.Context, checkpoint proofs.Checkpoint) error {
	err := c.l.store.WriteCheckpoint(ctx, checkpoint)
	if err != nil && !storage.IsTransient(err) {
		return fmt.Errorf("%w: %w", storage.ErrWriteFailed, err)
	}
	return err
}

func (c cosignedLog) AddHead(head proofs.Head, policy *proofs.Policy) error {
	c.l.admission.RLock()
	defer c.l.admission.RUnlock()
	if policy != c.l.cosignedPolicy {
		return storage.ErrStale
	}
	return c.l.store.AddHead(context.Background(), head, c.l.state.Load().PastUntil())
}

// signed returns the newest checkpoint that the log has signed.
func (l *Log) signed() *proofs.Checkpoint { return l.cosigner.Signed() }

// announcePolicy gives the cosigner the policy in force, even if the newest head cannot be read.
// unlogged says that the policy's record is not yet in the tree. The caller holds admission.
func (l *Log) announcePolicy(unlogged bool) error {
	trust := l.info().Trust()
	newest, err := l.store.NewestHead()
	l.cosignedPolicy = trust.Policy
	l.cosigner.SetTrust(trust, newest, unlogged)
	return err
}

func (l *Log) setBudget(ctx context.Context, budget api.Budget) error {
	witness := proofs.VKey(budget.Witness)
	if _, err := witness.WitnessVerifier(); err != nil {
		if witness, err = admin.FindWitness(l.Policy().Witnesses(), budget.Witness); err != nil {
			return refusal.Errorf(api.CodeBadRequest, "%v", err)
		}
	}
	if budget.PerDay > cosigner.MaxPerDay {
		return refusal.Errorf(api.CodeBadRequest,
			"a budget is at most %d requests a day; 0 lifts it", cosigner.MaxPerDay)
	}
	return l.cosigner.SetBudget(ctx, witness, budget.PerDay)
}
