package storage

import (
	"context"
	"errors"
	"fmt"

	"rlog/internal/tiles"
	"rlog/proofs"
)

const olderCopy = "an older copy of the tree was put back, and writing to it would fork the log; " +
	"restore the newest copy"

// Recover checks that the tree extends everything in signed, and that its newest tiles agree with
// it. It then finishes whatever a crash left half done.
func (s *Store) Recover(ctx context.Context, signed ...proofs.Tree) error {
	tree, err := s.backend.Tree(ctx)
	if err != nil {
		return err
	}
	s.coordinator.noteTiled(tree.Size)
	for _, earlier := range signed {
		if earlier.Size > tree.Size {
			return fmt.Errorf("the log has signed a tree of %d entries, but holds only %d: %s", earlier.Size, tree.Size,
				olderCopy)
		}
	}
	reader, err := tiles.NewReader(ctx, s, tree)
	if err != nil {
		return err
	}
	// Nothing must ever be appended to a damaged bundle.
	for _, err := range reader.Blocks(ctx, (tree.Size-min(tree.Size, 1))/tiles.Width*tiles.Width) {
		if err != nil {
			return err
		}
	}
	if err := firstDamage(reader); err != nil {
		return err
	}
	prover := tiles.NewProver(s)
	for _, earlier := range signed {
		path, err := prover.Consistency(ctx, earlier.Size, tree.Size)
		if err == nil {
			err = tree.CheckConsistency(earlier, path)
		}
		if errors.Is(err, ErrUnavailable) {
			return err
		}
		if err != nil {
			return fmt.Errorf(
				"the tree does not extend the one of %d entries that the log has signed (%w); "+
					"restore the log from a backup",
				earlier.Size,
				err,
			)
		}
	}
	if err := s.locked(ctx, func(now state) error { return s.repair(ctx, now) }); err != nil {
		return err
	}
	return s.Purge(ctx)
}
