package reconcile

import (
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"rlog/receipts"
	"rlog/receipts/findings"
)

func (s *side) readExport(name string, text []byte, on string, report *Report) error {
	if bytes.HasPrefix(text, []byte("PK\x03\x04")) {
		return errors.New(`this is a workbook or an archive; save the sheet as "CSV UTF-8"`)
	}
	if !utf8.Valid(text) {
		line := 1 + slices.IndexFunc(bytes.Split(text, []byte("\n")),
			func(line []byte) bool { return !utf8.Valid(line) })
		return fmt.Errorf(`line %d is not UTF-8; save the file as "CSV UTF-8" or as UTF-8 text`, line)
	}
	switch start := bytes.TrimSpace(text); {
	case len(start) == 0:
		return errors.New("the file is empty")
	case start[0] == '{', start[0] == '[':
		return s.readJSON(name, text, on, report)
	}
	return s.readCSV(name, text, on, report)
}

// addRow takes one record of an export. One with no value to join on could hide an action.
func (s *side) addRow(place findings.Place, row values, on string, report *Report) {
	if key, found := row.get(on); found {
		s.records = append(s.records, record{place, key.text, row})
		return
	}
	report.find(findings.Newf(findings.Unproven, codeNoKey, "this record has no %s, so it cannot be matched", on).
		At(place).WithHint("fill it in, or remove the record if it is a total or a note"))
}

func (s *side) readJSON(name string, text []byte, on string, report *Report) error {
	names := map[string]bool{}
	before := len(s.records)
	broken := len(report.Findings)
	for item := range receipts.ReadBytes(name, unwrap(text, on)) {
		if item.Finding != nil && item.Finding.Code == findings.CodeEmpty {
			continue // A table with no rows.
		}
		fields, err := receipts.ParseObject(item.JSON)
		if item.Finding != nil {
			report.find(item.Finding)
		} else if err != nil {
			report.find(findings.From(err).At(item.Place))
		} else {
			s.noteFields(fields, names)
			s.addRow(item.Place, object{fields, true}, on, report)
		}
	}
	if len(s.records) == before && len(report.Findings) > broken && len(names) > 0 {
		return fmt.Errorf("it holds no receipts, and no object with the field %q, so %w", on, ErrNoJoinField)
	}
	return nil
}

// unwrap blanks out all but the rows of an export such as {"bookings": [...]}, keeping line numbers.
func unwrap(text []byte, on string) []byte {
	decoder := jsontext.NewDecoder(bytes.NewBuffer(text))
	if token, _ := decoder.ReadToken(); token.Kind() != '{' {
		return text
	}
	var arrays [][2]int
	for decoder.PeekKind() == '"' {
		if name, _ := decoder.ReadToken(); fold(name.String()) == fold(on) || strings.HasPrefix(on, name.String()+".") {
			return text
		}
		field, err := decoder.ReadValue()
		if err != nil {
			return text
		}
		end := int(decoder.InputOffset())
		if field.Kind() == '[' && bytes.ContainsAny(bytes.TrimSpace(field[1:])[:1], "{]") {
			arrays = append(arrays, [2]int{end - len(field), end})
		}
	}
	if len(arrays) != 1 || len(bytes.Trim(text[decoder.InputOffset():], " \t\r\n}")) > 0 {
		return text
	}
	lines := bytes.Repeat([]byte("\n"), bytes.Count(text[:arrays[0][0]], []byte("\n")))
	return append(lines, text[arrays[0][0]:arrays[0][1]]...)
}

// A table is a CSV file whose header has been found.
type table struct {
	*csv.Reader
	header  []string
	columns map[string]int // by folded name; ambiguousColumn if several share it
}

const ambiguousColumn = -1

type row struct {
	*table
	cells []string
}

func (r row) get(field string) (value, bool) {
	column, found := r.columns[fold(field)]
	if !found || column < 0 || column >= len(r.cells) {
		return value{}, false
	}
	text := tidy(r.cells[column])
	// Exports write ="007" so that a spreadsheet keeps the zeros.
	if len(text) >= 3 && strings.HasPrefix(text, `="`) && strings.HasSuffix(text, `"`) {
		text = text[2 : len(text)-1]
	}
	return value{text: text}, text != ""
}

const delimiters = ",;\t|"

// unwrapFormulas turns each bare cell ="007", which is not CSV, into the quoted cell "007".
func unwrapFormulas(text []byte) []byte {
	if !bytes.Contains(text, []byte(`="`)) {
		return text
	}
	plain := make([]byte, 0, len(text))
	quoted := false
	for i, c := range text {
		startsCell := !quoted && (i == 0 || strings.IndexByte(delimiters+"\n", text[i-1]) >= 0)
		if startsCell && bytes.HasPrefix(text[i:], []byte(`="`)) {
			continue
		}
		if c == '"' {
			quoted = !quoted
		}
		plain = append(plain, c)
	}
	return plain
}

// headerSearch is how many rows, such as a title, may stand above the header.
const headerSearch = 50

// findHeader finds the first row that has a cell named on. That settles the delimiter too.
func findHeader(text []byte, on string) (*table, error) {
	var best *table
	for _, delimiter := range delimiters {
		reader := csv.NewReader(bytes.NewReader(text))
		reader.Comma = delimiter
		reader.FieldsPerRecord = -1
		reader.TrimLeadingSpace = delimiter != '\t'
		for range headerSearch {
			cells, err := reader.Read()
			if errors.Is(err, io.EOF) {
				break
			}
			if slices.ContainsFunc(cells, func(cell string) bool { return fold(cell) == fold(on) }) {
				if best == nil || len(cells) > len(best.header) {
					best = &table{Reader: reader, header: cells}
				}
				break
			}
		}
	}
	if best == nil {
		first, _, _ := bytes.Cut(bytes.TrimSpace(text), []byte("\n"))
		return nil, fmt.Errorf("no header row has a column %q (the file starts %.100q), so %w",
			on, first, ErrNoJoinField)
	}
	best.columns = map[string]int{}
	for i, name := range best.header {
		if _, repeated := best.columns[fold(name)]; repeated {
			i = ambiguousColumn
		}
		best.columns[fold(name)] = i
	}
	return best, nil
}

func (s *side) readCSV(name string, text []byte, on string, report *Report) error {
	if !bytes.Contains(text, []byte("\n")) { // As Excel for the Mac saves it.
		text = bytes.ReplaceAll(text, []byte("\r"), []byte("\n"))
	}
	t, err := findHeader(unwrapFormulas(text), on)
	if err != nil {
		return err
	}
	for _, column := range t.header {
		column = strings.TrimSpace(column)
		if column == "" {
			continue
		}
		s.noteField(column)
		if t.columns[fold(column)] == ambiguousColumn {
			s.repeated[fold(column)] = true
		}
	}
	if s.repeated[fold(on)] {
		return fmt.Errorf("two columns are named %q; rename one", on)
	}
	isBlank := func(cells []string) bool { return strings.TrimSpace(strings.Join(cells, "")) == "" }
	for {
		cells, err := t.Read()
		if parseError, ok := errors.AsType[*csv.ParseError](err); ok {
			return fmt.Errorf("line %d: %w; a cell with a quote in it must be in quotes, with that quote doubled",
				parseError.StartLine, parseError.Err)
		}
		if err != nil {
			return nil
		}
		line, _ := t.FieldPos(0)
		switch place := (findings.Place{File: name, Line: line}); {
		case isBlank(cells), slices.Equal(cells, t.header):
		case len(cells) > len(t.header) && !isBlank(cells[len(t.header):]):
			report.find(findings.Newf(findings.CannotRun, codeBadRow,
				"the row has %d cells, and the header %d", len(cells), len(t.header)).
				At(place).WithHint("put cells that hold the delimiter in quotes"))
		default:
			s.addRow(place, row{t, cells}, on, report)
		}
	}
}
