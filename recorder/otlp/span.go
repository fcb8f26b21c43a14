package otlp

import (
	"errors"
	"math"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"

	"rlog/receipts/rawjson"
)

// A span is as much of a span as a call needs, from either encoding. Requests are walked and not
// decoded whole, since most spans are of no interest, and a few bytes can stand for a large message.
type span struct {
	traceID, spanID []byte
	name            string
	start           uint64
	failed          bool
	message         string
	attributes      attributes
	// service names the program that sent the span.
	service string
	// err says what is wrong with this span alone.
	err error
}

// statusError is the code of a span that failed.
const statusError = 2

// attributes holds those that are wanted, still encoded.
type attributes struct {
	encoded [attributeCount][]byte
	// decode turns an AnyValue into JSON.
	decode func(dst, encoded []byte, depth int) ([]byte, error)
}

func (a *attributes) set(key, encoded []byte) {
	if wanted := attributeNames[string(key)]; wanted != none {
		a.encoded[wanted] = encoded
	}
}

// value returns nil for an attribute that is missing.
func (a *attributes) value(name attribute) (jsontext.Value, error) {
	if a.encoded[name] == nil {
		return nil, nil
	}
	return a.decode(nil, a.encoded[name], 0)
}

// text is empty for an attribute that is missing, or is no string.
func (a *attributes) text(name attribute) string {
	value, err := a.value(name)
	if err != nil {
		return ""
	}
	text, _ := rawjson.Unquote(value)
	return text
}

// maxDepth bounds a structured value, each level of which is scanned again.
const maxDepth = 32

var errTooDeep = errors.New("a value is nested more than " + strconv.Itoa(maxDepth) + " deep")

func appendDouble(dst []byte, number float64) []byte {
	if math.IsNaN(number) || math.IsInf(number, 0) {
		return append(dst, rawjson.Quote(jsontext.Float(number).String())...)
	}
	return strconv.AppendFloat(dst, number, 'g', -1, 64)
}

// separate puts a comma before any element of an array or object but the first.
func separate(dst []byte) []byte {
	if last := dst[len(dst)-1]; last == '[' || last == '{' {
		return dst
	}
	return append(dst, ',')
}
