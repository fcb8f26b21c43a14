package committed

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf16"

	"github.com/go-json-experiment/json/jsontext"

	"rlog/receipts"
	"rlog/receipts/findings"
	"rlog/receipts/internal/codec"
	"rlog/receipts/internal/format"
	"rlog/receipts/rawjson"
)

// A Preimage is the whole value behind an unsalted hash in a receipt of any format.
type Preimage struct {
	// Field is the path of the signed field that holds the hash.
	Field string `json:"member"`
	// Exactly one of Value and Bytes is set.
	Value jsontext.Value `json:"value,omitzero"`
	Bytes []byte         `json:"bytes,omitzero"`
}

// hashes returns the value's hash under each serialisation that a format uses. All of them are JSON
// texts of this same value, so no two values share one.
func (p Preimage) hashes() (hashes []receipts.Hash) {
	switch {
	case (p.Value == nil) == (p.Bytes == nil):
		return nil
	case p.Bytes != nil:
		return []receipts.Hash{sha256.Sum256(p.Bytes)}
	}
	if hash, err := receipts.ContentHash(p.Value); err == nil {
		hashes = append(hashes, hash)
	}
	if text, ok := format.PythonText(p.Value); ok {
		hashes = append(hashes, sha256.Sum256(text), sha256.Sum256(escapeToASCII(text)))
	}
	return hashes
}

// PythonHash returns a value's hash as agora and inspeximus work it out, unless it is ambiguous JSON.
func PythonHash(value jsontext.Value) (_ receipts.Hash, ok bool) {
	text, ok := format.PythonText(value)
	return sha256.Sum256(text), ok
}

// escapeToASCII does what Python's ensure_ascii does.
func escapeToASCII(text []byte) (escaped []byte) {
	for _, r := range string(text) {
		if r < unicode.MaxASCII {
			escaped = append(escaped, byte(r))
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			escaped = fmt.Appendf(escaped, `\u%04x`, unit)
		}
	}
	return escaped
}

func holdsHash(text string, hashes []receipts.Hash) bool {
	var hash receipts.Hash
	return codec.DecodeHex(hash[:], []byte(strings.TrimPrefix(text, codec.HashPrefix))) && slices.Contains(hashes, hash)
}

// isSalted reports whether a field's hash is over salted fields. Only they may open it, or a
// signer could have two values for one call.
func isSalted(signed rawjson.Object, field string) bool {
	_, commits := Root(signed)
	return commits && (field == PartArgs+"_hash" || field == PartResult+"_hash" || strings.HasSuffix(field, rootField))
}

func (p Preimage) verify(receipt *receipts.Receipt) *findings.Finding {
	text, signed := receipt.Field(p.Field)
	switch {
	case !signed:
		return findings.Failf(findings.CodeBadOpening,
			"the receipt has no signed member %s to hold a value against", findings.Clip(p.Field))
	case isSalted(receipt.Signed, p.Field):
		return findings.Failf(findings.CodeBadOpening,
			"the receipt's %s is salted, and only its fields can open it", findings.Clip(p.Field))
	case !holdsHash(text, p.hashes()):
		return findings.Failf(findings.CodeBadOpening,
			"the value shown is not the one whose hash is the receipt's %s", findings.Clip(p.Field))
	}
	return nil
}

// A Quotation is a value that someone says a call had.
type Quotation struct {
	name  string
	forms []Preimage
	sums  [][]receipts.Hash // of each form
	// texts holds the canonical forms to look for among salted fields.
	texts []jsontext.Value
}

// NewQuotation reads a file's content as JSON if it is that, and otherwise as text or plain bytes.
// name says where the value should be: a field such as "result", or the field that holds its hash.
func NewQuotation(name string, file []byte) *Quotation {
	q := &Quotation{name: name}
	text := receipts.DecodeBytes(file)
	if value := jsontext.Value(bytes.Trim(text, rawjson.Whitespace)); value.IsValid() {
		q.forms = append(q.forms, Preimage{Value: value})
	}
	// An editor adds a final newline, and may spell every line's end its own way.
	unix := strings.ReplaceAll(string(text), "\r\n", "\n")
	for _, spelling := range slices.Compact([]string{string(text), unix, strings.TrimSuffix(unix, "\n")}) {
		q.forms = append(q.forms, Preimage{Value: rawjson.Quote(spelling)})
	}
	for _, form := range q.forms {
		if canonical, err := receipts.Canonical(form.Value); err == nil {
			q.texts = append(q.texts, canonical)
		}
	}
	q.forms = append(q.forms, Preimage{Bytes: append([]byte{}, file...)})
	for _, form := range q.forms {
		q.sums = append(q.sums, form.hashes())
	}
	return q
}

// Preimage finds the unsalted hash of the quotation among a receipt's signed fields.
func (q *Quotation) Preimage(signed rawjson.Object) (Preimage, bool) {
	return q.search(signed, signed, "")
}

func (q *Quotation) search(signed, within rawjson.Object, prefix string) (Preimage, bool) {
	for _, field := range within {
		path := prefix + string(field.Name)
		if field.Value.Kind() == '{' {
			inner, _ := receipts.ParseObject(field.Value)
			if preimage, found := q.search(signed, inner, path+"."); found {
				return preimage, true
			}
		} else if text, isText := rawjson.Unquote(field.Value); isText && q.names(path) && !isSalted(signed, path) {
			if i := slices.IndexFunc(q.sums, func(sums []receipts.Hash) bool { return holdsHash(text, sums) }); i >= 0 {
				return Preimage{path, q.forms[i].Value, q.forms[i].Bytes}, true
			}
		}
	}
	return Preimage{}, false
}

func (q *Quotation) names(path string) bool {
	return slices.ContainsFunc([]string{"", "_hash", "_sha256", "_digest"}, func(suffix string) bool {
		return strings.HasSuffix("."+path, "."+q.name+suffix)
	})
}

// Paths returns the paths of the fields that are the quotation, or hold it as a whole inner value.
func (q *Quotation) Paths(fields Fields) (paths []string) {
	if whole := fields.Value(q.name); whole != nil && q.is(whole) {
		return []string{q.name}
	}
	tried := map[string]bool{}
	for _, field := range fields {
		if !isUnder(field.Name, q.name) {
			continue
		}
		if q.isWithin(field.Value) {
			paths = append(paths, field.Name)
		}
		for i := len(q.name) + 1; i < len(field.Name); i++ {
			if outer := field.Name[:i]; field.Name[i] == '.' && !tried[outer] {
				tried[outer] = true
				if q.is(fields.Value(outer)) {
					paths = append(paths, outer)
				}
			}
		}
	}
	return paths
}

func (q *Quotation) is(canonical jsontext.Value) bool {
	return slices.ContainsFunc(q.texts, func(text jsontext.Value) bool { return bytes.Equal(text, canonical) })
}

func (q *Quotation) isWithin(canonical jsontext.Value) bool {
	if q.is(canonical) {
		return true
	}
	for field, err := range rawjson.Fields(canonical) {
		if err == nil && q.isWithin(field.Value) {
			return true
		}
	}
	return false
}

// Name says where the value should be.
func (q *Quotation) Name() string { return q.name }
