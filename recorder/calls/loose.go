package calls

import (
	"maps"
	"slices"

	"rlog/recorder/toolpolicy"
)

// A looseTally counts the calls that lie whole in no segment, as no held call does. It is kept from one
// Tally to the next, and looks up only the calls that have changed.
type looseTally struct {
	counted map[spot]countedSegment // by the segment's start
	// places has the start of a segment for each time that it gives a link.
	places map[string][]spot
	// caughtUp says that no file has changed since places was made.
	caughtUp bool
	// changed has the links that have gained or lost a receipt since the calls were counted.
	changed map[string]bool
	byLink  map[string]*looseCalls
	cells   map[cell]int
	tools   map[string]int
}

type countedSegment struct {
	part  *segment
	end   int64
	links []string
}

// looseCalls are calls that share links.
type looseCalls struct {
	links []string
	cells []cell
	tool  string
}

func newLooseTally() *looseTally {
	return &looseTally{
		counted: map[spot]countedSegment{},
		places:  map[string][]spot{},
		changed: map[string]bool{},
		byLink:  map[string]*looseCalls{},
		cells:   map[cell]int{},
		tools:   map[string]int{},
	}
}

// catchUp takes in the segments as they are now.
func (t *looseTally) catchUp(sources []*source) {
	if t.caughtUp {
		return
	}
	t.caughtUp = true
	before := t.counted
	t.counted = map[spot]countedSegment{}
	for _, s := range sources {
		for _, part := range s.lines.Segments {
			start := spot{s.number, part.Start}
			now := before[start]
			if now.part != part || now.end != part.End {
				now = countedSegment{part, part.End, part.Summary.loose()}
				t.replaceLinks(start, before[start].links, now.links)
			}
			t.counted[start] = now
			delete(before, start)
		}
	}
	for start, gone := range before {
		t.replaceLinks(start, gone.links, nil)
	}
}

func (t *looseTally) replaceLinks(start spot, old, now []string) {
	for len(old) > 0 && len(now) > 0 && old[0] == now[0] { // A file grows at its end.
		old = old[1:]
		now = now[1:]
	}
	gained := map[string]int{}
	for _, link := range old {
		gained[link]--
	}
	for _, link := range now {
		gained[link]++
	}
	maps.DeleteFunc(gained, func(_ string, count int) bool { return count == 0 })
	for link, count := range gained {
		places := append(t.places[link], slices.Repeat([]spot{start}, max(count, 0))...)
		places = slices.DeleteFunc(places, func(place spot) bool {
			lost := count < 0 && place == start
			if lost {
				count++
			}
			return lost
		})
		t.places[link] = places
		if len(places) == 0 {
			delete(t.places, link)
		}
		t.changed[link] = true
	}
}

func (t *looseTally) enter(calls *looseCalls) {
	for _, link := range calls.links {
		t.byLink[link] = calls
	}
	t.count(calls, 1)
}

// forget takes out the calls that have a link, and returns all their links.
func (t *looseTally) forget(link string) []string {
	calls := t.byLink[link]
	if calls == nil {
		return nil
	}
	for _, link := range calls.links {
		delete(t.byLink, link)
	}
	t.count(calls, -1)
	return calls.links
}

func (t *looseTally) count(calls *looseCalls, sign int) {
	for _, c := range calls.cells {
		addTo(t.cells, c, sign)
	}
	addTo(t.tools, calls.tool, sign)
}

func addTo[Key comparable](counts map[Key]int, key Key, more int) {
	counts[key] += more
	if counts[key] == 0 {
		delete(counts, key)
	}
}

// countLoose brings h.loose up to date. After an error that must be discarded.
func (h *History) countLoose() error {
	t := h.loose
	t.catchUp(h.sources)
	var changed []string
	for link := range t.changed {
		changed = append(append(changed, link), t.forget(link)...)
	}
	t.changed = map[string]bool{}
	for _, link := range changed {
		if t.byLink[link] != nil || len(t.places[link]) == 0 {
			continue
		}
		calls, links, err := h.callsWith([]string{link})
		if err != nil {
			return err
		}
		loose := &looseCalls{links: links}
		for _, call := range calls {
			loose.cells = append(loose.cells, cellOf(call.Call))
			loose.tool = call.Tool
		}
		for _, other := range links { // A new link can lead to calls that are known under their old ones.
			t.forget(other)
		}
		t.enter(loose)
	}
	return nil
}

// callsWith returns the calls that some links and any known receipts make up, and all their links.
func (h *History) callsWith(links []string, known ...*Receipt) (_ []*Call, allLinks []string, _ error) {
	h.loose.catchUp(h.sources)
	all, allLinks, err := follow(links, h.findLoose)
	calls := group(append(all, known...))
	// Only a call that was not held can have receipts that lie whole in some segment.
	isUnheld := func(c *Call) bool { return c.Decision != string(toolpolicy.Hold) }
	if err == nil && (len(all) == 0 || slices.ContainsFunc(calls, isUnheld)) {
		all, allLinks, err = h.linked(links)
		calls = group(append(all, known...))
	}
	return calls, allLinks, err
}

// findLoose searches only the segments in which a link is loose.
func (h *History) findLoose(link string) (all []*Receipt, err error) {
	for _, start := range slices.Compact(slices.SortedFunc(slices.Values(h.loose.places[link]), spot.compare)) {
		all, err = h.sources[start.source].find(all, h.loose.counted[start].part, linkKey(link), hasLink(link))
		if err != nil {
			return nil, err
		}
	}
	return all, nil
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
	if total > few {
		return nil, false, nil
	}
	var links []string
	for link, loose := range h.loose.byLink {
		for _, c := range loose.cells {
			if link == loose.links[0] && slices.Contains(query.Outcomes, c.outcome) {
				links = append(links, link)
			}
		}
	}
	if len(links) != total {
		return nil, false, nil
	}
	all, _, err := h.linked(links)
	return group(all), true, err
}
