package audit

import (
	"cmp"
	"container/heap"
	"iter"
	"slices"
	"time"

	"rlog/audit/internal/facts"
	"rlog/proofs"
	"rlog/receipts"
)

// A listOwner is the log and the key whose entries a list of the index holds.
type listOwner struct {
	log *auditedLog
	key *receipts.Key
}

// A loggedAt is an entry with its log and key. It is zero for a receipt that is in no log.
type loggedAt struct {
	listOwner
	ref facts.Ref
	facts.Entry
}

func (at loggedAt) isLogged() bool { return at.log != nil }

func (at loggedAt) isInPeriod() bool { return at.isLogged() && at.log.inPeriod(at.Index) }

func (at loggedAt) isOutsidePeriod() bool { return at.isLogged() && !at.log.inPeriod(at.Index) }

func (at loggedAt) isInMargin() bool { return at.isLogged() && at.log.inMargin(at.Index) }

func (at loggedAt) witnessedExactly() time.Time {
	at.log.makeExact(at.Index)
	return at.log.witnessed(at.Index)
}

// compare orders receipts as they were logged, with those that are in no log last.
func (at loggedAt) compare(other loggedAt) int {
	switch {
	case !at.isLogged() && !other.isLogged():
		return 0
	case !at.isLogged():
		return 1
	case !other.isLogged():
		return -1
	}
	byTime := at.log.witnessed(at.Index).Compare(other.log.witnessed(other.Index))
	return cmp.Or(byTime, cmp.Compare(at.Index, other.Index))
}

// at returns an entry of the index. It is zero if the audit does not cover its log or key.
func (e *examination) at(ref facts.Ref) loggedAt {
	owner, covered := e.owners[e.facts.ListOf(ref)]
	if !covered {
		return loggedAt{}
	}
	return loggedAt{owner, ref, e.facts.Entry(ref)}
}

// entriesOf returns a leaf's entries in all the logs, in the logs' order.
func (e *examination) entriesOf(leaf proofs.Hash) []loggedAt {
	var entries []loggedAt
	for _, ref := range e.facts.Find(leaf) {
		if entry := e.at(ref); entry.isLogged() {
			entries = append(entries, entry)
		}
	}
	slices.SortFunc(entries,
		func(a, b loggedAt) int { return slices.Index(e.logs, a.log) - slices.Index(e.logs, b.log) })
	return entries
}

// entryOf returns a leaf's entry, from a log in whose period it lies if there is one.
func (e *examination) entryOf(leaf proofs.Hash) loggedAt {
	entries := e.entriesOf(leaf)
	if i := slices.IndexFunc(entries, loggedAt.isInPeriod); i >= 0 {
		return entries[i]
	}
	if len(entries) == 0 {
		return loggedAt{}
	}
	return entries[0]
}

// nextEntry is entryOf for the next receipt of a file, which it mostly finds with no look into the index.
func (e *examination) nextEntry(key, leaf proofs.Hash) loggedAt {
	for _, l := range e.logs {
		number, covered := l.keyAt[key]
		if !covered {
			continue
		}
		if ref, found := l.lists[number].Near(leaf); found {
			if entry := e.facts.Entry(ref); !entry.Twin {
				return loggedAt{listOwner{l, &l.keys[number]}, ref, entry}
			}
		}
	}
	entry := e.entryOf(leaf)
	if entry.isLogged() {
		e.facts.ListOf(entry.ref).GoOnFrom(entry.ref)
	}
	return entry
}

// show gives an entry its receipt, in each log that has it, and returns how many do.
func (e *examination) show(entry loggedAt, receipt facts.Receipt) int {
	if !entry.Twin {
		e.facts.Show(entry.ref, receipt)
		return 1
	}
	twins := e.facts.Find(entry.Hash)
	for _, ref := range twins {
		e.facts.Show(ref, receipt)
	}
	return len(twins)
}

// A memberPage is a page of the index with its log and key.
type memberPage struct {
	listOwner
	facts.Page
}

// entriesOfMember yields a member's entries in one log, in order. It passes over each page for which
// skip says true, which it asks when the page's first entry is due.
func (e *examination) entriesOfMember(l *auditedLog, member string, skip func(memberPage) bool) iter.Seq[loggedAt] {
	return func(yield func(loggedAt) bool) {
		var due cursors
		for _, i := range l.listsOf[member] {
			if pages := l.lists[i].Pages(); len(pages) > 0 {
				due = append(due, &cursor{owner: listOwner{l, &l.keys[i]}, pages: pages, index: pages[0].First})
			}
		}
		heap.Init(&due)
		for len(due) > 0 {
			c := due[0]
			page := c.pages[0]
			ref := page.Start + facts.Ref(c.offset)
			if c.offset == 0 && skip(memberPage{c.owner, page}) {
				c.offset = page.Count - 1
			} else if !yield(loggedAt{c.owner, ref, e.facts.Entry(ref)}) {
				return
			}
			if c.advance(e.facts) {
				heap.Fix(&due, 0)
			} else {
				heap.Pop(&due)
			}
		}
	}
}

// outsidePeriod reports whether none of a page's entries lies in the period.
func outsidePeriod(p memberPage) bool { return p.Last < p.log.First || p.First >= p.log.End }

// A cursor stands at an entry of a list: at offset in the first of the pages that are left.
type cursor struct {
	owner  listOwner
	pages  []facts.Page
	offset int
	index  uint64
}

// advance reports whether there is a next entry.
func (c *cursor) advance(store *facts.Store) bool {
	c.offset++
	if c.offset < c.pages[0].Count {
		c.index = store.Entry(c.pages[0].Start + facts.Ref(c.offset)).Index
		return true
	}
	c.pages = c.pages[1:]
	c.offset = 0
	if len(c.pages) > 0 {
		c.index = c.pages[0].First
	}
	return len(c.pages) > 0
}

// cursors are a heap, with the lowest index first.
type cursors []*cursor

func (h *cursors) Len() int           { return len(*h) }
func (h *cursors) Less(i, j int) bool { return (*h)[i].index < (*h)[j].index }
func (h *cursors) Swap(i, j int)      { (*h)[i], (*h)[j] = (*h)[j], (*h)[i] }
func (h *cursors) Push(c any)         { *h = append(*h, c.(*cursor)) }

func (h *cursors) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}
