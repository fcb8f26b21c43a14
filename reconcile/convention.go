package reconcile

import (
	"cmp"
	"fmt"
	"math/big"
	"regexp"
	"strings"
	"sync"
	"time"
)

// A Convention is one way to write numbers or dates.
type Convention string

// The conventions. Each has a rival, under which some texts mean something else.
const (
	DecimalPoint Convention = "decimal-point"
	DecimalComma Convention = "decimal-comma"
	DayFirst     Convention = "day-first"
	MonthFirst   Convention = "month-first"
)

var rivals = map[Convention]Convention{
	DecimalPoint: DecimalComma,
	DecimalComma: DecimalPoint,
	DayFirst:     MonthFirst,
	MonthFirst:   DayFirst,
}

// ParseConvention checks a convention's name.
func ParseConvention(name string) (Convention, error) {
	if rivals[Convention(name)] == "" {
		return "", fmt.Errorf("%q is not one of %s, %s, %s and %s", name, DecimalPoint, DecimalComma, DayFirst,
			MonthFirst)
	}
	return Convention(name), nil
}

// read returns what a text means under the convention, in one spelling, or "".
func (c Convention) read(text string) string {
	if number := parseNumber(text, c); number != nil {
		return numberMeaning + number.RatString()
	}
	if t, isTime := parseTime(text, c.dateLayouts()); isTime {
		return meaningOf(t)
	}
	return ""
}

// dateLayouts is nil for a convention of numbers.
func (c Convention) dateLayouts() []string {
	switch c {
	case DayFirst:
		return dayFirstLayouts
	case MonthFirst:
		return monthFirstLayouts
	}
	return nil
}

// lazyPattern spares every other command the time to compile a pattern.
func lazyPattern(pattern string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
}

// numberPattern matches a sign, whole digits in groups or not, a fraction and an exponent.
func numberPattern(groupMark, decimalMark string) func() *regexp.Regexp {
	group := `[` + groupMark + ` '’\x{a0}\x{202f}]`
	return lazyPattern(`^([-+−]?)(\d+|[1-9]\d{0,2}(?:` + group + `\d{2,3})*` + group + `\d{3})(?:[` +
		decimalMark + `](\d+))?([eE][-+]?\d{1,3})?$`)
}

var numberPatterns = map[Convention]func() *regexp.Regexp{
	DecimalPoint: numberPattern(",", "."),
	DecimalComma: numberPattern(".", ","),
}

// codeLike matches what is a number only where something says so: 100E12 may be a part or a batch,
// and +4412 a telephone.
var codeLike = lazyPattern(`^\+[\d ]+$|\d[eE][-+]?\d+$`)

// A meaning starts with its kind.
const (
	numberMeaning = "number "
	timeMeaning   = "time "
	textMeaning   = "text "
)

const maxNumberLength = 64

// parseNumber returns nil if the text is no number under the convention.
func parseNumber(text string, convention Convention) *big.Rat {
	if len(text) > maxNumberLength || numberPatterns[convention] == nil {
		return nil
	}
	pattern := numberPatterns[convention]()
	match := pattern.FindStringSubmatch(text)
	if match == nil {
		match = pattern.FindStringSubmatch(parseAmount(text).number)
	}
	// Leading zeros belong to a code, not to an amount.
	if match == nil || (len(match[2]) > 1 && match[2][0] == '0') {
		return nil
	}
	whole := strings.Map(func(r rune) rune {
		if r < '0' || r > '9' {
			return -1
		}
		return r
	}, match[2])
	number, _ := new(big.Rat).
		SetString(strings.Replace(match[1], "−", "-", 1) + whole + "." + match[3] + "0" + match[4])
	return number
}

// sureDates are the layouts that mean the same under both conventions.
var sureDates = []string{
	"2006-1-2", "2006/1/2", "2006.1.2", "2006-Jan-2",
	"2 Jan 2006", "2 Jan 06", "2-Jan-2006", "2-Jan-06", "2/Jan/2006", "2Jan2006", "2Jan06", "2. Jan 2006",
	"2 January 2006", "2-January-2006", "2. January 2006",
	"Jan 2, 2006", "Jan 2 2006", "Jan. 2, 2006", "Jan-2-2006", "January 2, 2006", "January 2 2006",
}

var (
	dayFirstLayouts   = append([]string{"2/1/2006", "2/1/06", "2-1-2006", "2.1.2006", "2.1.06"}, sureDates...)
	monthFirstLayouts = append([]string{"1/2/2006", "1/2/06", "1-2-2006"}, sureDates...)

	clockLayouts = []string{"15:04:05", "15:04", "3:04:05PM", "3:04PM"}
	zoneLayouts  = []string{"Z07:00", "Z0700", "Z07"}
)

// timePattern splits off a weekday, and gives the date, the clock, AM or PM, and the offset. A zone's
// name other than UTC or GMT does not match, since names such as CST stand for several.
var timePattern = lazyPattern(`(?i)^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?` +
	`(\d{1,4}[-/. ]{1,2}\w{1,9}[-/. ]\d{1,4}|\d{1,2}[a-z]{3}\d{2,4}|[a-z]{3,9}\.?[- ]\d{1,2},?[- ]\d{4})` +
	`(?:(?:T|,? )(\d{1,2}:\d\d(?::\d\d(?:[.,]\d{1,9})?)?)[ \x{202f}]?([AP]M)?` +
	`(?: ?(?:UTC|GMT|Z))? ?([-+]\d\d(?::?\d\d)?)?)?$`)

// parseTime takes a time with no zone as UTC.
func parseTime(text string, dateLayouts []string) (_ time.Time, known bool) {
	if len(dateLayouts) == 0 {
		return time.Time{}, false
	}
	match := timePattern().FindStringSubmatch(text)
	if match == nil {
		return time.Time{}, false
	}
	date, dateKnown := parseByAny(dateLayouts, match[1])
	clock, clockKnown := parseByAny(clockLayouts, cmp.Or(match[2], "00:00")+strings.ToUpper(match[3]))
	zone, zoneKnown := parseByAny(zoneLayouts, cmp.Or(match[4], "Z"))
	if !dateKnown || !clockKnown || !zoneKnown {
		return time.Time{}, false
	}
	_, offset := zone.Zone()
	return time.Date(date.Year(), date.Month(), date.Day(),
		clock.Hour(), clock.Minute(), clock.Second()-offset, clock.Nanosecond(), time.UTC), true
}

// compactTime matches what is a time only where the other side has times: 20260425 is also a number.
var compactTime = lazyPattern(`^\d{8}(T?\d{6}(Z|[-+]\d{4})?)?$`)

// serialTime matches a spreadsheet's count of days, or Unix seconds or milliseconds. Spreadsheets
// count from different days, so none is read.
var serialTime = lazyPattern(`^(\d{5}|\d{10}|\d{13})([.,]\d+)?$`)

func parseCompactTime(text string) (_ time.Time, known bool) {
	if !compactTime().MatchString(text) {
		return time.Time{}, false
	}
	return parseByAny([]string{"20060102", "20060102150405", "20060102150405Z0700"}, strings.Replace(text, "T", "", 1))
}

func parseByAny(layouts []string, text string) (_ time.Time, known bool) {
	for _, layout := range layouts {
		if t, err := time.Parse(layout, text); err == nil {
			return t, true
		}
	}
	return time.Time{}, false
}

func meaningOf(t time.Time) string { return timeMeaning + t.UTC().Format(time.RFC3339Nano) }
