package calls

import (
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"
)

// ParseDay reads "today", "yesterday" or a date, and returns the day's first instant in the zone of now.
func ParseDay(text string, now time.Time) (time.Time, error) {
	year, month, day := now.Date()
	switch strings.ToLower(text) {
	case "today":
	case "yesterday":
		day--
	default:
		date, err := time.Parse(time.DateOnly, text)
		if err != nil {
			return time.Time{}, errors.New("a day is today, yesterday, or a date such as 2026-04-25")
		}
		year, month, day = date.Date()
	}
	return time.Date(year, month, day, 0, 0, 0, 0, now.Location()), nil
}

// ParseTime reads a day as ParseDay does, an instant with its zone, a time of day in the zone of now
// as a listing prints it, or an age such as 90m or 30d.
func ParseTime(text string, now time.Time) (time.Time, error) {
	if day, err := ParseDay(text, now); err == nil {
		return day, nil
	}
	if instant, err := time.Parse(time.RFC3339, text); err == nil {
		return instant, nil
	}
	for _, layout := range []string{time.DateTime, "2006-01-02 15:04"} {
		if clock, err := time.Parse(layout, text); err == nil {
			return inZone(clock, now.Location())
		}
	}
	if age, err := time.ParseDuration(text); err == nil && age > 0 {
		return now.Add(-age), nil
	}
	number, inDays := strings.CutSuffix(text, "d")
	if days, err := strconv.ParseUint(number, 10, 16); err == nil && inDays {
		return now.AddDate(0, 0, -int(days)), nil
	}
	return time.Time{}, errors.New("a time is today, yesterday, a date such as 2026-04-25, " +
		"2026-04-25 14:30 in local time, 2026-04-25T14:30:00Z with its zone, or an age such as 2h or 30d")
}

// inZone returns the one instant at which a zone's clocks show what clock does in UTC.
func inZone(clock time.Time, zone *time.Location) (time.Time, error) {
	var found []time.Time
	for _, days := range []int{-1, 1} {
		_, offset := clock.AddDate(0, 0, days).In(zone).Zone()
		instant := clock.Add(-time.Duration(offset) * time.Second).In(zone)
		if _, actual := instant.Zone(); actual == offset {
			found = append(found, instant)
		}
	}
	if len(slices.CompactFunc(found, time.Time.Equal)) != 1 {
		return time.Time{}, errors.New("the clocks change then, so give the zone too, as in 2026-10-25T02:30:00+01:00")
	}
	return found[0], nil
}
