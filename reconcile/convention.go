package reconcile

import (
	"fmt"
	"math/big"
	"regexp"
	"slices"
	"strings"
	"sync"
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

// A meaning is a value in one spelling. It starts with its kind.
const (
	numberMeaning = "number "
	timeMeaning   = "time "
	truthMeaning  = "truth "
	textMeaning   = "text "
)

// maxValueLength bounds what may be a number or a time.
const maxValueLength = 64

// interpret returns the distinct numbers or times that a text means under the conventions. A factor, if there is
// one, multiplies the numbers.
func interpret(text string, factor *big.Rat, conventions ...Convention) (meanings []string) {
	if len(text) > maxValueLength || !strings.ContainsAny(text, digits) {
		return nil
	}
	if !mayBeTime(text) {
		bare := parseAmount(text).number
		for _, convention := range conventions {
			number := parseNumber(bare, convention)
			if number == nil {
				continue
			}
			if factor != nil {
				number.Mul(number, factor)
			}
			meanings = append(meanings, numberMeaning+number.RatString())
		}
	}
	if meanings == nil && factor == nil {
		for _, when := range parseTimes(text, conventions) {
			meanings = append(meanings, when.meaning())
		}
	}
	return slices.Compact(meanings)
}

// mayBeTime spares most times the patterns of numbers, none of which has these marks.
func mayBeTime(text string) bool {
	return strings.IndexByte(text, ':') >= 0 || strings.IndexByte(text, '/') >= 0
}

// mayDependOnConvention is true of 1.234 and of 01/02/2026. It is quick, and may be true of more.
func mayDependOnConvention(text string) bool {
	if len(text) < len("1.234") {
		return false
	}
	if mark := text[len(text)-len(".234")]; mark == '.' || mark == ',' || !isDigit(text[len(text)-1]) {
		return strings.ContainsAny(text, ".,/")
	}
	first := strings.IndexAny(text[:len("01/")], "./-")
	return isDigit(text[0]) && first > 0 && strings.IndexByte(text[first+1:], text[first]) > 0
}

const digits = "0123456789"

func isDigit(c byte) bool { return c >= '0' && c <= '9' }

func isWhole(text string) bool { return strings.Trim(text, digits) == "" }

// lazyPattern spares every other command the time to compile a pattern.
func lazyPattern(pattern string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
}

// numberPattern matches a sign, whole digits in groups or not, a fraction and an exponent. Leading zeros belong
// to a code, not to an amount.
func numberPattern(groupMark, decimalMark string) func() *regexp.Regexp {
	group := `[` + groupMark + ` '’\x{a0}\x{202f}]`
	return lazyPattern(`^([-+−]?)(0|[1-9]\d*|[1-9]\d{0,2}(?:` + group + `\d{2,3})*` + group + `\d{3})?(?:[` +
		decimalMark + `](\d+))?([eE][-+]?\d{1,3})?$`)
}

var numberPatterns = map[Convention]func() *regexp.Regexp{
	DecimalPoint: numberPattern(",", "."),
	DecimalComma: numberPattern(".", ","),
}

var codePattern = lazyPattern(`^\+[\d ]+$|\d[eE][-+]?\d+$`)

// isCodeLike is true of what is a number only where something says so: 100E12 may be a part or a batch,
// and +4412 a telephone.
func isCodeLike(text string) bool {
	return strings.ContainsAny(text, "+eE") && codePattern().MatchString(text)
}

// parseNumber returns nil if the text is no number under the convention.
func parseNumber(text string, convention Convention) *big.Rat {
	pattern := numberPatterns[convention]
	if len(text) > maxValueLength || pattern == nil {
		return nil
	}
	match := pattern().FindStringSubmatch(text)
	if match == nil || match[2]+match[3] == "" {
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

// floatDigits is how many a spreadsheet keeps. A float's noise lies beyond them.
const floatDigits = 15

// rounded returns a number's meaning with only so many digits.
func rounded(v value, meaning string) string {
	if len(v.text) <= floatDigits {
		return meaning
	}
	number, _ := new(big.Rat).SetString(strings.TrimPrefix(meaning, numberMeaning))
	number.SetString(new(big.Float).SetRat(number).Text('e', floatDigits-1))
	return numberMeaning + number.RatString()
}

// truths holds how databases and forms write true and false.
var truths = map[string]string{
	"true": "true", "t": "true", "yes": "true", "y": "true", "1": "true",
	"false": "false", "f": "false", "no": "false", "n": "false", "0": "false",
}

func isTrueOrFalse(text string) bool {
	return strings.EqualFold(text, "true") || strings.EqualFold(text, "false")
}
