package toolcall

import (
	"cmp"
	"maps"
	"slices"
	"time"
)

// A Gatherer finds the whole calls in a stream of receipts, and holds on only to the other receipts.
// Each receipt comes with a tag of the caller's. The zero Gatherer is ready for use.
type Gatherer[Tag any] struct {
	open  map[string]*gathered[Tag] // by their first link
	count int
}

type gathered[Tag any] struct {
	ordinal  int
	receipts []Receipt
	tags     []Tag
}

// maxWholeSteps keeps the work linear where any number of receipts share a link.
const maxWholeSteps = 8

// Add returns the call that a receipt makes whole, if it does, with the tags that its steps' Index is of.
func (g *Gatherer[Tag]) Add(r Receipt, tag Tag) (*Call, []Tag) {
	kind := r.Kind()
	if kind == Report {
		return Group([]Receipt{r})[0], []Tag{tag}
	}
	link := r.text("call_id")
	if kind == Verdict || kind == Action {
		link = r.heldAs()
	}
	open := g.open[link]
	if open == nil {
		if g.open == nil {
			g.open = map[string]*gathered[Tag]{}
		}
		g.count++
		open = &gathered[Tag]{ordinal: g.count}
		g.open[link] = open
	}
	open.receipts = append(open.receipts, r)
	open.tags = append(open.tags, tag)
	if kind == Intent || len(open.receipts) > maxWholeSteps {
		return nil, nil
	}
	calls := Group(open.receipts)
	if len(calls) > 1 || !calls[0].Whole() {
		return nil, nil
	}
	delete(g.open, link)
	return calls[0], open.tags
}

// Rest returns the receipts that are in no whole call so far, and their tags.
func (g *Gatherer[Tag]) Rest() (receipts []Receipt, tags []Tag) {
	for _, open := range g.inOrder() {
		receipts = append(receipts, open.receipts...)
		tags = append(tags, open.tags...)
	}
	return receipts, tags
}

// Tags is Rest without the receipts.
func (g *Gatherer[Tag]) Tags() (tags []Tag) {
	for _, open := range g.inOrder() {
		tags = append(tags, open.tags...)
	}
	return tags
}

func (g *Gatherer[Tag]) inOrder() []*gathered[Tag] {
	byOrdinal := func(a, b *gathered[Tag]) int { return cmp.Compare(a.ordinal, b.ordinal) }
	return slices.SortedFunc(maps.Values(g.open), byOrdinal)
}

// A Filter chooses calls. A field that is zero lets all pass.
type Filter struct {
	// Since is the first instant at which a call may have begun, and Until the first that is too late.
	Since, Until time.Time
	Tools        []string
	Outcomes     []Outcome
}

// IsZero reports whether the filter lets every call pass.
func (f Filter) IsZero() bool {
	return f.Since.IsZero() && f.Until.IsZero() && len(f.Tools)+len(f.Outcomes) == 0
}

// Matches reports whether a call passes. One whose time is sealed is in no period.
func (f Filter) Matches(c *Call) bool {
	return (f.Since.IsZero() || !c.Time.Before(f.Since)) &&
		(f.Until.IsZero() || (c.Time.Before(f.Until) && !c.Time.IsZero())) &&
		(len(f.Tools) == 0 || slices.Contains(f.Tools, c.Tool)) &&
		(len(f.Outcomes) == 0 || slices.Contains(f.Outcomes, c.Outcome))
}
