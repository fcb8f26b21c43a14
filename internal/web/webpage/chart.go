package webpage

import (
	"fmt"
	"strings"
	"time"
)

const (
	minute = 60
	hour   = 60 * minute
	day    = 24 * hour

	maxSteps = 60
	minSteps = 12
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

// A Chart has lanes of bars over one axis of time. Positions are percentages, so that it fits any page.
type Chart struct {
	Lanes    []*Lane
	From, To time.Time

	step int64
}

// NewChart returns an empty chart whose steps, of so many seconds each, cover first and last.
func NewChart(first, last time.Time, step int64) *Chart {
	end := last.Unix()/step + 1
	start := min(first.Unix()/step, end-minSteps)
	return &Chart{From: time.Unix(start*step, 0), To: time.Unix(end*step, 0), step: step}
}

// StepLength is the time that one bar stands for.
func (c *Chart) StepLength() time.Duration { return time.Duration(c.step) * time.Second }

// Step names that time, as in "in each hour".
func (c *Chart) Step() string { return strings.TrimPrefix(c.OneStep(), "one ") }

// OneStep names that time, as in "in one hour".
func (c *Chart) OneStep() string {
	count := c.step
	name := "second"
	for _, unit := range []struct {
		seconds int64
		name    string
	}{{minute, "minute"}, {hour, "hour"}, {day, "day"}} {
		if c.step >= unit.seconds {
			count = c.step / unit.seconds
			name = unit.name
		}
	}
	if count == 1 {
		return "one " + name
	}
	return fmt.Sprintf("%d %ss", count, name)
}

func (c *Chart) width() float64 { return 100 / float64((c.To.Unix()-c.From.Unix())/c.step) }

func (c *Chart) left(t time.Time) float64 {
	return float64((t.Unix()-c.From.Unix())/c.step) * c.width()
}

// A Column is the counts of one step. Hatched stands on Solid.
type Column struct {
	Start          time.Time
	Solid, Hatched uint64
	Title          string
}

// A Lane is one row of bars, with a scale of its own.
type Lane struct {
	// Description is for those who cannot see the bars.
	Name, Description string
	// Peak is the count that the tallest bar stands for.
	Peak  uint64
	Bars  []Bar
	Marks []Mark

	chart *Chart
}

// A Bar is a Column in its place.
type Bar struct {
	Column
	X, Width                                     float64
	SolidY, SolidHeight, HatchedY, HatchedHeight float64
}

// A Mark points at a bar.
type Mark struct {
	X     float64
	Label string
}

// Bars leave room above them for the marks, and a count of one is still seen.
const (
	barRoom   = 76.0
	minHeight = 4.0
)

// AddLane adds a row of bars.
func (c *Chart) AddLane(name, description string, columns []Column) *Lane {
	lane := &Lane{Name: name, Description: description, chart: c}
	for _, column := range columns {
		lane.Peak = max(lane.Peak, column.Solid+column.Hatched)
	}
	height := func(count uint64) float64 {
		if count == 0 {
			return 0
		}
		return max(barRoom*float64(count)/float64(lane.Peak), minHeight)
	}
	for _, column := range columns {
		solid := height(column.Solid)
		hatched := height(column.Hatched)
		lane.Bars = append(
			lane.Bars,
			Bar{
				column,
				c.left(column.Start) + c.width()*0.08,
				c.width() * 0.84,
				100 - solid,
				solid,
				100 - solid - hatched,
				hatched,
			},
		)
	}
	c.Lanes = append(c.Lanes, lane)
	return lane
}

// Mark puts a number over the bar of the given time, or a plus sign if one is there already.
func (l *Lane) Mark(at time.Time, number int) {
	if at.Before(l.chart.From) || !at.Before(l.chart.To) {
		return
	}
	x := l.chart.left(at) + l.chart.width()/2
	for i, mark := range l.Marks {
		if mark.X == x {
			l.Marks[i].Label = strings.TrimSuffix(mark.Label, "+") + "+"
			return
		}
	}
	l.Marks = append(l.Marks, Mark{x, fmt.Sprint(number)})
}
