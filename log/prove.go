package log

import (
	"context"
	"time"

	"rlog/api"
	"rlog/log/internal/refusal"
	"rlog/proofs"
	"rlog/storage"
)

func (l *Log) proveLeaf(ctx context.Context, leafHash proofs.Hash, wait time.Duration) (proofs.Inclusion, error) {
	index, logged, err := l.store.Position(leafHash)
	if err != nil {
		return proofs.Inclusion{}, err
	}
	if !logged {
		return proofs.Inclusion{}, refusal.Errorf(api.CodeNotLogged,
			"not in this log; add it with rlog add, or check that this is the right log")
	}
	return l.proveIndex(ctx, index, wait)
}

// proveIndex proves an entry against the earliest head that holds it and meets the current policy.
func (l *Log) proveIndex(ctx context.Context, index uint64, wait time.Duration) (proofs.Inclusion, error) {
	head, err := l.headCovering(ctx, index, wait)
	if err == nil && l.isOutdated(head) {
		head, err = l.headCovering(ctx, l.state.Load().PastUntil(), wait)
	}
	if err != nil {
		return proofs.Inclusion{}, err
	}
	path, err := l.prover.Inclusion(context.WithoutCancel(ctx), index, head.Size)
	return proofs.Inclusion{Index: index, Path: path, Checkpoint: head.Note}, err
}

// isOutdated reports whether a head meets only a past policy, and the log has grown since.
func (l *Log) isOutdated(head *storage.StoredHead) bool {
	state := l.state.Load()
	if head.Size > state.PastUntil() || l.store.Size() <= state.PastUntil() {
		return false
	}
	_, err := state.Policy.OpenHead(head.Note)
	return err != nil
}

func (l *Log) proveConsistency(ctx context.Context, from, to uint64) (*api.Consistency, error) {
	if signed := l.signed().Size; from > to || to > signed {
		return nil, refusal.Errorf(api.CodeBadRequest,
			"a consistency proof needs from ≤ to ≤ %d, the size that the log has signed", signed)
	}
	path, err := l.prover.Consistency(ctx, from, to)
	return &api.Consistency{Path: path}, err
}

const headsPerPage = 1000

func (l *Log) history(from uint64) (*api.Heads, error) {
	page := &api.Heads{}
	lastSize := uint64(0)
	for head, err := range l.store.Heads(from) {
		if err != nil {
			return nil, err
		}
		if len(page.Heads) >= headsPerPage && head.Size > lastSize {
			page.Next = head.Size
			break
		}
		page.Heads = append(page.Heads, string(head.Note))
		lastSize = head.Size
	}
	return page, nil
}
