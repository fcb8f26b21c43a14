package reconcile

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/text/currency"

	"rlog/receipts"
	"rlog/receipts/findings"
)

// An amount is a text taken apart as money.
type amount struct {
	// number has any minus sign in front. It need not be a number at all.
	number string
	// currency is an ISO 4217 code, a symbol, or empty.
	currency string
}

const (
	amountSpace  = `[ \x{a0}\x{202f}]?`
	currencyMark = `(\p{Sc}|[A-Z]{3}|[A-Z]{1,2}\$)`
)

// amountPattern matches the forms of accounts: ($30.00), $(30.00), -$30, $-30, 30.00- and 12,50 €.
var amountPattern = lazyPattern(`^([-−(]?)(?:` + currencyMark + amountSpace + `)?([-−(]?)` +
	`([\d.,](?:[\d.,'’ \x{a0}\x{202f}]*\d)?)([-−)]?)(?:` + amountSpace + currencyMark + `)?([-−)]?)$`)

// markSpellings holds the marks that stand for one code, or for another symbol.
var markSpellings = map[string]string{
	"US$": "USD", "CA$": "CAD", "A$": "AUD", "AU$": "AUD", "NZ$": "NZD", "HK$": "HKD", "S$": "SGD", "NT$": "TWD",
	"MX$": "MXN", "R$": "BRL", "￥": "¥", "￦": "₩", "￡": "£", "＄": "$",
}

func parseAmount(text string) amount {
	if text == "" || (isDigit(text[0]) && isDigit(text[len(text)-1])) {
		return amount{number: text}
	}
	match := amountPattern().FindStringSubmatch(text)
	if match == nil || (match[2] != "" && match[6] != "") {
		return amount{number: text}
	}
	mark := match[2] + match[6]
	parsed := amount{number: match[4], currency: cmp.Or(markSpellings[mark], mark)}
	if isCurrencyCode(parsed.currency) && isoCode(parsed.currency) == "" {
		return amount{number: text}
	}
	before := match[1] + match[3]
	after := match[5] + match[7]
	switch {
	case before+after == "":
	case before+after == "-", before+after == "−", before == "(" && after == ")":
		parsed.number = "-" + parsed.number
	default:
		return amount{number: text}
	}
	return parsed
}

func isCurrencyCode(mark string) bool { return mark != "" && mark[0] >= 'A' && mark[0] <= 'Z' }

// isoCode returns a currency's code in capitals, or "" if the text is none.
func isoCode(text string) string {
	unit, err := currency.ParseISO(text)
	if err != nil {
		return ""
	}
	return unit.String()
}

// symbolOf returns the shortest mark of a currency, which it may share with others.
func symbolOf(mark string) string {
	unit, err := currency.ParseISO(mark)
	if err != nil {
		return mark
	}
	symbol := fmt.Sprint(currency.NarrowSymbol(unit))
	if strings.HasSuffix(symbol, "$") {
		return "$"
	}
	return symbol
}

// sameCurrency reports whether two marks are the same, or one is the other's symbol.
func sameCurrency(a, b string) bool {
	return a == b || (a != "" && b != "" && (a == symbolOf(b) || b == symbolOf(a)))
}

// currencyInName returns the code that ends a field's name, as in price_eur and priceEur, or "".
func currencyInName(field string) string {
	name := strings.TrimRightFunc(field, func(r rune) bool { return !unicode.IsLetter(r) })
	start := len(name) - len("EUR")
	if start < 1 {
		return ""
	}
	before := rune(name[start-1])
	if unicode.IsLetter(before) && (!unicode.IsLower(before) || !isCurrencyCode(name[start:])) {
		return ""
	}
	return isoCode(name[start:])
}

// currencyField returns the name under which a record may give the currency of a field.
func currencyField(field string) string {
	return field[:strings.LastIndexByte(field, '.')+1] + "currency"
}

// statedCurrencies returns those of the column's bare numbers in some records: by its name, or by a field beside it.
func (c *column) statedCurrencies(records []record) (codes []string) {
	if c.currency != "" {
		return []string{c.currency}
	}
	for _, r := range records {
		stated, _ := r.values.get(currencyField(c.field))
		if code := isoCode(stated.text); code != "" && !slices.Contains(codes, code) {
			codes = append(codes, code)
		}
	}
	return codes
}

// coverCurrencies says whether the other side has each of the column's values in its currency. It is known to
// have the same numbers.
func (c *column) coverCurrencies(own, others cells) findings.Verdict {
	marks := map[string]map[string]bool{}
	for _, v := range others.values {
		number := c.other.meanings(v)[0]
		if marks[number] == nil {
			marks[number] = map[string]bool{}
		}
		marks[number][parseAmount(v.text).currency] = true
	}
	ownStated := c.statedCurrencies(own.records)
	othersStated := c.other.statedCurrencies(others.records)
	verdict := receipts.Holds
	for _, v := range own.values {
		mark := parseAmount(v.text).currency
		best := findings.Fails
		for other := range marks[c.meanings(v)[0]] {
			if found := c.compareCurrency(mark, other, ownStated, othersStated); found.And(best) == best {
				best = found
			}
		}
		verdict = verdict.And(best)
	}
	return verdict
}

// compareCurrency takes the marks of two equal numbers, and the currencies that are stated for bare ones.
func (c *column) compareCurrency(own, other string, ownStated, othersStated []string) findings.Verdict {
	switch {
	case sameCurrency(own, other):
		return receipts.Holds
	case own == "":
		return c.other.compareCurrency(other, own, othersStated, ownStated)
	case other != "":
		return findings.Fails
	case len(othersStated) == 1 && sameCurrency(own, othersStated[0]):
		return receipts.Holds
	case len(othersStated) > 0, isCurrencyCode(own) && !c.numeric(), c.profile().mixesCurrencies:
		return findings.Unproven
	}
	return receipts.Holds // A bare number is in the one currency that the column has.
}
