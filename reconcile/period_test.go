package reconcile_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"rlog/internal/testkit"
	"rlog/internal/testkit/samples"
	"rlog/reconcile"
)

// dated signs one chain of calls, each written as "BOOKING PRICE MM-DDTHH:MM".
func dated(signer string, calls string) [][]byte {
	chain := samples.Lesson.Start(signer)
	var signed [][]byte
	for call := range strings.SplitSeq(calls, ",") {
		parts := strings.Fields(call)
		own := fmt.Sprintf(`"BK-%d"`, chain.Sequence)
		signed = append(signed,
			chain.Dated("2026-"+parts[2]+":00Z").Next(own, fmt.Sprintf(`%q,"price":%s`, parts[0], parts[1])))
	}
	return signed
}

func inApril(left, right []byte) reconcile.Options {
	o := options(left, right)
	o.Compare = []reconcile.Pair{{"price", "price"}}
	o.Period = reconcile.Period{
		From:     time.Date(2026, time.April, 1, 0, 0, 0, 0, time.UTC),
		To:       time.Date(2026, time.April, 30, 23, 59, 59, 0, time.UTC),
		MaxDelay: 24 * time.Hour,
	}
	return o
}

func TestAPeriodBlamesNobodyForItsEdges(t *testing.T) {
	const mid = "A 1 04-10T10:00"
	for _, c := range []struct{ name, left, right, want string }{
		{"outside", "X 1 03-10T10:00," + mid, mid + ",Y 1 05-20T10:00", "holds"},
		{"across the end", mid + ",B 1 04-30T23:59", mid + ",B 1 05-01T00:01", "holds"},
		{"across the start", "B 1 03-31T23:59," + mid, "B 1 04-01T00:01," + mid, "holds"},
		{"differs across the end", "B 1 04-30T23:59", "B 2 05-01T00:01", "fails, differs B price"},
		{"missing in the middle", mid + ",B 1 04-20T10:00", mid, "fails, only-left B"},
		{"cut at the end", mid + ",B 1 04-30T23:59", mid, "unproven, only-left B"},
		{"cut at the start", mid, "B 1 04-01T00:01," + mid, "unproven, only-right B"},
		{"cut too soon after", mid + ",B 1 04-30T23:59", mid + ",Y 1 05-01T10:00", "unproven, only-left B"},
		{"given past the end", mid + ",B 1 04-30T23:59", mid + ",Y 1 05-03T10:00", "fails, only-left B"},
		{"booked before", "A 9 03-10T10:00," + mid, mid, "holds"},
		{"differs only before", "A 9 03-10T10:00," + mid, "A 8 03-10T10:00," + mid, "holds"},
		{"changed at the end", mid + ",A 2 04-30T23:59", mid, "unproven, count-differs A, differs A price"},
		{"changed in the middle", mid + ",A 2 04-20T10:00", mid, "fails, count-differs A, differs A price"},
		{"nothing in it", "X 1 03-10T10:00", "X 1 03-10T10:00", "neither side has a record from 2026-04-01"},
	} {
		o := inApril(testkit.Lines(dated("agency", c.left)...), testkit.Lines(dated("airline", c.right)...))
		if got := toldWithKeys(o); !strings.HasPrefix(got, c.want) || (got != c.want && c.name != "nothing in it") {
			t.Errorf("%s:\n got %s\nwant %s", c.name, got, c.want)
		}
	}
}

func TestAPeriodAgainstAnExport(t *testing.T) {
	left := testkit.Lines(dated("agency", "X 1 03-31T12:00,A 1 04-10T10:00")...)
	for _, c := range []struct{ rows, column, want string }{
		{"A,1,10/04/2026\nY,1,25/05/2026\n,2,25/05/2026", "day", "holds"},
		{"A,1,10/04/2026\nB,1,25/04/2026", "day", "fails, only-right B"},
		{"A,1,10/04/2026\nB,1,30/04/2026", "day", "unproven, only-right B"},
		{"A,1,2026-04-10\nB,1,04/05/2026", "day", "unproven, only-right B"},
		{"A,1,2026-04-10\nB,1,soon", "day", "unproven, only-right B"},
		{"A,1,2026-04-10\nX,1,2026-04-01", "day", "holds"},
		{"A,1,\nX,1,", "", "holds"},
		{"A,1,\nB,1,", "", "unproven, only-right B"},
		{"X,1,", "", "fails, only-left A"},
		{"A,1,", "date", `right has no field "date"; it has booking_id, day, price`},
	} {
		o := inApril(left, []byte("booking_id,price,day\n"+c.rows))
		o.Period.Column = reconcile.Pair{c.column, c.column}
		if got := toldWithKeys(o); got != c.want {
			t.Errorf("%q:\n got %s\nwant %s", c.rows, got, c.want)
		}
	}
}

func TestAGapBeforeThePeriodDoesNotMatter(t *testing.T) {
	chain := dated("agency", "W 1 03-01T10:00,X 1 03-20T10:00,A 1 04-10T10:00")
	for first, want := range []string{"holds", "holds", "unproven, broken-link"} {
		o := inApril(testkit.Lines(chain[first:]...), []byte("booking_id,price\nA,1\n"))
		if got := toldWithKeys(o); got != want {
			t.Errorf("from receipt %d: got %s, want %s", first, got, want)
		}
	}
}
