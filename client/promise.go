package client

import (
	"cmp"
	"context"
	"errors"

	"rlog/internal/tiles"
	"rlog/proofs"
	"rlog/receipts/findings"
)

// A promise is the log's word that a run within one tile holds certain leaves.
type promise struct {
	Run
	// hashes are the leaves', for as long as the run may grow. After that, root stands for them.
	hashes []proofs.Hash
	root   proofs.Hash
}

// fix ends the run's growth.
func (p *promise) fix() {
	if p.hashes != nil {
		p.root = tiles.RootOf(p.hashes)
		p.hashes = nil
	}
}

type promises []promise

func (p *promises) add(index uint64, leafHash proofs.Hash) {
	if len(*p) == 0 || p.last().hashes == nil || p.last().end() != index || index%tiles.Width == 0 {
		p.fix()
		*p = append(*p, promise{Run: Run{First: index}})
	}
	last := p.last()
	last.Count++
	last.hashes = append(last.hashes, leafHash)
}

func (p promises) last() *promise { return &p[len(p)-1] }

// fix gives every promise its root.
func (p promises) fix() {
	if len(p) > 0 {
		p.last().fix()
	}
}

// check checks promises that all lie in one tile.
func (p promises) check(ctx context.Context, reader *tiles.Reader) error {
	for _, promised := range p {
		root, err := promised.loggedRoot(ctx, reader)
		if damage := reader.Damage(); errors.Is(err, tiles.ErrHidden) && len(damage) > 0 {
			return damage[0].Finding()
		}
		if err != nil {
			return err
		}
		if root != promised.root {
			return findings.Newf(findings.Fails, proofs.CodeNotIncluded,
				"the log acknowledged receipts at indexes %d to %d, but its head holds something else there",
				promised.First, promised.end()-1)
		}
	}
	return nil
}

// loggedRoot returns the root of what the tree holds in a run. A tile that the run fills is not fetched,
// since the level above has its root.
func (r Run) loggedRoot(ctx context.Context, reader *tiles.Reader) (proofs.Hash, error) {
	if r.Count == tiles.Width {
		return reader.TileRoot(ctx, r.First/tiles.Width)
	}
	hashes, err := reader.Hashes(ctx, r.First/tiles.Width)
	if hashes == nil {
		return proofs.Hash{}, cmp.Or(err, tiles.ErrHidden)
	}
	return tiles.RootOf(hashes[r.First%tiles.Width:][:r.Count]), nil
}
