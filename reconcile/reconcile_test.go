package reconcile_test

import (
	"bytes"
	"fmt"
	"io"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"rlog/api"
	"rlog/internal/testkit"
	"rlog/proofs"
	"rlog/receipts"
	"rlog/receipts/findings"
	"rlog/reconcile"
)

func signed(name string, bookings ...string) []byte {
	signer := testkit.Signer(name)
	var chain [][]byte
	for _, booking := range bookings {
		id, more, _ := strings.Cut(booking, ",")
		if more != "" {
			more = "," + more
		}
		chain = append(chain, testkit.Sign(signer, id, more))
	}
	return testkit.Lines(chain...)
}

var agency = signed("agency",
	`A1,"price":1234.5,"day":"2026-04-25","paid":true,"guest":"Zoë; \"Z\""`,
	`A2,"price":80,"day":"2026-02-01","paid":false,"guest":"Bo"`)

func options(left, right []byte) reconcile.Options {
	return reconcile.Options{
		Left: []proofs.Source{
			proofs.BytesSource("left", left),
		},
		Right: []proofs.Source{proofs.BytesSource("right", right)},
		On:    reconcile.Pair{"booking_id", "booking_id"},
		Keys:  testkit.Keyring("agency", "airline"),
	}
}

func summary(t *testing.T, options reconcile.Options) string {
	t.Helper()
	report, err := reconcile.Run(options)
	if err != nil {
		return "error: " + err.Error()
	}
	defer report.Close()
	parts := []string{fmt.Sprint(report.Verdict, " ", report.Matched, "/", len(report.Compared))}
	for f := range report.Findings.All() {
		parts = append(parts,
			strings.Join(strings.Fields(fmt.Sprint(f.Code, " ", f.Place, " ", f.Key, " ", f.Field)), " "))
	}
	return strings.Join(parts, "; ")
}

func TestExportsAsPeopleSaveThem(t *testing.T) {
	const clean = "booking_id,price,day,paid,guest\nA1,1234.50,2026-04-25,true,\"Zoë; \"\"Z\"\"\"\n" +
		"A2,80,2026-02-01,false,Bo\n"
	const objects = `{"booking_id":"A1","price":1234.50,"day":"2026-04-25","paid":true,"guest":"Zoë; \"Z\""}` + "\n" +
		`{"booking_id":"A2","price":"80.00","day":"2026-02-01T00:00:00Z","paid":false,"guest":"Bo"}`
	array := "[" + strings.Replace(objects, "\n", ",\n", 1) + "]"
	for name, export := range map[string]string{
		"clean":       clean,
		"CRLF, BOM":   "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n"),
		"decomposed":  strings.ReplaceAll(clean, "ë", "e\u0308"),
		"CR":          strings.ReplaceAll(clean, "\n", "\r"),
		"UTF-16":      testkit.Must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)),
		"title, gaps": "Bookings, April\n\n" + strings.Replace(clean, "A2", ",,,,\n\nA2", 1) + ",,,,",
		"German": "sep=;\nBooking ID;Price;Day;Paid;Guest\nA1;1.234,50;25.04.2026;TRUE;\"Zoë; \"\"Z\"\"\"\n" +
			"A2;80,00;01.02.2026;FALSE;Bo\n",
		"American": "BookingID\tprice\tday\tpaid\tguest\n A1 \t1,234.50\t4/25/2026\tTrue\t\"Zoë; \"\"Z\"\"\"\n" +
			"A2\t80\t2/1/2026\tFalse\tBo\n",
		"JSON Lines": objects,
		"array":      array,
		"wrapped":    `{"count": 2, "bookings": ` + strings.ReplaceAll(array, "booking_id", "bookingId") + "}",
	} {
		if got := summary(t, options(agency, []byte(export))); got != "holds 2/4" {
			t.Errorf("%s: %s", name, got)
		}
	}
}

func TestDisagreements(t *testing.T) {
	for _, c := range []struct{ right, want string }{
		{"booking_id,price\nA1,1234.5\nA3,5\n", "fails 1/1; only-left left:2 A2; only-right right:3 A3"},
		{"booking_id,price\nA1,1234.51\nA2,80\n", "fails 1/1; differs left:1 A1 price"},
		{"booking_id,price\nA1,\nA2,80\n", "fails 1/1; differs left:1 A1 price"},
		{"booking_id,price\nA1,1234.5\nA2,080\n", "fails 1/1; differs left:2 A2 price"},
		{"booking_id,price\nA1,1234.5\nA2,80\nA2,80\n", "fails 1/1; count-differs left:2 A2"},
		{"booking_id,price\nA1,1234.5\nA2,80\n,1314.5\n", "unproven 2/1; no-join-value right:4"},
		{"booking_id,price\nA1,1234.5\nA2,80\nTotal,1314.5\n", "unproven 2/1; only-right right:4 Total"},
		{"booking_id,price\nA1,1,234.5\nA2,80\n", "cannot-run 1/1; bad-row right:2; only-left left:1 A1"},
		{"booking_id,price\nA1,1234.5\nA2,80\nEnd of report\n", "unproven 2/1; only-right right:4 End of report"},
		// A row that cannot be matched may be one that is missing, but not two.
		{"booking_id,price\n,1234.5\nA2,80\n", "unproven 1/1; no-join-value right:2; only-left left:1 A1"},
		{"booking_id,price\n1.23457E+15,1\nA2,80\n", "unproven 1/1; no-join-value right:2; only-left left:1 A1"},
		{"booking_id,price\n,5\n", "fails 0/1; no-join-value right:2; only-left left:1 A1; only-left left:2 A2"},
		{`{"booking_id":"A1",}` + "\n" + `{"booking_id":"A2"}`, "error: right: line 1: "},
		{`[{"booking_id":"A1","x":1,"x":2}]`, "error: right: line 1: repeated member"},
		{string(signed("airline", `A2,"price":80`)) + `{"type":"agent.tool_call.v9"}`,
			"unproven 1/1; unsupported-shape right:2; only-left left:1 A1"},
		{"booking_id,day\nA1,2026-04-25\nA2,01/02/2026\n", "unproven 1/1; ambiguous-value left:2 A2 day"},
		{"booking_id,day\nA1,04/25/2026\nA2,01/02/2026\n", "fails 1/1; differs left:2 A2 day"},
		{"booking_id\n", "fails 0/0; only-left left:1 A1; only-left left:2 A2"},
		{"[]", "fails 0/0; only-left left:1 A1; only-left left:2 A2"},
		{string(signed("airline", `A2,"price":80.0`, `A1,"price":1234.5`)), "holds 2/1"},
		{string(signed("airline", `A2,"price":90`, `A1,"price":1234.5`)), "fails 1/1; differs left:2 A2 price"},
		{string(agency), "unproven 2/4; same-signer right"},
		{string(signed("stranger", `A1`, `A2`)), "fails 0/0; unknown-key right:1; " +
			"unknown-key right:2; only-left left:1 A1; only-left left:2 A2"},
		// A receipt that fails is not taken for a row of an export.
		{strings.Replace(string(signed("airline", `A1`, `A9`)), `"A9"`, `"A2"`, 1), "fails 0/0; bad-signature " +
			"right:2; only-left left:2 A2; nothing-compared left:1 A1"},
		{"ref,price\nA1,5\n", `error: right: no header row has a column "booking_id"`},
		{`[{"ref":"A1"}]`, `error: right: it holds no receipts, and no object with the field "booking_id"`},
		{"booking_id,guest\nA1,Zo\xeb\n", "error: right: line 2 is not UTF-8"},
		{"booking_id,price,Price\n", `error: right: two columns are named "price"`},
		{"booking_id,guest\nA1,\"Zoë\nA2,Bo\n", "error: right: line 2: "},
		{"", "error: right: the file is empty"},
	} {
		got := summary(t, options(agency, []byte(c.right)))
		if got != c.want && (!strings.HasPrefix(c.want, "error") || !strings.HasPrefix(got, c.want)) {
			t.Errorf("%.60q:\n got %s\nwant %s", c.right, got, c.want)
		}
	}
}

func TestSeveralRecordsOfOneBooking(t *testing.T) {
	left := signed("agency", `A1,"price":10,"seat":"1A"`, `A1,"price":10,"seat":"1B"`, `A1,"price":99,"seat":"1C"`)
	for right, want := range map[string]string{
		"booking_id,price,seat\nA1,99.0,1C\nA1,10,1B\nA1,10.00,1A\n": "holds 1/2",
		"booking_id,price\nA1,10\nA1,99\nA1,99\n":                    "fails 0/1; differs left:1 A1",
		"booking_id,price,seat\nA1,99,1A\nA1,10,1B\nA1,10,1C\n":      "fails 0/2; differs left:1 A1",
		"booking_id,price\nA1,10\nA1,99\n":                           "unproven 0/1; repeated-action left:1 A1",
	} {
		if got := summary(t, options(left, []byte(right))); got != want {
			t.Errorf("%q:\n got %s\nwant %s", right, got, want)
		}
	}
}

func TestAnEndedKeyLeavesItUnproven(t *testing.T) {
	const want = "unproven 2/1; key-ended left:2"
	for _, compromised := range []time.Time{{}, time.Unix(1e9, 0)} {
		o := options(agency, []byte("booking_id,price\nA1,1234.5\nA2,80\n"))
		key := testkit.Key("agency").Public()
		key.Ends = []receipts.KeyEnd{{Origin: "log.example", Index: 9, Compromised: compromised}}
		o.Keys = testkit.Must(receipts.NewKeyring(key))
		if got := summary(t, o); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestOptions(t *testing.T) {
	o := options(signed("agency", `A1,"price":1234`, `A1,"price":9,"tool":"quote"`), []byte("Ref;Amount\nA1;1.234\n"))
	o.On = reconcile.Pair{"booking_id", "ref"}
	o.Compare = []reconcile.Pair{{"price", "amount"}}
	expect := func(want string) {
		t.Helper()
		if got := summary(t, o); !strings.HasPrefix(got, want) {
			t.Errorf("got %s, want %s", got, want)
		}
	}
	expect("fails 0/1; repeated-action left:1 A1; differs")
	o.Where = api.Where{{Field: "sequence", Value: "0"}}
	expect("unproven 0/1; ambiguous-value")
	o.Conventions = []reconcile.Convention{reconcile.DecimalPoint}
	expect("fails 0/1; differs")
	o.Conventions = []reconcile.Convention{reconcile.DecimalComma}
	expect("holds 1/1")
	o.Keys = nil
	expect("unproven 1/1; " + string(findings.CodeNoPinnedKey))
	o.Compare = []reconcile.Pair{{"price", "amont"}}
	expect(`error: right has no field "amont"; it has Amount, Ref`)
}

func TestCSVHoldsNoFormula(t *testing.T) {
	report := testkit.Must(reconcile.Run(options(signed("agency", `=1+1`, `x;@SUM(A1)`), []byte("booking_id\n"))))
	var out bytes.Buffer
	testkit.NoError(t, report.WriteCSV(&out))
	for _, want := range []string{",'=1+1,", ",x;'@SUM(A1),"} {
		if !strings.Contains(out.String(), want) {
			t.Errorf("no %s in %s", want, &out)
		}
	}
}

func FuzzExport(f *testing.F) {
	f.Add([]byte("booking_id;price\nA1;1.234,5\n"))
	f.Add([]byte(`{"rows":[{"booking_id":"A1","day":"1/2/26"}]}`))
	f.Fuzz(func(t *testing.T, export []byte) {
		report, err := reconcile.Run(options(agency, export))
		if err == nil && report.Verdict == receipts.Holds && report.Matched != 2 {
			t.Fatalf("holds with %d of 2 matched", report.Matched)
		}
	})
}

func TestLargeSidesComeThroughAPipe(t *testing.T) {
	const count = 3000
	export := []byte("booking_id\n")
	for i := range count {
		export = fmt.Appendf(export, "a-long-booking-reference-%d\n", i)
	}
	once := func(text []byte) []proofs.Source {
		pipe := io.NopCloser(bytes.NewReader(text))
		return []proofs.Source{{Name: "pipe", Open: func() (io.ReadCloser, error) { return pipe, nil }}}
	}
	o := options(nil, nil)
	o.Left = once(testkit.Lines(testkit.Bookings(testkit.Signer("agency"), "a-long-booking-reference", count)...))
	o.Right = once(export)
	o.Compare = []reconcile.Pair{o.On}
	if got := summary(t, o); got != "holds 3000/1" {
		t.Error(got)
	}
}

func TestFieldsAreComparedByTheirSignedNames(t *testing.T) {
	for field, want := range map[string]string{
		"agent_id":  "fails 0/1; differs left:1 A1 agent_id",
		"policy_id": "holds 1/1",
		"price":     "fails 0/1; differs left:1 A1 price",
		"Price": `error: left has no field "Price"; it has agent_id, booking_id, ` +
			`policy_id, previous_receipt_hash, price,`,
		"AgentID": `error: left has no field "AgentID"`,
	} {
		o := options(signed("agency", `A1,"price":1`), signed("airline", `A1,"price":2`))
		o.Compare = []reconcile.Pair{{field, field}}
		if got := summary(t, o); !strings.HasPrefix(got, want) {
			t.Errorf("--compare %s: got %s, want %s", field, got, want)
		}
	}
}
