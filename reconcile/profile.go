package reconcile

import (
	"cmp"
	"strings"
)

// A profile is what a column's values show, taken together.
type profile struct {
	// hasNumbers says that some value is a number of JSON.
	hasNumbers, hasTimes, hasTruths bool
	mixesCurrencies                 bool
	// needs holds the conventions by which some value can be read, and not by their rivals.
	needs map[Convention]bool

	currency string
}

// maxSkeletons bounds the memory of a column of free text.
const maxSkeletons = 1 << 12

// newProfile goes through the whole side. Of values that are written alike, it reads only the first.
func (c *column) newProfile() *profile {
	p := &profile{needs: map[Convention]bool{}}
	seen := map[string]bool{}
	var skeleton []byte
	for r := range c.side.scan() {
		v, _ := c.get(r)
		p.hasNumbers = p.hasNumbers || v.exact
		p.hasTruths = p.hasTruths || isTrueOrFalse(v.text)
		if v.exact || len(v.text) > maxValueLength {
			continue
		}
		skeleton = appendSkeleton(skeleton[:0], v.text)
		if seen[string(skeleton)] || !strings.ContainsAny(v.text, digits) {
			continue
		}
		if len(seen) < maxSkeletons {
			seen[string(skeleton)] = true
		}
		p.take(v.text)
	}
	return p
}

func (p *profile) take(text string) {
	meanings := map[Convention][]string{}
	for convention := range rivals {
		meanings[convention] = interpret(text, nil, convention)
	}
	for convention, rival := range rivals {
		reads := len(meanings[convention]) > 0
		p.needs[convention] = p.needs[convention] || (reads && len(meanings[rival]) == 0)
		p.hasTimes = p.hasTimes || (reads && strings.HasPrefix(meanings[convention][0], timeMeaning))
	}
	currency := parseAmount(text).currency
	p.currency = cmp.Or(p.currency, currency)
	p.mixesCurrencies = p.mixesCurrencies || (currency != "" && !sameCurrency(p.currency, currency))
}

// appendSkeleton appends a text with only as much of its digits as decides how it can be read: how many
// there are, whether they start with a zero, and whether two of them could be a month, or a day of any month.
func appendSkeleton(skeleton []byte, text string) []byte {
	for i := 0; i < len(text); {
		end := i
		for end < len(text) && isDigit(text[end]) {
			end++
		}
		if end == i {
			skeleton = append(skeleton, text[i])
			i++
			continue
		}
		skeleton = append(skeleton, 0, byte(end-i), classOf(text[i:end]))
		i = end
	}
	return skeleton
}

func classOf(number string) byte {
	switch {
	case number == "00":
		return 0
	case number[0] == '0':
		return 1
	case len(number) != 2 || number <= "12":
		return 2
	case number <= "28":
		return 3
	}
	return 4
}
