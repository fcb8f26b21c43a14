package receipts

import (
	"bytes"
	"slices"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
)

// A Value is the text of one JSON value.
type Value = jsontext.Value

// A Member is one name, unquoted, with its value as it was written.
type Member struct {
	Name  []byte
	Value Value
}

// An Object holds a JSON object's members in the order of RFC 8785. It shares memory with its text.
type Object []Member

// unquote returns the text of a valid JSON string, in place if it has no escapes.
func unquote(quoted []byte) []byte {
	if bytes.IndexByte(quoted, '\\') < 0 {
		return quoted[1 : len(quoted)-1]
	}
	text, _ := jsontext.AppendUnquote(nil, quoted)
	return text
}

// compareUTF16 orders UTF-8 texts by their UTF-16 code units, as RFC 8785 asks.
func compareUTF16(a, b []byte) int {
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

// Get returns the named member's value, or nil. Letter case counts.
func (o Object) Get(name string) Value {
	for i := range o {
		if string(o[i].Name) == name {
			return o[i].Value
		}
	}
	return nil
}

// Text returns the named member's text, and whether it is a string.
func (o Object) Text(name string) (string, bool) {
	text, ok := o.text(name)
	return string(text), ok
}

func (o Object) text(name string) ([]byte, bool) {
	value := o.Get(name)
	if value.Kind() != '"' {
		return nil, false
	}
	return unquote(value), true
}

// is reports whether the named member is the string want.
func (o Object) is(name, want string) bool {
	text, ok := o.text(name)
	return ok && string(text) == want
}

// With returns a copy of the object in which name has the given value.
func (o Object) With(name string, value Value) Object { return o.WithAll(NewMember(name, value)) }

// Without returns a copy of the object that lacks the named member.
func (o Object) Without(name string) Object { return slices.Clone(o).remove(name) }

// remove is Without in place.
func (o Object) remove(name string) Object {
	return slices.DeleteFunc(o, func(m Member) bool { return string(m.Name) == name })
}

// Quote returns text as a JSON string. Invalid UTF-8 becomes U+FFFD.
func Quote(text string) Value {
	quoted, _ := jsontext.AppendQuote(nil, text)
	return quoted
}

// MarshalJSON writes the members in order, with their values as they were written.
func (o Object) MarshalJSON() ([]byte, error) {
	text := []byte{'{'}
	for i, member := range o {
		if i > 0 {
			text = append(text, ',')
		}
		text, _ = jsontext.AppendQuote(text, member.Name)
		text = append(append(text, ':'), member.Value...)
	}
	return append(text, '}'), nil
}

// UnmarshalJSON is ParseObject.
func (o *Object) UnmarshalJSON(text []byte) (err error) {
	*o, err = ParseObject(bytes.Clone(text))
	return err
}

// NewMember returns a member for WithAll.
func NewMember(name string, value Value) Member { return Member{[]byte(name), value} }

// WithAll is With for several members, and copies the object only once.
func (o Object) WithAll(members ...Member) Object {
	all := append(make(Object, 0, len(o)+len(members)), o...)
	for _, member := range members {
		if i, found := slices.BinarySearchFunc(all, member, func(a, b Member) int { return compareUTF16(a.Name, b.Name) }); found {
			all[i] = member
		} else {
			all = slices.Insert(all, i, member)
		}
	}
	return all
}

// Field returns a member as text: a string's content, or the canonical JSON of anything else.
// Where no member has the whole name, dots in it lead into nested objects.
func (o Object) Field(name string) (string, bool) {
	switch value := o.Get(name); {
	case value.Kind() == '"':
		return string(unquote(value)), true
	case value != nil && isInteger(value) && value.Kind() == '0' && string(value) != "-0":
		return string(value), true
	case value != nil:
		canonical, err := Canonical(value)
		return string(canonical), err == nil
	}
	outer, rest, nested := strings.Cut(name, ".")
	if value := o.Get(outer); nested && value.Kind() == '{' {
		inner, _ := parseObject(value)
		return inner.Field(rest)
	}
	return "", false
}

// Clone returns a copy that shares no memory with the object, so that its text can be let go.
func (o Object) Clone() Object {
	size := 0
	for _, member := range o {
		size += len(member.Name) + len(member.Value)
	}
	text := make([]byte, 0, size)
	own := func(part []byte) []byte {
		text = append(text, part...)
		return slices.Clip(text[len(text)-len(part):])
	}
	copied := make(Object, len(o))
	for i, member := range o {
		copied[i] = Member{own(member.Name), own(member.Value)}
	}
	return copied
}

// Unquote returns the text of a well-formed value, and whether it is a string. A lone surrogate
// becomes U+FFFD.
func Unquote(value Value) (string, bool) {
	if value.Kind() != '"' {
		return "", false
	}
	return string(unquote(value)), true
}
