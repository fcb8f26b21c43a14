package client

import (
	"context"
	"time"

	"rlog/api"
	"rlog/proofs"
)

// confirmQuickly is confirm, in one round trip if only one leaf was promised: its proof brings the head along.
func (l *Log) confirmQuickly(ctx context.Context, promised promises, trust *proofs.Trust, wait time.Duration) (
	proofs.Head, error,
) {
	promised.fix()
	if len(promised) > 1 || promised[0].Count > 1 {
		return l.confirm(ctx, promised, trust, wait)
	}
	// The root of one leaf is its hash.
	proof, head, err := l.Proof(ctx, trust, promised[0].root, wait)
	if api.HasCode(err, proofs.CodeNotWitnessed) || (err == nil && proof.Index == promised[0].First) {
		return head, err
	}
	// The tiles tell what is wrong.
	return l.confirm(ctx, promised, trust, wait)
}
