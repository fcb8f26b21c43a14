package reconcile

import (
	"bytes"
	"cmp"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/transform"
)

const (
	delimiters = ",;\t|"
	// headerRoom is how far into a file its header must end.
	headerRoom = 256 << 10
	// maxRowSize stops a quote that is never closed from drawing the whole file into memory.
	maxRowSize = 16 << 20
)

var errRowTooLarge = fmt.Errorf("the row is larger than the limit of %d MiB; a quote may never be closed",
	maxRowSize>>20)

func (r *exportReader) readCSV(name string, text io.Reader) error {
	start, text := peek(text, headerRoom)
	mender := &csvMender{oldMac: !bytes.Contains(start, []byte("\n"))}
	start, text = peek(transform.NewReader(text, mender), headerRoom)
	delimiter, above, found := r.findHeader(start)
	if !found {
		return r.noHeader(start, text)
	}
	bounded := &boundedReader{text, maxRowSize, errRowTooLarge}
	rows := newCSVReader(bounded, delimiter)
	for range above {
		_, _ = rows.Read() // A title need not be CSV.
	}
	var table *tableReader
	for line := above; ; {
		cells, err := rows.Read()
		if err != nil {
			return explainCSV(err, line)
		}
		bounded.room = maxRowSize
		line, _ = rows.FieldPos(0)
		switch {
		case slices.ContainsFunc(cells, func(cell string) bool { return !utf8.ValidString(cell) }):
			err = fmt.Errorf("line %d is %w", line, ErrNotUTF8)
		case table == nil:
			table, err = r.startTable(name, cells)
		default:
			err = table.addRow(line, cells)
		}
		if err != nil {
			return err
		}
	}
}

func newCSVReader(text io.Reader, delimiter rune) *csv.Reader {
	reader := csv.NewReader(text)
	reader.Comma = delimiter
	reader.FieldsPerRecord = -1
	reader.TrimLeadingSpace = delimiter != '\t'
	reader.ReuseRecord = true
	return reader
}

// explainCSV returns nil for the end of the file.
func explainCSV(err error, lastLine int) error {
	if parseError, ok := errors.AsType[*csv.ParseError](err); ok {
		return fmt.Errorf("line %d: %w; a cell with a quote in it must be in quotes, with that quote doubled",
			parseError.StartLine, parseError.Err)
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return fmt.Errorf("after line %d: %w", lastLine, err)
}

// findHeader finds the first row that has the join column. That settles the delimiter too.
func (r *exportReader) findHeader(start []byte) (delimiter rune, rowsAbove int, found bool) {
	widest := 0
	for _, candidate := range delimiters {
		reader := newCSVReader(bytes.NewReader(start), candidate)
		for above := range headerSearch {
			cells, err := reader.Read()
			if err != nil || !r.isHeader(cells) {
				continue
			}
			if len(cells) > widest {
				widest = len(cells)
				delimiter = candidate
				rowsAbove = above
			}
			break
		}
	}
	return delimiter, rowsAbove, widest > 0
}

func (r *exportReader) noHeader(start []byte, text io.Reader) error {
	first, _, _ := bytes.Cut(bytes.TrimSpace(start), []byte("\n"))
	if len(first) == 0 {
		_, err := io.Copy(io.Discard, text)
		return cmp.Or(err, errors.New("the file is empty"))
	}
	if !utf8.Valid(first) || bytes.IndexByte(first, 0) >= 0 {
		return fmt.Errorf("its first line is %w", ErrNotUTF8)
	}
	return fmt.Errorf("no header row has a column %q (the file starts %.100q), so %w", r.on, first, ErrNoJoinField)
}

// A csvMender turns each bare cell ="007", which is not CSV, into the quoted cell "007".
type csvMender struct {
	transform.NopResetter
	// oldMac says that lines end in a carriage return, as Excel for the Mac saves them.
	oldMac bool

	quoted, inCell bool
}

func (m *csvMender) Transform(dst, src []byte, atEOF bool) (written, read int, _ error) {
	if len(src) > 0 && len(src) <= len(dst) && !m.oldMac && bytes.IndexByte(src, '=') < 0 {
		m.quoted = m.quoted != (bytes.Count(src, []byte(`"`))%2 == 1)
		m.inCell = !endsCell(src[len(src)-1])
		return copy(dst, src), len(src), nil
	}
	for ; read < len(src); read++ {
		c := src[read]
		startsFormula := c == '=' && !m.quoted && !m.inCell
		switch {
		case written == len(dst):
			return written, read, transform.ErrShortDst
		case startsFormula && read+1 == len(src) && !atEOF:
			return written, read, transform.ErrShortSrc
		case startsFormula && bytes.HasPrefix(src[read:], []byte(`="`)):
			continue
		case c == '\r' && m.oldMac:
			c = '\n'
		case c == '"':
			m.quoted = !m.quoted
		}
		m.inCell = !endsCell(c)
		dst[written] = c
		written++
	}
	return written, read, nil
}

func endsCell(c byte) bool { return strings.IndexByte(delimiters+"\n", c) >= 0 }
