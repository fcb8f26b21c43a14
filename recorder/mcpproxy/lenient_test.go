package mcpproxy

import (
	"bytes"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
)

// With a trailing comma, an object takes the lenient way, and must have the fields that it had.
func FuzzLenientReadingAgreesWithStrict(f *testing.F) {
	f.Add([]byte(`{"id":"1","result":{"a":["}",",\"\\"],"isError":true} , "b\u0061":null}`))
	f.Add([]byte("[{\"id\":\"\t\"x,\"error\":NaN},]{\"result\":\"}"))
	f.Fuzz(func(t *testing.T, text []byte) {
		for _, m := range append(parseServer(text), new(joiner).add(text, false)...) {
			idKey(m.envelope.get("id"))
			if _, value := judge(m.envelope, m.text); !bytes.Contains(text, value) {
				t.Errorf("%q is not among the bytes of %q", value, text)
			}
		}
		strict := objectOf(text)
		if strict == nil || !jsontext.Value(text).IsValid() {
			return
		}
		trimmed := bytes.Trim(text, jsonSpace)
		lenient := lenientObject(append(bytes.Clone(trimmed[:len(trimmed)-1]), ",}"...))
		if len(lenient) != len(strict) {
			t.Fatalf("%q has %d fields, and %d when read leniently", text, len(strict), len(lenient))
		}
		for i, want := range strict {
			if !bytes.Equal(lenient[i].Name, want.Name) || !bytes.Equal(lenient[i].Value, want.Value) {
				t.Errorf("the field %q of %q is read as %q: %s", want.Name, text, lenient[i].Name, lenient[i].Value)
			}
		}
	})
}
