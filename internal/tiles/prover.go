package tiles

import (
	"context"
	"fmt"
	"slices"

	"github.com/transparency-dev/merkle/compact"
	"github.com/transparency-dev/merkle/proof"
	"github.com/transparency-dev/tessera/api/layout"

	"rlog/proofs"
)

// A Prover builds proofs from tiles, which it takes on trust. It is safe for concurrent use,
// unlike Tessera's ProofBuilder, and one serves every size of a tree.
type Prover struct {
	source Source
	cache  *tileCache
}

// NewProver returns a Prover that reads from source.
func NewProver(source Source) *Prover { return &Prover{source, newTileCache()} }

// A walk finds nodes of one tree. Most lie in the same tile as the one before.
type walk struct {
	*Prover
	size uint64
	id   tileID
	tile *expandedTile
}

func (w *walk) node(ctx context.Context, node compact.NodeID) (_ proofs.Hash, err error) {
	level, index, height, at := layout.NodeCoordsToTileAddress(uint64(node.Level), node.Index)
	if id := (tileID{level, index}); w.tile == nil || w.id != id {
		if w.tile, err = w.cache.load(ctx, w.source, id, id.width(w.size)); err != nil {
			return proofs.Hash{}, err
		}
		w.id = id
	}
	return w.tile.node(height, at), nil
}

// fold hashes adjacent subtrees, listed from right to left, into one.
func (w *walk) fold(ctx context.Context, nodes []compact.NodeID) (proofs.Hash, error) {
	root, err := w.node(ctx, nodes[0])
	for i := 1; i < len(nodes) && err == nil; i++ {
		var left proofs.Hash
		left, err = w.node(ctx, nodes[i])
		root = proofs.HashChildren(left, root)
	}
	return root, err
}

// Tree returns the tree of the first size entries.
func (p *Prover) Tree(ctx context.Context, size uint64) (proofs.Tree, error) {
	if size == 0 {
		return proofs.EmptyTree(), nil
	}
	nodes := compact.RangeNodes(0, size, nil)
	slices.Reverse(nodes)
	root, err := (&walk{Prover: p, size: size}).fold(ctx, nodes)
	return proofs.Tree{Size: size, Root: root}, err
}

// Inclusion returns the path from the entry at index to the root of the tree of the given size.
func (p *Prover) Inclusion(ctx context.Context, index, size uint64) ([]proofs.Hash, error) {
	nodes, err := proof.Inclusion(index, size)
	if err != nil {
		return nil, err
	}
	return p.path(ctx, nodes, size)
}

// Consistency returns the proof that the tree of size newer extends that of size older.
func (p *Prover) Consistency(ctx context.Context, older, newer uint64) ([]proofs.Hash, error) {
	if older > newer {
		return nil, fmt.Errorf("a tree of size %d cannot extend one of size %d", newer, older)
	}
	if older == 0 {
		return nil, nil
	}
	nodes, err := proof.Consistency(older, newer)
	if err != nil {
		return nil, err
	}
	return p.path(ctx, nodes, newer)
}

func (p *Prover) path(ctx context.Context, nodes proof.Nodes, size uint64) ([]proofs.Hash, error) {
	// The nodes from begin to end make up the one subtree of the proof that is not yet full.
	_, begin, end := nodes.Ephem()
	path := make([]proofs.Hash, 0, len(nodes.IDs))
	w := walk{Prover: p, size: size}
	for i := 0; i < len(nodes.IDs); {
		next := i + 1
		if i == begin && end > begin {
			next = end
		}
		hash, err := w.fold(ctx, nodes.IDs[i:next])
		if err != nil {
			return nil, err
		}
		path = append(path, hash)
		i = next
	}
	return path, nil
}
