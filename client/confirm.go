package client

import (
	"cmp"
	"context"
	"slices"
	"time"

	"rlog/internal/parallel"
	"rlog/internal/tiles"
	"rlog/proofs"
)

// confirm waits for a head that covers every promise, and checks from the tiles that it keeps them.
func (l *Log) confirm(ctx context.Context, promised promises, trust *proofs.Trust, wait time.Duration) (
	proofs.Head, error,
) {
	slices.SortFunc(promised, func(a, b promise) int { return cmp.Compare(a.end(), b.end()) })
	head, err := l.HeadCovering(ctx, trust, promised[len(promised)-1].end()-1, wait)
	if err != nil {
		return proofs.Head{}, err
	}
	reader, err := tiles.NewReader(ctx, l, head.Tree)
	if err != nil {
		return proofs.Head{}, err
	}
	byTile := func(yield func(promises) bool) {
		for rest := promised; len(rest) > 0; {
			n := 1
			for n < len(rest) && rest[n].First/tiles.Width == rest[0].First/tiles.Width {
				n++
			}
			if !yield(rest[:n]) {
				return
			}
			rest = rest[n:]
		}
	}
	for err := range parallel.Map(byTile, 8, func(p promises) error { return p.check(ctx, reader) }) {
		if err != nil {
			return proofs.Head{}, err
		}
	}
	return head, nil
}
