package calls

import (
	"cmp"
	"slices"
	"time"

	"rlog/receipts/toolcall"
	"rlog/recorder/calls/internal/lineindex"
)

// A spot is where a line lies.
type spot struct {
	source int
	offset int64
}

func (s spot) compare(other spot) int {
	return cmp.Or(cmp.Compare(s.source, other.source), cmp.Compare(s.offset, other.offset))
}

// receiptAt returns nil for a line that is no step of a call. The index has noted any fault in it.
func (s *source) receiptAt(line lineindex.Line) *Receipt {
	r, err := skim(line.Text)
	if err != nil || r.Shape.IsDeclaration() {
		return nil
	}
	return &Receipt{Receipt: r, Place: s.place(line.Number), JSON: line.Text, spot: spot{s.number, line.Offset}}
}

func (s *source) read(part *segment, block int) (all []*Receipt, _ error) {
	lines, err := s.lines.Read(part, block)
	for _, line := range lines {
		if r := s.receiptAt(line); r != nil {
			all = append(all, r)
		}
	}
	return all, err
}

// find appends the receipts of a segment that have a key.
func (s *source) find(all []*Receipt, part *segment, key lineindex.Key, has func(*Receipt) bool) ([]*Receipt, error) {
	lines, err := s.lines.Find(part, key)
	for _, line := range lines {
		if r := s.receiptAt(line); r != nil && has(r) {
			all = append(all, r)
		}
	}
	return all, err
}

func (h *History) find(key lineindex.Key, has func(*Receipt) bool) (all []*Receipt, err error) {
	for _, s := range h.sources {
		for _, part := range s.lines.Segments {
			all, err = s.find(all, part, key, has)
			if err != nil {
				return nil, err
			}
		}
	}
	return all, nil
}

func hasLink(link string) func(*Receipt) bool {
	return func(r *Receipt) bool { return slices.Contains(r.Links(), link) }
}

// Has reports whether a receipt has a call_id. It may miss one that is dated before since.
func (h *History) Has(id string, since time.Time) (bool, error) {
	key := linkKey(id)
	has := hasLink(id)
	for _, s := range h.sources {
		for i, part := range s.lines.Segments {
			if part.Last < since.UnixMicro() && i < len(s.lines.Segments)-1 {
				continue
			}
			found, err := s.find(nil, part, key, has)
			if err != nil || len(found) > 0 {
				return err == nil, err
			}
		}
	}
	return false, nil
}

// linked returns all the receipts that some links lead to, and all the links on the way.
func (h *History) linked(links []string) ([]*Receipt, []string, error) {
	return follow(links, func(link string) ([]*Receipt, error) { return h.find(linkKey(link), hasLink(link)) })
}

func follow(links []string, find func(link string) ([]*Receipt, error)) (all []*Receipt, _ []string, _ error) {
	links = slices.Clone(links)
	followed := map[string]bool{}
	for i := 0; i < len(links); i++ {
		link := links[i]
		if followed[link] {
			continue
		}
		followed[link] = true
		found, err := find(link)
		if err != nil {
			return nil, nil, err
		}
		all = append(all, found...)
		for _, r := range found {
			// A refusal is its try's only receipt, and an agent may have tried thousands of times.
			if r.Kind() == toolcall.Refusal {
				followed[r.Links()[0]] = true
			}
			links = append(links, r.Links()...)
		}
	}
	slices.Sort(links)
	return all, slices.Compact(links), nil
}

// group tells receipts as calls, counting each once, however often it was found or copied.
func group(all []*Receipt) (calls []*Call) {
	slices.SortFunc(all, func(a, b *Receipt) int { return a.spot.compare(b.spot) })
	once := withoutCopies(all)
	plain := make([]toolcall.Receipt, len(once))
	for i, r := range once {
		plain[i] = r.Receipt
	}
	for _, call := range toolcall.Group(plain) {
		calls = append(calls, newCall(call, once))
	}
	return calls
}

// withoutCopies compares the text only of receipts that are of one kind and time, as that is slow.
func withoutCopies(all []*Receipt) (once []*Receipt) {
	type step struct {
		kind   toolcall.Kind
		micros int64
	}
	stepOf := func(r *Receipt) step { return step{r.Kind(), r.Time.UnixMicro()} }
	alike := map[step]int{}
	for _, r := range all {
		alike[stepOf(r)]++
	}
	seen := map[string]bool{}
	for _, r := range all {
		if alike[stepOf(r)] > 1 {
			text := string(r.canonical())
			if seen[text] {
				continue
			}
			seen[text] = true
		}
		once = append(once, r)
	}
	return once
}

// callsAround returns a receipt's call, and any other that shares a link with it.
func (h *History) callsAround(r *Receipt) ([]*Call, error) {
	links := r.Links()
	// Most calls that a block cuts in two lie in the same segment, or reach into the next.
	if len(links) == 1 {
		s := h.sources[r.spot.source]
		var near []*Receipt
		var err error
		searched := 0
		for part := range s.lines.Around(r.spot.offset) {
			near, err = s.find(near, part, linkKey(links[0]), hasLink(links[0]))
			if err != nil {
				return nil, err
			}
			if calls := group(near); len(calls) == 1 && calls[0].Whole() {
				return calls, nil
			}
			searched++
			if searched == 3 {
				break
			}
		}
	}
	calls, _, err := h.callsWith(links, r)
	return calls, err
}

// callsOf returns the calls that some receipts are steps of, each once.
func (h *History) callsOf(some []*Receipt) (calls []*Call, _ error) {
	var gatherer toolcall.Gatherer[*Receipt]
	told := map[spot]bool{}
	for _, r := range some {
		if call, steps := gatherer.Add(r.Receipt, r); call != nil {
			calls = append(calls, newCall(call, steps))
		}
	}
	_, rest := gatherer.Rest()
	for _, r := range rest {
		if told[r.spot] {
			continue
		}
		around, err := h.callsAround(r)
		if err != nil {
			return nil, err
		}
		for _, call := range around {
			isNew := !told[call.Receipts[0].spot]
			for _, step := range call.Receipts {
				told[step.spot] = true
			}
			if isNew {
				calls = append(calls, call)
			}
		}
	}
	return calls, nil
}
