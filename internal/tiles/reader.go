package tiles

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/transparency-dev/tessera/api/layout"

	"rlog/proofs"
)

// A Reader hands out only what it has checked against one tree's root, and notes the damage that
// it meets on the way. Its errors mean that the source could not be asked.
type Reader struct {
	source Source
	tree   proofs.Tree

	upperMu sync.Mutex
	upper   map[tileID][]proofs.Hash // the edge and tiles above level 0; nil where they are lost

	lastTile atomic.Pointer[Block] // the leaf hashes that Prefix used last
	damage   damageList
}

// NewReader checks the tree's right edge against its root.
func NewReader(ctx context.Context, source Source, tree proofs.Tree) (*Reader, error) {
	r := &Reader{source: source, tree: tree, upper: map[tileID][]proofs.Hash{}}
	return r, r.checkEdge(ctx)
}

// Damage returns every bad range met so far.
func (r *Reader) Damage() []Damage { return r.damage.merged() }

// checkEdge finds a right edge that gives the root. A tile that does not fit may be the only thing
// that is wrong, so each is also tried as rebuilt from the level below.
func (r *Reader) checkEdge(ctx context.Context) error {
	ids := edgeIDs(r.tree.Size)
	stored := make([][]proofs.Hash, len(ids))
	rebuilt := make([][]proofs.Hash, len(ids))
	var err error
	for i, id := range ids {
		if stored[i], err = r.stored(ctx, id); err != nil {
			return err
		}
	}
	fits := func(edge [][]proofs.Hash) bool {
		whole := !slices.ContainsFunc(ids, func(id tileID) bool { return len(edge[id.level]) != id.width(r.tree.Size) })
		if !whole || rootOfEdge(edge) != r.tree.Root {
			return false
		}
		for i, id := range ids {
			r.upper[id] = edge[i]
			if !slices.Equal(edge[i], stored[i]) {
				r.noteTile(id, stored[i] == nil)
			}
		}
		return true
	}
	if fits(stored) {
		return nil
	}
	for i, id := range ids {
		if rebuilt[i], err = r.rebuilt(ctx, id); err != nil {
			return err
		}
		if fits(slices.Concat(stored[:i], rebuilt[i:i+1], stored[i+1:])) {
			return nil
		}
	}
	if !fits(rebuilt) {
		r.damage.add(Damage{Code: codeRootMismatch, End: r.tree.Size})
		for _, id := range ids {
			r.upper[id] = nil
		}
	}
	return nil
}

func isDamage(err error) bool { return errors.Is(err, fs.ErrNotExist) || errors.Is(err, errMalformed) }

// stored returns a tile as the source has it, or nil.
func (r *Reader) stored(ctx context.Context, id tileID) ([]proofs.Hash, error) {
	width := id.width(r.tree.Size)
	if width == 0 {
		return nil, nil
	}
	data, err := readTile(ctx, r.source, id, width)
	if isDamage(err) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	return appendHashes(nil, TrimTile(data, width)), nil
}

// rebuilt returns a tile as the level below it gives it, or nil.
func (r *Reader) rebuilt(ctx context.Context, id tileID) ([]proofs.Hash, error) {
	width := id.width(r.tree.Size)
	var hashes []proofs.Hash
	if id.level == 0 {
		entries, err := r.bundle(ctx, id.index)
		if len(entries) < width {
			return nil, err
		}
		for _, entry := range entries {
			hashes = append(hashes, proofs.HashEntry(entry))
		}
		return hashes, nil
	}
	for i := range uint64(width) {
		child, err := r.stored(ctx, tileID{id.level - 1, id.index*Width + i})
		if child == nil {
			return nil, err
		}
		hashes = append(hashes, tileRoot(child))
	}
	return hashes, nil
}

// bundle returns as many of a bundle's entries as the source has.
func (r *Reader) bundle(ctx context.Context, index uint64) ([][]byte, error) {
	width := tileID{0, index}.width(r.tree.Size)
	if width == 0 {
		return nil, nil
	}
	data, err := r.source.ReadEntryBundle(ctx, index, uint8(width))
	if err != nil && !isDamage(err) {
		return nil, fmt.Errorf("%s: %w", layout.EntriesPath(index, uint8(width)), err)
	}
	entries, _ := splitBundle(data, width)
	return entries, nil
}

func (r *Reader) noteTile(id tileID, missing bool) {
	span := uint64(1) << (id.level * layout.TileHeight)
	first := id.index * Width * span
	damage := Damage{Code: CodeBadTile, Level: id.level, First: first, End: first + uint64(id.width(r.tree.Size))*span}
	if missing {
		damage.Code = CodeMissingTile
	}
	r.damage.add(damage)
}

// Hashes returns the leaf hashes from index*Width on, or nil if damage hides them.
func (r *Reader) Hashes(ctx context.Context, index uint64) ([]proofs.Hash, error) {
	id := tileID{0, index}
	r.upperMu.Lock()
	edge, isEdge := r.upper[id]
	if isEdge || id.width(r.tree.Size) == 0 {
		r.upperMu.Unlock()
		return edge, nil
	}
	parent, err := r.upperTile(ctx, tileID{1, index / Width})
	r.upperMu.Unlock()
	if err != nil {
		return nil, err
	}
	return r.fullTile(ctx, id, parent)
}

func (r *Reader) upperTile(ctx context.Context, id tileID) ([]proofs.Hash, error) {
	if hashes, known := r.upper[id]; known {
		return hashes, nil
	}
	parent, err := r.upperTile(ctx, tileID{id.level + 1, id.index / Width})
	if err != nil {
		return nil, err
	}
	hashes, err := r.fullTile(ctx, id, parent)
	if err == nil {
		r.upper[id] = hashes
	}
	return hashes, err
}

// fullTile returns the tile that a checked parent stands for, or nil.
func (r *Reader) fullTile(ctx context.Context, id tileID, parent []proofs.Hash) ([]proofs.Hash, error) {
	if parent == nil {
		return nil, nil
	}
	want := parent[id.index%Width]
	hashes, err := r.stored(ctx, id)
	if err != nil || (hashes != nil && tileRoot(hashes) == want) {
		return hashes, err
	}
	r.noteTile(id, hashes == nil)
	if hashes, err = r.rebuilt(ctx, id); hashes == nil || tileRoot(hashes) != want {
		return nil, err
	}
	return hashes, nil
}

// ErrHidden says that damage hides what was asked for.
var ErrHidden = errors.New("damaged tiles hide it")

// Prefix returns the tree of the first size entries, which the reader's own tree thus extends.
// It is quickest for sizes in ascending order.
func (r *Reader) Prefix(ctx context.Context, size uint64) (proofs.Tree, error) {
	if size > r.tree.Size {
		return proofs.Tree{}, fmt.Errorf("a tree of %d entries has no prefix of %d", r.tree.Size, size)
	}
	var edge [][]proofs.Hash
	for _, id := range edgeIDs(size) {
		if width := id.width(size); width > 0 {
			hashes, err := r.anyTile(ctx, id)
			if hashes == nil {
				return proofs.Tree{}, cmp.Or(err, ErrHidden)
			}
			edge = append(edge, hashes[:width])
		}
	}
	return proofs.Tree{Size: size, Root: rootOfEdge(edge)}, nil
}

// LeafHash returns the hash of the entry at index. It is quickest for indexes in ascending order.
func (r *Reader) LeafHash(ctx context.Context, index uint64) (proofs.Hash, error) {
	if index >= r.tree.Size {
		return proofs.Hash{}, fmt.Errorf("a tree of %d entries has no index %d", r.tree.Size, index)
	}
	hashes, err := r.anyTile(ctx, tileID{0, index / Width})
	if hashes == nil {
		return proofs.Hash{}, cmp.Or(err, ErrHidden)
	}
	return hashes[index%Width], nil
}

func (r *Reader) anyTile(ctx context.Context, id tileID) ([]proofs.Hash, error) {
	if id.level > 0 {
		r.upperMu.Lock()
		defer r.upperMu.Unlock()
		return r.upperTile(ctx, id)
	}
	if last := r.lastTile.Load(); last != nil && last.First == id.index*Width {
		return last.Hashes, nil
	}
	hashes, err := r.Hashes(ctx, id.index)
	if hashes != nil {
		r.lastTile.Store(&Block{First: id.index * Width, Hashes: hashes})
	}
	return hashes, err
}
