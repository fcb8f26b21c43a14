package rawjson

import (
	"bytes"
	"errors"
	"io"
	"iter"
	"strings"
	"sync"

	"github.com/go-json-experiment/json/jsontext"

	"rlog/receipts/findings"
)

// Limits on one receipt.
const (
	MaxSize  = 1 << 20
	MaxDepth = 64
)

// A scanner is a JSON decoder over bytes in memory.
type scanner struct {
	jsontext.Decoder
	input bytes.Buffer
}

var scanners = sync.Pool{New: func() any { return new(scanner) }}

// reset points the scanner at data. The decoder reads a bytes.Buffer in place, with no copy.
func (s *scanner) reset(data []byte, options ...jsontext.Options) {
	s.input = *bytes.NewBuffer(data)
	s.Reset(&s.input, options...)
}

// next reads one value and returns it as a part of data, the scanner's input. What the decoder
// itself returns is good only until its next call.
func (s *scanner) next(data []byte) (jsontext.Value, error) {
	value, err := s.ReadValue()
	end := int(s.InputOffset())
	return data[end-len(value) : end : end], err
}

// Parse reads one JSON object of any size. It refuses text that two parsers could read differently:
// a repeated field, invalid UTF-8 or a lone surrogate.
func Parse(data []byte) (Object, *findings.Finding) {
	s := scanners.Get().(*scanner)
	defer scanners.Put(s)
	s.reset(data)
	value, err := s.next(data)
	switch {
	case err != nil:
		return nil, Explain(err)
	case value.Kind() != '{':
		return nil, findings.Failf(findings.CodeMalformed, "expected a JSON object, found %s", findings.Clip(data))
	case len(bytes.TrimLeft(data[s.InputOffset():], Whitespace)) > 0:
		return nil, findings.Failf(findings.CodeSyntax, "text follows the JSON object")
	case nestsDeeper(value, MaxDepth):
		return nil, tooDeep()
	}
	return Sorted(value), nil
}

// Whitespace is what JSON allows between tokens.
const Whitespace = " \t\r\n"

var lenient = []jsontext.Options{jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)}

// First returns the value at the front of text, and lets ambiguous JSON through. Explain words its error.
func First(text []byte) (jsontext.Value, error) {
	s := scanners.Get().(*scanner)
	defer scanners.Put(s)
	s.reset(text, lenient...)
	return s.next(text)
}

// TooLarge is the finding that text is too long for a receipt.
func TooLarge() *findings.Finding {
	return findings.Failf(findings.CodeTooLarge, "larger than the limit of 1 MiB for a receipt").
		WithHint("put a hash of large content in the receipt, not the content")
}

// CheckDepth refuses a valid value that would have more than MaxDepth levels if it lay within so many others.
func CheckDepth(value jsontext.Value, within int) *findings.Finding {
	if nestsDeeper(value, MaxDepth-within) {
		return tooDeep()
	}
	return nil
}

func tooDeep() *findings.Finding {
	return findings.Failf(findings.CodeTooDeep, "nested deeper than the limit of %d levels", MaxDepth).
		WithHint("put a hash of deeply nested content in the receipt, not the content")
}

func repeatedField(where string) *findings.Finding {
	return findings.Failf(findings.CodeAmbiguous, "repeated member%s", where).
		WithHint("parsers disagree on which one counts; keep one")
}

// Explain words an error from First. The library exports no values for the causes that
// are matched by text here, so tests pin each of them.
func Explain(err error) *findings.Finding {
	cause := err.Error()
	where := ""
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		cause = syntax.Err.Error()
		if syntax.JSONPointer != "" {
			where = " at " + findings.Clip(syntax.JSONPointer)
		}
	}
	switch {
	case errors.Is(err, jsontext.ErrDuplicateName):
		return repeatedField(where)
	case strings.Contains(cause, "invalid UTF-8"):
		return findings.Failf(findings.CodeAmbiguous, "invalid UTF-8%s", where).WithHint("save the file as UTF-8")
	case strings.Contains(cause, "surrogate"):
		return findings.Failf(findings.CodeAmbiguous, "lone surrogate in a \\u escape%s", where).
			WithHint("the text was cut inside a character")
	case strings.Contains(cause, "exceeded max depth"):
		return tooDeep()
	case errors.Is(err, io.ErrUnexpectedEOF), errors.Is(err, io.EOF):
		return findings.Failf(findings.CodeSyntax, "the JSON is cut short%s", where).
			WithHint("the writer may have stopped midway; get a whole copy")
	}
	return findings.Failf(findings.CodeSyntax, "not valid JSON: %s%s", cause, where)
}

// nestsDeeper reports whether a valid value has more than limit levels.
func nestsDeeper(value jsontext.Value, limit int) bool {
	if !isNested(value) || bytes.Count(value, []byte("{"))+bytes.Count(value, []byte("[")) <= limit {
		return false
	}
	s := scanners.Get().(*scanner)
	defer scanners.Put(s)
	s.reset(value)
	for s.StackDepth() <= limit {
		if _, err := s.ReadToken(); err != nil {
			return false
		}
	}
	return true
}

func isNested(value jsontext.Value) bool { return value[0] == '{' || value[0] == '[' }

// Fields yields the fields of a JSON object, or the nameless items of an array, as they were
// written. Unlike Parse it lets ambiguous JSON through: repeated names are repeated, and a lone
// surrogate in a name becomes U+FFFD. An error, of type *findings.Finding, comes last.
func Fields(value jsontext.Value) iter.Seq2[Field, error] {
	return func(yield func(Field, error) bool) {
		s := scanners.Get().(*scanner)
		defer scanners.Put(s)
		s.reset(value, lenient...)
		if kind := s.PeekKind(); kind != '{' && kind != '[' {
			yield(Field{}, findings.Failf(findings.CodeMalformed, "expected a JSON object or array"))
			return
		}
		opening, err := s.ReadToken()
		isObject := opening.Kind() == '{'
		for err == nil && s.PeekKind() != '}' && s.PeekKind() != ']' {
			var field Field
			if isObject {
				if field.Name, err = s.next(value); err != nil {
					break
				}
				field.Name = unquote(field.Name)
			}
			if field.Value, err = s.next(value); err == nil && !yield(field, nil) {
				return
			}
		}
		if err == nil {
			_, err = s.ReadToken()
		}
		if err != nil {
			yield(Field{}, Explain(err))
		} else if len(bytes.TrimLeft(value[s.InputOffset():], Whitespace)) > 0 {
			yield(Field{}, findings.Failf(findings.CodeSyntax, "text follows the JSON value"))
		}
	}
}

// CheckDistinct refuses a repeated name in an object that did not come from Parse. It sorts the object.
func (o Object) CheckDistinct() *findings.Finding {
	o.SortBy(bytes.Compare)
	for i := 1; i < len(o); i++ {
		if bytes.Equal(o[i-1].Name, o[i].Name) {
			return repeatedField(" " + findings.Clip(o[i].Name))
		}
	}
	return nil
}
