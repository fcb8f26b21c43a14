package tiles

import (
	"context"
	"fmt"

	"rlog/proofs"
)

// FindFork finds out whether two verified checkpoints of one log can both be true. It returns
// evidence if they cannot, nil if they can, and an error if the source's hash tiles show neither.
func FindFork(ctx context.Context, source Source, a, b proofs.Checkpoint) (*proofs.Evidence, error) {
	smaller := a
	larger := b
	if smaller.Size > larger.Size {
		smaller = b
		larger = a
	}
	prefix, path, err := provenPrefix(ctx, source, larger.Tree, smaller.Size)
	if err != nil || prefix == smaller.Tree {
		return nil, err
	}
	return proofs.NewEvidence(smaller, larger, prefix.Root, path), nil
}

// provenPrefix returns the tree of the first size entries of tree, with the proof of that.
func provenPrefix(ctx context.Context, source Source, tree proofs.Tree, size uint64) (
	prefix proofs.Tree, path []proofs.Hash, err error,
) {
	switch size {
	case tree.Size:
		return tree, nil, nil
	case 0:
		return proofs.EmptyTree(), nil, nil
	}
	// The prover is new each time, so that one bad answer poisons no later proof.
	prover := NewProver(source)
	path, err = prover.Consistency(ctx, size, tree.Size)
	if err == nil {
		prefix, err = prover.Tree(ctx, size)
	}
	if err != nil {
		return prefix, nil, fmt.Errorf("the log does not serve the proof from %d to %d entries: %w", size, tree.Size,
			err)
	}
	if tree.CheckConsistency(prefix, path) != nil {
		return prefix, nil, fmt.Errorf("the log's tiles are not those of the tree of %d entries that it signed",
			tree.Size)
	}
	return prefix, path, nil
}
