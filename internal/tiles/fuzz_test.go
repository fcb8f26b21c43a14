package tiles_test

import (
	"bytes"
	"encoding/binary"
	"maps"
	"slices"
	"testing"

	"github.com/transparency-dev/tessera/api"
	"github.com/transparency-dev/tessera/api/layout"

	"rlog/internal/testkit"
	"rlog/internal/tiles"
	"rlog/proofs"
)

// fuzzedSize gives two full tiles, a partial one, and one above them.
const fuzzedSize = 2*tiles.Width + 9

// withFile returns the tree with one file replaced.
func (r *reference) withFile(path string, content []byte) *reference {
	changed := &reference{files: maps.Clone(r.files), size: r.size, hashes: r.hashes}
	changed.files[path] = content
	return changed
}

// readChecked reads every entry, and fails if it is handed a wrong one, or loses one without a word.
func readChecked(t *testing.T, source *reference) (lost int, damage []tiles.Damage) {
	reader, err := tiles.NewReader(t.Context(), source, source.tree(source.size))
	testkit.NoError(t, err)
	var missing []uint64
	next := uint64(0)
	for block, err := range reader.Blocks(t.Context(), 0) {
		testkit.NoError(t, err)
		for i, got := range block.Entries {
			switch {
			case block.Hashes != nil && block.Hashes[i] != proofs.HashEntry(entry(next)):
				t.Fatalf("entry %d has a wrong hash", next)
			case got == nil:
				missing = append(missing, next)
			case !bytes.Equal(got, entry(next)):
				t.Fatalf("entry %d is %q", next, got)
			}
			next++
		}
	}
	if next != source.size {
		t.Fatalf("the reader ended after %d entries", next)
	}
	damage = reader.Damage()
	for _, index := range missing {
		if !slices.ContainsFunc(damage, func(d tiles.Damage) bool { return d.First <= index && index < d.End }) {
			t.Fatalf("entry %d is lost, and the damage is %v", index, damage)
		}
	}
	return len(missing), damage
}

func seedDamage(f *testing.F, which uint8, content []byte, unit int) {
	flipped := bytes.Clone(content)
	flipped[len(flipped)/2] ^= 1
	longer := slices.Concat(content, content[:unit])
	for _, seed := range [][]byte{content, flipped, longer, content[unit:], content[:len(content)-1], nil} {
		f.Add(which, seed)
	}
}

func FuzzHashTile(f *testing.F) {
	good := newReference(fuzzedSize)
	paths := []string{layout.TilePath(0, 0, 0), layout.TilePath(0, 2, 0), layout.TilePath(1, 0, 0)}
	for i, path := range paths {
		seedDamage(f, uint8(i), good.files[path], len(proofs.Hash{}))
	}
	f.Fuzz(func(t *testing.T, which uint8, tile []byte) {
		path := paths[int(which)%len(paths)]
		source := good.withFile(path, tile)
		// One bad tile can always be rebuilt from the level below.
		lost, damage := readChecked(t, source)
		if lost > 0 || (!bytes.HasPrefix(tile, good.files[path]) && len(damage) == 0) {
			t.Fatalf("%d entries are lost, and the damage is %v", lost, damage)
		}
		// A prover takes tiles on trust, but must survive them, and be right if they are.
		older := good.tree(tiles.Width/2 + 1)
		newer := good.tree(fuzzedSize)
		proof, err := tiles.NewProver(source).Consistency(t.Context(), older.Size, newer.Size)
		if len(damage) == 0 && (err != nil || newer.CheckConsistency(older, proof) != nil) {
			t.Fatalf("whole tiles give no proof: %v", err)
		}
	})
}

func FuzzEntryBundle(f *testing.F) {
	good := newReference(fuzzedSize)
	indexes := []uint64{0, 2}
	for i, index := range indexes {
		seedDamage(f, uint8(i), good.files[layout.EntriesPath(index, 0)], bundledSize)
		f.Add(uint8(i), binary.BigEndian.AppendUint16(nil, 0xffff))
		f.Add(uint8(i), make([]byte, 2*tiles.Width+2))
	}
	f.Fuzz(func(t *testing.T, which uint8, bundle []byte) {
		index := indexes[int(which)%len(indexes)]
		path := layout.EntriesPath(index, 0)
		source := good.withFile(path, bundle)
		whole := bytes.HasPrefix(bundle, good.files[path])
		if lost, damage := readChecked(t, source); (lost == 0) != whole {
			t.Fatalf("%d entries are lost, and the damage is %v", lost, damage)
		}
		// Without its tile, the bundle is all that there is to rebuild that from.
		if lost, damage := readChecked(t, source.withFile(layout.TilePath(0, index, 0), nil)); (lost == 0) != whole {
			t.Fatalf("without the tile, %d entries are lost, and the damage is %v", lost, damage)
		}

		var parsed api.EntryBundle
		trimmed := tiles.TrimBundle(bundle, int(which))
		err := parsed.UnmarshalText(trimmed)
		if err != nil || len(parsed.Entries) > int(which) || !bytes.HasPrefix(bundle, trimmed) {
			t.Fatalf("Tessera reads %d entries in the first %d: %v", len(parsed.Entries), which, err)
		}
	})
}
