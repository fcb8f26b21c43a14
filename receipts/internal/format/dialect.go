package format

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"math"
	"slices"
	"strconv"
	"sync"

	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/text/unicode/norm"

	"rlog/receipts/findings"
	"rlog/receipts/rawjson"
)

// A dialect is one way to turn JSON into the bytes that are signed. All are compact.
type dialect struct {
	compare    func(a, b []byte) int // orders names; nil keeps the order written
	number     func(dst []byte, number jsontext.Value) ([]byte, *findings.Finding)
	omits      func(rawjson.Field) bool
	escapeHTML bool // as Go's encoding/json does: < > & U+2028 U+2029
	composed   bool // text is put in Unicode's form NFC
}

var (
	// rfc8785 gives the same bytes as rawjson.AppendCanonical, faster, for text that rawjson.Parse has accepted.
	rfc8785 = &dialect{compare: rawjson.CompareNames, number: rawjson.AppendNumber}
	// pythonJSON is json.dumps with sort_keys, compact separators and ensure_ascii off.
	pythonJSON = &dialect{compare: bytes.Compare, number: appendPythonNumber}
	// javaScriptJSON is JSON.stringify of objects whose names were put in in sorted order.
	javaScriptJSON = &dialect{compare: compareIndexesFirst, number: rawjson.AppendNumber}
)

func appendPythonNumber(dst []byte, number jsontext.Value) ([]byte, *findings.Finding) {
	if string(number) == "-0" {
		return append(dst, '0'), nil
	}
	if rawjson.IsInteger(number) {
		return append(dst, number...), nil
	}
	float, err := strconv.ParseFloat(string(number), 64)
	if err != nil {
		return rawjson.AppendNumber(dst, number) // It refuses what no float64 can hold.
	}
	if size := math.Abs(float); size != 0 && (size < 1e-4 || size >= 1e16) {
		return strconv.AppendFloat(dst, float, 'e', -1, 64), nil
	}
	dst = strconv.AppendFloat(dst, float, 'f', -1, 64)
	if float == math.Trunc(float) {
		dst = append(dst, ".0"...)
	}
	return dst, nil
}

// compareIndexesFirst is JavaScript's order of properties: array indexes by value, then the rest.
func compareIndexesFirst(a, b []byte) int {
	index := func(name []byte) uint64 {
		n, err := strconv.ParseUint(string(name), 10, 32)
		if err != nil || (name[0] == '0' && len(name) > 1) {
			return math.MaxUint32
		}
		return n
	}
	return cmp.Or(cmp.Compare(index(a), index(b)), rawjson.CompareNames(a, b))
}

// A Writer writes validated JSON in a dialect. It keeps the first thing that went wrong.
type Writer struct {
	*dialect
	text    []byte
	omitted bool // the dialect left a field out of the text
	finding *findings.Finding
	// unlisted is the name of a field that a goStruct wrote though it does not list it.
	unlisted []byte
	// messages holds the messages handed out since the writer was taken from its pool.
	messages []byte
}

var writers = sync.Pool{New: func() any { return new(Writer) }}

// NewWriter returns a Writer from a pool.
func NewWriter() *Writer { return writers.Get().(*Writer) }

// Release ends the life of the writer's messages.
func (w *Writer) Release() {
	w.messages = w.messages[:0]
	writers.Put(w)
}

// message returns a copy of the parts, joined, that lasts until release.
func (w *Writer) message(parts ...[]byte) []byte {
	size := 0
	for _, part := range parts {
		size += len(part)
	}
	if size > cap(w.messages)-len(w.messages) { // The earlier messages stay where they are.
		w.messages = make([]byte, 0, max(size, 2*cap(w.messages)))
	}
	start := len(w.messages)
	for _, part := range parts {
		w.messages = append(w.messages, part...)
	}
	return slices.Clip(w.messages[start:])
}

// start begins a new text.
func (w *Writer) start(d *dialect) *Writer {
	w.dialect = d
	w.text = w.text[:0]
	w.omitted = false
	w.unlisted = nil
	return w
}

func (w *Writer) fail(finding *findings.Finding) { w.finding = cmp.Or(w.finding, finding) }

// whole returns the text as a message.
func (w *Writer) whole() []byte { return w.message(w.text) }

func (w *Writer) hash() [32]byte { return sha256.Sum256(w.text) }

// digest returns the hash as a message, for the formats that sign it in place of the text.
func (w *Writer) digest() []byte { return w.digestOf(w.text) }

func (w *Writer) digestOf(text []byte) []byte { return w.message(new(sha256.Sum256(text))[:]) }

func (w *Writer) raw(text string) *Writer {
	w.text = append(w.text, text...)
	return w
}

func (w *Writer) value(value jsontext.Value) *Writer {
	switch value[0] {
	case '{':
		w.object(new(rawjson.Buffer).Of(value))
	case '[':
		w.raw("[")
		for _, element := range rawjson.Elements(value) {
			w.comma().value(element)
		}
		w.raw("]")
	case '"':
		w.string(value)
	case 't', 'f', 'n':
		w.text = append(w.text, value...)
	default:
		if text, finding := w.number(w.text, value); finding != nil {
			w.fail(finding)
		} else {
			w.text = text
		}
	}
	return w
}

// comma separates a field or element from the one before, if there is one.
func (w *Writer) comma() *Writer {
	if last := w.text[len(w.text)-1]; last != '{' && last != '[' {
		w.text = append(w.text, ',')
	}
	return w
}

// object puts o in the dialect's order, in place, and writes it.
func (w *Writer) object(o rawjson.Object) *Writer {
	w.marking(o, "")
	return w
}

// A span says where in a writer's text a field starts, with the comma before it, where its value
// starts, and where both end.
type span struct{ start, value, end int }

// marking is object, and also says where it wrote the named field.
func (w *Writer) marking(o rawjson.Object, name string) (marked span) {
	w.order(o)
	w.raw("{")
	for _, field := range o {
		if w.omits != nil && w.omits(field) {
			w.omitted = true
			continue
		}
		start := len(w.text)
		w.comma().quote(field.Name)
		value := len(w.raw(":").text)
		w.value(field.Value)
		if string(field.Name) == name {
			marked = span{start, value, len(w.text)}
		}
	}
	w.raw("}")
	return marked
}

// without returns the text, less one field, as a message.
func (w *Writer) without(field span) []byte {
	if w.text[field.start] != ',' && w.text[field.end] == ',' {
		field.end++
	}
	return w.message(w.text[:field.start], w.text[field.end:])
}

func (w *Writer) order(o rawjson.Object) {
	if w.composed {
		for i := range o {
			o[i].Name = compose(o[i].Name)
		}
	}
	if w.compare != nil {
		o.SortBy(w.compare)
	}
	for i := 1; w.composed && i < len(o); i++ {
		if bytes.Equal(o[i-1].Name, o[i].Name) {
			w.fail(findings.Failf(findings.CodeAmbiguous,
				"repeated member %s, once its accents are composed", findings.Clip(o[i].Name)))
		}
	}
}

func compose(text []byte) []byte {
	if norm.NFC.QuickSpan(text) == len(text) {
		return text
	}
	return norm.NFC.Bytes(text)
}

func (w *Writer) string(quoted jsontext.Value) {
	switch {
	case w.composed:
		w.quote(compose(rawjson.Plain(quoted)))
	case w.escapeHTML && !isPlain(quoted[1:len(quoted)-1]):
		w.text, _ = jsontext.AppendFormat(w.text, quoted, htmlEscapes...) // It has been validated.
	case !w.escapeHTML && bytes.IndexByte(quoted, '\\') >= 0:
		w.quote(rawjson.Plain(quoted))
	default:
		w.text = append(w.text, quoted...)
	}
}

// mayNeedEscape marks the bytes that some dialect escapes. U+2028 and U+2029 start with 0xE2.
var mayNeedEscape = func() (marks [256]bool) {
	for c := range marks {
		marks[c] = c < ' ' || bytes.IndexByte([]byte("\"\\<>&\xe2"), byte(c)) >= 0
	}
	return marks
}()

func isPlain(text []byte) bool {
	return !slices.ContainsFunc(text, func(c byte) bool { return mayNeedEscape[c] })
}

var htmlEscapes = []jsontext.Options{jsontext.EscapeForHTML(true), jsontext.EscapeForJS(true)}

func (w *Writer) quote(text []byte) {
	// Valid UTF-8 can always be quoted.
	switch {
	case isPlain(text):
		w.text = append(append(append(w.text, '"'), text...), '"')
	case w.escapeHTML:
		quoted, _ := jsontext.AppendQuote(nil, text)
		w.text, _ = jsontext.AppendFormat(w.text, quoted, htmlEscapes...)
	default:
		w.text, _ = jsontext.AppendQuote(w.text, text)
	}
}

// PythonText returns a value as Python writes it, unless it is ambiguous JSON.
func PythonText(value jsontext.Value) ([]byte, bool) {
	if value = bytes.Trim(value, rawjson.Whitespace); !value.IsValid() || rawjson.CheckDepth(value, 0) != nil {
		return nil, false
	}
	w := new(Writer).start(pythonJSON).value(value)
	return w.text, w.finding == nil
}
