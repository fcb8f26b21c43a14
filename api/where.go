package api

import (
	"fmt"
	"strings"

	"rlog/receipts"
	"rlog/receipts/rawjson"
)

// A Condition asks that a signed field has a value.
type Condition struct{ Field, Value string }

func (c Condition) String() string { return c.Field + "=" + c.Value }

// Where is a list of conditions that must all hold.
type Where []Condition

// ParseWhere reads conditions of the form FIELD=VALUE.
func ParseWhere(texts []string) (Where, error) {
	var where Where
	for _, text := range texts {
		field, value, found := strings.Cut(text, "=")
		if !found || field == "" {
			return nil, fmt.Errorf("%q is not a condition; write FIELD=VALUE, as in booking_id=BK-1234", text)
		}
		where = append(where, Condition{field, value})
	}
	return where, nil
}

// Matches reports whether a receipt's signed members meet every condition.
func (w Where) Matches(signed rawjson.Object) bool {
	for _, condition := range w {
		if value, found := signed.Field(condition.Field); !found || value != condition.Value {
			return false
		}
	}
	return true
}

// MayMatch is Matches for a receipt that has not been verified. Text that is no receipt may match,
// since nobody can tell what it was meant to say.
func (w Where) MayMatch(receipt []byte) bool {
	if len(w) == 0 {
		return true
	}
	signed, err := receipts.UnverifiedFields(receipt)
	return err != nil || w.Matches(signed)
}

// Strings returns the conditions as ParseWhere reads them.
func (w Where) Strings() []string {
	texts := make([]string, len(w))
	for i, condition := range w {
		texts[i] = condition.String()
	}
	return texts
}
