package tiles

import (
	"context"
	"slices"
	"sync"

	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/transparency-dev/tessera/api/layout"

	"rlog/proofs"
)

// An expandedTile is a tile with the rows of the tree above it.
type expandedTile struct {
	data []byte
	// above has the row of each height from 1 up. Those below the waist may be missing.
	above [layout.TileHeight][]proofs.Hash
}

// A waist is the row halfway up a full tile. With it, a path through the tile takes 22 hashes and
// not 247, and it is small enough to be kept for every tile of a large log.
type waist [Width >> waistHeight]proofs.Hash

const waistHeight = layout.TileHeight / 2

func (t *expandedTile) node(height uint, at uint64) proofs.Hash {
	switch {
	case height == 0:
		return proofs.Hash(t.data[int(at)*hashSize:])
	case t.above[height] != nil:
		return t.above[height][at]
	}
	return proofs.HashChildren(t.node(height-1, 2*at), t.node(height-1, 2*at+1))
}

// expand fills in the rows from the given one up.
func (t *expandedTile) expand(height int, row []proofs.Hash) {
	for t.above[height] = row; height+1 < len(t.above); height++ {
		t.above[height+1] = parents(t.above[height])
	}
}

// A tileCache keeps the tiles that proofs need most. Those of a tree's edge and upper levels serve
// many proofs each, so the full tiles of level 0, which pass through quickly, are kept apart.
type tileCache struct {
	shared, leaves *lru.Cache[tileID, *expandedTile]
	waists         waistTable
}

// The cache holds about 55 MB at most.
const (
	sharedTiles = 1024
	leafTiles   = 256
)

func newTileCache() *tileCache {
	c := &tileCache{}
	// These fail only for a size below 1.
	c.shared, _ = lru.New[tileID, *expandedTile](sharedTiles)
	c.leaves, _ = lru.New[tileID, *expandedTile](leafTiles)
	return c
}

// load returns a tile of at least the given width.
func (c *tileCache) load(ctx context.Context, source Source, id tileID, width int) (*expandedTile, error) {
	tiles := c.shared
	if id.level == 0 && width == Width {
		tiles = c.leaves
	}
	if tile, found := tiles.Get(id); found && len(tile.data) >= width*hashSize {
		return tile, nil
	}
	data, err := readTile(ctx, source, id, width)
	if err != nil {
		return nil, err
	}
	tile := &expandedTile{data: data}
	if known, found := c.waists.get(id); found {
		tile.expand(waistHeight, slices.Clone(known[:]))
	} else {
		var row [Width]proofs.Hash
		tile.expand(1, parents(appendHashes(row[:0], data)))
		if len(data) == Width*hashSize {
			c.waists.put(id, waist(tile.above[waistHeight]))
		}
	}
	tiles.Add(id, tile)
	return tile, nil
}

// A waistTable has one place for each tile of level 0 in a log of 16 million entries. Beyond that,
// tiles share places. Its pages hold no pointers, and so cost the garbage collector nothing.
type waistTable struct {
	mu    sync.Mutex
	pages [Width]*[Width]waistPlace
}

type waistPlace struct {
	index uint64
	taken bool
	waist waist
}

func (t *waistTable) get(id tileID) (_ waist, found bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	page := t.pages[id.index/Width%Width]
	if id.level > 0 || page == nil {
		return waist{}, false
	}
	place := &page[id.index%Width]
	return place.waist, place.taken && place.index == id.index
}

func (t *waistTable) put(id tileID, w waist) {
	if id.level > 0 {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	page := &t.pages[id.index/Width%Width]
	if *page == nil {
		*page = new([Width]waistPlace)
	}
	(*page)[id.index%Width] = waistPlace{id.index, true, w}
}
