package reconcile_test

import (
	"archive/zip"
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/xuri/excelize/v2"

	"rlog/api"
	"rlog/internal/testkit"
	"rlog/proofs"
	"rlog/receipts"
	"rlog/reconcile"
)

func expectSummary(t *testing.T, o reconcile.Options, want string) {
	t.Helper()
	got := summary(t, o)
	if got != want && (!strings.HasPrefix(want, "error") || !strings.HasPrefix(got, want)) {
		t.Errorf("got  %.300s\nwant %s", got, want)
	}
}

func TestANamedEncoding(t *testing.T) {
	left := signed("agency", `A1,"guest":"Zoë €"`)
	const western = "booking_id,guest\nA1,Zo\xeb \x80\n"
	for _, c := range []struct{ text, encoding, want string }{
		{western, "windows-1252", "holds 1/1"},
		{western, "1252", "holds 1/1"},
		{western, "utf-8", "error: right: line 2 is not UTF-8"},
		{western, "klingon", `error: "klingon" is not an encoding`},
		{"\ufeffbooking_id,guest\nA1,Zoë €\n", "windows-1252", "holds 1/1"},
	} {
		o := options(left, []byte(c.text))
		o.Encoding[1] = c.encoding
		expectSummary(t, o, c.want)
	}
}

func TestAScaledColumn(t *testing.T) {
	receipts := signed("agency", `A1,"amount":19.99`, `A2,"amount":1200`)
	for _, c := range []struct{ left, rows, scale, want string }{
		{string(receipts), "A1,1999\nA2,\"120,000.00\"", "amount=0.01", "holds 2/1"},
		{string(receipts), "A1,1999\nA2,1200", "amount=0.01", "fails 1/1; differs left:2 A2 amount"},
		{string(receipts), "A1,1999\nA2,120000", "left:amount=100", "holds 2/1"},
		{string(receipts), "A1,1999", "price=0.01", `error: "price" is to be scaled, but is not among`},
		{"booking_id,amount\nA1,5", "A1,5", "right:amount=0.01", "fails 0/1; differs left:2 A1 amount"},
		{"booking_id,amount\nA1,5", "A1,500", "amount=0.01", `error: both sides have "amount"`},
	} {
		o := options([]byte(c.left), []byte("booking_id,amount\n"+c.rows))
		o.Scales = []reconcile.Scale{testkit.Must(reconcile.ParseScale(c.scale))}
		expectSummary(t, o, c.want)
	}
	for _, bad := range []string{"amount", "amount=0", "=2", "amount=cents", "amount=1e999999"} {
		if _, err := reconcile.ParseScale(bad); err == nil {
			t.Errorf("%s was taken for a scale", bad)
		}
	}
}

// A styled is a workbook's cell with a number format: one that is built in, or a code.
type styled struct {
	value   any
	builtIn int
	code    string
}

func workbook(t testing.TB, sheets map[string][][]any) []byte {
	book := excelize.NewFile()
	for name, rows := range sheets {
		testkit.Must(book.NewSheet(name))
		for y, row := range rows {
			for x, value := range row {
				cell := testkit.Must(excelize.CoordinatesToCellName(x+1, y+1))
				if s, is := value.(styled); is {
					style := &excelize.Style{NumFmt: s.builtIn}
					if s.code != "" {
						style.CustomNumFmt = &s.code
					}
					testkit.NoError(t, book.SetCellValue(name, cell, s.value))
					testkit.NoError(t, book.SetCellStyle(name, cell, cell, testkit.Must(book.NewStyle(style))))
				} else {
					testkit.NoError(t, book.SetCellValue(name, cell, value))
				}
			}
		}
	}
	return testkit.Must(book.WriteToBuffer()).Bytes()
}

func TestCellsOfAWorkbook(t *testing.T) {
	const same, differs = "holds 1/1", "fails 0/1; differs left:1 A1 x"
	noon := time.Date(2026, time.February, 1, 12, 30, 59, 0, time.UTC)
	third := 0.1
	third += 0.2
	for _, c := range []struct {
		json string
		cell any
		want string
	}{
		{`0.3`, third, same},
		{`1234.567`, styled{1234.567, 3, ""}, same},
		{`1235`, styled{1234.567, 3, ""}, differs},
		{`-30`, styled{-30, 0, `#,##0.00_);[Red]\(#,##0.00\)`}, same},
		{`0.15`, styled{0.15, 9, ""}, same},
		{`"12.5 EUR"`, styled{12.5, 0, `#,##0.00\ [$€-407]`}, same},
		{`-19.99`, styled{-19.99, 0, `"$"#,##0.00`}, same},
		{`1.2345`, styled{1.2345, 0, `"$"#,##0.00`}, same},
		{`"12.5 EUR"`, styled{12.5, 0, `"$"#,##0.00`}, differs},
		{`"12.5 BRL"`, styled{12.5, 0, `"R$"\ #,##0.00`}, same},
		{`"12.5 USD"`, styled{12.5, 0, `[$HK$-C04]#,##0.00`}, differs},
		{`12`, styled{12, 0, `0" PCS"`}, same},
		{`"2026-02-01"`, styled{46054, 14, ""}, same},
		{`"2026-02-01"`, styled{46054, 0, `[$-409]dd/mm/yy;@`}, same},
		{`"2026-01-02"`, styled{46054, 0, `dd/mm/yy`}, differs},
		{`"2026-02-01T12:30:59Z"`, noon, same},
		{`"00123"`, styled{123, 0, "00000"}, same},
		{`"00123"`, "00123", same},
		{`"none"`, styled{"none", 14, ""}, same},
		{`true`, true, same},
	} {
		book := workbook(t,
			map[string][][]any{"April": {{"Bookings"}, {}, {"Booking ID", "x"}, {"A1", c.cell, "note"}}})
		if got := summary(t, options(signed("agency", `A1,"x":`+c.json), book)); got != c.want {
			t.Errorf("%s against %v: got %s, want %s", c.json, c.cell, got, c.want)
		}
	}
}

func TestSheetsOfAWorkbook(t *testing.T) {
	book := workbook(t, map[string][][]any{
		"April": {{"booking_id", "price"}, {"A1", 1234.5}},
		"May":   {{"booking_id", "price"}, {"A2", 80}, {"A3", 1}},
	})
	o := options(agency, book)
	expectSummary(t, o, "error: right: several sheets have the join column")
	o.Sheets = []string{"april", "May"}
	expectSummary(t, o, "fails 2/1; only-right right[May]:3 A3")
	o.Sheets = []string{"April", "June"}
	expectSummary(t, o, `error: no workbook has a sheet "June"`)
	expectSummary(t, options(agency, book[:len(book)/2]), "error: right: cannot be read as an .xlsx workbook")
	expectSummary(t, options(agency, []byte("\xd0\xcf\x11\xe0\xa1")), "error: right: this is an old .xls")
}

const (
	sheetPart  = "xl/worksheets/sheet1.xml"
	stylesPart = "xl/styles.xml"
)

// withParts returns a workbook in which some parts have been replaced or added.
func withParts(book []byte, parts map[string]string) []byte {
	var out bytes.Buffer
	writer := zip.NewWriter(&out)
	for _, part := range testkit.Must(zip.NewReader(bytes.NewReader(book), int64(len(book)))).File {
		if _, replaced := parts[part.Name]; !replaced {
			_ = writer.Copy(part) // Memory cannot fail to be written.
		}
	}
	for name, text := range parts {
		testkit.Must(io.WriteString(testkit.Must(writer.CreateHeader(&zip.FileHeader{Name: name})), text))
	}
	writer.Close()
	return out.Bytes()
}

func sheetOf(rows ...string) string {
	text := "<worksheet><sheetData>"
	for _, row := range append([]string{"booking_id</t></is></c><c t='inlineStr'><is><t>price"}, rows...) {
		text += "<row><c t='inlineStr'><is><t>" + row + "</t></is></c></row>"
	}
	return text + "</sheetData></worksheet>"
}

func TestWorkbooksThatAreDamagedOrPastALimit(t *testing.T) {
	book := workbook(t, nil)
	whole := sheetOf("A1", "A2")
	large := strings.Repeat("x", 17<<20)
	for _, c := range []struct{ part, text, want string }{
		{sheetPart, whole, "fails 0/1; differs left:1 A1 price; differs left:2 A2 price"},
		{"xl/pivotCache/records.xml", "<" + large, "none of its sheets"},
		{sheetPart, whole[:len(whole)-30], "unexpected EOF"},
		{sheetPart, sheetOf("A1", "B & B", "A2"), "invalid character entity"},
		{sheetPart, sheetOf(large), "a row or a text is larger than the limit of 16 MiB"},
		{sheetPart, sheetOf(strings.Repeat("<a>", 100)), "nested deeper than the limit"},
		{sheetPart, "<a><b>" + strings.Repeat("<row><c r='XFD1'/></row>", 7000), "the limit of 100 million cells"},
		{stylesPart, large, "its styles and settings are larger than the limit"},
	} {
		got := summary(t, options(agency, withParts(book, map[string]string{c.part: c.text})))
		if !strings.Contains(got, c.want) {
			t.Errorf("%.80s:\n got %s\nwant %s", c.text, got, c.want)
		}
	}
	flipped := bytes.Replace(withParts(book, map[string]string{sheetPart: whole}), []byte(">A2<"), []byte(">A3<"), 1)
	var bomb bytes.Buffer
	writer := zip.NewWriter(&bomb)
	testkit.Must(writer.CreateRaw(&zip.FileHeader{Name: sheetPart, UncompressedSize64: 1 << 63}))
	testkit.NoError(t, writer.Close())
	for want, damaged := range map[string][]byte{"checksum error": flipped, "the limit of 1 GiB": bomb.Bytes()} {
		if got := summary(t, options(agency, damaged)); !strings.Contains(got, want) {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

// FuzzWorkbook changes the parts, since nearly any change to the archive itself fails its checksum.
func FuzzWorkbook(f *testing.F) {
	book := workbook(f, nil)
	f.Add(
		strings.Replace(sheetOf("A1", "A2"), "A1</t></is></c>", "A1</t></is></c><c r='B2' s='1'><v>5</v></c>", 1),
		`<styleSheet><numFmts><numFmt numFmtId="164" formatCode="[$€-407]0.00"/></numFmts>`+
			`<cellXfs><xf/><xf numFmtId="164"/></cellXfs></styleSheet>`)
	f.Fuzz(func(t *testing.T, sheet, styles string) {
		changed := withParts(book, map[string]string{sheetPart: sheet, stylesPart: styles})
		report, err := reconcile.Run(options(agency, changed))
		if err != nil {
			return
		}
		defer report.Close()
		if report.Verdict == receipts.Holds && report.Matched != 2 {
			t.Fatalf("holds with %d of 2 matched", report.Matched)
		}
	})
}

// endless is a stream that repeats one byte.
type endless byte

func (e endless) Read(p []byte) (int, error) {
	for i := range p {
		p[i] = byte(e)
	}
	return len(p), nil
}

func TestExportsPastALimit(t *testing.T) {
	for start, want := range map[string]string{
		"booking_id,x\nA1,\"": "error: right: after line 1: the row is larger than the limit of 16 MiB",
		`{"rows":[{"x":"`:     "error: right: after line 1: ",
		"PK\x03\x04":          "error: right: cannot be read as an .xlsx workbook: larger than the limit of 128 MiB",
	} {
		o := options(agency, nil)
		o.Right[0].Open = func() (io.ReadCloser, error) {
			return io.NopCloser(io.MultiReader(strings.NewReader(start), endless('x'))), nil
		}
		expectSummary(t, o, want)
	}
}

func TestAnExportThatBreaksOffIsNotJudged(t *testing.T) {
	for _, start := range []string{"booking_id\nA1\n", `{"booking_id":"A1"}` + "\n"} {
		o := options(agency, nil)
		o.Right[0].Open = func() (io.ReadCloser, error) {
			return io.NopCloser(io.MultiReader(strings.NewReader(start), iotest.ErrReader(io.ErrClosedPipe))), nil
		}
		expectSummary(t, o, "error: right: ")
	}
}

func TestAConditionOnTheJoinFieldNarrowsAnExport(t *testing.T) {
	o := options(agency, []byte("Ref,price\nA2,80\nA3,1\n"))
	o.On[1] = "Ref"
	o.Where = api.Where{{Field: "booking_id", Value: "A2"}}
	expectSummary(t, o, "holds 1/1")
}

// The rows are wide enough that both they and the findings go to the disk.
func TestLargeExportsKeepTheirOrder(t *testing.T) {
	const count = 20_000
	padding := strings.Repeat("x", 1000)
	var table, wrapped, packed bytes.Buffer
	table.WriteString("booking_id,price,note\n")
	wrapped.WriteString(`{"count":1,"tags":[1],"rows":[`)
	for i := range count {
		fmt.Fprintf(&table, "=\"%d\",%d.50,%s\n", i, i, padding)
		fmt.Fprintf(&wrapped, "\n{\"booking_id\":\"%d\",\"price\":%d.5,\"note\":\"%s\"},", i, i+i%2, padding[i%4/3:])
	}
	wrapped.WriteString("\n{\"booking_id\":\"last\"}]}")
	compressor := testkit.Must(gzip.NewWriterLevel(&packed, gzip.BestSpeed))
	testkit.Must(compressor.Write(table.Bytes()))
	testkit.NoError(t, compressor.Close())
	o := options(packed.Bytes(), wrapped.Bytes())

	report := testkit.Must(reconcile.Run(o))
	defer report.Close()
	kinds := fmt.Sprint(report.Matched, report.Findings.Kinds())
	if want := "10000 [{differs fails 15000} {only-right fails 1}]"; kinds != want {
		t.Errorf("got %s, want %s", kinds, want)
	}
	line, listed := 0, 0
	for finding := range report.Findings.All() {
		if finding.Line < line || (finding.Key != "last" && finding.Other.Line != finding.Line) {
			t.Fatalf("%v and %v come after line %d", finding.Place, finding.Other, line)
		}
		line = finding.Line
		listed++
	}
	if listed != report.Findings.Len() {
		t.Errorf("%d of %d findings are listed", listed, report.Findings.Len())
	}

	o.Listed = 2
	expectSummary(t, o, "fails 10000/2; differs left:3 1 price; differs left:5 3 note; "+
		"only-right right:20002 (item 20001) last")
	t.Setenv("TMPDIR", "/no/such/directory")
	o.Right = []proofs.Source{proofs.BytesSource("right", []byte("booking_id\n"))}
	expectSummary(t, o, "error: cannot use a temporary file")
}
