package webpage

import (
	"cmp"
	"strings"
	"time"

	"rlog/internal/web/plain"
)

const (
	minute = 60
	hour   = 60 * minute
	day    = 24 * hour

	maxSteps = 60
	minSteps = 20
	// maxTicks is as many dates as fit side by side on a phone.
	maxTicks = 4
)

var stepLengths = []int64{1, 5, 15, minute, 5 * minute, 15 * minute, hour, 6 * hour, day, 7 * day, 30 * day, 365 * day}

// StepFor returns how many seconds a bar should stand for in a chart that spans so many.
func StepFor(span int64) (step int64) {
	for _, step = range stepLengths {
		if span/step < maxSteps {
			break
		}
	}
	return step
}

// A Legend names what a chart shows. A part that has no name is left out.
type Legend struct{ Present, Missing, Marked string }

// A Chart has bars over an axis of time. Positions are percentages, so that it fits any page.
type Chart struct {
	// Description is for those who cannot see the bars.
	Description string
	Legend      Legend
	From, To    time.Time
	// Top is the count at the top of the scale.
	Top  uint64
	Bars []Bar

	step int64
	last time.Time
}

// A Column is the counts of one step. Missing stands on Present.
type Column struct {
	Start            time.Time
	Present, Missing uint64
	// Marked puts a dot over the bar.
	Marked bool
	Title  string
}

// A Bar is a Column in its place.
type Bar struct {
	Column
	X, Width, Middle                                 float64
	PresentY, PresentHeight, MissingY, MissingHeight float64
}

// NewChart returns an empty chart whose steps, of so many seconds each, cover first and last.
func NewChart(first, last time.Time, step int64) *Chart {
	end := last.Unix()/step + 1
	start := min(first.Unix()/step, end-minSteps)
	return &Chart{From: time.Unix(start*step, 0).UTC(), To: time.Unix(end*step, 0).UTC(), step: step, last: last}
}

// StepLength is the time that one bar stands for.
func (c *Chart) StepLength() time.Duration { return time.Duration(c.step) * time.Second }

// Step names that time, as in "each bar is one hour".
func (c *Chart) Step() string {
	length := plain.Duration(c.StepLength())
	if c.step == day {
		return "one day"
	}
	if unit, isOne := strings.CutPrefix(length, "1 "); isOne {
		return "one " + unit
	}
	return length
}

// Span names the days that the chart covers.
func (c *Chart) Span() string {
	first := plain.Day(c.From)
	last := plain.Day(c.last)
	if first == last {
		return "on " + first
	}
	return "from " + first + " to " + last
}

func (c *Chart) steps() int64 { return (c.To.Unix() - c.From.Unix()) / c.step }

func (c *Chart) width() float64 { return 100 / float64(c.steps()) }

// minHeight lets a count of one be seen.
const minHeight = 4.0

// Draw sets the bars, and a scale that suits them.
func (c *Chart) Draw(columns []Column) {
	var peak uint64
	for _, column := range columns {
		peak = max(peak, column.Present+column.Missing)
	}
	c.Top = roundUp(peak)
	for _, column := range columns {
		left := float64((column.Start.Unix()-c.From.Unix())/c.step) * c.width()
		bar := Bar{Column: column, X: left + c.width()*0.08, Width: c.width() * 0.84, Middle: left + c.width()/2}
		bar.MissingHeight = c.height(column.Missing)
		bar.PresentHeight = min(c.height(column.Present), 100-bar.MissingHeight)
		bar.PresentY = 100 - bar.PresentHeight
		bar.MissingY = bar.PresentY - bar.MissingHeight
		c.Bars = append(c.Bars, bar)
	}
}

func (c *Chart) height(count uint64) float64 {
	if count == 0 {
		return 0
	}
	return max(100*float64(count)/float64(c.Top), minHeight)
}

// roundUp returns a round number that is at least n, and whose half is whole.
func roundUp(n uint64) uint64 {
	unit := uint64(1)
	for n/unit > 20 {
		unit *= 10
	}
	return cmp.Or((n+2*unit-1)/(2*unit), 1) * 2 * unit
}

// Half is the count at the middle of the scale.
func (c *Chart) Half() uint64 { return c.Top / 2 }

// A Tick labels the point of an axis at which it starts.
type Tick struct {
	X     float64
	Label string
}

// Ticks returns labels that lie far enough from each other, and from the chart's end, never to overlap.
func (c *Chart) Ticks() (ticks []Tick) {
	stride := (c.steps() + 1) / maxTicks
	for i := int64(0); i < maxTicks*stride; i += stride {
		at := c.From.Add(time.Duration(i) * c.StepLength())
		ticks = append(ticks, Tick{float64(i) * c.width(), at.Format(c.tickLayout(stride))})
	}
	return ticks
}

func (c *Chart) tickLayout(stride int64) string {
	switch apart := stride * c.step; {
	case c.step < minute:
		return "15:04:05"
	case apart < day:
		return "15:04"
	case apart < 180*day:
		return "2 Jan"
	}
	return "Jan 2006"
}
