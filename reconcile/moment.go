package reconcile

import (
	"cmp"
	"math"
	"strconv"
	"strings"
	"time"
	"unicode"
)

const day = 24 * time.Hour

// A moment is a time as it was written. One with no zone is taken as UTC.
type moment struct {
	time.Time
	zoned bool
	// unit is what its last digit counts.
	unit time.Duration
	// shortYear says that its century is a guess.
	shortYear bool
}

func (m moment) meaning() string { return timeMeaning + m.UTC().Format(time.RFC3339Nano) }

// isDate includes midnight with no zone, which is how a spreadsheet or a database writes a date.
func (m moment) isDate() bool { return !m.zoned && m.Equal(m.Truncate(day)) }

// mayBe reports whether two moments that differ may have been written for the same time.
func (m moment) mayBe(other moment) bool {
	const (
		farthestZone = 14 * time.Hour
		zoneStep     = 15 * time.Minute
	)
	if (m.shortYear || other.shortYear) && m.Year()%100 == other.Year()%100 {
		m.Time = m.AddDate(other.Year()-m.Year(), 0, 0)
	}
	apart := m.Sub(other.Time).Abs()
	switch {
	case m.isDate() && other.isDate():
		return apart == 0
	case other.isDate():
		return other.mayBe(m)
	case m.isDate() && other.zoned:
		return m.Add(day/2).Sub(other.Time).Abs() <= day/2+farthestZone
	case m.isDate():
		return other.Truncate(day).Equal(m.Time)
	case m.zoned != other.zoned:
		apart -= min(apart.Round(zoneStep), farthestZone)
	}
	return apart.Abs() < max(m.unit, other.unit)
}

// The layouts of dates. Those that start with the year or name the month mean the same under both conventions.
var (
	yearFirstLayouts = []string{"2006-1-2", "2006/1/2", "2006.1.2"}
	namedLayouts     = []string{
		"2006-Jan-2", "2 Jan 2006", "2 Jan 06", "2-Jan-2006", "2-Jan-06", "2/Jan/2006", "2Jan2006", "2Jan06",
		"2. Jan 2006", "2 January 2006", "2-January-2006", "2. January 2006",
		"Jan 2, 2006", "Jan 2 2006", "Jan. 2, 2006", "Jan-2-2006", "January 2, 2006", "January 2 2006",
	}
	conventionLayouts = map[Convention][]string{
		DayFirst:   {"2/1/2006", "2.1.2006", "2/1/06", "2-1-2006", "2.1.06"},
		MonthFirst: {"1/2/2006", "1/2/06", "1-2-2006"},
	}

	clockLayouts = []string{"15:04:05", "15:04", "3:04:05PM", "3:04PM"}
	zoneLayouts  = []string{"Z07:00", "Z0700", "Z07"}
)

// timePattern splits off a weekday, and gives the date, the clock, AM or PM, the zone's name and its offset. A
// name other than UTC or GMT does not match, since names such as CST stand for several.
var timePattern = lazyPattern(`(?i)^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?` +
	`(\d{1,4}[-/. ]{1,2}\w{1,9}[-/. ]\d{1,4}|\d{1,2}[a-z]{3}\d{2,4}|[a-z]{3,9}\.?[- ]\d{1,2},?[- ]\d{4})` +
	`(?:(?:T|,? )(\d{1,2}:\d\d(?::\d\d(?:[.,]\d{1,9})?)?)[ \x{202f}]?([AP]M)?` +
	`(?: ?(UTC|GMT|Z))? ?([-+]\d\d(?::?\d\d)?)?)?$`)

// parseTimes returns what a text means under each of the conventions that can read it as a time.
func parseTimes(text string, conventions []Convention) (moments []moment) {
	match := timePattern().FindStringSubmatch(text)
	if match == nil {
		return nil
	}
	clock, clockKnown := parseByAny(clockLayouts, cmp.Or(match[2], "00:00:00")+strings.ToUpper(match[3]))
	zone, zoneKnown := parseByAny(zoneLayouts, cmp.Or(match[5], "Z"))
	if !clockKnown || !zoneKnown {
		return nil
	}
	_, offset := zone.Zone()
	for _, date := range parseDates(match[1], conventions) {
		moments = append(moments, moment{
			Time: time.Date(date.Year(), date.Month(), date.Day(),
				clock.Hour(), clock.Minute(), clock.Second()-offset, clock.Nanosecond(), time.UTC),
			zoned:     match[4]+match[5] != "",
			unit:      unitOf(match[2]),
			shortYear: !strings.Contains(match[1], strconv.Itoa(date.Year())),
		})
	}
	return moments
}

func parseDates(text string, conventions []Convention) (dates []time.Time) {
	take := func(layouts []string) {
		if date, known := parseByAny(layouts, text); known {
			dates = append(dates, date)
		}
	}
	switch {
	case strings.ContainsFunc(text, unicode.IsLetter):
		take(namedLayouts)
	case isWhole(text[:len("2006")]):
		take(yearFirstLayouts)
	default:
		for _, convention := range conventions {
			take(conventionLayouts[convention])
		}
	}
	return dates
}

func unitOf(clock string) time.Duration {
	if mark := strings.IndexAny(clock, ".,"); mark >= 0 {
		return time.Second / time.Duration(math.Pow10(len(clock)-mark-1))
	}
	if strings.Count(clock, ":") == 2 {
		return time.Second
	}
	return time.Minute
}

var compactTime = lazyPattern(`^\d{8}(T?\d{6}(Z|[-+]\d{4})?)?$`)

// parseCompactTime reads what is a time only where something says so: 20260425 is also a number.
func parseCompactTime(text string) (_ moment, known bool) {
	if len(text) < len("20060102") || !isWhole(text[:len("20060102")]) || !compactTime().MatchString(text) {
		return moment{}, false
	}
	layouts := []string{"20060102", "20060102150405", "20060102150405Z0700"}
	t, known := parseByAny(layouts, strings.Replace(text, "T", "", 1))
	return moment{Time: t, zoned: strings.ContainsAny(text, "Z+-"), unit: time.Second}, known
}

// parseAnyTime is parseTimes for a text that is known to be a time.
func parseAnyTime(text string, conventions []Convention) []moment {
	if compact, known := parseCompactTime(text); known {
		return []moment{compact}
	}
	if len(text) > maxValueLength {
		return nil
	}
	return parseTimes(text, conventions)
}

func parseByAny(layouts []string, text string) (_ time.Time, known bool) {
	for _, layout := range layouts {
		if t, err := time.Parse(layout, text); err == nil {
			return t, true
		}
	}
	return time.Time{}, false
}
