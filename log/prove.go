package log

import (
	"context"
	"time"

	"rlog/api"
	"rlog/proofs"
	"rlog/storage"
)

func (l *Log) proveLeaf(ctx context.Context, leafHash proofs.Hash, wait time.Duration) (proofs.Inclusion, error) {
	index, logged, err := l.store.Position(leafHash)
	if err != nil {
		return proofs.Inclusion{}, err
	} else if !logged {
		return proofs.Inclusion{}, refusef(api.CodeNotLogged, "not in this log; add it with rlog add, or check --log")
	}
	return l.proveIndex(ctx, index, wait)
}

// proveIndex proves an entry against the earliest head that holds it and meets the current policy.
func (l *Log) proveIndex(ctx context.Context, index uint64, wait time.Duration) (proofs.Inclusion, error) {
	head, err := l.heads.covering(ctx, index, wait)
	if err == nil && l.isOutdated(head) {
		head, err = l.heads.covering(ctx, l.roster.Load().sealed(), wait)
	}
	if err != nil {
		return proofs.Inclusion{}, err
	}
	path, err := l.prover.Inclusion(context.WithoutCancel(ctx), index, head.Size)
	return proofs.Inclusion{Index: index, Path: path, Checkpoint: head.Note}, err
}

// isOutdated reports whether a head meets only a past policy, and the log has grown since.
func (l *Log) isOutdated(head *storage.StoredHead) bool {
	state := l.roster.Load()
	if head.Size > state.sealed() || l.store.Size() <= state.sealed() {
		return false
	}
	_, err := state.Policy.OpenHead(head.Note)
	return err != nil
}

func (l *Log) proveConsistency(ctx context.Context, from, to uint64) (*api.Consistency, error) {
	if signed := l.heads.signed.Load().Size; from > to || to > signed {
		return nil, refusef(api.CodeBadRequest, "a consistency proof needs from ≤ to ≤ %d, the size that the log has signed", signed)
	}
	path, err := l.prover.Consistency(ctx, from, to)
	return &api.Consistency{Path: path}, err
}

// freshHead returns the newest head, or nil, once the witnesses have been asked about all that
// the log holds now. A log that no server holds has asked nobody since it was last written to.
func (l *Log) freshHead(ctx context.Context, wait time.Duration) *storage.StoredHead {
	c, size := l.heads, l.store.Size()
	if wait > 0 {
		c.start()
		ctx, cancel := context.WithTimeout(ctx, wait)
		defer cancel()
		c.hurry(ctx, func() bool {
			r := c.round
			return r != nil && r.checkpoint.Size >= size && (r.witnessed || r.untried == 0)
		})
	}
	return c.head()
}

const headsPerPage = 1000

func (l *Log) history(from uint64) (*api.Heads, error) {
	page, lastSize := &api.Heads{}, uint64(0)
	for head, err := range l.store.Heads(from) {
		if err != nil {
			return nil, err
		} else if len(page.Heads) >= headsPerPage && head.Size > lastSize {
			page.Next = head.Size
			break
		}
		page.Heads, lastSize = append(page.Heads, string(head.Note)), head.Size
	}
	return page, nil
}
