package reconcile

import "strings"

const exportAsText = "a spreadsheet drops leading zeros and rounds long numbers; export this column as text"

var roundedPattern = lazyPattern(`^[1-9][.,]\d+E\+\d\d$`)

// isRounded reports whether a key is a long number as a spreadsheet shows it, such as 1.23457E+15.
func isRounded(key string) bool {
	return strings.IndexByte(key, '+') >= 0 && roundedPattern().MatchString(key)
}

func withoutZeros(key string) string { return strings.TrimLeft(key, "0") }

// respelledKeys returns the numbers that only one side has, while only the other has them with other leading zeros.
func respelledKeys(groups []group) map[string]bool {
	sides := map[string]hand{}
	var lone []string
	for _, g := range groups {
		if (len(g.left) > 0 && len(g.right) > 0) || !isWhole(g.key()) {
			continue
		}
		lone = append(lone, g.key())
		if len(g.left) > 0 {
			sides[withoutZeros(g.key())] |= leftHand
		} else {
			sides[withoutZeros(g.key())] |= rightHand
		}
	}
	respelled := map[string]bool{}
	for _, key := range lone {
		if sides[withoutZeros(key)] == leftHand|rightHand {
			respelled[key] = true
		}
	}
	return respelled
}

// namesATotal reports whether a key is what a report writes beside a sum, in the commonest languages.
func namesATotal(key string) bool {
	if len(key) > len("Grand Total:") || strings.ContainsAny(key, digits) {
		return false
	}
	switch strings.TrimSuffix(fold(key), ":") {
	case "total", "totals", "subtotal", "grandtotal", "sum", "summe", "gesamt", "totale", "totaal", "合計", "合计":
		return true
	}
	return false
}
