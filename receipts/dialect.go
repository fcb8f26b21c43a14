package receipts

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
)

// A dialect is one way to turn JSON into the bytes that are signed. All are compact.
type dialect struct {
	compare    func(a, b []byte) int // orders names; nil keeps the order written
	number     func(dst []byte, number Value) ([]byte, *Finding)
	omits      func(Member) bool
	escapeHTML bool // as Go's encoding/json does: < > & U+2028 U+2029
	composed   bool // text is put in Unicode's form NFC
}

var (
	// rfc8785 gives the same bytes as Canonical, faster, for text that parseObject has accepted.
	rfc8785 = &dialect{compare: compareUTF16, number: appendCanonicalNumber}
	// pythonJSON is json.dumps with sort_keys, compact separators and ensure_ascii off.
	pythonJSON = &dialect{compare: bytes.Compare, number: appendPythonNumber}
	// javaScriptJSON is JSON.stringify of objects whose names were put in in sorted order.
	javaScriptJSON = &dialect{compare: compareIndexesFirst, number: appendCanonicalNumber}
)

func appendCanonicalNumber(dst []byte, number Value) ([]byte, *Finding) {
	if isCanonicalScalar(number) {
		return append(dst, number...), nil
	}
	return appendReformatted(dst, number)
}

func appendPythonNumber(dst []byte, number Value) ([]byte, *Finding) {
	if string(number) == "-0" {
		return append(dst, '0'), nil
	} else if isInteger(number) {
		return append(dst, number...), nil
	}
	float, err := strconv.ParseFloat(string(number), 64)
	if err != nil {
		return nil, numberWouldChange(number)
	}
	if size := math.Abs(float); size != 0 && (size < 1e-4 || size >= 1e16) {
		return strconv.AppendFloat(dst, float, 'e', -1, 64), nil
	}
	if dst = strconv.AppendFloat(dst, float, 'f', -1, 64); float == math.Trunc(float) {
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
	return cmp.Or(cmp.Compare(index(a), index(b)), compareUTF16(a, b))
}

// A writer writes validated JSON in a dialect. It keeps the first thing that went wrong.
type writer struct {
	*dialect
	text    []byte
	omitted bool // the dialect left a member out of the text
	finding *Finding
	// unlisted is the name of a member that a goStruct wrote though it does not list it.
	unlisted []byte
	// messages holds the messages handed out since the writer was taken from its pool.
	messages []byte
}

var writers = sync.Pool{New: func() any { return new(writer) }}

// release ends the life of the writer's messages.
func (w *writer) release() {
	w.messages = w.messages[:0]
	writers.Put(w)
}

// message returns a copy of the parts, joined, that lasts until release.
func (w *writer) message(parts ...[]byte) []byte {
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
func (w *writer) start(d *dialect) *writer {
	w.dialect, w.text, w.omitted = d, w.text[:0], false
	w.unlisted = nil
	return w
}

func (w *writer) fail(finding *Finding) { w.finding = cmp.Or(w.finding, finding) }

// whole returns the text as a message.
func (w *writer) whole() []byte { return w.message(w.text) }

func (w *writer) hash() Hash { return sha256.Sum256(w.text) }

// digest returns the hash as a message, for the formats that sign it in place of the text.
func (w *writer) digest() []byte { return w.digestOf(w.text) }

func (w *writer) digestOf(text []byte) []byte { return w.message(new(sha256.Sum256(text))[:]) }

func (w *writer) raw(text string) *writer {
	w.text = append(w.text, text...)
	return w
}

func (w *writer) value(value Value) *writer {
	switch value[0] {
	case '{':
		w.object(new(membersSpace).of(value))
	case '[':
		w.raw("[")
		for _, element := range elements(value) {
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

// comma separates a member or element from the one before, if there is one.
func (w *writer) comma() *writer {
	if last := w.text[len(w.text)-1]; last != '{' && last != '[' {
		w.text = append(w.text, ',')
	}
	return w
}

// object puts o in the dialect's order, in place, and writes it.
func (w *writer) object(o Object) *writer {
	w.marking(o, "")
	return w
}

// A span says where in a writer's text a member starts, with the comma before it, where its value
// starts, and where both end.
type span struct{ start, value, end int }

// marking is object, and also says where it wrote the named member.
func (w *writer) marking(o Object, name string) (marked span) {
	w.order(o)
	w.raw("{")
	for _, member := range o {
		if w.omits != nil && w.omits(member) {
			w.omitted = true
			continue
		}
		start := len(w.text)
		w.comma().quote(member.Name)
		value := len(w.raw(":").text)
		if w.value(member.Value); string(member.Name) == name {
			marked = span{start, value, len(w.text)}
		}
	}
	w.raw("}")
	return marked
}

// without returns the text, less one member, as a message.
func (w *writer) without(member span) []byte {
	if w.text[member.start] != ',' && w.text[member.end] == ',' {
		member.end++
	}
	return w.message(w.text[:member.start], w.text[member.end:])
}

func (w *writer) order(o Object) {
	if w.composed {
		for i := range o {
			o[i].Name = compose(o[i].Name)
		}
	}
	if w.compare != nil {
		o.sortBy(w.compare)
	}
	for i := 1; w.composed && i < len(o); i++ {
		if bytes.Equal(o[i-1].Name, o[i].Name) {
			w.fail(failf(CodeAmbiguous, "repeated member %s, once its accents are composed", clip(o[i].Name)))
		}
	}
}

func compose(text []byte) []byte {
	if norm.NFC.QuickSpan(text) == len(text) {
		return text
	}
	return norm.NFC.Bytes(text)
}

func (w *writer) string(quoted Value) {
	switch {
	case w.composed:
		w.quote(compose(unquote(quoted)))
	case w.escapeHTML && !isPlain(quoted[1:len(quoted)-1]):
		w.text, _ = jsontext.AppendFormat(w.text, quoted, htmlEscapes...) // It has been validated.
	case !w.escapeHTML && bytes.IndexByte(quoted, '\\') >= 0:
		w.quote(unquote(quoted))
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

func (w *writer) quote(text []byte) {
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
