// Package workbook reads the sheets of an .xlsx file as text that depends on no locale. A number has all
// its digits, whatever its cell shows, and a date is written as in ISO 8601.
package workbook

import (
	"errors"
	"fmt"
	"io"
	"iter"
	"regexp"
	"strings"

	"github.com/xuri/excelize/v2"
	"golang.org/x/text/currency"
)

// The library searches the sheets for each sheet, and the formats for each cell.
const (
	maxSheets  = 1000
	maxFormats = 1000
)

// A Book is an open workbook.
type Book struct{ file *excelize.File }

// Open reads a workbook.
func Open(content io.Reader) (*Book, error) {
	book := new(Book)
	if err := book.open(content); err != nil {
		book.Close()
		return nil, fmt.Errorf(`cannot be read as an .xlsx workbook: %w; save the sheet as "CSV UTF-8"`, err)
	}
	return book, nil
}

func (b *Book) open(content io.Reader) (err error) {
	defer survive(&err)
	vetted, err := vet(content)
	if err != nil {
		return err
	}
	b.file, err = excelize.OpenReader(vetted)
	if err != nil {
		return err
	}
	if len(b.Sheets()) == 0 {
		return errors.New("it has no sheets")
	}
	if len(b.Sheets()) > maxSheets {
		return fmt.Errorf("it has more than the limit of %d sheets", maxSheets)
	}
	return b.restyle()
}

// survive turns a panic into an error. The library trusts parts of a workbook to agree with each other.
func survive(err *error) {
	if cause := recover(); cause != nil {
		*err = fmt.Errorf("the workbook is damaged (%v); save it again", cause)
	}
}

// Close removes the library's temporary files.
func (b *Book) Close() {
	if b.file != nil {
		b.file.Close()
	}
}

// Sheets returns the names of the sheets.
func (b *Book) Sheets() []string { return b.file.GetSheetList() }

// A Row is the cells of one row, up to the last that is filled.
type Row struct {
	Number int
	Cells  []string
}

// Rows yields a sheet's rows from the first on. An error ends them.
func (b *Book) Rows(sheet string) iter.Seq2[Row, error] {
	return func(yield func(Row, error) bool) {
		rows, err := b.file.Rows(sheet)
		if err != nil {
			yield(Row{}, err)
			return
		}
		defer rows.Close()
		for number := 1; ; number++ {
			cells, err := nextCells(rows)
			if errors.Is(err, io.EOF) || !yield(Row{number, cells}, err) || err != nil {
				return
			}
		}
	}
}

func nextCells(rows *excelize.Rows) (_ []string, err error) {
	defer survive(&err)
	if rows.Next() {
		return rows.Columns()
	}
	if rows.Error() != nil {
		return nil, rows.Error()
	}
	return nil, io.EOF
}

const (
	// noFormat is the number of no built-in format, under which the library leaves a value as it is.
	noFormat   = 163
	dateFormat = "yyyy-mm-dd hh:mm:ss"
)

// restyle replaces each style's number format. The library's stream of rows tells nothing else of a cell.
func (b *Book) restyle() error {
	styles := b.file.Styles
	if styles == nil || styles.CellXfs == nil {
		return nil
	}
	codes := map[int]string{}
	if styles.NumFmts != nil {
		if len(styles.NumFmts.NumFmt) > maxFormats {
			return fmt.Errorf("it has more than the limit of %d number formats", maxFormats)
		}
		for _, format := range styles.NumFmts.NumFmt {
			codes[format.NumFmtID] = format.FormatCode
		}
	}
	numbers := map[string]*int{"": new(noFormat)}
	patterns := newPatterns()
	plainFormats := map[int]string{}
	for i := range len(styles.CellXfs.Xf) {
		number := styles.CellXfs.Xf[i].NumFmtID
		if number == nil {
			number = new(0)
		}
		plain, known := plainFormats[*number]
		if !known {
			plain = patterns.plainFormat(*number, codes[*number])
			plainFormats[*number] = plain
		}
		if numbers[plain] == nil {
			style, err := b.file.NewStyle(&excelize.Style{CustomNumFmt: &plain})
			if err != nil {
				return err
			}
			numbers[plain] = styles.CellXfs.Xf[style].NumFmtID
		}
		defer func() { styles.CellXfs.Xf[i].NumFmtID = numbers[plain] }() // NewStyle must see the old formats.
	}
	return nil
}

type patterns struct{ literal, currency *regexp.Regexp }

func newPatterns() patterns {
	return patterns{
		literal: regexp.MustCompile(`"[^"]*"|\[[^]]*]|[\\_*].`),
		currency: regexp.MustCompile(
			`\[\$([A-Z]{0,2}\p{Sc}|[A-Z]{3})[]-]|" ?([A-Z]{3}) ?"|(?:^|[^[_A-Z])([A-Z]{0,2}\p{Sc})`,
		),
	}
}

// plainFormat returns the format that keeps what a cell's own means, or "" for the bare value.
func (p patterns) plainFormat(builtIn int, code string) string {
	tokens := strings.ToLower(p.literal.ReplaceAllString(code, ""))
	switch {
	case strings.ContainsAny(tokens, "dy"), code == "" && isBuiltInDate(builtIn):
		return dateFormat
	case strings.ContainsAny(tokens, "hs"), code == "" && builtIn >= 18 && builtIn <= 21:
		return "hh:mm:ss"
	case len(code) > 1 && strings.Trim(code, "0") == "": // It shows the leading zeros of a code.
		return code
	}
	match := p.currency.FindStringSubmatch(code)
	if match == nil {
		return ""
	}
	if _, err := currency.ParseISO(match[2]); match[2] != "" && err != nil { // It is a unit, such as PCS.
		return ""
	}
	return `0.00######" ` + match[1] + match[2] + match[3] + `"`
}

// isBuiltInDate follows ECMA-376, part 1, section 18.8.30.
func isBuiltInDate(n int) bool {
	return (n >= 14 && n <= 17) || n == 22 || (n >= 27 && n <= 31) || n == 36 || (n >= 50 && n <= 58)
}
