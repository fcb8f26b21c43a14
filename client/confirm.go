package client

import (
	"cmp"
	"context"
	"slices"
	"time"

	"rlog/internal/parallel"
	"rlog/internal/tiles"
	"rlog/proofs"
	"rlog/receipts/findings"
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

// check checks promises that all lie in one tile.
func (p promises) check(ctx context.Context, reader *tiles.Reader) error {
	hashes, err := reader.Hashes(ctx, p[0].First/tiles.Width)
	if damage := reader.Damage(); hashes == nil && len(damage) > 0 {
		return damage[0].Finding()
	}
	if err != nil {
		return err
	}
	for _, promised := range p {
		var digest proofs.Hash
		for _, hash := range hashes[promised.First%tiles.Width:][:promised.Count] {
			digest = chainDigest(digest, hash)
		}
		if digest != promised.digest {
			return findings.Newf(findings.Fails, proofs.CodeNotIncluded,
				"the log acknowledged receipts at indexes %d to %d, but its head holds something else there",
				promised.First, promised.end()-1)
		}
	}
	return nil
}
