package words

import (
	"bufio"
	"encoding/csv"
	"io"
	"strings"
)

// WriteCSV writes rows as a CSV does.
func WriteCSV(w io.Writer, rows [][]string) error {
	out := NewCSV(w)
	for _, row := range rows {
		out.Write(row)
	}
	return out.Flush()
}

// A CSV writes rows as UTF-8 with a byte-order mark, without which Excel misreads it.
type CSV struct {
	buffer *bufio.Writer
	rows   *csv.Writer
}

// NewCSV starts a file.
func NewCSV(w io.Writer) *CSV {
	buffer := bufio.NewWriter(w)
	_, _ = buffer.WriteString("\ufeff") // Flush reports a failure.
	return &CSV{buffer, csv.NewWriter(buffer)}
}

// Write adds a row, of which no cell can be taken for a formula.
func (c *CSV) Write(row []string) {
	cells := make([]string, len(row))
	for i, cell := range row {
		cells[i] = defuse(cell)
	}
	_ = c.rows.Write(cells) // Flush reports a failure.
}

// Flush returns the first failure of any write.
func (c *CSV) Flush() error {
	c.rows.Flush()
	return c.buffer.Flush()
}

// defuse puts an apostrophe before anything that could start a formula: at the start of the cell,
// or where a spreadsheet that splits at semicolons or tabs would start another.
func defuse(cell string) string {
	var text strings.Builder
	atStart := true
	for _, r := range cell {
		if atStart && strings.ContainsRune("=+-@＝＋－＠", r) {
			text.WriteByte('\'')
		}
		text.WriteRune(r)
		atStart = strings.ContainsRune(";\t\r\n", r) || (atStart && (r == ' ' || r == '"'))
	}
	return text.String()
}
