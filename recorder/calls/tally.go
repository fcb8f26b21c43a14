package calls

import (
	"cmp"
	"slices"
	"time"

	"rlog/receipts/toolcall"
)

// Quarter is fine enough to add up to the hours and days of any time zone.
const Quarter = 15 * time.Minute

// A Count is the number of calls with one outcome that began in one quarter of an hour.
type Count struct {
	// Start is in seconds since 1970.
	Start   int64            `json:"t"`
	Outcome toolcall.Outcome `json:"o"`
	Calls   int              `json:"n"`
}

type cell struct {
	start   int64
	outcome toolcall.Outcome
}

func cellOf(c *toolcall.Call) cell { return cell{c.Time.Truncate(Quarter).Unix(), c.Outcome} }

// A Tally counts all the calls. It rests on the index, and nothing in it is verified.
type Tally struct {
	// Counts are in order of time. One quarter and outcome may have several.
	Counts []Count
	Totals map[toolcall.Outcome]int
	// Fields names fields that the owner has put in the clear, such as booking_id.
	Fields []string
	Tools  []string
}

// looseCalls are calls that share links, and do not lie whole in a segment.
type looseCalls struct {
	links []string
	// receipts is how often the segments gave those links. A new step of these calls adds to it.
	receipts int
	cells    []cell
	tool     string
}

// Tally counts the calls. Its result must not be changed.
func (h *History) Tally() (*Tally, error) {
	if h.tally != nil {
		return h.tally, nil
	}
	t := &Tally{Totals: map[toolcall.Outcome]int{}}
	uses := map[string]int{}
	for _, s := range h.sources {
		for _, part := range s.lines.Segments {
			t.Counts = append(t.Counts, part.Summary.Counts...)
			t.Fields = append(t.Fields, part.Summary.Fields...)
			t.Tools = append(t.Tools, part.Summary.Tools...)
			for _, link := range part.Summary.loose() {
				uses[link]++
			}
		}
	}
	loose, err := h.resolve(uses)
	if err != nil {
		return nil, err
	}
	for _, c := range loose {
		t.Counts = append(t.Counts, Count{c.start, c.outcome, 1})
	}
	slices.SortFunc(t.Counts, func(a, b Count) int { return cmp.Compare(a.Start, b.Start) })
	for _, count := range t.Counts {
		t.Totals[count.Outcome] += count.Calls
	}
	for _, calls := range h.loose {
		t.Tools = append(t.Tools, calls.tool)
	}
	t.Fields = distinct(t.Fields)
	t.Tools = distinct(t.Tools)
	h.tally = t
	return t, nil
}

func distinct[Text ~string](texts []Text) []Text {
	return slices.Compact(slices.Sorted(slices.Values(texts)))
}

// resolve returns a cell for each loose call. It looks up only those that have changed since the last time.
func (h *History) resolve(uses map[string]int) (cells []cell, _ error) {
	count := func(links []string) (sum int) {
		for _, link := range links {
			sum += uses[link]
		}
		return sum
	}
	resolved := map[string]*looseCalls{}
	// Changes come first: a new link can lead to calls that are known under their old ones.
	var known []string
	for link := range uses {
		if old := h.loose[link]; old != nil && old.receipts == count(old.links) {
			known = append(known, link)
			continue
		}
		if resolved[link] != nil {
			continue
		}
		all, links, err := h.linked([]string{link})
		if err != nil {
			return nil, err
		}
		loose := &looseCalls{links: links, receipts: count(links)}
		for _, call := range group(all) {
			loose.cells = append(loose.cells, cellOf(call.Call))
			loose.tool = call.Tool
		}
		cells = loose.enter(resolved, cells)
	}
	for _, link := range known {
		if resolved[link] == nil {
			cells = h.loose[link].enter(resolved, cells)
		}
	}
	h.loose = resolved
	return cells, nil
}

func (l *looseCalls) enter(resolved map[string]*looseCalls, cells []cell) []cell {
	for _, link := range l.links {
		resolved[link] = l
	}
	return append(cells, l.cells...)
}

// lookUpLoose finds the calls with rare outcomes, such as unknown, without a scan. It can if a tally
// shows that they are few, and that all of them are loose.
func (h *History) lookUpLoose(query *Query) (calls []*Call, indexed bool, _ error) {
	const few = 2000
	if h.tally == nil || len(query.Outcomes) == 0 {
		return nil, false, nil
	}
	total := 0
	for _, outcome := range distinct(query.Outcomes) {
		total += h.tally.Totals[outcome]
	}
	var links []string
	for link, loose := range h.loose {
		for _, c := range loose.cells {
			if link == loose.links[0] && slices.Contains(query.Outcomes, c.outcome) {
				links = append(links, link)
			}
		}
	}
	if total > few || len(links) != total {
		return nil, false, nil
	}
	all, _, err := h.linked(links)
	return group(all), true, err
}
