package reconcile

import (
	"errors"
	"slices"
	"time"

	"rlog/internal/words"
	"rlog/receipts/findings"
)

// A Period limits a reconciliation to the values of the join field that have a record in it.
type Period struct {
	// From and To are both included. Either may be zero, for no bound.
	From time.Time `json:"from,omitzero"`
	To   time.Time `json:"to,omitzero"`
	// MaxDelay is how far apart the two sides may date one action.
	MaxDelay time.Duration `json:"-"`
	// Column dates an export's rows. Without it, every row counts as of the period.
	Column Pair `json:"-"`
}

// IsZero reports whether the period is all of time.
func (p Period) IsZero() bool { return p.From.IsZero() && p.To.IsZero() }

func (p Period) String() string { return p.describe(words.Time) }

func (p Period) describe(write func(time.Time) string) string {
	switch {
	case p.To.IsZero():
		return "from " + write(p.From) + " on"
	case p.From.IsZero():
		return "up to " + write(p.To)
	}
	return "from " + write(p.From) + " to " + write(p.To)
}

func (p Period) check() error {
	switch {
	case p.span().last.Before(p.From):
		return errors.New("the period ends before it starts")
	case p.MaxDelay < 0:
		return errors.New("the delay between two sides cannot be negative")
	}
	return nil
}

// A span is a stretch of time, with both its ends.
type span struct{ first, last time.Time }

// These lie beyond any record's time, whatever delay is added.
var (
	longAgo  = time.Unix(-1<<40, 0)
	farAhead = time.Unix(1<<40, 0)
)

func (p Period) span() span {
	s := span{longAgo, farAhead}
	if !p.From.IsZero() {
		s.first = p.From
	}
	if !p.To.IsZero() {
		s.last = p.To
	}
	return s
}

// widened returns when the other side may have dated an action of the period.
func (p Period) widened() span { return p.span().widen(p.MaxDelay) }

func (s span) widen(by time.Duration) span {
	if s.first.After(longAgo) {
		s.first = s.first.Add(-by)
	}
	if s.last.Before(farAhead) {
		s.last = s.last.Add(by)
	}
	return s
}

func (s span) overlaps(other span) bool {
	return !s.last.Before(other.first) && !other.last.Before(s.first)
}

func (s span) contains(other span) bool {
	return !other.first.Before(s.first) && !other.last.After(s.last)
}

func (s span) including(other span) span {
	if other.first.Before(s.first) {
		s.first = other.first
	}
	if other.last.After(s.last) {
		s.last = other.last
	}
	return s
}

// timeSpan returns when a text may mean, under any of the conventions. A date is its whole day.
func timeSpan(text string, conventions []Convention) (_ span, known bool) {
	all := span{farAhead, longAgo}
	for _, when := range parseAnyTime(text, conventions) {
		known = true
		all = all.including(span{when.Time, when.Time})
		if when.Equal(when.Truncate(day)) {
			all = all.including(span{when.Time, when.Add(day - 1)})
		}
	}
	return all, known
}

// A calendar dates one side's records.
type calendar struct {
	period Period
	// column is nil for receipts, and for an export that has no dates.
	column *column
	// covered is the time for which the side has all its records: the period, and as far beyond as they reach.
	covered span
	undated int
}

func newCalendar(s *side, options Options) (*calendar, error) {
	c := &calendar{period: options.Period, covered: options.Period.span()}
	if name := options.Period.Column.of(s.hand); name != "" && !s.Signed {
		if err := s.needField(name); err != nil {
			return nil, err
		}
		c.column = newColumn(s, name, options.Conventions)
	}
	for r := range s.scan() {
		when, dated := c.when(r)
		if !dated {
			c.undated++
			continue
		}
		c.covered = c.covered.including(span{first: when.last, last: when.first}) // Only what is certain.
	}
	return c, nil
}

// when returns a record's time, or else the period.
func (c *calendar) when(r record) (_ span, dated bool) {
	if signed, is := r.values.(*call); is {
		return span{signed.time, signed.time}, true
	}
	if c.column == nil {
		return c.period.span(), false
	}
	written, _ := c.column.get(r)
	if when, known := timeSpan(written.text, c.column.conventions()); known {
		return when, true
	}
	return c.period.span(), false
}

// inPeriod returns the records that may be of the period.
func (c *calendar) inPeriod(records []record) []record {
	return slices.DeleteFunc(slices.Clone(records), func(r record) bool {
		when, _ := c.when(r)
		return !when.overlaps(c.period.span())
	})
}

// reach returns when the other side may have dated the records.
func (c *calendar) reach(records []record) (all span, dated bool) {
	all = span{farAhead, longAgo}
	dated = true
	for _, r := range records {
		when, known := c.when(r)
		all = all.including(when)
		dated = dated && known
	}
	return all.widen(c.period.MaxDelay), dated
}

// judgeInPeriod judges a key by its records in the period if those agree, and otherwise by all of them: an
// action may have fallen on one side of an edge for one party, and on the other for the other.
func (j *joiner) judgeInPeriod(all group) outcome {
	within := group{j.left.calendar.inPeriod(all.left), j.right.calendar.inPeriod(all.right)}
	if within.size() == 0 {
		return outcome{outside: true}
	}
	if within.size() < all.size() {
		if o := j.judge(within); o.agrees() {
			return o
		}
	}
	o := j.judge(all)
	if len(all.left) > len(all.right) {
		o.doubtEdge(j.left, all.left, j.right)
	}
	if len(all.right) > len(all.left) {
		o.doubtEdge(j.right, all.right, j.left)
	}
	return o
}

// doubtEdge blames nobody for records that the short side may have, in a time for which it was not given.
func (o *outcome) doubtEdge(full *side, records []record, short *side) {
	reach, dated := full.calendar.reach(records)
	switch {
	case short.calendar.covered.contains(reach):
	case dated:
		o.doubt(", but "+short.name+" may have it just outside the period",
			"give both sides from before the period to after it, and an export's column of times with --time; "+
				"--max-delay says how far")
	default:
		o.doubt(", but nothing says that it is of the period",
			"name the export's column of times with --time, or give the other side from before the period to after it")
	}
}

// doubt makes the failures unproven.
func (o *outcome) doubt(cause, hint string) {
	for _, finding := range o.found {
		if finding.Verdict == findings.Fails {
			finding.Verdict = findings.Unproven
			finding.Message += cause
			finding.Hint = hint
		}
	}
}

func (r *Report) statePeriodLimits(s *side) {
	switch {
	case s.Signed:
		r.notChecked("that the receipts' times are true: they are their signers' claims")
	case s.calendar.undated > 0:
		r.notChecked("the times of %s in %s: they were taken to be of the period",
			words.Count(s.calendar.undated, "row"), s.name)
	}
}
