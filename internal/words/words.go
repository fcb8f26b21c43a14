// Package words writes values for people to read.
package words

import (
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"
)

// Escape returns text in which nothing can move a cursor, start a line or turn the direction of writing.
func Escape(text string) string { return escape(text, unicode.IsGraphic) }

// EscapeLines is Escape for text whose line breaks are meant.
func EscapeLines(text string) string {
	return escape(text, func(r rune) bool { return r == '\n' || unicode.IsGraphic(r) })
}

// escape writes each rune that is not harmless as JSON would.
func escape(text string, harmless func(rune) bool) string {
	if utf8.ValidString(text) && !strings.ContainsFunc(text, func(r rune) bool { return !harmless(r) }) {
		return text
	}
	var escaped strings.Builder
	for _, r := range text {
		if harmless(r) {
			escaped.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&escaped, `\u%04x`, unit)
		}
	}
	return escaped.String()
}

// Number writes n with commas between the thousands.
func Number[N ~int | ~uint64](n N) string {
	digits := strconv.FormatUint(uint64(n), 10)
	for i := len(digits) - 3; i > 0; i -= 3 {
		digits = digits[:i] + "," + digits[i:]
	}
	return digits
}

// Count writes n with a noun, in the plural if need be.
func Count[N ~int | ~uint64](n N, noun string) string {
	if stem, endsInY := strings.CutSuffix(noun, "ry"); n != 1 && endsInY {
		noun = stem + "ries"
	} else if n != 1 {
		noun += "s"
	}
	return Number(n) + " " + noun
}

// Time writes an instant for people.
func Time(t time.Time) string { return t.UTC().Format("2006-01-02 15:04:05 UTC") }

// plainInShell lists the characters that a shell leaves alone.
const plainInShell = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_@%+=:,./-"

// Shell writes a command line that a POSIX shell reads back as the same words.
func Shell(words []string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = word
		if word == "" || strings.Trim(word, plainInShell) != "" {
			quoted[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
	}
	return strings.Join(quoted, " ")
}
