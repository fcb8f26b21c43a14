package audit

import (
	"bytes"
	"errors"
	"io"

	"github.com/go-json-experiment/json/jsontext"

	"rlog/proofs"
	"rlog/receipts"
)

// A lastLine follows the reading of one source after another, to tell a line that is still being
// written from one that is broken.
type lastLine struct {
	io.ReadCloser
	// before counts the lines that have ended, and text is what follows them.
	before int
	text   []byte
	atEnd  bool
}

// follow returns the same sources, read through l.
func (l *lastLine) follow(sources []proofs.Source) []proofs.Source {
	followed := make([]proofs.Source, len(sources))
	for i, source := range sources {
		followed[i] = proofs.Source{Name: source.Name, Open: func() (io.ReadCloser, error) {
			file, err := source.Open()
			*l = lastLine{ReadCloser: file, text: l.text[:0]}
			return l, err
		}}
	}
	return followed
}

// Read never goes on after the end, so that a file which grows is seen as it was at one time.
func (l *lastLine) Read(p []byte) (int, error) {
	if l.atEnd {
		return 0, io.EOF
	}
	n, err := l.ReadCloser.Read(p)
	l.atEnd = errors.Is(err, io.EOF)
	rest := p[:n]
	if newline := bytes.LastIndexByte(rest, '\n'); newline >= 0 {
		l.before += bytes.Count(rest, []byte("\n"))
		l.text = l.text[:0]
		rest = rest[newline+1:]
	}
	if len(l.text) <= receipts.MaxSize {
		l.text = append(l.text, rest...)
	}
	return n, err
}

// isUnfinished reports whether the item that was just read is the start of an object, on a last
// line with no end.
func (l *lastLine) isUnfinished(item receipts.Item) bool {
	if item.Finding == nil || item.Finding.Code != receipts.CodeSyntax || !l.atEnd || item.Line != l.before+1 {
		return false
	}
	err := jsontext.NewDecoder(bytes.NewReader(l.text)).SkipValue()
	return bytes.HasPrefix(l.text, []byte("{")) && errors.Is(err, io.ErrUnexpectedEOF)
}
