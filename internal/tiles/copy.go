package tiles

import (
	"context"
	"encoding/binary"
	"errors"

	"github.com/transparency-dev/tessera/api/layout"

	"rlog/internal/parallel"
	"rlog/proofs"
)

// Copy hands write every tile and bundle that holds an entry from index from on, by its tlog-tiles
// path and checked against the root. It may call write from several goroutines. Damage is an error.
func (r *Reader) Copy(ctx context.Context, from uint64, write func(path string, data []byte) error) error {
	blocks := func(yield func(Block) bool) {
		for block, err := range r.Blocks(ctx, from/Width*Width) {
			if !yield(block) || err != nil { // The block carries its error.
				return
			}
		}
	}
	for err := range parallel.Map(blocks, fetchWidth, func(block Block) error { return r.copyBlock(block, write) }) {
		if err != nil {
			return err
		}
	}
	for _, edge := range edgeIDs(r.tree.Size) {
		span := edge.level*layout.TileHeight + layout.TileHeight
		for id := (tileID{edge.level, from >> span}); id.level > 0 && id.width(r.tree.Size) > 0; id.index++ {
			hashes, err := r.anyTile(ctx, id)
			if err == nil && hashes == nil {
				err = r.firstDamage()
			} else if err == nil {
				err = write(layout.TilePath(id.level, id.index, uint8(len(hashes))), joinHashes(hashes))
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *Reader) firstDamage() error { return r.Damage()[0].Finding() }

func (r *Reader) copyBlock(block Block, write func(string, []byte) error) error {
	if block.err != nil {
		return block.err
	}
	var bundle []byte
	for _, entry := range block.Entries {
		if entry == nil {
			return r.firstDamage()
		}
		bundle = append(binary.BigEndian.AppendUint16(bundle, uint16(len(entry))), entry...)
	}
	index := block.First / Width
	partial := uint8(len(block.Entries))
	return errors.Join(write(layout.EntriesPath(index, partial), bundle),
		write(layout.TilePath(0, index, partial), joinHashes(block.Hashes)))
}

func joinHashes(hashes []proofs.Hash) []byte {
	joined := make([]byte, 0, len(hashes)*hashSize)
	for _, hash := range hashes {
		joined = append(joined, hash[:]...)
	}
	return joined
}
