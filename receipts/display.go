package receipts

import "github.com/go-json-experiment/json/jsontext"

// Display returns a verified value as compact JSON, for a person to read. A signature covers what a
// number is and not how it is spelt, so anyone could otherwise have 5 shown as 5000.00e-3.
func Display(value Value) string {
	value = value.Clone()
	_ = value.Format(jsontext.CanonicalizeRawFloats(true)) // It has been parsed.
	return string(value)
}
