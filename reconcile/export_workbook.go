package reconcile

import (
	"fmt"
	"io"
	"iter"
	"slices"
	"strings"

	"rlog/reconcile/internal/workbook"
)

func (r *exportReader) readWorkbook(name string, content io.Reader) error {
	book, err := workbook.Open(content)
	if err != nil {
		return err
	}
	defer book.Close()
	sheets, err := r.chooseSheets(book)
	if err != nil {
		return err
	}
	for _, sheet := range sheets {
		if err := r.readSheet(name+"["+sheet+"]", book.Rows(sheet)); err != nil {
			return fmt.Errorf("sheet %q: %w", sheet, err)
		}
	}
	return nil
}

// chooseSheets returns those that the options name, or else the only one that has the join column.
func (r *exportReader) chooseSheets(book *workbook.Book) ([]string, error) {
	var usable, named []string
	for _, sheet := range book.Sheets() {
		found, err := r.hasHeader(book.Rows(sheet))
		if err != nil {
			return nil, fmt.Errorf("sheet %q: %w", sheet, err)
		}
		isNamed := slices.ContainsFunc(r.options.Sheets, func(name string) bool { return fold(name) == fold(sheet) })
		if found {
			usable = append(usable, sheet)
		}
		if found && isNamed {
			named = append(named, sheet)
			r.report.sheetsRead[fold(sheet)] = true
		}
	}
	switch {
	case len(usable) == 0:
		return nil, fmt.Errorf("none of its sheets (%s) has a header row with a column %q, so %w",
			strings.Join(book.Sheets(), ", "), r.on, ErrNoJoinField)
	case len(named) > 0:
		return named, nil
	case len(usable) > 1:
		return nil, fmt.Errorf("%w: %s", ErrSeveralSheets, strings.Join(usable, ", "))
	}
	return usable, nil
}

func (r *exportReader) hasHeader(rows iter.Seq2[workbook.Row, error]) (bool, error) {
	for row, err := range rows {
		if err != nil || row.Number > headerSearch {
			return false, err
		}
		if r.isHeader(row.Cells) {
			return true, nil
		}
	}
	return false, nil
}

func (r *exportReader) readSheet(name string, rows iter.Seq2[workbook.Row, error]) error {
	var table *tableReader
	for row, err := range rows {
		switch {
		case err != nil:
		case table != nil:
			// A cell beside the table is a note: no delimiter can have strayed.
			err = table.addRow(row.Number, row.Cells[:min(len(row.Cells), len(table.header))])
		case r.isHeader(row.Cells):
			table, err = r.startTable(name, row.Cells)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
