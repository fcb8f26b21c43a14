package reconcile

import (
	"bytes"
	"cmp"
	"context"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"golang.org/x/sync/errgroup"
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
	header, err := rows.Read()
	if err != nil {
		return explainCSV(err, above)
	}
	line, _ := rows.FieldPos(0)
	if err := checkUTF8(line, header); err != nil {
		return err
	}
	table, err := r.startTable(name, header)
	if err != nil {
		return err
	}
	// One batch is stored while the next is parsed.
	storing, failed := errgroup.WithContext(context.Background())
	storing.SetLimit(1)
	var batches [2]csvBatch
	for turn := 0; err == nil && failed.Err() == nil; turn++ {
		batch := &batches[turn%len(batches)]
		line, err = batch.fill(rows, bounded, line)
		storing.Go(func() error { return batch.addTo(table) })
	}
	return cmp.Or(storing.Wait(), explainCSV(err, line))
}

// A csvBatch is some rows, with the lines on which they start.
type csvBatch struct {
	// cells holds those of all the rows, and ends where each row's stop.
	cells       []string
	ends, lines []int
}

const csvBatchSize = 128 << 10

// fill replaces the batch's rows with the next ones. It returns the line of the last, and why there are no more.
func (b *csvBatch) fill(rows *csv.Reader, bounded *boundedReader, line int) (int, error) {
	*b = csvBatch{b.cells[:0], b.ends[:0], b.lines[:0]}
	start := rows.InputOffset()
	for rows.InputOffset()-start < csvBatchSize {
		bounded.room = maxRowSize
		cells, err := rows.Read()
		if err != nil {
			return line, err
		}
		line, _ = rows.FieldPos(0)
		b.cells = append(b.cells, cells...)
		b.ends = append(b.ends, len(b.cells))
		b.lines = append(b.lines, line)
	}
	return line, nil
}

func (b *csvBatch) addTo(table *tableReader) error {
	start := 0
	for i, end := range b.ends {
		cells := b.cells[start:end]
		start = end
		if err := checkUTF8(b.lines[i], cells); err != nil {
			return err
		}
		if err := table.addRow(b.lines[i], cells); err != nil {
			return err
		}
	}
	return nil
}

func checkUTF8(line int, cells []string) error {
	for _, cell := range cells {
		if !utf8.ValidString(cell) {
			return fmt.Errorf("line %d is %w", line, ErrNotUTF8)
		}
	}
	return nil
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
