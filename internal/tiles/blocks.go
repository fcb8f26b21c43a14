package tiles

import (
	"context"
	"iter"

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

// How many bundles are read at once, from a source that is near and from one that is far.
const (
	fetchWidth    = 8
	farFetchWidth = 64
)

// Blocks yields the entries from index from to the end of the tree, in order. While it yields a block,
// Prefix and LeafHash need no request for what lies in that.
func (r *Reader) Blocks(ctx context.Context, from uint64) iter.Seq2[Block, error] {
	width := fetchWidth
	if _, far := r.source.(BatchSource); far {
		width = farFetchWidth
	}
	return func(yield func(Block, error) bool) {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		edge := parallel.Start(func() ([][]proofs.Hash, error) { return r.rightEdge(ctx) })
		read := func(p part) Block { return r.block(ctx, p) }
		for block := range parallel.Map(r.parts(ctx, min(from, r.tree.Size)), width, read) {
			if !yield(block, block.err) || block.err != nil {
				cancel() // Map waits for its calls.
				return
			}
		}
		if _, err := edge(); err != nil {
			yield(Block{err: err}, err)
		}
	}
}

func (r *Reader) block(ctx context.Context, part part) Block {
	block := Block{First: part.Index*Width + uint64(part.First)}
	entries, hashes := r.unpack(ctx, part)
	if hashes == nil {
		return r.blockFromFiles(ctx, part, block)
	}
	r.remember(part.Index, hashes)
	block.Entries = entries[part.First:]
	block.Hashes = hashes[part.First:]
	return block
}

// blockFromFiles fills in a block from its hash tile and its bundle, and notes what is wrong with either.
func (r *Reader) blockFromFiles(ctx context.Context, part part, block Block) Block {
	block.Entries = make([][]byte, part.N)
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
