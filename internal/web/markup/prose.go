package markup

import (
	"strings"
	"unicode"

	"rlog/internal/words"
)

const (
	nonJoiner = '\u200c'
	joiner    = '\u200d'
	blackFlag = '\U0001f3f4'
	// A region's flag is a black flag, then its code in at most so many tag letters, and then cancelTag.
	maxTags   = 6
	cancelTag = '\U000e007f'
)

// Prose is Quoted for what a person wrote. It keeps line breaks, tabs, and the invisible characters that emoji
// and some scripts are made with. Elsewhere, where they could only hide something, those are shown as escapes.
func Prose(text string) HTML {
	runes := []rune(strings.ReplaceAll(text, "\r\n", "\n"))
	var shown strings.Builder
	for i := 0; i < len(runes); i++ {
		switch length := flagLength(runes[i:]); {
		case length > 0:
			shown.WriteString(string(runes[i : i+length]))
			i += length - 1
		case runes[i] == '\n' || runes[i] == '\t' || unicode.IsGraphic(runes[i]) || joins(runes, i):
			shown.WriteRune(runes[i])
		default:
			shown.WriteString(words.Escape(string(runes[i])))
		}
	}
	return HTML(`<bdi class="prose">` + escaper.Replace(shown.String()) + "</bdi>")
}

// joins reports whether the rune at i is a joiner between two characters that it can affect.
func joins(runes []rune, i int) bool {
	if (runes[i] != joiner && runes[i] != nonJoiner) || i == 0 || i == len(runes)-1 {
		return false
	}
	return isJoinable(runes[i-1]) && isJoinable(runes[i+1])
}

// isJoinable leaves out the Latin, Greek and Cyrillic alphabets, which come before Hebrew and Arabic.
func isJoinable(r rune) bool { return r >= '\u0590' && unicode.IsGraphic(r) }

// flagLength returns the length of the region's flag that runes start with, or 0.
func flagLength(runes []rune) int {
	if runes[0] != blackFlag {
		return 0
	}
	for i := 1; i < len(runes) && i <= maxTags+1; i++ {
		if runes[i] == cancelTag {
			return i + 1
		}
		if runes[i] < '\U000e0030' || runes[i] > '\U000e007a' {
			break
		}
	}
	return 0
}
