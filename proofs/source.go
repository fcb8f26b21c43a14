package proofs

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"io/fs"
	"iter"

	"rlog/internal/textfile"

	"github.com/go-json-experiment/json/jsontext"

	"rlog/receipts"
	"rlog/receipts/findings"
)

// A Source is one input: receipts, or a document of rlog's own.
type Source struct {
	Name string
	Open func() (io.ReadCloser, error)
	// Reading says how its receipts are read.
	Reading receipts.ReadOptions
}

// BytesSource returns a Source for text in memory.
func BytesSource(name string, text []byte) Source {
	return Source{Name: name, Open: func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(text)), nil }}
}

// A Document is a source that is not plain receipts.
type Document struct {
	findings.Place
	Kind Kind
	Text []byte
}

// sniffSize is how far into a source its kind must show.
const sniffSize = 64 << 10

// Items streams the receipts in sources, and hands each document to take as it comes by.
// If take is nil, a document is a finding. Of a disclosure it streams the receipts alone.
func Items(sources []Source, take func(Document)) iter.Seq[receipts.Item] {
	return sourceReader{take: take}.items(sources)
}

type sourceReader struct {
	take             func(Document)
	takesDisclosures bool
	raw, text        *bufio.Reader // before and after decoding
}

func (r sourceReader) items(sources []Source) iter.Seq[receipts.Item] {
	return func(yield func(receipts.Item) bool) {
		r.raw = bufio.NewReaderSize(nil, sniffSize)
		r.text = bufio.NewReaderSize(nil, sniffSize)
		for _, source := range sources {
			if !r.read(source, yield) {
				return
			}
		}
	}
}

const gzipMagic = "\x1f\x8b"

// decompress returns the content of a gzip stream, or any other stream as it is.
func decompress(buffered *bufio.Reader) (io.Reader, error) {
	if start, _ := buffered.Peek(len(gzipMagic)); string(start) == gzipMagic { // A reading error comes again.
		return gzip.NewReader(buffered)
	}
	return buffered, nil
}

// UnpackedSize returns how many bytes are read of a source that holds text, which may be compressed. It stops
// counting at most.
func UnpackedSize(text []byte, most int64) int64 {
	content, err := decompress(bufio.NewReader(bytes.NewReader(text)))
	if err != nil {
		return 0
	}
	size, _ := io.CopyN(io.Discard, content, most) // Reading it for good ends with the same error.
	return size
}

func (r sourceReader) read(source Source, yield func(receipts.Item) bool) bool {
	place := findings.Place{File: source.Name}
	cannotRun := func(code findings.Code, format string, args ...any) bool {
		return yield(
			receipts.Item{Place: place, Finding: findings.Newf(findings.CannotRun, code, format, args...).At(place)},
		)
	}
	file, err := source.Open()
	if err != nil {
		if pathError, ok := errors.AsType[*fs.PathError](err); ok {
			err = pathError.Err
		}
		return cannotRun(findings.CodeUnreadable, "cannot be opened: %v", err)
	}
	defer file.Close()
	r.raw.Reset(file)
	content, err := decompress(r.raw)
	if err != nil {
		return cannotRun(findings.CodeUnreadable, "cannot be decompressed: %v", err)
	}
	r.text.Reset(receipts.DecodeText(content))
	kind, isDocument := Sniff(peekStart(r.text, source.Reading.Live))
	if !isDocument {
		for item := range source.Reading.Read(source.Name, r.text) {
			if !yield(item) {
				return false
			}
		}
		return true
	}
	onlyReceipts := kind == KindDisclosure && !r.takesDisclosures
	if r.take == nil && !onlyReceipts {
		return cannotRun(findings.CodeUnsupportedShape, "this is %s, not receipts; rlog verify reads it", kind)
	}
	text, err := io.ReadAll(io.LimitReader(r.text, MaxFileSize+1))
	switch {
	case err != nil:
		return cannotRun(findings.CodeUnreadable, "cannot be read to its end: %v", err)
	case len(text) > MaxFileSize:
		return cannotRun(findings.CodeTooLarge, "larger than the limit of %d MiB for %s", MaxFileSize>>20, kind)
	case onlyReceipts:
		return yieldDisclosed(place, text, yield)
	case kind == KindTLogProof, kind == KindCheckpoint:
		text = textfile.PlainText(text)
	}
	r.take(Document{place, kind, text})
	return true
}

// peekStart returns as much of text as shows its kind. Of live text it waits only for the first
// value. A reading error comes again with the next read.
func peekStart(text *bufio.Reader, live bool) []byte {
	for live {
		if _, err := text.Peek(text.Buffered() + 1); err != nil {
			break
		}
		start, _ := text.Peek(text.Buffered())
		_, err := jsontext.NewDecoder(bytes.NewBuffer(start)).ReadValue()
		if !errors.Is(err, io.ErrUnexpectedEOF) && !errors.Is(err, io.EOF) {
			return start
		}
	}
	start, _ := text.Peek(sniffSize)
	return start
}

func yieldDisclosed(place findings.Place, disclosure []byte, yield func(receipts.Item) bool) bool {
	file, err := ParseDisclosure(disclosure)
	if err != nil {
		return yield(receipts.Item{Place: place, Finding: findings.From(err).At(place)})
	}
	for item := range file.Items(place.File) {
		if !yield(item.Beside("the values opened in a disclosure: rlog verify checks them")) {
			return false
		}
	}
	return true
}
