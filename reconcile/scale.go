package reconcile

import (
	"fmt"
	"math/big"
	"slices"
	"strings"
)

// A Scale says that a compared field's numbers are to be multiplied, as cents are by 0.01.
type Scale struct {
	field string
	// hand is neither unless the side was named.
	hand   hand
	factor *big.Rat
	text   string
}

// ParseScale reads FIELD=FACTOR. The field may have left: or right: before it.
func ParseScale(text string) (Scale, error) {
	field, factor, _ := strings.Cut(text, "=")
	scale := Scale{field: field, text: factor, factor: parseNumber(factor, DecimalPoint)}
	for prefix, side := range map[string]hand{"left:": leftHand, "right:": rightHand} {
		if name, found := strings.CutPrefix(field, prefix); found {
			scale.field = name
			scale.hand = side
		}
	}
	if scale.field == "" || scale.factor == nil || scale.factor.Sign() == 0 {
		return Scale{}, fmt.Errorf("%q is not FIELD=FACTOR, as in amount=0.01 for cents", text)
	}
	return scale, nil
}

// applyTo scales the compared columns of that name. If both sides have one, it is the export's.
func (s Scale) applyTo(fields []comparison) error {
	var columns []*column
	for _, field := range fields {
		for _, c := range []*column{field.left, field.right} {
			if fold(c.field) == fold(s.field) && (s.hand == neither || s.hand == c.side.hand) {
				columns = append(columns, c)
			}
		}
	}
	if slices.ContainsFunc(columns, func(c *column) bool { return !c.side.Signed }) {
		columns = slices.DeleteFunc(columns, func(c *column) bool { return c.side.Signed })
	}
	if len(columns) == 0 {
		return fmt.Errorf("%q is to be scaled, but is not among the fields that are compared", s.field)
	}
	for _, c := range columns {
		if c.side != columns[0].side {
			return fmt.Errorf("both sides have %q; say which to scale, as in right:%[1]s=%s", s.field, s.text)
		}
		c.scale = &s
	}
	return nil
}
