package tiles

import (
	"context"
	"encoding/binary"
	"hash/crc32"
	"iter"
	"slices"
	"sync/atomic"

	"github.com/klauspost/compress/s2"
	"github.com/transparency-dev/tessera/api/layout"

	"rlog/internal/parallel"
	"rlog/proofs"
)

// A batch holds many bundles, so that a distant reader makes few requests. It has for each:
//
//	the CRC-32C of the hash tile beside the bundle, in 4 bytes, big-endian
//	the length of what follows, likewise
//	the bundle, as a Snappy block
//
// The checksum only tells a reader that the tile is worth no request. Entries count by the root alone.

// A BatchSource is a Source that is far away, and that may have batches.
type BatchSource interface {
	Source
	// ReadBatch returns what PackBatch makes of the entries from index from up to to.
	ReadBatch(ctx context.Context, from, to uint64) ([]byte, error)
}

const (
	// BatchEntries is how many entries one batch may be asked for: those below one tile of level 1.
	BatchEntries = Width * Width
	// MaxBatchBytes is more than any batch has.
	MaxBatchBytes = (Width + 1) * 2 * maxPackedBundle

	// maxPackedBundle leaves out of a batch any bundle that is much larger than one of leaves.
	maxPackedBundle = Width * 2 * proofs.LeafSize
	packedHeader    = 8

	// batchWidth is how many batches are under way at once. Each has about 2.5 MB.
	batchWidth = 6
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// PackBatch returns the batch of the bundles that hold the entries from index from up to to, as they are
// in the tree of that size. One that cannot be read is left empty: the reader will ask for it, and hear why.
func PackBatch(ctx context.Context, source Source, from, to uint64) []byte {
	pack := func(part layout.RangeInfo) []byte {
		width := tileID{0, part.Index}.width(to)
		tile, tileErr := readTile(ctx, source, tileID{0, part.Index}, width)
		bundle, err := source.ReadEntryBundle(ctx, part.Index, uint8(width))
		if tileErr != nil || err != nil || len(bundle) > maxPackedBundle {
			return make([]byte, packedHeader)
		}
		if width < Width {
			bundle = TrimBundle(bundle, width)
		}
		packed := make([]byte, packedHeader+s2.MaxEncodedLen(len(bundle)))
		size := len(s2.EncodeSnappy(packed[packedHeader:], bundle))
		binary.BigEndian.PutUint32(packed, crc32.Checksum(TrimTile(tile, width), castagnoli))
		binary.BigEndian.PutUint32(packed[4:], uint32(size))
		return packed[:packedHeader+size]
	}
	return slices.Concat(slices.Collect(parallel.Map(layout.Range(from, to-from, to), fetchWidth, pack))...)
}

// A part is the share of one bundle in what is read, with whatever a batch had for it.
type part struct {
	layout.RangeInfo
	tileChecksum uint32
	packed       []byte
}

// parts yields the parts from index from to the end of the tree. Once a batch cannot be had, for
// whatever reason, no more are asked for.
func (r *Reader) parts(ctx context.Context, from uint64) iter.Seq[part] {
	source, batches := r.source.(BatchSource)
	var oneByOne atomic.Bool
	oneByOne.Store(!batches || r.tree.Size-from <= fetchWidth*Width)
	starts := func(yield func(uint64) bool) {
		start := from
		for start < r.tree.Size && yield(start) {
			start = r.batchEnd(start)
		}
	}
	fetch := func(start uint64) []part {
		if oneByOne.Load() {
			return r.split(start, nil)
		}
		batch := parallel.Start(func() ([]byte, error) { return source.ReadBatch(ctx, start, r.batchEnd(start)) })
		_, _ = r.anyTile(ctx, tileID{1, start / BatchEntries}) // The blocks need it, and will meet any error.
		data, err := batch()
		if err != nil {
			oneByOne.Store(true)
			return r.split(start, nil)
		}
		return r.split(start, data)
	}
	return func(yield func(part) bool) {
		for parts := range parallel.Map(starts, batchWidth, fetch) {
			for _, part := range parts {
				if !yield(part) {
					return
				}
			}
		}
	}
}

func (r *Reader) batchEnd(start uint64) uint64 {
	return min(r.tree.Size, (start/BatchEntries+1)*BatchEntries)
}

// split returns the parts of the batch that begins at start, however little of it there is.
func (r *Reader) split(start uint64, batch []byte) (parts []part) {
	for info := range layout.Range(start, r.batchEnd(start)-start, r.tree.Size) {
		p := part{RangeInfo: info}
		if len(batch) >= packedHeader {
			end := min(uint64(len(batch)), packedHeader+uint64(binary.BigEndian.Uint32(batch[4:])))
			p.tileChecksum = binary.BigEndian.Uint32(batch)
			p.packed = batch[packedHeader:end]
			batch = batch[end:]
		}
		parts = append(parts, p)
	}
	return parts
}

// unpack returns a bundle's entries with their hashes, if the batch had them as the root wants
// them and the hash tile is whole too. Otherwise it returns nil, and notes nothing.
func (r *Reader) unpack(ctx context.Context, p part) ([][]byte, []proofs.Hash) {
	if size, err := s2.DecodedLen(p.packed); err != nil || size > maxPackedBundle {
		return nil, nil
	}
	id := tileID{0, p.Index}
	width := id.width(r.tree.Size)
	bundle, err := s2.Decode(nil, p.packed)
	entries, _ := splitBundle(bundle, width)
	if err != nil || len(entries) < width {
		return nil, nil
	}
	hashes := hashEntries(entries)
	if !r.isProven(ctx, id, hashes) || (width == Width && checksum(hashes) != p.tileChecksum) {
		return nil, nil
	}
	return entries, hashes
}

// isProven reports whether a tile of level 0 is known to have these hashes.
func (r *Reader) isProven(ctx context.Context, id tileID, hashes []proofs.Hash) bool {
	if len(hashes) < Width {
		edge, _ := r.anyTile(ctx, id)
		return slices.Equal(edge, hashes)
	}
	parent, _ := r.anyTile(ctx, id.parent())
	return parent != nil && parent[id.index%Width] == tileRoot(hashes)
}

func checksum(hashes []proofs.Hash) (sum uint32) {
	for i := range hashes {
		sum = crc32.Update(sum, castagnoli, hashes[i][:])
	}
	return sum
}
