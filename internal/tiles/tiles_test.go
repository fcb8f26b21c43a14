package tiles_test

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/transparency-dev/tessera/api/layout"
	"golang.org/x/mod/sumdb/tlog"

	"rlog/internal/testkit"
	"rlog/internal/tiles"
	"rlog/proofs"
)

// files is a log's files, written by x/mod's independent implementation of the tree.
type files map[string][]byte

func (f files) read(path string) ([]byte, error) {
	if data, found := f[path]; found {
		return data, nil
	}
	return nil, fs.ErrNotExist
}

// reference is a tree in x/mod's own storage.
type reference struct {
	files
	size   uint64
	hashes []tlog.Hash
}

func (r *reference) ReadTile(_ context.Context, level, index uint64, _ uint8) ([]byte, error) {
	return r.read(layout.TilePath(level, index, 0))
}

func (r *reference) ReadEntryBundle(_ context.Context, index uint64, _ uint8) ([]byte, error) {
	return r.read(layout.EntriesPath(index, 0))
}

func (r *reference) ReadHashes(indexes []int64) (hashes []tlog.Hash, _ error) {
	for _, i := range indexes {
		hashes = append(hashes, r.hashes[i])
	}
	return hashes, nil
}

func entry(i uint64) []byte { return fmt.Appendf(nil, "%08d", i) }

const bundledSize = 2 + 8

func newReference(size uint64) *reference {
	r := &reference{files: files{}, size: size}
	for i := range size {
		r.hashes = append(r.hashes, testkit.Must(tlog.StoredHashes(int64(i), entry(i), r))...)
		path := layout.EntriesPath(i/tiles.Width, 0)
		r.files[path] = append(binary.BigEndian.AppendUint16(r.files[path], 8), entry(i)...)
	}
	for _, tile := range tlog.NewTiles(8, 0, int64(size)) {
		r.files[layout.TilePath(uint64(tile.L), uint64(tile.N), 0)] = testkit.Must(tlog.ReadTileData(tile, r))
	}
	return r
}

func (r *reference) tree(size uint64) proofs.Tree {
	return proofs.Tree{Size: size, Root: proofs.Hash(testkit.Must(tlog.TreeHash(int64(size), r)))}
}

func samePath(ours []proofs.Hash, theirs []tlog.Hash) bool {
	return slices.EqualFunc(ours, theirs, func(a proofs.Hash, b tlog.Hash) bool { return a == proofs.Hash(b) })
}

const large = 2*tiles.Width*tiles.Width + 300

var largeTree = newReference(large)

func TestProofsEqualThoseOfAnotherImplementation(t *testing.T) {
	sizes := []uint64{255, 256, 257, 511, 512, 513, 65535, 65536, 65537, 65792, large}
	for size := range uint64(35) {
		sizes = append(sizes, size+1)
	}
	ctx := t.Context()
	r := largeTree
	prover := tiles.NewProver(r)
	reader := testkit.Must(tiles.NewReader(ctx, r, r.tree(large)))
	for _, size := range sizes {
		want := r.tree(size)
		if testkit.Must(prover.Tree(ctx, size)) != want || testkit.Must(reader.Prefix(ctx, size)) != want {
			t.Errorf("wrong root at size %d", size)
		}
		for _, older := range sizes {
			if older > size {
				continue
			}
			if !samePath(testkit.Must(prover.Inclusion(ctx, older-1, size)),
				testkit.Must(tlog.ProveRecord(int64(size), int64(older-1), r))) {
				t.Errorf("wrong inclusion proof for %d in %d", older-1, size)
			}
			if !samePath(testkit.Must(prover.Consistency(ctx, older, size)),
				testkit.Must(tlog.ProveTree(int64(size), int64(older), r))) {
				t.Errorf("wrong consistency proof from %d to %d", older, size)
			}
		}
	}
}

// The tree has more tiles than the cache holds whole, so later passes go by what it keeps of them.
func TestProofsStayRightOnceTilesHaveLeftTheCache(t *testing.T) {
	prover := tiles.NewProver(largeTree)
	for pass := range uint64(3) {
		for index := pass; index < large; index += tiles.Width - 1 {
			size := max(index+1, large-pass*index/2)
			if !samePath(testkit.Must(prover.Inclusion(t.Context(), index, size)),
				testkit.Must(tlog.ProveRecord(int64(size), int64(index), largeTree))) {
				t.Fatalf("wrong inclusion proof for %d in %d", index, size)
			}
		}
	}
}

func TestReaderNamesEveryBadRange(t *testing.T) {
	flip := func(f files, path string, offset int) {
		f[path] = bytes.Clone(f[path])
		f[path][offset] ^= 1
	}
	editEntry := func(f files, index int) {
		flip(f, layout.EntriesPath(uint64(index/tiles.Width), 0), index%tiles.Width*bundledSize+5)
	}
	for name, c := range map[string]struct {
		damage func(files)
		want   string
		lost   int
	}{
		"none": {func(files) {}, "", 0},
		"entries far apart": {func(f files) {
			for _, index := range []int{3, 255, 256, 70000, large - 1} {
				editEntry(f, index)
			}
		}, "bad-entries 3-4, bad-entries 255-257, bad-entries 70000-70001, bad-entries 131371-131372", 5},
		"bundles missing and cut": {func(f files) {
			delete(f, "tile/entries/001")
			delete(f, "tile/entries/002")
			f["tile/entries/009"] = f["tile/entries/009"][:250*bundledSize+3]
		}, "missing-entries 256-768, missing-entries 2554-2560", 518},
		"tiles, with the entries whole": {func(f files) {
			flip(f, "tile/0/002", 40)
			delete(f, "tile/0/300")
		}, "bad-tile 512-768, missing-tile 76800-77056", 0},
		"an upper tile": {func(f files) { flip(f, "tile/1/001", 0) }, "bad-tile 65536-131072", 0},
		"an edge tile":  {func(f files) { flip(f, "tile/0/513", 0) }, "bad-tile 131328-131372", 0},
		"two edge tiles": {func(f files) { flip(f, "tile/2/000", 0); delete(f, "tile/1/002") }, "bad-tile 0-131072, " +
			"missing-tile 131072-131328", 0},
		"an entry and its tile alike": {func(f files) {
			editEntry(f, 256)
			hash := proofs.HashEntry(f["tile/entries/001"][2:bundledSize])
			f["tile/0/001"] = append(hash[:], f["tile/0/001"][32:]...)
		}, "bad-tile 256-512, unverifiable-entries 256-512", 256},
		"the whole edge": {func(f files) { flip(f, "tile/0/513", 0); editEntry(f, large-1) }, "root-mismatch 0-131372", large},
	} {
		t.Run(name, func(t *testing.T) {
			damaged := &reference{files: maps.Clone(largeTree.files)}
			c.damage(damaged.files)
			for _, source := range []tiles.Source{damaged, &farSource{reference: damaged}} {
				if got, lost := damageOf(t, source); got != c.want || lost != c.lost {
					t.Errorf("%T: got %q with %d lost, want %q with %d lost", source, got, lost, c.want, c.lost)
				}
			}
		})
	}
}

// damageOf reads all of the large tree, and returns its bad ranges, and how many entries they hide.
func damageOf(t *testing.T, source tiles.Source) (_ string, lost int) {
	reader := tiles.NewLazyReader(source, largeTree.tree(large))
	next := uint64(0)
	for block, err := range reader.Blocks(t.Context(), 0) {
		testkit.NoError(t, err)
		for _, got := range block.Entries {
			if got == nil {
				lost++
			} else if !bytes.Equal(got, entry(next)) {
				t.Fatalf("entry %d was handed out as %q", next, got)
			}
			next++
		}
	}
	if next != large {
		t.Errorf("the reader ended after %d entries", next)
	}
	var ranges []string
	for _, d := range reader.Damage() {
		ranges = append(ranges, fmt.Sprintf("%s %d-%d", d.Code, d.First, d.End))
	}
	return strings.Join(ranges, ", "), lost
}

func TestReaderStartsMidway(t *testing.T) {
	reader := testkit.Must(tiles.NewReader(t.Context(), largeTree, largeTree.tree(600)))
	for from, want := range map[uint64]int{0: 600, 255: 345, 256: 344, 599: 1, 600: 0} {
		var got [][]byte
		for block, err := range reader.Blocks(t.Context(), from) {
			testkit.NoError(t, err)
			got = append(got, block.Entries...)
		}
		if len(got) != want || (want > 0 && !bytes.Equal(got[0], entry(from))) {
			t.Errorf("from %d: got %d entries, want %d starting there", from, len(got), want)
		}
	}
}
