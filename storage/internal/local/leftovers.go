package local

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"

	"github.com/transparency-dev/tessera/api/layout"

	"rlog/internal/disk"
	"rlog/internal/tiles"
)

// removeBeyond removes the tiles and bundles, whole or temporary, that a crash has left beyond a
// tree's size. The tree would grow past them with other entries, and whoever copied its files would
// get a history that never was. Tessera, too, builds on a full tile that it finds at the tree's edge.
func removeBeyond(dir string, size uint64) error {
	err := removeFromEdge(dir, size, layout.EntriesPath)
	for level := uint64(0); level < 64/layout.TileHeight && err == nil; level++ {
		err = removeFromEdge(dir, size>>(level*layout.TileHeight),
			func(index uint64, partial uint8) string { return layout.TilePath(level, index, partial) })
	}
	return err
}

// removePartials removes the partial forms of the tiles and bundles that filled up as a tree grew
// from one size to another.
func removePartials(dir string, from, to uint64) (err error) {
	remove := func(full string) { err = errors.Join(err, os.RemoveAll(filepath.Join(dir, full+".p"))) }
	for level := uint64(0); to > 0; level++ {
		from /= tiles.Width
		to /= tiles.Width
		for index := from; index < to; index++ {
			remove(layout.TilePath(level, index, 0))
			if level == 0 {
				remove(layout.EntriesPath(index, 0))
			}
		}
	}
	return err
}

// tilesPerDir is far more than one batch fills, so leftovers lie in the edge's directory or the next.
const tilesPerDir = 1000

// removeFromEdge cuts one row of tiles back to count hashes or entries. Tessera names a temporary
// file after its target, with digits added.
func removeFromEdge(dir string, count uint64, path func(index uint64, partial uint8) string) error {
	edge := count / tiles.Width
	width := count % tiles.Width
	edgePartials := filepath.Join(dir, path(edge, 0)) + ".p"
	err := removeIf(edgePartials, func(name string) bool {
		partial, err := strconv.ParseUint(name, 10, 64)
		return err == nil && partial > width
	})
	for _, first := range []uint64{edge, (edge/tilesPerDir + 1) * tilesPerDir} {
		parent, from := filepath.Split(filepath.Join(dir, path(first, 0)))
		err = errors.Join(err, removeIf(parent, func(name string) bool {
			return name >= from && name[0] <= '9' && filepath.Join(parent, name) != edgePartials
		}))
	}
	return err
}

// removeIf durably removes what it is told to from a directory, which need not exist.
func removeIf(dir string, unwanted func(name string) bool) error {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	removed := false
	for _, entry := range entries {
		if err == nil && unwanted(entry.Name()) {
			removed = true
			err = os.RemoveAll(filepath.Join(dir, entry.Name()))
		}
	}
	if err != nil || !removed {
		return err
	}
	return disk.SyncDir(dir)
}
