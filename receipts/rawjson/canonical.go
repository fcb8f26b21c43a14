package rawjson

import (
	"bytes"
	"math/big"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"

	"rlog/receipts/findings"
)

// AppendCanonical appends the RFC 8785 form of an object that is being built to be signed.
func (o Object) AppendCanonical(dst []byte) ([]byte, *findings.Finding) {
	dst = append(dst, '{')
	for i, field := range o {
		if i > 0 {
			dst = append(dst, ',')
		}
		dst, _ = jsontext.AppendQuote(dst, field.Name)
		dst = append(dst, ':')
		if isCanonicalScalar(field.Value) {
			dst = append(dst, field.Value...)
			continue
		}
		var finding *findings.Finding
		if dst, finding = AppendCanonical(dst, field.Value); finding != nil {
			return nil, finding
		}
	}
	return append(dst, '}'), nil
}

// Every integer of this many digits is exact as a float64.
const exactDigits = 15

// isCanonicalScalar spots valid values that need no rewriting, which is nearly all of a receipt.
func isCanonicalScalar(value jsontext.Value) bool {
	switch value.Kind() {
	case '"':
		return bytes.IndexByte(value, '\\') < 0
	case '0':
		return len(value) <= exactDigits && IsInteger(value) && string(value) != "-0"
	}
	return !isNested(value)
}

// IsInteger reports whether a number is written with no fraction and no exponent.
func IsInteger(number jsontext.Value) bool { return !bytes.ContainsAny(number, ".eE") }

var canonicalOptions = []jsontext.Options{
	jsontext.CanonicalizeRawInts(true), jsontext.CanonicalizeRawFloats(true), jsontext.ReorderRawObjects(true),
}

// AppendCanonical appends the RFC 8785 form of a JSON value. It refuses ambiguous JSON, and numbers
// whose value that form would lose.
func AppendCanonical(dst []byte, value jsontext.Value) ([]byte, *findings.Finding) {
	start := len(dst)
	dst, err := jsontext.AppendFormat(dst, value, canonicalOptions...)
	if err != nil {
		return nil, Explain(err)
	}
	if bytes.Equal(dst[start:], value) {
		return dst, nil
	}
	return dst, checkNumbers(value)
}

// checkNumbers refuses numbers that would be signed as one value and read as another.
func checkNumbers(value jsontext.Value) *findings.Finding {
	s := scanners.Get().(*scanner)
	defer scanners.Put(s)
	s.reset(value)
	for {
		if s.PeekKind() != '0' {
			if _, err := s.ReadToken(); err != nil {
				return nil
			}
		} else if number, _ := s.ReadValue(); !survivesCanonical(number) {
			return numberWouldChange(number)
		}
	}
}

func numberWouldChange(number jsontext.Value) *findings.Finding {
	return findings.Failf(findings.CodeAmbiguous, "canonical JSON would change the number %s", findings.Clip(number)).
		WithHint("write it as a string")
}

func survivesCanonical(number jsontext.Value) bool {
	float, err := strconv.ParseFloat(string(number), 64)
	if err != nil {
		return false
	}
	if len(number) <= exactDigits || !IsInteger(number) {
		return true
	}
	written, _ := new(big.Rat).SetString(string(number))
	canonical, _ := new(big.Rat).SetString(strconv.FormatFloat(float, 'e', -1, 64))
	return written.Cmp(canonical) == 0
}

// AppendNumber is AppendCanonical for a number that is known to be valid, and faster.
func AppendNumber(dst []byte, number jsontext.Value) ([]byte, *findings.Finding) {
	if isCanonicalScalar(number) {
		return append(dst, number...), nil
	}
	return AppendCanonical(dst, number)
}

// Display returns a verified value as compact JSON, for a person to read. A signature covers what a
// number is and not how it is spelt, so anyone could otherwise have 5 shown as 5000.00e-3.
func Display(value jsontext.Value) string {
	value = value.Clone()
	_ = value.Format(jsontext.CanonicalizeRawFloats(true)) // It has been parsed.
	return string(value)
}
