package reconcile

import (
	"slices"
	"strings"
	"unicode"
)

// An excess counts the different values that only one side has.
type excess struct {
	sure int
	// unread may be any value of the other side's, in a form that rlog cannot read.
	unread int
	// near may be one of the other side's, written less exactly, and null may stand for no value.
	near, null int
}

// exceeds reports whether the other side cannot account for the values, with its own and so many unknown ones.
func (e excess) exceeds(other excess, unknown int) bool {
	return e.sure > unknown+other.unread ||
		e.sure+e.unread+e.near > unknown+other.sure+other.unread+other.near+other.null
}

// A counterpart is what the other side's values of one key are like.
type counterpart struct {
	amounts, truths bool
	moments         []moment
	// readings holds what they may mean, and rough its numbers, rounded.
	readings readings
	rough    map[string]bool
}

func (c *column) counterpart(values []value) counterpart {
	p := counterpart{readings: c.readings(values), rough: map[string]bool{}}
	for _, v := range values {
		meaning := c.meanings(v)[0]
		p.truths = p.truths || strings.HasPrefix(meaning, truthMeaning)
		if strings.HasPrefix(meaning, timeMeaning) {
			p.moments = append(p.moments, parseAnyTime(v.text, c.conventions())...)
		}
		if strings.HasPrefix(meaning, numberMeaning) {
			p.rough[rounded(v, meaning)] = true
			p.amounts = p.amounts || v.exact || !isWhole(v.text) // Digits alone may be a code, such as a seat's row.
		}
	}
	return p
}

// unmatched counts the values that the other side lacks.
func (c *column) unmatched(own, others cells) (e excess) {
	other := c.other.counterpart(others.values)
	counted := map[string]bool{}
	for _, v := range own.values {
		meanings := c.meanings(v)
		if own.tentative[v.text] || counted[meanings[0]] || slices.ContainsFunc(meanings, other.readings.mayMean) {
			continue
		}
		counted[meanings[0]] = true
		switch {
		case len(others.values) == 0 && !c.side.Signed && (v.text == "NULL" || v.text == `\N`):
			e.null++
		case other.mayHaveUnread(v, meanings[0]):
			e.unread++
		case other.mayHaveNear(v, meanings[0], c.conventions()):
			e.near++
		default:
			e.sure++
		}
	}
	return e
}

func (p counterpart) mayHaveUnread(v value, meaning string) bool {
	hasDigits := strings.ContainsFunc(v.text, unicode.IsDigit)
	isText := strings.HasPrefix(meaning, textMeaning)
	isError := strings.HasPrefix(v.text, "#") // as a spreadsheet's #REF! and ##### are
	switch {
	case len(p.moments) > 0:
		// Spreadsheets count days from different starts, so no number is read as a time.
		return isError || (hasDigits && !strings.HasPrefix(meaning, timeMeaning))
	case p.amounts:
		return isError || (isText && hasDigits && !isWhole(v.text))
	}
	return p.truths && isText
}

// mostMoments bounds the work for a key that many records share. Past it, nobody is blamed for a time.
const mostMoments = 256

func (p counterpart) mayHaveNear(v value, meaning string, conventions []Convention) bool {
	if strings.HasPrefix(meaning, numberMeaning) {
		return p.rough[meaning] || p.readings.mayMean(rounded(v, meaning))
	}
	if !strings.HasPrefix(meaning, timeMeaning) {
		return false
	}
	return len(p.moments) > mostMoments || slices.ContainsFunc(parseAnyTime(v.text, conventions),
		func(own moment) bool { return slices.ContainsFunc(p.moments, own.mayBe) })
}
