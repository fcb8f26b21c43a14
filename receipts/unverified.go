package receipts

import (
	"time"

	"rlog/receipts/rawjson"
	"rlog/receipts/shapes"
)

// Unverified is what a well-formed receipt says, before its signature is checked.
type Unverified struct {
	Shape  shapes.Shape
	Time   time.Time
	Signed rawjson.Object
}

// ParseUnverified is UnverifiedFields with the receipt's shape and time. Its errors are of type *findings.Finding.
func ParseUnverified(text []byte) (Unverified, error) {
	var c claim
	if finding := parseClaim(text, &c); finding != nil {
		return Unverified{}, finding
	}
	return Unverified{c.Shape, c.Time, c.Signed}, nil
}
