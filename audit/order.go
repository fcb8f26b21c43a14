package audit

import (
	"fmt"

	"rlog/internal/web/webpage"
)

// An order records where in a member's entries those that are not shown lie, in a fixed space.
type order struct {
	stretches []webpage.Stretch
	// doublings says how long a full stretch is: one entry, doubled so often.
	doublings int
}

const maxStretches = 256

// add takes the member's next entries.
func (o *order) add(count int, shown bool) {
	for left := count; left > 0; {
		if len(o.stretches) == 0 || o.stretches[len(o.stretches)-1].Count == 1<<o.doublings {
			o.extend()
		}
		last := &o.stretches[len(o.stretches)-1]
		taken := min(left, 1<<o.doublings-last.Count)
		last.Count += taken
		if !shown {
			last.Missing += taken
		}
		left -= taken
	}
}

func (o *order) extend() {
	if len(o.stretches) == maxStretches {
		for i := range maxStretches / 2 {
			first := o.stretches[2*i]
			second := o.stretches[2*i+1]
			o.stretches[i] = webpage.Stretch{Count: first.Count + second.Count, Missing: first.Missing + second.Missing}
		}
		o.stretches = o.stretches[:maxStretches/2]
		o.doublings++
	}
	o.stretches = append(o.stretches, webpage.Stretch{})
}

// strip draws the member's receipts in the order in which they were logged, or returns nil.
func (m *MemberReport) strip() *webpage.Strip {
	if len(m.order.stretches) == 0 || !m.Shown.Known() {
		return nil
	}
	strip := &webpage.Strip{
		Description: fmt.Sprintf("Receipts of %s in the order logged: %s of %s are shown", m.Name, m.Shown, m.Logged),
		Legend:      webpage.Legend{Present: "Shown", Missing: "Logged, but not shown"},
		First:       "First logged", Last: "Receipt " + m.Logged.String(),
	}
	strip.Draw(m.order.stretches)
	return strip
}
