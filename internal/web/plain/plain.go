// Package plain has the everyday words of rlog's pages, whose readers do not program.
package plain

import (
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"rlog/internal/words"
	"rlog/receipts/findings"
)

// Verdict names a verdict.
func Verdict(verdict findings.Verdict) string {
	switch verdict {
	case findings.Fails:
		return "Failed"
	case findings.Unproven:
		return "Not proved"
	case findings.CannotRun:
		return "Could not be checked"
	}
	return "Verified"
}

// Date writes an instant to the second.
func Date(t time.Time) string { return t.UTC().Format("2 January 2006, 15:04:05 UTC") }

// Day writes the day of an instant, in UTC.
func Day(t time.Time) string { return t.UTC().Format("2 January 2006") }

const day = 24 * time.Hour

// Duration writes a length of time, rounded down: in the largest unit that is exact or that it holds twice.
func Duration(d time.Duration) string {
	for _, unit := range []struct {
		length time.Duration
		name   string
	}{{day, "day"}, {time.Hour, "hour"}, {time.Minute, "minute"}} {
		if d >= 2*unit.length || (d == unit.length && d != day) {
			return words.Count(int(d/unit.length), unit.name)
		}
	}
	return words.Count(int(max(d, 0)/time.Second), "second")
}

// Ago says how long before now something was.
func Ago(now, then time.Time) string {
	age := now.Sub(then)
	if age < 5*time.Second {
		return "just now"
	}
	return Duration(age) + " ago"
}

// Capital returns text with its first letter in upper case.
func Capital(text string) string {
	first, length := utf8.DecodeRuneInString(text)
	if length == 0 {
		return text
	}
	return string(unicode.ToUpper(first)) + text[length:]
}

// List joins items as a sentence does: "a, b and c".
func List(items []string) string {
	if len(items) < 2 {
		return strings.Join(items, "")
	}
	last := len(items) - 1
	return strings.Join(items[:last], ", ") + " and " + items[last]
}

// Pick returns the form of a word that agrees with n.
func Pick(n int, one, many string) string {
	if n == 1 {
		return one
	}
	return many
}
