package committed

import (
	"bytes"
	"cmp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"rlog/receipts/internal/codec"
	"rlog/receipts/rawjson"
)

// A Field is one committed value, in canonical form.
//
// Its name is a path, such as tool_args.traveller.name, in which "~0" stands for a tilde and "~1"
// for a dot. A name that ends in "~text" or "~base64" holds the exact text of JSON that has no
// canonical form.
type Field struct {
	Name  string         `json:"name"`
	Value jsontext.Value `json:"value"`
}

// Fields are sorted by name.
type Fields []Field

const (
	asText   = "~text"
	asBase64 = "~base64"
)

// An object that would pass one of these limits stays one field.
const (
	maxFieldDepth = 3
	maxPartFields = 256
	maxFieldName  = 256
)

var (
	escapeSegment   = strings.NewReplacer("~", "~0", ".", "~1")
	unescapeSegment = strings.NewReplacer("~0", "~", "~1", ".")
)

// splitFields makes a Field of each field of a value's objects, the outermost first.
func splitFields(part string, value jsontext.Value) (fields Fields) {
	level := Fields{{part, bytes.Trim(value, rawjson.Whitespace)}}
	count := 1
	for depth := 0; len(level) > 0; depth++ {
		var below Fields
		for _, field := range level {
			var children Fields
			if depth < maxFieldDepth {
				children = field.children(maxPartFields - count + 1)
			}
			if len(children) == 0 {
				fields = append(fields, field.normalised())
			} else {
				below = append(below, children...)
				count = count + len(children) - 1
			}
		}
		level = below
	}
	return fields
}

// children returns an object's own fields, or none if it is to stay whole.
func (f Field) children(most int) (children Fields) {
	if f.Value.Kind() != '{' {
		return nil
	}
	for field, err := range rawjson.Fields(f.Value) {
		name := f.Name + "." + escapeSegment.Replace(string(field.Name))
		if err != nil || len(children) == most || len(name) > maxFieldName ||
			strings.ContainsRune(name, utf8.RuneError) {
			return nil
		}
		children = append(children, Field{name, field.Value})
	}
	children.sort()
	count := len(children)
	if len(slices.CompactFunc(children, func(a, b Field) bool { return a.Name == b.Name })) < count {
		return nil
	}
	return children
}

func (f Field) normalised() Field {
	if rawjson.CheckDepth(f.Value, 0) == nil {
		if canonical, finding := rawjson.AppendCanonical(nil, f.Value); finding == nil {
			return Field{f.Name, canonical}
		}
	}
	if utf8.Valid(f.Value) {
		return Field{f.Name + asText, rawjson.Quote(string(f.Value))}
	}
	return Field{f.Name + asBase64, rawjson.Quote(codec.Base64URL.EncodeToString(f.Value))}
}

func pathOf(name string) string {
	if path, isText := strings.CutSuffix(name, asText); isText {
		return path
	}
	return strings.TrimSuffix(name, asBase64)
}

// isUnder reports whether a field is the value at path, or a piece of it.
func isUnder(name, path string) bool {
	rest, found := strings.CutPrefix(pathOf(name), path)
	return name == path || (found && (rest == "" || rest[0] == '.'))
}

// json returns the JSON that the field stands for.
func (f Field) json() jsontext.Value {
	switch {
	case f.Value.Kind() != '"':
	case strings.HasSuffix(f.Name, asText):
		return rawjson.Plain(f.Value)
	case strings.HasSuffix(f.Name, asBase64):
		// Readers of the result refuse what is not JSON.
		text, _ := codec.Base64URL.AppendDecode(nil, rawjson.Plain(f.Value))
		return text
	}
	return f.Value
}

func (f Fields) sort() {
	slices.SortFunc(f, func(a, b Field) int { return cmp.Compare(a.Name, b.Name) })
}

func (f Fields) names() []string {
	names := make([]string, len(f))
	for i, field := range f {
		names[i] = field.Name
	}
	return names
}

func (f Fields) find(name string) (int, bool) {
	return slices.BinarySearchFunc(f, name, func(field Field, name string) int { return cmp.Compare(field.Name, name) })
}

// Value puts together the value at a path, such as PartArgs. It is nil if no field lies there.
func (f Fields) Value(path string) jsontext.Value {
	var segments []string
	below := map[string]Fields{}
	for _, field := range f {
		if pathOf(field.Name) == path {
			return field.json()
		}
		if rest, found := strings.CutPrefix(pathOf(field.Name), path+"."); found {
			segment, _, _ := strings.Cut(rest, ".")
			if below[segment] == nil {
				segments = append(segments, segment)
			}
			below[segment] = append(below[segment], field)
		}
	}
	if len(segments) == 0 {
		return nil
	}
	object := make(rawjson.Object, len(segments))
	for i, segment := range segments {
		object[i] = rawjson.NewField(unescapeSegment.Replace(segment), below[segment].Value(path+"."+segment))
	}
	object.SortBy(rawjson.CompareNames)
	text, _ := object.MarshalJSON() // It cannot fail.
	return text
}

// distinctPaths reports whether names give each place in a call at most one value.
func distinctPaths(names []string) bool {
	paths := make(map[string]bool, len(names))
	for _, name := range names {
		path := pathOf(name)
		if paths[path] || len(path) > maxFieldName ||
			strings.Count(path, "~") != strings.Count(path, "~0")+strings.Count(path, "~1") {
			return false
		}
		paths[path] = true
	}
	for path := range paths {
		for i := range len(path) {
			if path[i] == '.' && paths[path[:i]] {
				return false
			}
		}
	}
	return true
}
