package tiles_test

import (
	"bytes"
	"context"
	"io/fs"
	"sync/atomic"
	"testing"

	"rlog/internal/testkit"
	"rlog/internal/tiles"
)

// A farSource counts its requests. Its batches pass through edit, if that is set.
type farSource struct {
	*reference
	edit     func(batch []byte) ([]byte, error)
	requests atomic.Int64
}

func (s *farSource) ReadTile(ctx context.Context, level, index uint64, partial uint8) ([]byte, error) {
	s.requests.Add(1)
	return s.reference.ReadTile(ctx, level, index, partial)
}

func (s *farSource) ReadEntryBundle(ctx context.Context, index uint64, partial uint8) ([]byte, error) {
	s.requests.Add(1)
	return s.reference.ReadEntryBundle(ctx, index, partial)
}

func (s *farSource) ReadBatch(ctx context.Context, from, to uint64) ([]byte, error) {
	s.requests.Add(1)
	batch := tiles.PackBatch(ctx, s.reference, from, to)
	if s.edit != nil {
		return s.edit(batch)
	}
	return batch, nil
}

// readFrom reads the large tree from an index on, with the root at the end of each block.
func readFrom(t *testing.T, source tiles.Source, from uint64) {
	t.Helper()
	reader := tiles.NewLazyReader(source, largeTree.tree(large))
	next := from
	for block, err := range reader.Blocks(t.Context(), from) {
		testkit.NoError(t, err)
		for _, got := range block.Entries {
			if !bytes.Equal(got, entry(next)) {
				t.Fatalf("entry %d is %q", next, got)
			}
			next++
		}
		if block.First%(16*tiles.Width) == 0 &&
			testkit.Must(reader.Prefix(t.Context(), next-1)) != largeTree.tree(next-1) {
			t.Fatalf("wrong root at size %d", next-1)
		}
	}
	if damage := reader.Damage(); next != large || len(damage) > 0 {
		t.Errorf("the reader ended at %d, with the damage %v", next, damage)
	}
}

func TestAFarSourceIsReadInFewRequests(t *testing.T) {
	// Three tiles of the edge, and a batch for each tile of level 1, with that tile if it is full.
	for from, want := range map[uint64]int64{0: 3 + 3 + 2, 70_001: 3 + 2 + 1} {
		source := &farSource{reference: largeTree}
		readFrom(t, source, from)
		if got := source.requests.Load(); got != want {
			t.Errorf("from %d: got %d requests, want %d", from, got, want)
		}
	}
}

func TestABadBatchChangesNothingThatIsRead(t *testing.T) {
	for name, edit := range map[string]func([]byte) ([]byte, error){
		"no such route": func([]byte) ([]byte, error) { return nil, fs.ErrNotExist },
		"a web page":    func([]byte) ([]byte, error) { return []byte("<!doctype html>"), nil },
		"cut short":     func(batch []byte) ([]byte, error) { return batch[:len(batch)/2], nil },
		"other entries": func([]byte) ([]byte, error) {
			return tiles.PackBatch(t.Context(), largeTree, tiles.Width, tiles.BatchEntries), nil
		},
		"flipped bits": func(batch []byte) ([]byte, error) {
			for i := 20; i < len(batch); i += 5003 {
				batch[i] ^= 1
			}
			return batch, nil
		},
	} {
		t.Run(name, func(t *testing.T) { readFrom(t, &farSource{reference: largeTree, edit: edit}, 0) })
	}
}
