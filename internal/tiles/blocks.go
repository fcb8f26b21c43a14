package tiles

import (
	"context"
	"iter"

	"github.com/transparency-dev/tessera/api/layout"

	"rlog/internal/parallel"
	"rlog/proofs"
	"rlog/receipts/findings"
)

// A Block is a run of the log's entries.
type Block struct {
	First uint64
	// Entries has nil in place of each entry that is damaged.
	Entries [][]byte
	// Hashes holds the entries' true leaf hashes. It is nil if damage hides them.
	Hashes []proofs.Hash

	err error
}

// fetchWidth is how many bundles are fetched at once.
const fetchWidth = 8

// Blocks yields the entries from index from to the end of the tree, in order.
func (r *Reader) Blocks(ctx context.Context, from uint64) iter.Seq2[Block, error] {
	return func(yield func(Block, error) bool) {
		ranges := layout.Range(from, r.tree.Size-min(from, r.tree.Size), r.tree.Size)
		for block := range parallel.Map(ranges, fetchWidth,
			func(part layout.RangeInfo) Block { return r.block(ctx, part) }) {
			if !yield(block, block.err) || block.err != nil {
				return
			}
		}
	}
}

func (r *Reader) block(ctx context.Context, part layout.RangeInfo) Block {
	block := Block{First: part.Index*Width + uint64(part.First), Entries: make([][]byte, part.N)}
	note := func(code findings.Code, offset, count int) {
		first := block.First + uint64(offset)
		r.damage.add(Damage{Code: code, First: first, End: first + uint64(count)})
	}
	hashes, err := r.Hashes(ctx, part.Index)
	if hashes == nil {
		block.err = err
		if err == nil {
			note(codeUnverifiable, 0, len(block.Entries))
		}
		return block
	}
	entries, err := r.bundle(ctx, part.Index)
	block.err = err
	if err != nil {
		return block
	}
	block.Hashes = hashes[part.First:][:part.N]
	entries = entries[min(len(entries), int(part.First)):]
	for i, want := range block.Hashes {
		switch {
		case i >= len(entries):
			note(codeMissingEntries, i, 1)
		case proofs.HashEntry(entries[i]) != want:
			note(codeBadEntries, i, 1)
		default:
			block.Entries[i] = entries[i]
		}
	}
	return block
}
