// Package legible finds the characters by which a text could seem to say what it does not: those that cannot
// be seen, and those that pass for others. It lists what is harmless and doubts the rest, so it errs towards
// a needless mark.
package legible

import (
	"fmt"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"
)

// A Doubt says what is wrong with a character. It is empty for one that is what it seems.
type Doubt string

// The doubts.
const (
	Hidden    Doubt = "hidden"
	LookAlike Doubt = "look-alike"
)

// A Piece is a run of harmless text, or one character that is in doubt.
type Piece struct {
	Text  string
	Doubt Doubt
}

// Code names the character that is in doubt, as in U+202E.
func (p Piece) Code() string { return fmt.Sprintf("%U", []rune(p.Text)[0]) }

// Split cuts a text around each character that is in doubt. Line feeds and spaces are harmless, except
// at either end of the text.
func Split(text string) []Piece {
	runes := []rune(text)
	doubts := doubtsOf(runes)
	var pieces []Piece
	for start := 0; start < len(runes); {
		end := start + 1
		for doubts[start] == "" && end < len(runes) && doubts[end] == "" {
			end++
		}
		pieces = append(pieces, Piece{string(runes[start:end]), doubts[start]})
		start = end
	}
	return pieces
}

// Has reports whether a text holds a character with the given doubt.
func Has(text string, doubt Doubt) bool { return slices.Contains(doubtsOf([]rune(text)), doubt) }

// Spell returns the text with each character that is in doubt written as its code, as in <U+202E>.
func Spell(text string) string {
	var spelled strings.Builder
	for _, piece := range Split(text) {
		if piece.Doubt == "" {
			spelled.WriteString(piece.Text)
		} else {
			spelled.WriteString("<" + piece.Code() + ">")
		}
	}
	return spelled.String()
}

func doubtsOf(text []rune) []Doubt {
	doubts := make([]Doubt, len(text))
	// A few letters that run from right to left turn the numbers around them about.
	fewTurn := count(text, runsLeft) <= count(text, isASCIIAlphanumeric)
	for start := 0; start < len(text); {
		end := start + 1
		for isInWord(text[start]) && end < len(text) && isInWord(text[end]) {
			end++
		}
		mimics := mimicsLatin(text[start:end])
		for i := start; i < end; i++ {
			switch r := text[i]; {
			case isHidden(text, i):
				doubts[i] = Hidden
			case r <= unicode.MaxASCII:
			case isLookAlike(text, i), mimics && isForeignLetter(r), fewTurn && runsLeft(r):
				doubts[i] = LookAlike
			}
		}
		start = end
	}
	return doubts
}

func count(text []rune, counts func(rune) bool) (n int) {
	for _, r := range text {
		if counts(r) {
			n++
		}
	}
	return n
}

// at returns 0 beyond the text's ends.
func at(text []rune, i int) rune {
	if i < 0 || i >= len(text) {
		return 0
	}
	return text[i]
}

const (
	blankBraille = '\u2800'
	// mostMarks is how many accents one letter has in any language. More run over the lines around it.
	mostMarks = 3
)

func isHidden(text []rune, i int) bool {
	r := text[i]
	switch {
	case r == ' ', r == '\n':
		return i == 0 || i == len(text)-1
	case r <= unicode.MaxASCII, !unicode.IsPrint(r):
		return !unicode.IsPrint(r)
	case r == blankBraille, unicode.In(r, unicode.Other_Default_Ignorable_Code_Point, unicode.Variation_Selector):
		return true
	case unicode.IsMark(r):
		base := i - 1
		for base > i-mostMarks && unicode.IsMark(at(text, base)) {
			base--
		}
		return !isForeignLetter(at(text, base)) // A Latin letter has one character for itself and its accent.
	}
	return false
}

// isLookAlike judges a character beyond ASCII, apart from the word that it is in.
func isLookAlike(text []rune, i int) bool {
	r := text[i]
	before := at(text, i-1)
	isVariant := !norm.NFKC.IsNormalString(string(r))
	switch {
	case unicode.IsMark(r):
		return false
	case unicode.IsLetter(r) && unicode.Is(unicode.Latin, r):
		bare := []rune(norm.NFD.String(string(r)))[0]
		return isVariant || (bare > unicode.MaxASCII && !strings.ContainsRune(latinOfTheirOwn, bare))
	case unicode.IsLetter(r):
		return isVariant || (!unicode.In(r, wellKnownScripts...) && r != longVowel)
	case unicode.IsNumber(r):
		return true
	case unicode.In(r, unicode.Sc, unicode.So):
		return isVariant || (r >= '\u2300' && r <= '\u25ff') // technical signs, boxes and shapes
	}
	// Dashes, quotes and the like are at home between words, and after the letters of other scripts.
	return before != ' ' && at(text, i+1) != ' ' && !isForeignLetter(before)
}

// mimicsLatin reports whether a word's foreign letters could be taken for Latin ones: because it has Latin
// letters or digits too, or because every one of them has a Latin double.
func mimicsLatin(word []rune) bool {
	if slices.Max(word) <= unicode.MaxASCII {
		return false
	}
	if slices.ContainsFunc(word, func(r rune) bool { return unicode.In(r, unspacedScripts...) }) {
		return slices.ContainsFunc(word, hasLatinDouble)
	}
	isLatin := func(r rune) bool { return unicode.Is(unicode.Latin, r) || isASCIIAlphanumeric(r) }
	return slices.ContainsFunc(word, isLatin) || count(word, hasLatinDouble) == len(word)
}

func isInWord(r rune) bool { return unicode.IsLetter(r) || unicode.IsNumber(r) || unicode.IsMark(r) }

func isASCIIAlphanumeric(r rune) bool { return r <= unicode.MaxASCII && isInWord(r) }

func isForeignLetter(r rune) bool { return unicode.IsLetter(r) && !unicode.Is(unicode.Latin, r) }

func runsLeft(r rune) bool {
	return r > unicode.MaxLatin1 && unicode.In(r, unicode.Arabic, unicode.Hebrew)
}

func hasLatinDouble(r rune) bool { return strings.ContainsRune(latinDoubles, r) }

const (
	// latinOfTheirOwn are the letters in everyday use that are no ASCII letter with an accent.
	latinOfTheirOwn = "ßæÆøØœŒðÐþÞłŁđĐ"
	// longVowel is Japanese, though Unicode gives it to no script.
	longVowel = '\u30fc'
	// latinDoubles are Cyrillic, Greek and Armenian.
	latinDoubles = "АВЕЅІЈКМНОРСТУХЗԚԜӀҮаеѕіјорсухһԁԛԝӏүѵ" + "ΑΒΕΖΗΙΚΜΝΟΡΤΥΧϹϿαικνορυχϲϳ" + "ՍՏՕհոսօց"
)

var (
	// unspacedScripts put no space between words, so Latin letters and digits touch theirs.
	unspacedScripts = []*unicode.RangeTable{
		unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Hangul, unicode.Thai,
	}
	wellKnownScripts = append([]*unicode.RangeTable{
		unicode.Arabic, unicode.Armenian, unicode.Bengali, unicode.Cyrillic, unicode.Devanagari, unicode.Ethiopic,
		unicode.Georgian, unicode.Greek, unicode.Gujarati, unicode.Gurmukhi, unicode.Hebrew, unicode.Kannada,
		unicode.Khmer, unicode.Lao, unicode.Malayalam, unicode.Myanmar, unicode.Sinhala, unicode.Tamil, unicode.Telugu,
	}, unspacedScripts...)
)
