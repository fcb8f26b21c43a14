package facts

import (
	"errors"
	"iter"
	"slices"

	"rlog/proofs"
)

// A List holds one key's entries in one log, in the log's order.
type List struct {
	Origin string      `json:"origin"`
	Key    proofs.Hash `json:"key"`
	// Read is the index up to which the log has been read for this list.
	Read uint64 `json:"read"`
	// Missed holds the ranges that an audit passed over, as it did not cover the key.
	Missed []Span `json:"missed,omitempty"`

	store  *Store
	number int
	pages  []pageNumber
	// next is the position of the entry after the one that was found last.
	next int
}

// A Span is the indexes from First up to but not including End.
type Span struct {
	First uint64 `json:"first"`
	End   uint64 `json:"end"`
}

type listKey struct {
	origin string
	key    proofs.Hash
}

// A Ref names an entry for good.
type Ref uint32

const maxPages = 1 << 32 / pageEntries

var errFull = errors.New("it is full at 4,294,967,296 entries; cover fewer members at a time")

// List returns a key's list in a log, and whether there was none before.
func (s *Store) List(origin string, key proofs.Hash) (_ *List, isNew bool) {
	if list := s.lists[listKey{origin, key}]; list != nil {
		return list, false
	}
	list := &List{Origin: origin, Key: key}
	s.adopt(list, len(s.Lists))
	s.Lists = append(s.Lists, list)
	return list, true
}

func (s *Store) adopt(list *List, number int) {
	list.store = s
	list.number = number
	s.lists[listKey{list.Origin, list.Key}] = list
}

// Append adds an entry, unless the list has its leaf: a repeated leaf counts once, at its first index.
// An entry that another log has too shares its receipt.
func (l *List) Append(hash proofs.Hash, index uint64) {
	s := l.store
	entry := Entry{Hash: hash, Index: index}
	twins := s.Find(hash)
	for _, twin := range twins {
		if s.ListOf(twin) == l {
			return
		}
	}
	for _, twin := range twins {
		entry.Twin = true
		entry.Receipt = s.Entry(twin).Receipt
		s.edit(twin)[twinOffset] = 1
	}
	number := l.lastPage(index)
	p := s.Pages[number]
	ref := Ref(number)*pageEntries + Ref(p.Count)
	entry.encode(s.edit(ref))
	p.Count++
	p.Last = index
	if entry.Shown() {
		p.show(entry.Receipt)
	}
	s.Indexes.Leaves.Add(s.Print(hash[:]), uint32(ref))
}

// lastPage returns the page with room for the entry at index.
func (l *List) lastPage(index uint64) pageNumber {
	s := l.store
	if len(l.pages) == 0 || s.Pages[l.pages[len(l.pages)-1]].Count == pageEntries {
		if len(s.Pages) == maxPages {
			s.fail(errFull)
		}
		l.pages = append(l.pages, pageNumber(len(s.Pages)))
		s.Pages = append(s.Pages, &page{List: l.number, Summary: Summary{First: index}})
	}
	return l.pages[len(l.pages)-1]
}

// Near looks for a leaf just after the one that was found last. Receipts mostly come in the order of
// the log, and this spares a look into the index.
func (l *List) Near(hash proofs.Hash) (Ref, bool) {
	const lookAhead = 64
	for position := l.next; position < min(l.next+lookAhead, l.len()); position++ {
		ref := Ref(l.pages[position/pageEntries])*pageEntries + Ref(position%pageEntries)
		if proofs.Hash(l.store.bytes(ref)) == hash {
			l.next = position + 1
			return ref, true
		}
	}
	return 0, false
}

// GoOnFrom makes Near look after one of the list's entries.
func (l *List) GoOnFrom(ref Ref) {
	position, _ := slices.BinarySearch(l.pages, pageNumber(ref/pageEntries))
	l.next = position*pageEntries + int(ref%pageEntries) + 1
}

func (l *List) len() int {
	if len(l.pages) == 0 {
		return 0
	}
	return (len(l.pages)-1)*pageEntries + l.store.Pages[l.pages[len(l.pages)-1]].Count
}

// A Page is some successive entries of a list.
type Page struct {
	Summary
	// Start is its first entry. The others have the next Refs.
	Start Ref
}

// Pages returns the list's pages, in order.
func (l *List) Pages() []Page {
	pages := make([]Page, len(l.pages))
	for i, number := range l.pages {
		pages[i] = Page{l.store.Pages[number].Summary, Ref(number) * pageEntries}
	}
	return pages
}

// Entries yields a page's entries.
func (s *Store) Entries(p Page) iter.Seq2[Ref, Entry] {
	return func(yield func(Ref, Entry) bool) {
		for i := range Ref(p.Count) {
			if !yield(p.Start+i, s.Entry(p.Start+i)) {
				return
			}
		}
	}
}

// Find returns a leaf's entries, of which each log has at most one.
func (s *Store) Find(hash proofs.Hash) []Ref {
	var refs []Ref
	for value := range s.Indexes.Leaves.Values(s.Print(hash[:])) {
		if proofs.Hash(s.bytes(Ref(value))) == hash {
			refs = append(refs, Ref(value))
		}
	}
	return refs
}

// Len counts the entries.
func (s *Store) Len() int {
	count := 0
	for _, list := range s.Lists {
		count += list.len()
	}
	return count
}

// Entry reads an entry.
func (s *Store) Entry(ref Ref) Entry { return decodeEntry(s.bytes(ref)) }

// ListOf returns an entry's list.
func (s *Store) ListOf(ref Ref) *List { return s.Lists[s.Pages[ref/pageEntries].List] }

// Show gives an entry its receipt. One that it has already may change in all but its time.
func (s *Store) Show(ref Ref, receipt Receipt) {
	data := s.edit(ref)[receiptOffset:]
	if !decodeReceipt(data).Shown() {
		s.Pages[ref/pageEntries].show(receipt)
	}
	receipt.encode(data)
}

func (s *Store) bytes(ref Ref) []byte {
	return s.pager.load(s.Pages[ref/pageEntries])[ref%pageEntries*entrySize:][:entrySize]
}

func (s *Store) edit(ref Ref) []byte {
	data := s.bytes(ref)
	s.Pages[ref/pageEntries].dirty = true
	return data
}
