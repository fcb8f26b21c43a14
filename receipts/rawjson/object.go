// Package rawjson takes JSON apart and puts it together without decoding it, so that every value keeps
// the bytes that were signed. It refuses ambiguous JSON, and writes the canonical form of RFC 8785.
//
// Most programs need only [Object], [Fields] and [Quote]. [Walk], [Buffer], [Sorted] and [Elements]
// serve hot paths: they validate nothing, and are right only for text that has been parsed.
package rawjson

import (
	"bytes"
	"slices"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
)

// A Field is one name, unquoted, with its value as it was written.
type Field struct {
	Name  []byte
	Value jsontext.Value
}

// An Object holds a JSON object's fields in the order of RFC 8785. It shares memory with its text.
type Object []Field

// unquote returns the text of a valid JSON string, in place if it has no escapes.
func unquote(quoted []byte) []byte {
	if bytes.IndexByte(quoted, '\\') < 0 {
		return quoted[1 : len(quoted)-1]
	}
	text, _ := jsontext.AppendUnquote(nil, quoted)
	return text
}

// CompareNames orders UTF-8 texts by their UTF-16 code units, as RFC 8785 asks.
func CompareNames(a, b []byte) int {
	for i := range min(len(a), len(b)) {
		switch {
		case a[i] == b[i]:
		case a[i] < utf8.RuneSelf || b[i] < utf8.RuneSelf:
			return int(a[i]) - int(b[i])
		default:
			return slices.Compare(utf16.Encode(bytes.Runes(a)), utf16.Encode(bytes.Runes(b)))
		}
	}
	return len(a) - len(b)
}

// Get returns the named field's value, or nil. Letter case counts.
func (o Object) Get(name string) jsontext.Value {
	for i := range o {
		if string(o[i].Name) == name {
			return o[i].Value
		}
	}
	return nil
}

// Text returns the named field's text, and whether it is a string.
func (o Object) Text(name string) (string, bool) {
	text, ok := o.Bytes(name)
	return string(text), ok
}

// Bytes is Text without a copy.
func (o Object) Bytes(name string) ([]byte, bool) {
	value := o.Get(name)
	if value.Kind() != '"' {
		return nil, false
	}
	return unquote(value), true
}

// Is reports whether the named field is the string want.
func (o Object) Is(name, want string) bool {
	text, ok := o.Bytes(name)
	return ok && string(text) == want
}

// With returns a copy of the object in which name has the given value.
func (o Object) With(name string, value jsontext.Value) Object {
	return o.WithAll(NewField(name, value))
}

// Without returns a copy of the object that lacks the named field.
func (o Object) Without(name string) Object { return slices.Clone(o).Remove(name) }

// Remove is Without in place.
func (o Object) Remove(name string) Object {
	return slices.DeleteFunc(o, func(m Field) bool { return string(m.Name) == name })
}

// Quote returns text as a JSON string. Invalid UTF-8 becomes U+FFFD.
func Quote(text string) jsontext.Value {
	quoted, _ := jsontext.AppendQuote(nil, text)
	return quoted
}

// MarshalJSON writes the fields in order, with their values as they were written.
func (o Object) MarshalJSON() ([]byte, error) {
	text := []byte{'{'}
	for i, field := range o {
		if i > 0 {
			text = append(text, ',')
		}
		text, _ = jsontext.AppendQuote(text, field.Name)
		text = append(append(text, ':'), field.Value...)
	}
	return append(text, '}'), nil
}

// UnmarshalJSON is Parse, within MaxSize.
func (o *Object) UnmarshalJSON(text []byte) error {
	*o = nil
	if len(text) > MaxSize {
		return TooLarge()
	}
	object, finding := Parse(bytes.Clone(text))
	if finding != nil {
		return finding
	}
	*o = object
	return nil
}

// NewField returns a field for WithAll.
func NewField(name string, value jsontext.Value) Field { return Field{[]byte(name), value} }

// WithAll is With for several fields, and copies the object only once.
func (o Object) WithAll(fields ...Field) Object {
	all := append(make(Object, 0, len(o)+len(fields)), o...)
	for _, field := range fields {
		i, found := slices.BinarySearchFunc(all, field, func(a, b Field) int { return CompareNames(a.Name, b.Name) })
		if found {
			all[i] = field
		} else {
			all = slices.Insert(all, i, field)
		}
	}
	return all
}

// Field returns a field as text: a string's content, or the canonical JSON of anything else.
// Where no field has the whole name, dots in it lead into nested objects.
func (o Object) Field(name string) (string, bool) {
	switch value := o.Get(name); {
	case value.Kind() == '"':
		return string(unquote(value)), true
	case value != nil && IsInteger(value) && value.Kind() == '0' && string(value) != "-0":
		return string(value), true
	case value != nil:
		canonical, finding := AppendCanonical(nil, value)
		if finding != nil {
			return "", false
		}
		return string(canonical), true
	}
	outer, rest, nested := strings.Cut(name, ".")
	if value := o.Get(outer); nested && value.Kind() == '{' {
		inner, _ := Parse(value)
		return inner.Field(rest)
	}
	return "", false
}

// Clone returns a copy that shares no memory with the object, so that its text can be let go.
func (o Object) Clone() Object {
	size := 0
	for _, field := range o {
		size += len(field.Name) + len(field.Value)
	}
	text := make([]byte, 0, size)
	own := func(part []byte) []byte {
		text = append(text, part...)
		return slices.Clip(text[len(text)-len(part):])
	}
	copied := make(Object, len(o))
	for i, field := range o {
		copied[i] = Field{own(field.Name), own(field.Value)}
	}
	return copied
}

// Unquote returns the text of a well-formed value, and whether it is a string. A lone surrogate
// becomes U+FFFD.
func Unquote(value jsontext.Value) (string, bool) {
	if value.Kind() != '"' {
		return "", false
	}
	return string(unquote(value)), true
}

// Has reports whether the object has the named field.
func (o Object) Has(name string) bool { return o.Get(name) != nil }

// Plain returns a string's text, or any other value as it was written.
func Plain(value jsontext.Value) []byte {
	if value.Kind() == '"' {
		return unquote(value)
	}
	return value
}
