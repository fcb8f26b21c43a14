package reconcile

import (
	"bufio"
	"bytes"
	"cmp"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"rlog/receipts/findings"
)

// maxExportSize bounds each export, and with it the temporary file that its rows go to.
const maxExportSize = 1 << 30

var errExportTooLarge = fmt.Errorf("larger than the limit of %d GiB; reconcile a shorter period at a time",
	maxExportSize>>30)

// An exportReader takes the files of a side that is a plain export.
type exportReader struct {
	side    *side
	on      string
	options Options
	report  *Report
	// onlyKey, if set, is the one value of the join field that the conditions ask for.
	onlyKey string
}

func newExportReader(s *side, options Options, report *Report) *exportReader {
	r := &exportReader{side: s, on: options.On.of(s.hand), options: options, report: report}
	for _, condition := range options.Where {
		if slices.Contains(options.On[:], condition.Field) {
			r.onlyKey = tidy(condition.Value)
		}
	}
	return r
}

const (
	gzipMagic     = "\x1f\x8b"
	zipMagic      = "PK\x03\x04"
	compoundMagic = "\xd0\xcf\x11\xe0"
)

func (r *exportReader) read(name string, file io.Reader) error {
	content, err := decompress(bufio.NewReaderSize(file, 64<<10))
	if err != nil {
		return err
	}
	start, content := peek(&boundedReader{content, maxExportSize, errExportTooLarge}, len(zipMagic))
	switch string(start) {
	case zipMagic:
		return r.readWorkbook(name, content)
	case compoundMagic:
		return errors.New("this is an old .xls workbook, or one with a password; save it as .xlsx, with none")
	}
	text, err := decodeText(content, r.options.Encoding.of(r.side.hand))
	if err != nil {
		return err
	}
	first, text := firstByte(text)
	if first == '{' || first == '[' {
		return r.readJSON(name, text)
	}
	return r.readCSV(name, text)
}

// decompress returns the content of a gzip stream, or any other stream as it is.
func decompress(file io.Reader) (io.Reader, error) {
	start, file := peek(file, len(gzipMagic))
	if string(start) == gzipMagic {
		return gzip.NewReader(file)
	}
	return file, nil
}

// decodeText returns text as UTF-8. A byte-order mark outranks the encoding that was named.
func decodeText(text io.Reader, name string) (io.Reader, error) {
	named, err := findEncoding(name)
	if err != nil {
		return nil, err
	}
	return transform.NewReader(text, unicode.BOMOverride(named.NewDecoder())), nil
}

func findEncoding(name string) (encoding.Encoding, error) {
	if name == "" {
		return encoding.Nop, nil
	}
	for _, label := range []string{name, "windows-" + name} {
		found, err := htmlindex.Get(label)
		if found == unicode.UTF8 { // Its decoder would hide bad bytes.
			return encoding.Nop, nil
		}
		if err == nil {
			return found, nil
		}
	}
	return nil, fmt.Errorf("%q is not an encoding that rlog knows, such as windows-1252, shift_jis or utf-16le", name)
}

// peek returns the start of a stream, and a reader of all of it. If the stream ends or fails within that
// start, the reader does so in the same place, without reading it again.
func peek(stream io.Reader, size int) ([]byte, io.Reader) {
	start, err := io.ReadAll(io.LimitReader(stream, int64(size)))
	if err != nil || len(start) < size {
		stream = &boundedReader{room: -1, beyond: cmp.Or(err, io.EOF)}
	}
	return start, io.MultiReader(bytes.NewReader(start), stream)
}

// firstByte is peek for the first byte of text that is not white space, or 0.
func firstByte(text io.Reader) (byte, io.Reader) {
	start, text := peek(text, 4<<10)
	start = bytes.TrimSpace(start)
	if len(start) == 0 {
		return 0, text
	}
	return start[0], text
}

// A boundedReader fails once more has been read than there is room for.
type boundedReader struct {
	io.Reader
	room   int
	beyond error
}

func (b *boundedReader) Read(p []byte) (int, error) {
	if b.room < 0 {
		return 0, b.beyond
	}
	n, err := b.Reader.Read(p)
	b.room -= n
	if b.room < 0 {
		return n, b.beyond
	}
	return n, err
}

// add takes one record. One with no value to join on could hide an action.
func (r *exportReader) add(t *table, place findings.Place, record values, cells ...string) error {
	key, found := record.get(r.on)
	if !found {
		r.reportKeyless(place, record)
		return nil
	}
	if isRounded(key.text) {
		r.lose(findings.Newf(findings.Unproven, codeNoKey, "its %s has been rounded to %s, so it cannot be matched",
			r.on, key.text).At(place).WithHint(exportAsText))
		return nil
	}
	if r.onlyKey != "" && key.text != r.onlyKey {
		r.side.Skipped++
		return nil
	}
	return r.side.rows.add(t, place, key.text, cells...)
}

// lose reports a record that cannot be matched. It may be one that the side seems to lack.
func (r *exportReader) lose(finding *findings.Finding) {
	r.side.unplaced++
	r.report.find(finding)
}

func (r *exportReader) reportKeyless(place findings.Place, record values) {
	written, _ := record.get(r.options.Period.Column.of(r.side.hand))
	when, dated := timeSpan(written.text, []Convention{DayFirst, MonthFirst})
	if dated && !r.options.Period.widened().overlaps(when) {
		r.side.Skipped++
		return
	}
	r.lose(findings.Newf(findings.Unproven, codeNoKey, "this record has no %s, so it cannot be matched", r.on).
		At(place).WithHint("fill it in, or remove the record if it is a total or a note"))
}

// headerSearch is how many rows, such as a title, may stand above the header.
const headerSearch = 50

func (r *exportReader) isHeader(cells []string) bool {
	return slices.ContainsFunc(cells, func(cell string) bool { return fold(cell) == fold(r.on) })
}

// A tableReader takes the rows below a header.
type tableReader struct {
	*exportReader
	header []string
	row    row
}

func (r *exportReader) startTable(name string, header []string) (*tableReader, error) {
	t := r.side.rows.newTable(name)
	t.columns = map[string]int{}
	t.width = len(header)
	for i, column := range header {
		column = strings.TrimSpace(column)
		if fold(column) == "" {
			continue
		}
		r.side.noteField(column)
		if _, repeated := t.columns[fold(column)]; repeated {
			r.side.repeated[fold(column)] = true
			i = ambiguousColumn
		}
		t.columns[fold(column)] = i
	}
	t.columns[r.on] = t.columns[fold(r.on)] // That spares each row the folding.
	if t.columns[r.on] == ambiguousColumn {
		return nil, fmt.Errorf("two columns are named %q; rename one", r.on)
	}
	return &tableReader{r, slices.Clone(header), row{table: t}}, nil
}

func isBlank(cells []string) bool {
	return !slices.ContainsFunc(cells, func(cell string) bool { return strings.TrimSpace(cell) != "" })
}

func (r *tableReader) addRow(line int, cells []string) error {
	if isBlank(cells) || slices.Equal(cells, r.header) {
		return nil
	}
	place := findings.Place{File: r.row.name, Line: line}
	if len(cells) > len(r.header) && !isBlank(cells[len(r.header):]) {
		r.lose(findings.Newf(findings.CannotRun, codeBadRow,
			"the row has %d cells, and the header %d", len(cells), len(r.header)).
			At(place).WithHint("put cells that hold the delimiter in quotes"))
		return nil
	}
	r.row.cells = cells
	return r.add(r.row.table, place, &r.row, cells...)
}
