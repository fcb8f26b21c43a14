package receipts

import (
	"bytes"
	"errors"
	"io"
	"iter"
	"strings"
	"sync"

	"github.com/go-json-experiment/json/jsontext"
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
func (s *scanner) next(data []byte) (Value, error) {
	value, err := s.ReadValue()
	end := int(s.InputOffset())
	return data[end-len(value) : end : end], err
}

// ParseObject reads one JSON object. It refuses text that two parsers could read differently:
// a repeated member, invalid UTF-8 or a lone surrogate. Its errors are of type *Finding.
func ParseObject(data []byte) (Object, error) {
	object, finding := parseObject(data)
	if finding != nil {
		return nil, finding
	}
	return object, nil
}

func parseObject(data []byte) (Object, *Finding) {
	if len(data) > MaxSize {
		return nil, tooLarge()
	}
	return parseObjectOfAnySize(data)
}

func parseObjectOfAnySize(data []byte) (Object, *Finding) {
	s := scanners.Get().(*scanner)
	defer scanners.Put(s)
	s.reset(data)
	value, err := s.next(data)
	switch {
	case err != nil:
		return nil, jsonFinding(err)
	case value.Kind() != '{':
		return nil, failf(CodeMalformed, "expected a JSON object, found %s", clip(data))
	case len(bytes.TrimLeft(data[s.InputOffset():], jsonSpace)) > 0:
		return nil, failf(CodeSyntax, "text follows the JSON object")
	case nestsDeeper(value, MaxDepth):
		return nil, tooDeep()
	}
	return objectOf(value), nil
}

const jsonSpace = " \t\r\n"

func tooLarge() *Finding {
	return failf(CodeTooLarge, "larger than the limit of 1 MiB for a receipt").
		WithHint("put a hash of large content in the receipt, not the content")
}

func tooDeep() *Finding {
	return failf(CodeTooDeep, "nested deeper than the limit of %d levels", MaxDepth).
		WithHint("put a hash of deeply nested content in the receipt, not the content")
}

func repeatedMember(where string) *Finding {
	return failf(CodeAmbiguous, "repeated member%s", where).WithHint("parsers disagree on which one counts; keep one")
}

// jsonFinding explains a decoder's error. The library exports no values for the causes that
// are matched by text here, so tests pin each of them.
func jsonFinding(err error) *Finding {
	cause, where := err.Error(), ""
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		cause = syntax.Err.Error()
		if syntax.JSONPointer != "" {
			where = " at " + clip(syntax.JSONPointer)
		}
	}
	switch {
	case errors.Is(err, jsontext.ErrDuplicateName):
		return repeatedMember(where)
	case strings.Contains(cause, "invalid UTF-8"):
		return failf(CodeAmbiguous, "invalid UTF-8%s", where).WithHint("save the file as UTF-8")
	case strings.Contains(cause, "surrogate"):
		return failf(CodeAmbiguous, "lone surrogate in a \\u escape%s", where).WithHint("the text was cut inside a character")
	case strings.Contains(cause, "exceeded max depth"):
		return tooDeep()
	case errors.Is(err, io.ErrUnexpectedEOF), errors.Is(err, io.EOF):
		return failf(CodeSyntax, "the JSON is cut short%s", where).WithHint("the writer may have stopped midway; get a whole copy")
	}
	return failf(CodeSyntax, "not valid JSON: %s%s", cause, where)
}

// nestsDeeper reports whether a valid value has more than limit levels.
func nestsDeeper(value Value, limit int) bool {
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

func isNested(value Value) bool { return value[0] == '{' || value[0] == '[' }

// Members yields the members of a JSON object, or the nameless items of an array, as they were
// written. Unlike ParseObject it has no limit of size, and lets ambiguous JSON through: repeated
// names are repeated, and a lone surrogate in a name becomes U+FFFD. An error, of type *Finding,
// comes last.
func Members(value Value) iter.Seq2[Member, error] {
	return func(yield func(Member, error) bool) {
		s := scanners.Get().(*scanner)
		defer scanners.Put(s)
		s.reset(value, lenient...)
		if kind := s.PeekKind(); kind != '{' && kind != '[' {
			yield(Member{}, failf(CodeMalformed, "expected a JSON object or array"))
			return
		}
		opening, err := s.ReadToken()
		isObject := opening.Kind() == '{'
		for err == nil && s.PeekKind() != '}' && s.PeekKind() != ']' {
			var member Member
			if isObject {
				if member.Name, err = s.next(value); err != nil {
					break
				}
				member.Name = unquote(member.Name)
			}
			if member.Value, err = s.next(value); err == nil && !yield(member, nil) {
				return
			}
		}
		if err == nil {
			_, err = s.ReadToken()
		}
		if err != nil {
			yield(Member{}, jsonFinding(err))
		} else if len(bytes.TrimLeft(value[s.InputOffset():], jsonSpace)) > 0 {
			yield(Member{}, failf(CodeSyntax, "text follows the JSON value"))
		}
	}
}
