package calls

import (
	"cmp"
	"maps"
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

// Tally counts the calls. Its result must not be changed.
func (h *History) Tally() (*Tally, error) {
	if h.tally != nil {
		return h.tally, nil
	}
	t := &Tally{Totals: map[toolcall.Outcome]int{}}
	for _, s := range h.sources {
		for _, part := range s.lines.Segments {
			t.Counts = append(t.Counts, part.Summary.Counts...)
			t.Fields = append(t.Fields, part.Summary.Fields...)
			t.Tools = append(t.Tools, part.Summary.Tools...)
		}
	}
	if err := h.countLoose(); err != nil {
		h.loose = newLooseTally()
		return nil, err
	}
	for c, calls := range h.loose.cells {
		t.Counts = append(t.Counts, Count{c.start, c.outcome, calls})
	}
	slices.SortFunc(t.Counts, func(a, b Count) int { return cmp.Compare(a.Start, b.Start) })
	for _, count := range t.Counts {
		t.Totals[count.Outcome] += count.Calls
	}
	t.Tools = slices.AppendSeq(t.Tools, maps.Keys(h.loose.tools))
	t.Fields = distinct(t.Fields)
	t.Tools = distinct(t.Tools)
	h.tally = t
	return t, nil
}

func distinct[Text ~string](texts []Text) []Text {
	return slices.Compact(slices.Sorted(slices.Values(texts)))
}
