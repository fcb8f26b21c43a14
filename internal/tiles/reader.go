package tiles

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"sync"

	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/transparency-dev/tessera/api/layout"

	"rlog/proofs"
)

// A Reader hands out only what it has checked against one tree's root, and notes the damage that
// it meets on the way. Its errors mean that the source could not be asked. It is safe for concurrent use.
type Reader struct {
	source Source
	tree   proofs.Tree

	edge   lazy[[][]proofs.Hash] // by level
	damage damageList
	// peaks serves prefixes of like sizes, which share their upper levels.
	peaks *lru.Cache[tilePart, []proofs.Hash]

	mu sync.Mutex
	// upper has all the full tiles above level 0 that were asked for, and recent the latest of level 0.
	upper  map[tileID]*lazyTile
	recent [4 * farFetchWidth]recentTile
}

// A lazy value is fetched by the first caller who needs it, while others wait. An error is not kept.
type lazy[T any] struct {
	mu    sync.Mutex
	value T
	known bool
}

func (l *lazy[T]) get(fetch func() (T, error)) (_ T, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.known {
		l.value, err = fetch()
		l.known = err == nil
	}
	return l.value, err
}

// A lazyTile is nil if damage hides it.
type lazyTile = lazy[[]proofs.Hash]

type recentTile struct {
	index uint64
	tile  *lazyTile
}

// NewReader checks the tree's right edge against its root.
func NewReader(ctx context.Context, source Source, tree proofs.Tree) (*Reader, error) {
	r := NewLazyReader(source, tree)
	_, err := r.rightEdge(ctx)
	return r, err
}

// NewLazyReader leaves that check to the first use, with whose requests it can overlap.
func NewLazyReader(source Source, tree proofs.Tree) *Reader {
	peaks, _ := lru.New[tilePart, []proofs.Hash](Width) // It fails only for a size below 1.
	return &Reader{source: source, tree: tree, peaks: peaks, upper: map[tileID]*lazyTile{}}
}

// Damage returns every bad range met so far.
func (r *Reader) Damage() []Damage { return r.damage.merged() }

// rightEdge returns the rightmost tile of each level. All are nil if damage hides the edge.
func (r *Reader) rightEdge(ctx context.Context) ([][]proofs.Hash, error) {
	return r.edge.get(func() ([][]proofs.Hash, error) { return r.findEdge(ctx) })
}

// findEdge finds a right edge that gives the root. A tile that does not fit may be the only thing
// that is wrong, so each is also tried as rebuilt from the level below.
func (r *Reader) findEdge(ctx context.Context) ([][]proofs.Hash, error) {
	ids := edgeIDs(r.tree.Size)
	stored, err := r.allStored(ctx, ids)
	if err != nil {
		return nil, err
	}
	fits := func(edge [][]proofs.Hash) bool {
		whole := !slices.ContainsFunc(ids, func(id tileID) bool { return len(edge[id.level]) != id.width(r.tree.Size) })
		if !whole || rootOfEdge(edge) != r.tree.Root {
			return false
		}
		for i, id := range ids {
			if !slices.Equal(edge[i], stored[i]) {
				r.noteTile(id, stored[i] == nil)
			}
		}
		return true
	}
	if fits(stored) {
		return stored, nil
	}
	rebuilt := make([][]proofs.Hash, len(ids))
	for i, id := range ids {
		if rebuilt[i], err = r.rebuilt(ctx, id); err != nil {
			return nil, err
		}
		if edge := slices.Concat(stored[:i], rebuilt[i:i+1], stored[i+1:]); fits(edge) {
			return edge, nil
		}
	}
	if fits(rebuilt) {
		return rebuilt, nil
	}
	r.damage.add(Damage{Code: codeRootMismatch, End: r.tree.Size})
	return make([][]proofs.Hash, len(ids)), nil
}

// allStored is stored for a few tiles at once.
func (r *Reader) allStored(ctx context.Context, ids []tileID) ([][]proofs.Hash, error) {
	tiles := make([][]proofs.Hash, len(ids))
	failures := make([]error, len(ids))
	var reading sync.WaitGroup
	for i, id := range ids {
		reading.Go(func() { tiles[i], failures[i] = r.stored(ctx, id) })
	}
	reading.Wait()
	return tiles, cmp.Or(failures...)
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
	if id.level == 0 {
		entries, err := r.bundle(ctx, id.index)
		if len(entries) < width {
			return nil, err
		}
		return hashEntries(entries), nil
	}
	var hashes []proofs.Hash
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
	return r.anyTile(ctx, tileID{0, index})
}

// anyTile returns a tile as the root wants it, or nil.
func (r *Reader) anyTile(ctx context.Context, id tileID) ([]proofs.Hash, error) {
	switch id.width(r.tree.Size) {
	case 0:
		return nil, nil
	case Width:
		return r.place(id).get(func() ([]proofs.Hash, error) { return r.fullTile(ctx, id) })
	}
	edge, err := r.rightEdge(ctx)
	if err != nil {
		return nil, err
	}
	return edge[id.level], nil
}

// place returns where a full tile is kept.
func (r *Reader) place(id tileID) *lazyTile {
	r.mu.Lock()
	defer r.mu.Unlock()
	if id.level > 0 {
		if r.upper[id] == nil {
			r.upper[id] = new(lazyTile)
		}
		return r.upper[id]
	}
	recent := &r.recent[id.index%uint64(len(r.recent))]
	if recent.tile == nil || recent.index != id.index {
		*recent = recentTile{id.index, new(lazyTile)}
	}
	return recent.tile
}

// remember keeps a checked tile of level 0 for a while.
func (r *Reader) remember(index uint64, hashes []proofs.Hash) {
	_, _ = r.place(tileID{0, index}).get(func() ([]proofs.Hash, error) { return hashes, nil })
}

// fullTile returns the tile that its checked parent stands for, or nil.
func (r *Reader) fullTile(ctx context.Context, id tileID) ([]proofs.Hash, error) {
	hashes, storedErr := r.stored(ctx, id) // Meanwhile another caller may be fetching the parent.
	parent, err := r.anyTile(ctx, id.parent())
	if parent == nil {
		return nil, err
	}
	want := parent[id.index%Width]
	if storedErr != nil || (hashes != nil && tileRoot(hashes) == want) {
		return hashes, storedErr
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
	var peaks []proofs.Hash
	for _, id := range edgeIDs(size) {
		more, err := r.peaksAt(ctx, tilePart{id, id.width(size)})
		if err != nil {
			return proofs.Tree{}, err
		}
		peaks = append(peaks, more...)
	}
	return proofs.Tree{Size: size, Root: rootOfPeaks(peaks)}, nil
}

// A tilePart is the first hashes of a tile.
type tilePart struct {
	tileID
	width int
}

func (r *Reader) peaksAt(ctx context.Context, part tilePart) ([]proofs.Hash, error) {
	if peaks, known := r.peaks.Get(part); known || part.width == 0 {
		return peaks, nil
	}
	hashes, err := r.anyTile(ctx, part.tileID)
	if hashes == nil {
		return nil, cmp.Or(err, ErrHidden)
	}
	peaks := peaksOf(hashes[:part.width])
	r.peaks.Add(part, peaks)
	return peaks, nil
}

// LeafHash returns the hash of the entry at index. It is quickest for indexes in ascending order.
func (r *Reader) LeafHash(ctx context.Context, index uint64) (proofs.Hash, error) {
	if index >= r.tree.Size {
		return proofs.Hash{}, fmt.Errorf("a tree of %d entries has no index %d", r.tree.Size, index)
	}
	return r.hashAt(ctx, 0, index)
}

// TileRoot returns the root of a full tile of level 0, without reading that tile.
func (r *Reader) TileRoot(ctx context.Context, index uint64) (proofs.Hash, error) {
	if index >= r.tree.Size/Width {
		return proofs.Hash{}, fmt.Errorf("a tree of %d entries has no full tile %d", r.tree.Size, index)
	}
	return r.hashAt(ctx, 1, index)
}

// hashAt returns one of a level's hashes, which the tree must have.
func (r *Reader) hashAt(ctx context.Context, level, position uint64) (proofs.Hash, error) {
	hashes, err := r.anyTile(ctx, tileID{level, position / Width})
	if hashes == nil {
		return proofs.Hash{}, cmp.Or(err, ErrHidden)
	}
	return hashes[position%Width], nil
}
