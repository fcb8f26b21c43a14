package log

import (
	"context"
	"time"

	"rlog/api"
	"rlog/log/internal/refusal"
	"rlog/proofs"
	"rlog/storage"
)

// headCovering returns the earliest head that holds the entry at index, waiting for one if need be.
func (l *Log) headCovering(ctx context.Context, index uint64, wait time.Duration) (*storage.StoredHead, error) {
	if index >= l.store.Size() {
		return nil, refusal.Errorf(api.CodeNotLogged, "the log has no entry at index %d", index)
	}
	covers := func(head *storage.StoredHead) bool { return head != nil && index < head.Size }
	newest := l.cosigner.Head()
	if !covers(newest) && wait > 0 {
		ctx, cancel := context.WithTimeout(ctx, wait)
		defer cancel()
		l.cosigner.AwaitHead(ctx, index)
		newest = l.cosigner.Head()
	}
	if !covers(newest) {
		if err := context.Cause(l.stopped); err != nil {
			return nil, err
		}
		return nil, refusal.Errorf(proofs.CodeNotWitnessed,
			"in the log, but not yet witnessed%s; ask again later", l.view().WitnessProblems())
	}
	earliest, err := l.store.HeadCovering(index)
	if earliest == nil {
		return newest, err
	}
	return earliest, err
}

// freshHead returns the newest head, or nil, once the witnesses have been asked about all that
// the log holds now. A log that no server holds has asked nobody since it was last written to.
func (l *Log) freshHead(ctx context.Context, wait time.Duration) *storage.StoredHead {
	if wait > 0 {
		ctx, cancel := context.WithTimeout(ctx, wait)
		defer cancel()
		l.cosigner.AwaitRound(ctx, l.store.Size())
	}
	return l.cosigner.Head()
}
