package reconcile_test

import (
	"fmt"
	"strings"
	"testing"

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

		{`"Ann Lee"`, "Ann\u00a0Lee", same},
		{`12`, "１２", unsure},
		{`"007"`, `="007"`, same},
		{`"a|=\"b\""`, `"a|=""b"""`, same},
	} {
		if got := compareOne(t, "x", c.json, c.cell); got != c.want {
			t.Errorf("%s against %s: got %s, want %s", c.json, c.cell, got, c.want)
		}
	}
	for cell, want := range map[string]string{"€400": same, "$400": unsure} {
		if got := compareOne(t, "price_eur", "400", cell); got != want {
			t.Errorf("price_eur against %s: got %s, want %s", cell, got, want)
		}
	}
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
