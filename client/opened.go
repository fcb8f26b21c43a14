package client

import (
	"context"

	"rlog/internal/tiles"
	"rlog/proofs"
)

// openedLeaves has the leaves whose content a log has shown, each with the index that the log claims for it.
type openedLeaves map[proofs.Leaf]uint64

// lastBelow returns the last claimed index in a tree of the given size, or 0.
func (o openedLeaves) lastBelow(size uint64) (last uint64) {
	for _, index := range o {
		if index < size {
			last = max(last, index)
		}
	}
	return last
}

// scan reads the entries from an index on. For each watched key, by its hash, it returns an index at which the log
// hides something: a leaf that is not opened, or one that does not first stand where it is claimed to. An end
// counts from its index, so one that is claimed for later is as good as hidden.
func (o openedLeaves) scan(
	ctx context.Context, reader *tiles.Reader, from uint64, watched map[proofs.Hash]bool,
) (map[proofs.Hash]uint64, error) {
	hidden := map[proofs.Hash]uint64{}
	found := map[proofs.Leaf]bool{}
	var end uint64
	for block, err := range reader.Blocks(ctx, from) {
		if err != nil {
			return nil, err
		}
		end = block.First + uint64(len(block.Entries))
		for i, entry := range block.Entries {
			leaf, err := proofs.ParseLeaf(entry)
			if err != nil || !watched[leaf.KeyHash()] {
				continue
			}
			index := block.First + uint64(i)
			claimed, isOpened := o[leaf]
			if !isOpened || claimed > index {
				hidden[leaf.KeyHash()] = index
			} else if claimed == index {
				found[leaf] = true
			}
		}
	}
	if damage := reader.Damage(); len(damage) > 0 {
		return nil, damage[0].Finding()
	}
	for leaf, claimed := range o {
		_, named := hidden[leaf.KeyHash()]
		if watched[leaf.KeyHash()] && from <= claimed && claimed < end && !found[leaf] && !named {
			hidden[leaf.KeyHash()] = claimed
		}
	}
	return hidden, nil
}
