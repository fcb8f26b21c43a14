package reconcile_test

import (
	"fmt"
	"strings"
	"testing"

	"rlog/proofs"
	"rlog/reconcile"
)

// compareOne returns the verdict, and any finding's code, for a signed JSON value against a cell.
func compareOne(t *testing.T, field, json, cell string) string {
	t.Helper()
	o := options(signed("agency", fmt.Sprintf(`A1,%q:%s`, field, json)), []byte("booking_id|x\nA1|"+cell+"\n"))
	o.Compare = []reconcile.Pair{{field, "x"}}
	return strings.NewReplacer(" 0/1;", "", " 1/1", "", " left:1 A1 "+o.Compare[0].String(), "").Replace(summary(t, o))
}

func TestHowValuesAreRead(t *testing.T) {
	const same, differs, unsure = "holds", "fails differs", "unproven ambiguous-value"
	for _, c := range []struct{ json, cell, want string }{
		{`"100E12"`, "10E013", differs},
		{`"10E234"`, "1E235", differs},
		{`"0E123"`, "0E999", differs},
		{`"1E3"`, "1000", differs},
		{`"+4412"`, "4412", differs},
		{`"100E12"`, "100E12", same},
		{`"12.50"`, "12.5", same},
		{`100000`, "1E+05", same},
		{`30`, "+30", same},

		{`-30`, "(30.00)", same},
		{`-30`, "($30.00)", same},
		{`-30`, "$(30.00)", same},
		{`-30`, "-$30", same},
		{`-50`, "50.00-", same},
		{`400`, "$400.00", same},
		{`12.5`, "12,50\u00a0€", same},
		{`1234.5`, "EUR 1.234,50", same},
		{`30`, "(30.00)", differs},
		{`400`, "$401.00", differs},
		{`"12.50 EUR"`, "€12,50", same},
		{`"12.50 EUR"`, "12.50 USD", differs},
		{`"$5"`, "£5", differs},
		{`"TOP 10"`, "10", unsure},
		{`-30`, "(30.00", unsure},
		{`-30`, "30.00 CR", unsure},
		{`30`, "thirty", differs},
		{`0.5`, ".50", same},
		{`"12.50 BRL"`, "R$ 12,50", same},
		{`"$12.50"`, "US$12.50", same},
		{`"12.50 CAD"`, "US$12.50", differs},
		{`"500 JPY"`, "￥500", same},
		{`"-30.00"`, "30.00 CR", unsure},
		{`"12"`, "12A", differs},
		{`30`, "#REF!", unsure},
		{`0.30000000000000004`, "0.30", unsure},
		{`"1.000000000000000001"`, "1.000000000000000002", differs},

		{`true`, "1", same},
		{`false`, "No", same},
		{`true`, "f", differs},
		{`true`, "WAHR", unsure},
		{`1`, "yes", differs},
		{`5`, `NULL`, differs},

		{`"2026-04-25"`, "Sat, 25 Apr 2026", same},
		{`"2026-04-25"`, "April 25 2026", same},
		{`"2026-04-25"`, "25APR26", same},
		{`"2026-04-25"`, "20260425", same},
		{`"2026-04-25"`, "20260426", differs},
		{`20260425`, "20260425.0", same},
		{`"2026-04-25T12:30:00Z"`, "2026-04-25 14:30:00 +0200", same},
		{`"2026-04-25T12:30:00.5Z"`, "25.04.2026 14:30:00.500 GMT+02:00", same},
		{`"2026-04-25T12:30:00Z"`, "4/25/2026 12:30 pm UTC", same},
		{`"2026-04-25T12:30:00Z"`, "20260425T123000Z", same},
		{`"2026-04-25T12:30:00Z"`, "2026-04-25 12:30:00 +0200", differs},
		{`"2026-04-25T12:30:00Z"`, "2026-04-25 07:30:00 CST", unsure},
		{`"2026-04-25"`, "46137", unsure},
		{`"2026-04-25"`, "25042026", unsure},
		{`"1968-04-25"`, "25/04/68", unsure},
		{`"1968-04-25"`, "25/04/2068", differs},
		{`"2026-04-25T14:30:00+02:00"`, "2026-04-25 14:30", unsure},
		{`"2026-04-25T12:30:45.678Z"`, "2026-04-25 12:30:46 UTC", unsure},
		{`"2026-04-25T12:30:45Z"`, "2026-04-25 12:30:46 UTC", differs},
		{`"2026-04-25T12:30:45Z"`, "2026-04-25 12:37", differs},
		{`"2026-04-25T12:30:00Z"`, "2026-04-26 12:30", differs},
		{`"2026-04-25T12:30:00"`, "2026-04-25 13:30", differs},
		{`"2026-04-25T23:30:00Z"`, "2026-04-26", unsure},
		{`"2026-04-25T23:30:00Z"`, "2026-04-27", differs},
		{`"2026-04-25T23:30:00"`, "2026-04-25", unsure},

		{`"Ann Lee"`, "Ann\u00a0Lee", same},
		{`12`, "１２", unsure},
		{`"007"`, `="007"`, same},
		{`"a|=\"b\""`, `"a|=""b"""`, same},
	} {
		if got := compareOne(t, "x", c.json, c.cell); got != c.want {
			t.Errorf("%s against %s: got %s, want %s", c.json, c.cell, got, c.want)
		}
	}
	for _, field := range []string{"price_eur", "priceEur", "Price (EUR)"} {
		for cell, want := range map[string]string{"€400": same, "$400": unsure} {
			if got := compareOne(t, field, "400", cell); got != want {
				t.Errorf("%s against %s: got %s, want %s", field, cell, got, want)
			}
		}
	}
	for cell, want := range map[string]string{"€400": same, "$400": unsure, "400.00": same} {
		if got := compareOne(t, "amateur", `400,"currency":"eur"`, cell); got != want {
			t.Errorf("400 in EUR against %s: got %s, want %s", cell, got, want)
		}
	}
}

func TestTwoExports(t *testing.T) {
	for _, c := range []struct{ left, right, want string }{
		{"A;01/02/2026\nB;25/04/2026", "A;01/02/2026\nB;25/04/2026", "holds 2/1"},
		{"A;01/02/2026\nB;25/04/2026", "A;01/02/2026\nB;04/25/2026", "fails 1/1; differs left:2 A x"},
		{"A;1,234\nB;2.50", "A;1,234\nB;2,50", "fails 1/1; differs left:2 A x"},
		{"A;$1\nA;$1\nA;€1", "A;1 USD\nA;1 EUR\nA;1 USD", "holds 1/1"},
		{"A;$1\nA;$1\nA;€1", "A;1 USD\nA;1 EUR\nA;1 EUR", "fails 0/1; differs left:2 A"},
		{"A;\nB;1", "A;NULL\nB;1", "unproven 1/1; ambiguous-value left:2 A x"},
		{"007;1", "7;1", "unproven 0/1; only-left left:2 007; only-right right:2 7"},
		{"007;1\n7;1", "7;1", "fails 1/1; only-left left:2 007"},
		{"A;1\nA;2", "A;1\n;2", "unproven 0/1; no-join-value right:3; count-differs left:2 A; differs left:2 A x"},
	} {
		expectSummary(t, options([]byte("booking_id;x\n"+c.left), []byte("booking_id;x\n"+c.right)), c.want)
	}
	const digits = `{"booking_id":"A","x":[12345678901234567891]}`
	o := options([]byte(digits), []byte(strings.Replace(digits, "91]", "92]", 1)))
	expectSummary(t, o, "fails 0/1; differs left:1 A x")

	o = options([]byte("booking_id,x\nA,1\nB,2"), []byte("booking_id,x\nA,1"))
	o.Right = append(o.Right, proofs.BytesSource("May", []byte("booking_id\nB")))
	expectSummary(t, o, `error: May has no column "x"`)
}

// FuzzValues holds the comparison to two rules: a value agrees with itself, and the order of the sides does not matter.
func FuzzValues(f *testing.F) {
	f.Add("($1,234.50)", "1.234,50- USD")
	f.Add("Sat, 25 Apr 26 2:30 pm GMT+02", "20260425T123000Z")
	f.Fuzz(func(t *testing.T, a, b string) {
		verdict := func(left, right string) string {
			export := func(cell string) []byte {
				return []byte(`booking_id,x` + "\n" + `A,"` + strings.ReplaceAll(cell, `"`, `""`) + `"`)
			}
			first, _, _ := strings.Cut(summary(t, options(export(left), export(right))), " ")
			return first
		}
		if same := verdict(a, a); same != "holds" && same != "error:" {
			t.Errorf("%q against itself: %s", a, same)
		}
		if there, back := verdict(a, b), verdict(b, a); there != back {
			t.Errorf("%q against %q: %s, and the other way %s", a, b, there, back)
		}
	})
}

func TestAColumnSettlesItsValues(t *testing.T) {
	left := signed("agency", `A1,"price":1.234`, `A2,"price":2.5`)
	for right, want := range map[string]string{
		"booking_id;price\nA1;1.234\nA2;2.5\n":  "holds 2/1",
		"booking_id;price\nA1;1.234\nA2;2,50\n": "fails 1/1; differs left:1 A1 price",
		"booking_id;price\nA1;$1.234\nA2;€2.50\n": "unproven 0/1; ambiguous-value left:1 A1 price; " +
			"ambiguous-value left:2 A2 price",
		"booking_id;note;price;Note\nA1;a;1.234;b\nA2;c;2.5;d\n": "holds 2/1",
		"booking_id;price;Booking ID\n": `error: right: two columns ` +
			`are named "booking_id"; rename one`,
	} {
		if got := summary(t, options(left, []byte(right))); got != want {
			t.Errorf("%q:\n got %s\nwant %s", right, got, want)
		}
	}
}
