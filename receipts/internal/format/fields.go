package format

import (
	"bytes"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"rlog/receipts/findings"
	"rlog/receipts/internal/codec"
	"rlog/receipts/rawjson"
)

// How formats read the fields that they need.

func malformed(name, want string) *findings.Finding {
	return findings.Failf(findings.CodeMalformed, "member %q must be %s", name, want)
}

func needStrings(o rawjson.Object, names ...string) *findings.Finding {
	for _, name := range names {
		if o.Get(name).Kind() != '"' {
			return malformed(name, "a string")
		}
	}
	return nil
}

func needObjects(o rawjson.Object, names ...string) *findings.Finding {
	for _, name := range names {
		if o.Get(name).Kind() != '{' {
			return malformed(name, "an object")
		}
	}
	return nil
}

func needOneOf(o rawjson.Object, name string, choices ...string) *findings.Finding {
	if text, _ := o.Bytes(name); !slices.Contains(choices, string(text)) {
		return malformed(name, "one of "+strings.Join(choices, ", "))
	}
	return nil
}

func needTime(o rawjson.Object, name string) (t time.Time, _ *findings.Finding) {
	if text, ok := o.Bytes(name); !ok || t.UnmarshalText(text) != nil {
		return t, malformed(name, `a time with its zone, such as "2026-04-25T14:30:00Z"`)
	}
	return t, nil
}

// lastUnixSecond ends the year 9999, after which a time cannot be written as RFC 3339.
const lastUnixSecond = 253402300799

// needUnixTime reads seconds since 1970, to the microsecond.
func needUnixTime(o rawjson.Object, name string) (time.Time, *findings.Finding) {
	seconds, ok := numberOf(o, name)
	if !ok || seconds < 0 || seconds > lastUnixSecond {
		return time.Time{}, malformed(name, "a number of seconds since 1970")
	}
	return time.UnixMicro(int64(math.Round(seconds * 1e6))).UTC(), nil
}

// needCount reads a whole number. It goes by value, as signing does: 1.0 is 1.
func needCount(o rawjson.Object, name string) (uint64, *findings.Finding) {
	if float, ok := numberOf(o, name); ok && float >= 0 && float < 1<<53 && float == math.Trunc(float) {
		return uint64(float), nil
	}
	return 0, malformed(name, "a whole number from 0 up")
}

func isNumber(o rawjson.Object, name string, want float64) bool {
	float, ok := numberOf(o, name)
	return ok && float == want
}

func numberOf(o rawjson.Object, name string) (float64, bool) {
	value := o.Get(name)
	if value.Kind() != '0' {
		return 0, false
	}
	float, err := strconv.ParseFloat(string(value), 64)
	return float, err == nil
}

// readHex fills dst, and reports whether the named field was its lower-case hex.
func readHex(o rawjson.Object, name string, dst []byte) bool {
	text, _ := o.Bytes(name)
	return codec.DecodeHex(dst, text)
}

func needHexSignature(o rawjson.Object, name string, c *Claim) *findings.Finding {
	if !readHex(o, name, c.Signature[:]) {
		return malformed(name, "a signature of 64 bytes as lower-case hex")
	}
	return nil
}

// keep removes, in place, all but the required fields and those optional ones that count.
func keep(o rawjson.Object, required, optional []string, counts func(jsontext.Value) bool) rawjson.Object {
	return slices.DeleteFunc(o, func(m rawjson.Field) bool {
		name := string(m.Name)
		return !slices.Contains(required, name) && (!slices.Contains(optional, name) || !counts(m.Value))
	})
}

// orDefault gives a missing field a value.
func orDefault(o rawjson.Object, name, value string) rawjson.Object {
	if o.Has(name) {
		return o
	}
	return o.With(name, jsontext.Value(value))
}

// isEmpty reports whether a value is missing, null, false, zero or holds nothing.
func isEmpty(value jsontext.Value) bool {
	switch value.Kind() {
	case '"':
		return len(value) == len(`""`)
	case '{', '[':
		return len(bytes.TrimSpace(value[1:len(value)-1])) == 0
	case '0':
		float, _ := strconv.ParseFloat(string(value), 64)
		return float == 0
	}
	return value.Kind() != 't'
}

func isFilled(value jsontext.Value) bool { return !isEmpty(value) }

func isNotNull(value jsontext.Value) bool { return value != nil && value.Kind() != 'n' }
