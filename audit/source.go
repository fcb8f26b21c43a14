package audit

import (
	"bytes"
	"errors"
	"io"

	"github.com/go-json-experiment/json/jsontext"

	"rlog/proofs"
	"rlog/receipts"
	"rlog/receipts/findings"
	"rlog/receipts/rawjson"
)

// A watchedSource follows the reading of one source after another, to tell broken text from a line
// that is still being written, and from a source that could not be read.
type watchedSource struct {
	io.ReadCloser
	// before counts the lines that have ended, and text is what follows them.
	before int
	text   []byte
	atEnd  bool
	// failed says that the source itself could not be opened or read, whatever it holds.
	failed bool
}

// follow returns the same sources, read through w.
func (w *watchedSource) follow(sources []proofs.Source) []proofs.Source {
	followed := make([]proofs.Source, len(sources))
	for i, source := range sources {
		followed[i] = proofs.Source{Name: source.Name, Open: func() (io.ReadCloser, error) {
			file, err := source.Open()
			*w = watchedSource{ReadCloser: file, text: w.text[:0], failed: err != nil}
			return w, err
		}}
	}
	return followed
}

// Read never goes on after the end, so that a file which grows is seen as it was at one time.
func (w *watchedSource) Read(p []byte) (int, error) {
	if w.atEnd {
		return 0, io.EOF
	}
	n, err := w.ReadCloser.Read(p)
	w.atEnd = errors.Is(err, io.EOF)
	w.failed = w.failed || (err != nil && !w.atEnd)
	rest := p[:n]
	if newline := bytes.LastIndexByte(rest, '\n'); newline >= 0 {
		w.before += bytes.Count(rest, []byte("\n"))
		w.text = w.text[:0]
		rest = rest[newline+1:]
	}
	if len(w.text) <= rawjson.MaxSize {
		w.text = append(w.text, rest...)
	}
	return n, err
}

// isUnfinished reports whether the item that was just read is the start of an object, on a last
// line with no end.
func (w *watchedSource) isUnfinished(item receipts.Item) bool {
	if item.Finding == nil || item.Finding.Code != findings.CodeSyntax || !w.atEnd || item.Line != w.before+1 {
		return false
	}
	err := jsontext.NewDecoder(bytes.NewReader(w.text)).SkipValue()
	return bytes.HasPrefix(w.text, []byte("{")) && errors.Is(err, io.ErrUnexpectedEOF)
}
