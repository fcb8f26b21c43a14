package calls

import (
	"errors"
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

// ParseTime reads a day as ParseDay does, an instant with its zone, or an age such as 90m or 30d.
func ParseTime(text string, now time.Time) (time.Time, error) {
	if day, err := ParseDay(text, now); err == nil {
		return day, nil
	}
	if instant, err := time.Parse(time.RFC3339, text); err == nil {
		return instant, nil
	}
	if age, err := time.ParseDuration(text); err == nil && age > 0 {
		return now.Add(-age), nil
	}
	number, inDays := strings.CutSuffix(text, "d")
	if days, err := strconv.ParseUint(number, 10, 16); err == nil && inDays {
		return now.AddDate(0, 0, -int(days)), nil
	}
	return time.Time{}, errors.New("a time is today, yesterday, a date such as 2026-04-25, " +
		"a time with its zone such as 2026-04-25T14:30:00Z, or an age such as 2h or 30d")
}
