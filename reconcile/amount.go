package reconcile

import (
	"fmt"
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
	currencyMark = `(\p{Sc}|[A-Z]{3})`
)

// amountPattern matches the forms of accounts: ($30.00), $(30.00), -$30, $-30, 30.00- and 12,50 €.
var amountPattern = lazyPattern(`^([-−(]?)(?:` + currencyMark + amountSpace + `)?([-−(]?)` +
	`(\d(?:[\d.,'’ \x{a0}\x{202f}]*\d)?)([-−)]?)(?:` + amountSpace + currencyMark + `)?([-−)]?)$`)

func parseAmount(text string) amount {
	match := amountPattern().FindStringSubmatch(text)
	if match == nil || (match[2] != "" && match[6] != "") {
		return amount{number: text}
	}
	parsed := amount{number: match[4], currency: match[2] + match[6]}
	if isCurrencyCode(parsed.currency) {
		if _, err := currency.ParseISO(parsed.currency); err != nil {
			return amount{number: text}
		}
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

// sameCurrency reports whether two marks are the same, or one is the other's symbol.
func sameCurrency(a, b string) bool {
	isSymbolOf := func(symbol, code string) bool {
		unit, err := currency.ParseISO(code)
		return err == nil && fmt.Sprint(currency.NarrowSymbol(unit)) == symbol
	}
	return a == b || isSymbolOf(a, b) || isSymbolOf(b, a)
}

// namedCurrency returns the code that ends a field's name, as in price_eur, or "".
func namedCurrency(field string) string {
	parts := strings.FieldsFunc(field, func(r rune) bool { return !unicode.IsLetter(r) })
	if len(parts) < 2 {
		return ""
	}
	unit, err := currency.ParseISO(parts[len(parts)-1])
	if err != nil {
		return ""
	}
	return unit.String()
}

// coverCurrencies says whether the other side has each of values in its currency. It is known to
// have the same numbers.
func (c *column) coverCurrencies(values, others []value) findings.Verdict {
	marks := map[string]map[string]bool{}
	for _, v := range others {
		number := c.other.meanings(v)[0]
		if marks[number] == nil {
			marks[number] = map[string]bool{}
		}
		marks[number][parseAmount(v.text).currency] = true
	}
	verdict := receipts.Holds
	for _, v := range values {
		own := parseAmount(v.text).currency
		best := findings.Fails
		for other := range marks[c.meanings(v)[0]] {
			if found := c.compareCurrency(own, other); found.And(best) == best {
				best = found
			}
		}
		verdict = verdict.And(best)
	}
	return verdict
}

func (c *column) compareCurrency(own, other string) findings.Verdict {
	switch {
	case sameCurrency(own, other):
		return receipts.Holds
	case own == "":
		return c.other.compareCurrency(other, own)
	case other != "":
		return findings.Fails
	}
	// A bare number is in the one currency that the column has, unless something speaks against that.
	named := namedCurrency(c.other.field)
	mayBeCode := isCurrencyCode(own) && !c.numeric() && named == ""
	if mayBeCode || (named != "" && !sameCurrency(own, named)) || (named == "" && c.profile().mixesCurrencies) {
		return findings.Unproven
	}
	return receipts.Holds
}
