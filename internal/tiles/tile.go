// Package tiles reads a C2SP tlog-tiles tree: it builds proofs from tiles, and checks tiles and
// entries against a root.
package tiles

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"github.com/transparency-dev/tessera/api/layout"

	"rlog/proofs"
)

// Width is how many hashes a full tile holds, and how many entries a full bundle.
const Width = layout.TileWidth

// A Source has tiles and bundles. partial is the width wanted, or 0 for a full one; a wider one may
// be returned. What does not exist is reported with fs.ErrNotExist.
type Source interface {
	ReadTile(ctx context.Context, level, index uint64, partial uint8) ([]byte, error)
	ReadEntryBundle(ctx context.Context, index uint64, partial uint8) ([]byte, error)
}

// errMalformed says that a tile or bundle is too short for its place in the tree.
var errMalformed = errors.New("cut short")

const hashSize = len(proofs.Hash{})

type tileID struct{ level, index uint64 }

func (id tileID) parent() tileID { return tileID{id.level + 1, id.index / Width} }

// width returns how many hashes the tile has in a tree of the given size.
func (id tileID) width(size uint64) int {
	nodes := size >> (id.level * layout.TileHeight)
	return int(min(Width, nodes-min(nodes, id.index*Width)))
}

// Covered returns how many hashes a tile has in a tree of the given size: 0 if it lies beyond it.
func Covered(level, index, size uint64) int {
	if level >= 8 || index > proofs.MaxTreeSize/Width {
		return 0
	}
	return tileID{level, index}.width(size)
}

// readTile returns the bytes of at least width hashes of a tile.
func readTile(ctx context.Context, source Source, id tileID, width int) ([]byte, error) {
	data, err := source.ReadTile(ctx, id.level, id.index, uint8(width))
	if err == nil && (len(data) < width*hashSize || len(data) > Width*hashSize || len(data)%hashSize != 0) {
		err = errMalformed
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", layout.TilePath(id.level, id.index, uint8(width)), err)
	}
	return data, nil
}

// appendHashes appends the hashes that data is made of.
func appendHashes(hashes []proofs.Hash, data []byte) []proofs.Hash {
	hashes = slices.Grow(hashes, len(data)/hashSize)
	for hash := range slices.Chunk(data, hashSize) {
		hashes = append(hashes, proofs.Hash(hash))
	}
	return hashes
}

// TrimTile returns the first width hashes of a tile.
func TrimTile(tile []byte, width int) []byte { return tile[:min(len(tile), width*hashSize)] }

// TrimBundle returns the first width entries of a bundle.
func TrimBundle(bundle []byte, width int) []byte {
	_, rest := splitBundle(bundle, width)
	return bundle[:len(bundle)-len(rest)]
}

// splitBundle returns as many whole entries as the bundle starts with, up to width.
func splitBundle(bundle []byte, width int) (entries [][]byte, rest []byte) {
	entries = make([][]byte, 0, width)
	for len(entries) < width && len(bundle) >= 2 {
		end := 2 + int(binary.BigEndian.Uint16(bundle))
		if end > len(bundle) {
			break
		}
		entries = append(entries, bundle[2:end:end])
		bundle = bundle[end:]
	}
	return entries, bundle
}

// parents returns the row of the tree above row. An odd last hash has no parent yet.
func parents(row []proofs.Hash) []proofs.Hash {
	above := make([]proofs.Hash, len(row)/2)
	for i := range above {
		above[i] = proofs.HashChildren(row[2*i], row[2*i+1])
	}
	return above
}

// tileRoot returns the hash that stands for a full tile in the level above.
func tileRoot(tile []proofs.Hash) proofs.Hash {
	var above [Width / 2]proofs.Hash
	for row := tile; len(row) > 1; row = above[:len(row)/2] {
		for i := range len(row) / 2 {
			above[i] = proofs.HashChildren(row[2*i], row[2*i+1])
		}
	}
	return above[0]
}

// RootOf returns the root of the tree that has just the given leaf hashes.
func RootOf(hashes []proofs.Hash) proofs.Hash { return rootOfEdge([][]proofs.Hash{hashes}) }

func hashEntries(entries [][]byte) []proofs.Hash {
	hashes := make([]proofs.Hash, len(entries))
	for i, entry := range entries {
		hashes[i] = proofs.HashEntry(entry)
	}
	return hashes
}

// edgeIDs lists the rightmost tile of each level, from level 0 up. Some may be empty.
func edgeIDs(size uint64) []tileID {
	var ids []tileID
	for level := uint64(0); size > 0; level++ {
		size /= Width
		ids = append(ids, tileID{level, size})
	}
	return ids
}

// rootOfEdge returns the root of the tree that has the given rightmost tiles.
func rootOfEdge(edge [][]proofs.Hash) proofs.Hash {
	var peaks []proofs.Hash
	for _, row := range edge {
		peaks = append(peaks, peaksOf(row)...)
	}
	return rootOfPeaks(peaks)
}

// peaksOf returns the roots of the largest whole subtrees that a partial tile is made of, smallest first.
func peaksOf(row []proofs.Hash) []proofs.Hash {
	var peaks []proofs.Hash
	for ; len(row) > 0; row = parents(row) {
		if len(row)%2 == 1 {
			peaks = append(peaks, row[len(row)-1])
		}
	}
	return peaks
}

func rootOfPeaks(peaks []proofs.Hash) proofs.Hash {
	if len(peaks) == 0 {
		return proofs.EmptyTree().Root
	}
	root := peaks[0]
	for _, peak := range peaks[1:] {
		root = proofs.HashChildren(peak, root)
	}
	return root
}
