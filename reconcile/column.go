package reconcile

import (
	"math/big"
	"slices"
	"strings"
	"sync"

	"rlog/receipts"
	"rlog/receipts/findings"
)

// A column is one field of one side, with the conventions that it may follow.
type column struct {
	side   *side
	field  string
	chosen []Convention
	// other is the column that this one is compared with. It is nil for a memory's field.
	other *column
	// inClear says that some receipt has the field unsalted.
	inClear bool
	// positions holds where the field stands in each table of an export.
	positions []int
	// scale is nil unless the column's numbers are to be multiplied.
	scale *Scale
	// currency is the code that the field's name ends in, if any.
	currency string
	// profile goes through the whole side, so it and conventions wait until they are needed.
	profile     func() *profile
	conventions func() []Convention
}

func newColumn(s *side, field string, chosen []Convention) *column {
	c := &column{side: s, field: field, chosen: chosen, currency: currencyInName(field)}
	if s.Signed && !isSaltedPath(field) {
		c.inClear = slices.ContainsFunc(s.records, func(r record) bool { return r.values.(*call).inClear(field) })
	}
	for _, t := range s.rows.tables {
		c.positions = append(c.positions, t.columnOf(field))
	}
	c.profile = sync.OnceValue(c.newProfile)
	c.conventions = sync.OnceValue(c.findConventions)
	return c
}

// get returns a record's value. A recorder's field in the clear is a copy of an argument, so either
// will do. In other receipts, an argument of the same name is another field.
func (c *column) get(r record) (value, bool) {
	if cells, is := r.values.(*row); is {
		return cells.at(c.positions[cells.number])
	}
	if signed, is := r.values.(*call); is && c.inClear && !signed.recorded {
		return signed.object.get(c.field)
	}
	return r.values.get(c.field)
}

// read returns what records hold in the column.
func (c *column) read(records []record) (all cells) {
	all.records = records
	var tentative []value
	for _, r := range records {
		signed, isCall := r.values.(*call)
		v, found := c.get(r)
		switch {
		case isCall && signed.awaits(c.field):
			all.awaited++
		case found && r.uncertain():
			tentative = append(tentative, v)
		case found:
			all.values = append(all.values, v)
		case isCall && (signed.recorded || !c.inClear) && signed.hides(c.field):
			all.hidden++
		}
	}
	all.unknown = all.hidden + all.awaited
	if len(tentative) > 0 {
		all.tentative = map[string]bool{}
		for _, v := range tentative {
			all.tentative[v.text] = true
		}
		for _, v := range all.values {
			delete(all.tentative, v.text)
		}
		all.values = append(all.values, tentative...)
	}
	slices.SortFunc(all.values, func(a, b value) int { return strings.Compare(a.text, b.text) })
	all.values = slices.CompactFunc(all.values, sameText)
	return all
}

// atHand reports whether cells hold all that there is to compare. Where some calls of a booking have
// the field in the clear, the others need not be opened to see that they lack it.
func (c *column) atHand(read cells) bool {
	return read.hidden == 0 || (c.inClear && len(read.values) > 0)
}

// findConventions returns those that neither the user nor the column's own values rule out.
func (c *column) findConventions() (possible []Convention) {
	if c.side.Signed { // A receipt's amounts and times are written for programs.
		return []Convention{DecimalPoint, DayFirst, MonthFirst}
	}
	for _, convention := range []Convention{DecimalPoint, DecimalComma, DayFirst, MonthFirst} {
		rival := rivals[convention]
		needs := c.profile().needs
		if slices.Contains(c.chosen, convention) ||
			(!slices.Contains(c.chosen, rival) && (!needs[rival] || needs[convention])) {
			possible = append(possible, convention)
		}
	}
	return possible
}

// numeric reports whether JSON on either side says that the field is a number, and so no code.
func (c *column) numeric() bool {
	return c.other == nil || c.other.profile().hasNumbers || c.profile().hasNumbers
}

// dated reports whether the other side has times in the field.
func (c *column) dated() bool { return c.other != nil && c.other.profile().hasTimes }

// readsAsWritten is false for a text such as 1.234 in a column where it means 1234.
func (c *column) readsAsWritten(v value) bool {
	if c.scale != nil {
		return v.text == ""
	}
	const group = len(".000")
	mayBeGrouped := len(v.text) > group && v.text[len(v.text)-group] == '.'
	return v.exact || !mayBeGrouped || slices.Contains(c.conventions(), DecimalPoint) || !c.numeric()
}

// meanings returns all that a value may mean.
func (c *column) meanings(v value) []string {
	if v.meanings != nil {
		return v.meanings
	}
	if compact, isTime := parseCompactTime(v.text); isTime && c.dated() {
		return []string{compact.meaning()}
	}
	if len(v.text) <= len("false") {
		truth, known := truths[strings.ToLower(v.text)]
		if known && (isTrueOrFalse(v.text) || (c.other != nil && c.other.profile().hasTruths)) {
			return []string{truthMeaning + truth}
		}
	}
	var factor *big.Rat
	if c.scale != nil {
		factor = c.scale.factor
	}
	var meanings []string
	switch {
	case v.exact:
		meanings = interpret(v.text, factor, DecimalPoint)
	case !isCodeLike(v.text) || c.numeric():
		meanings = interpret(v.text, factor, c.conventions()...)
	}
	if len(meanings) == 0 {
		return []string{textMeaning + strings.ReplaceAll(v.text, "\u00a0", " ")}
	}
	return meanings
}

// noteMeanings spares the later steps of a comparison from reading the values again.
func (c *column) noteMeanings(values []value) {
	for i, v := range values {
		values[i].meanings = c.meanings(v)
	}
}

// readings maps each meaning that values may have to whether one of them surely has it.
type readings map[string]bool

func (c *column) readings(values []value) readings {
	all := readings{}
	for _, v := range values {
		meanings := c.meanings(v)
		for _, meaning := range meanings {
			all[meaning] = all[meaning] || len(meanings) == 1
		}
	}
	return all
}

func (r readings) mayMean(meaning string) bool {
	_, possible := r[meaning]
	return possible
}

// cover says whether the other side has each of values.
func (c *column) cover(values []value, other readings) findings.Verdict {
	verdict := receipts.Holds
	for _, v := range values {
		meanings := c.meanings(v)
		if !slices.ContainsFunc(meanings, other.mayMean) {
			return findings.Fails
		}
		if len(meanings) > 1 || !other[meanings[0]] {
			verdict = findings.Unproven
		}
	}
	return verdict
}
