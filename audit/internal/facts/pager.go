package facts

import (
	"hash/crc32"
	"os"
)

const (
	pageEntries = 256
	pageSize    = pageEntries * entrySize
	// cachedPages take 20 MB.
	cachedPages = 1024
)

// A Summary lets a judge pass over a page of entries without reading it.
type Summary struct {
	Count int `json:"count"`
	// First and Last are log indexes.
	First uint64 `json:"first"`
	Last  uint64 `json:"last"`
	// Shown counts the receipts. Of those, Dated ones claim times from Earliest to Latest.
	Shown    int   `json:"shown"`
	Dated    bool  `json:"dated"`
	Earliest int64 `json:"earliest"`
	Latest   int64 `json:"latest"`
	// Early says that some receipt has that trait.
	Early bool `json:"early,omitzero"`
}

func (s *Summary) show(r Receipt) {
	s.Shown++
	s.Early = s.Early || r.Has(Early)
	if !r.Has(Dated) {
		return
	}
	if !s.Dated {
		s.Dated = true
		s.Earliest = r.Claimed
		s.Latest = r.Claimed
	}
	s.Earliest = min(s.Earliest, r.Claimed)
	s.Latest = max(s.Latest, r.Claimed)
}

type (
	pageNumber uint32
	// A slot is a page's place in the file, from 1.
	slot uint32
)

// A page holds successive entries of one list.
type page struct {
	Summary
	List int    `json:"list"`
	Slot slot   `json:"slot"`
	Sum  uint32 `json:"sum"`

	data  []byte // nil unless it is cached
	dirty bool
	// moved says that no commit names its slot, which may thus be written over.
	moved bool
}

// A pager keeps the pages that were loaded last in memory, and the rest in a file.
type pager struct {
	store *Store
	file  *os.File
	cache []*page // a ring, in which oldest is the next to go
	// oldest is a position in cache.
	oldest int
	free   []slot
	last   slot
}

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func checksum(data []byte) uint32 { return crc32.Checksum(data, castagnoli) }

func (g *pager) start(s *Store) {
	g.store = s
	used := map[slot]bool{}
	for _, p := range s.Pages {
		used[p.Slot] = true
		g.last = max(g.last, p.Slot)
	}
	for at := g.last; at > 0; at-- {
		if !used[at] {
			g.free = append(g.free, at)
		}
	}
}

// load returns a page's bytes, which last until the next call.
func (g *pager) load(p *page) []byte {
	if p.data != nil {
		return p.data
	}
	p.data = g.admit(p)
	if p.Slot != 0 && g.openFile() {
		g.store.readAt(g.file, p.data[:p.Count*entrySize], p.Slot.offset(), p.Sum)
	}
	return p.data
}

// admit makes room for a page, and returns it.
func (g *pager) admit(p *page) []byte {
	if len(g.cache) < cachedPages {
		g.cache = append(g.cache, p)
		return make([]byte, pageSize)
	}
	evicted := g.cache[g.oldest]
	g.write(evicted)
	room := evicted.data
	evicted.data = nil
	g.cache[g.oldest] = p
	g.oldest = (g.oldest + 1) % cachedPages
	return room
}

func (s slot) offset() int64 { return int64(s-1) * pageSize }

func (g *pager) openFile() bool {
	if g.file == nil && g.store.err == nil {
		file, err := g.store.open(pagesName, os.O_CREATE)
		g.store.fail(err)
		g.file = file
	}
	return g.file != nil
}

func (g *pager) write(p *page) {
	if !p.dirty || !g.openFile() {
		return
	}
	if !p.moved {
		p.Slot = g.allocate()
		p.moved = true
	}
	data := p.data[:p.Count*entrySize]
	p.Sum = checksum(data)
	p.dirty = false
	_, err := g.file.WriteAt(data, p.Slot.offset())
	g.store.fail(err)
}

func (g *pager) allocate() slot {
	if len(g.free) == 0 {
		g.last++
		return g.last
	}
	at := g.free[len(g.free)-1]
	g.free = g.free[:len(g.free)-1]
	return at
}

func (g *pager) commit() {
	for _, p := range g.cache {
		g.write(p)
	}
	for _, p := range g.store.Pages {
		p.moved = false
	}
	if g.file != nil {
		g.store.fail(g.file.Sync())
	}
}
