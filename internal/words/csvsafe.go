package words

import (
	"encoding/csv"
	"io"
	"strings"
)

// WriteCSV writes rows as UTF-8 with a byte-order mark, without which Excel misreads it.
func WriteCSV(w io.Writer, rows [][]string) error {
	if _, err := io.WriteString(w, "\ufeff"); err != nil {
		return err
	}
	out := csv.NewWriter(w)
	for _, row := range rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			cells[i] = defuse(cell)
		}
		if err := out.Write(cells); err != nil {
			return err
		}
	}
	out.Flush()
	return out.Error()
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
