package reconcile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"iter"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"rlog/receipts"
	"rlog/receipts/findings"
	"rlog/receipts/rawjson"
)

func (r *exportReader) readJSON(name string, text io.Reader) error {
	start, text := peek(text, rawjson.MaxSize+1)
	items := receipts.Read(name, text)
	if isWrapped(start, r.on) {
		items = wrappedRows(name, text)
	}
	t := r.side.rows.newTable(name)
	names := map[string]bool{}
	keyed := false
	for item := range items {
		if item.Finding != nil && item.Finding.Code == findings.CodeEmpty { // A table may have no rows.
			continue
		}
		if item.Finding != nil {
			return explainJSON(item.Finding, item.Finding.Line)
		}
		fields, err := receipts.ParseObject(item.JSON)
		if err != nil {
			return explainJSON(findings.From(err), item.Line)
		}
		r.side.noteFields(fields, names)
		record := object{fields, true}
		if !keyed {
			_, keyed = record.get(r.on)
		}
		if err := r.add(t, item.Place, record, string(item.JSON)); err != nil {
			return err
		}
	}
	if !keyed && len(names) > 0 {
		return fmt.Errorf("it holds no receipts, and no object with the field %q, so %w", r.on, ErrNoJoinField)
	}
	return nil
}

// explainJSON words a fault that ends the reading: the rows that it hides must not be held against the export.
func explainJSON(fault *findings.Finding, line int) error {
	cause := fault.Message
	if fault.Code == findings.CodeTooLarge {
		cause = fmt.Sprintf("the row is larger than the limit of %d MiB", rawjson.MaxSize>>20)
	}
	if line == 0 {
		return errors.New(cause)
	}
	return fmt.Errorf("line %d: %s", line, cause)
}

// isWrapped reports whether text that starts like this is an object around rows, such as {"bookings": [...]}.
// An object that is too large for a record must be one.
func isWrapped(start []byte, on string) bool {
	decoder := jsontext.NewDecoder(bytes.NewBuffer(start))
	if token, _ := decoder.ReadToken(); token.Kind() != '{' {
		return false
	}
	arrays := 0
	for decoder.PeekKind() == '"' {
		name, _ := decoder.ReadToken()
		if fold(name.String()) == fold(on) || strings.HasPrefix(on, name.String()+".") {
			return false
		}
		field, err := decoder.ReadValue()
		if err != nil {
			return errors.Is(err, io.ErrUnexpectedEOF) && len(start) > rawjson.MaxSize
		}
		if field.Kind() == '[' && bytes.ContainsAny(bytes.TrimSpace(field[1:])[:1], "{]") {
			arrays++
		}
	}
	return arrays > 0 && len(bytes.Trim(start[decoder.InputOffset():], rawjson.Whitespace+"}")) == 0
}

// wrappedRows yields the objects in the one array of them that an object has.
func wrappedRows(name string, text io.Reader) iter.Seq[receipts.Item] {
	return func(yield func(receipts.Item) bool) {
		w := &wrapper{place: findings.Place{File: name, Line: 1}, yield: yield}
		w.bounded = &boundedReader{io.TeeReader(text, &w.uncounted), maxRowSize, errRowTooLarge}
		// Each row is parsed strictly later, which names its place.
		w.decoder = jsontext.NewDecoder(w.bounded, jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
		err := w.readMembers()
		if err != nil && !w.stopped {
			yield(receipts.Item{Finding: findings.From(fmt.Errorf("after line %d: %w", w.place.Line, err))})
		}
	}
}

// A wrapper reads an object around rows.
type wrapper struct {
	decoder *jsontext.Decoder
	bounded *boundedReader
	place   findings.Place
	// uncounted holds the text from the offset counted on, whose lines place does not have yet.
	uncounted bytes.Buffer
	counted   int

	yield   func(receipts.Item) bool
	stopped bool
}

func (w *wrapper) readMembers() error {
	_, err := w.decoder.ReadToken()
	for err == nil && w.decoder.PeekKind() == '"' {
		_ = w.decoder.SkipValue() // A fault comes again with the value.
		if w.decoder.PeekKind() == '[' {
			err = w.readArray()
		} else {
			err = w.decoder.SkipValue()
		}
	}
	if err != nil {
		return err
	}
	if _, err := w.decoder.ReadToken(); err != nil {
		return err
	}
	if _, err := w.decoder.ReadToken(); !errors.Is(err, io.EOF) {
		return errors.New("more text follows the object that holds the rows")
	}
	return nil
}

func (w *wrapper) readArray() error {
	_, _ = w.decoder.ReadToken() // It has been seen.
	holdsRows := w.decoder.PeekKind() == '{'
	if holdsRows && w.place.Item > 0 {
		return errors.New("a second array of objects starts; export only the rows")
	}
	for w.decoder.PeekKind() != ']' {
		row, err := w.decoder.ReadValue()
		if err != nil {
			return err
		}
		w.bounded.room = maxRowSize
		start := int(w.decoder.InputOffset()) - len(row)
		w.place.Line += bytes.Count(w.uncounted.Next(start-w.counted), []byte("\n"))
		w.counted = start
		if !holdsRows {
			continue
		}
		w.place.Item++
		w.stopped = !w.yield(receipts.Item{Place: w.place, JSON: row})
		if w.stopped {
			return io.EOF
		}
	}
	_, err := w.decoder.ReadToken()
	return err
}
