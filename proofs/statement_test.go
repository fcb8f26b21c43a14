package proofs_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"rlog/internal/testkit"
	"rlog/proofs"
	"rlog/receipts"
)

var booking = proofs.Booking{Field: "booking_id", Value: "BK-1"}

// bookingLog has a call whose intent lacks the booking, another receipt of it, and one of another booking.
func bookingLog() [][]byte {
	signer := testkit.Signer("acme")
	const call = `,"recorder":"rlog/call/v1","call_id":"c1"`
	return [][]byte{
		testkit.Sign(signer, "", call), testkit.Sign(signer, "BK-1", call),
		testkit.Sign(signer, "BK-1", ""), testkit.Sign(signer, "BK-2", ""),
	}
}

// stated appends a statement about the first size entries, at index 4, and then another of the booking's receipts.
func stated(size uint64, listed []int, edit func(*proofs.Statement)) handLog {
	texts := bookingLog()
	statement := proofs.Statement{
		Member:  "acme",
		Booking: booking,
		Heads:   []string{carriedLog(texts...).head(size, "new", 200)},
		Time:    time.Now(),
	}
	for _, i := range listed {
		statement.Commitments = append(statement.Commitments, underCarriedKey(texts[i]).Commitment)
	}
	if edit != nil {
		edit(&statement)
	}
	later := testkit.Sign(testkit.Signer("acme"), "BK-1", `,"late":true`)
	return carriedLog(append(texts, testkit.Must(statement.Sign(testkit.Key("acme"))), later)...)
}

func TestAProofWithAStatementHoldsOnlyWithExactlyItsReceipts(t *testing.T) {
	l := stated(4, []int{0, 1, 2}, nil)
	plain := verifierOf(handTrust())
	asking := plain
	asking.Complete = &booking
	for subset := range 1 << 6 {
		var indexes []uint64
		for i := range uint64(6) {
			if subset>>i&1 == 1 {
				indexes = append(indexes, i)
			}
		}
		exact := slices.Equal(indexes, []uint64{0, 1, 2, 4})
		report := asking.Verify(l.file(indexes...))
		if (report.Verdict == receipts.Holds) != exact || (len(report.Complete) > 0) != exact {
			t.Errorf("%v, asked to be complete: %s %v", indexes, report.Verdict, report.Complete)
		}
		report = plain.Verify(l.file(indexes...))
		if (len(report.Complete) > 0) != exact ||
			(slices.Contains(indexes, 4) && !exact && report.Verdict == receipts.Holds) {
			t.Errorf("%v, not asked: %s %v", indexes, report.Verdict, report.Complete)
		}
	}
	report := asking.Verify(l.file(0, 1, 2, 4))
	if complete := report.Complete[0]; complete.AsOf.Unix() != 200 || complete.Receipts != 3 || report.Receipts != 3 {
		t.Errorf("it shows %+v, of %d receipts", complete, report.Receipts)
	}
	expectReport(t, "cut", asking.Verify(l.file(0, 2, 4)), "fails incomplete")
	expectReport(t, "with a later one", asking.Verify(l.file(0, 1, 2, 4, 5)), "unproven incomplete")
	expectReport(t, "without it", asking.Verify(l.file(0, 1, 2)), "unproven no-statement")
	expectReport(t, "beside a plain proof", asking.Verify(l.file(0, 1, 2, 4), l.file(3)), "unproven no-statement")
	asking.NotBefore = time.Unix(201, 0)
	expectReport(t, "too old", asking.Verify(l.file(0, 1, 2, 4)), "unproven old-statement")
	asking.NotBefore = time.Unix(200, 0)
	expectReport(t, "just in time", asking.Verify(l.file(0, 1, 2, 4)), "holds")
	asking.Complete = &proofs.Booking{Field: "booking_id", Value: "BK-2"}
	expectReport(t, "for another booking", asking.Verify(l.file(0, 1, 2, 4)), "unproven no-statement")
}

func TestAStatementThatItsOwnProofRefutesFails(t *testing.T) {
	verifier := verifierOf(handTrust())
	all := []int{0, 1, 2}
	expectReport(t, "omitting an intent", verifier.Verify(stated(4, []int{1, 2}, nil).file(0, 1, 2, 4)),
		"fails false-statement")
	expectReport(t, "listing a stranger", verifier.Verify(stated(4, []int{0, 1, 2, 3}, nil).file(0, 1, 2, 3, 4)),
		"fails false-statement")
	expectReport(t, "beyond its head", verifier.Verify(stated(2, all, nil).file(0, 1, 2, 4)), "fails false-statement")
	asRival := stated(4, all, func(s *proofs.Statement) { s.Member = "rival" })
	expectReport(t, "for another member", verifier.Verify(asRival.file(0, 1, 2, 4)), "fails false-statement")
	undated := func(s *proofs.Statement) { s.Heads[0] = carriedLog(bookingLog()...).head(4, "x", 999) }
	unwitnessed := stated(4, all, undated)
	expectReport(t, "with a head that nobody dates", verifier.Verify(unwitnessed.file(0, 1, 2, 4)),
		"unproven not-witnessed")

	verifier.Trust.EndsKnown = map[string]map[string]proofs.EndsKnown{"acme": {"log.example": {}, "other.example": {}}}
	partial := stated(4, all, nil).file(0, 1, 2, 4)
	expectReport(t, "about one of two logs, not asked for", verifier.Verify(partial), "holds")
	verifier.Complete = &booking
	expectReport(t, "about one of two logs", verifier.Verify(partial), "unproven no-statement")

	_, err := proofs.Statement{
		Member: "acme", Booking: proofs.Booking{Field: "agent_id"}, Commitments: []proofs.Hash{{}}, Heads: []string{""},
	}.Sign(testkit.Key("acme"))
	testkit.ErrorContains(t, err, "a field that its signer added")
}

func TestClearFieldsAreSpelledAsConditionsFindThem(t *testing.T) {
	signed := testkit.Must(receipts.ParseObject([]byte(`{"type":"x","id":"A\u00e9","n":1.0,"no":null,"list":[1],
		"a":{"b":"hidden","c":{"d":true},"type":"inner"},"a.b":"shown","x.y":{"z":"unreachable"}}`)))
	got := map[string]string{}
	for name, value := range proofs.ClearFields(signed) {
		if _, repeated := got[string(name)]; repeated {
			t.Errorf("%s has two values", name)
		}
		got[string(name)] = string(value)
	}
	want := map[string]string{"id": "Aé", "n": "1", "no": "null", "a.b": "shown", "a.c.d": "true", "a.type": "inner"}
	if !maps.Equal(got, want) {
		t.Error(fmt.Sprint(got))
	}
}

func TestClearFieldsAgreeWithConditionsOnAnyNames(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var wholeNames []string
	var object func(prefix string, depth int) string
	object = func(prefix string, depth int) string {
		var fields []string
		for _, name := range []string{"a", "b", "a.b", "b.a", "a.a.b", ""} {
			wholeNames = append(wholeNames, prefix+name)
			value := []string{"", "[]", fmt.Sprint(random.Int32()), "{}"}[random.IntN(4)]
			if value == "{}" && depth < 3 {
				value = object(prefix+name+".", depth+1)
			}
			if value != "" {
				fields = append(fields, fmt.Sprintf("%q:%s", name, value))
			}
		}
		return "{" + strings.Join(fields, ",") + "}"
	}
	for range 300 {
		wholeNames = nil
		text := object("", 0)
		signed := testkit.Must(receipts.ParseObject([]byte(text)))
		want := map[string]string{}
		for _, name := range wholeNames {
			if value, found := signed.Field(name); found && name != "" && !strings.ContainsAny(value, "[{") {
				want[name] = value
			}
		}
		got := map[string]string{}
		for name, value := range proofs.ClearFields(signed) {
			got[string(name)] += string(value)
		}
		if !maps.Equal(got, want) {
			t.Fatalf("%s yields %v, not %v", text, got, want)
		}
	}
}

func TestClearFieldsCostNoMoreThanTheReceiptsSize(t *testing.T) {
	var fields []string
	for i := range 2000 {
		fields = append(fields, fmt.Sprintf(`"f%d":"v"`, i))
	}
	many := "{" + strings.Join(fields, ",") + "}"
	long := strings.Repeat("n", 100_000)
	text := fmt.Sprintf(`{"a.b":1,"inner":%s,%q:%s}`, many, long, many)
	signed := testkit.Must(receipts.ParseObject([]byte(text)))
	var spelled int
	allocations := testing.AllocsPerRun(1, func() {
		spelled = 0
		for name := range proofs.ClearFields(signed) {
			spelled += len(name)
		}
	})
	if spelled == 0 || spelled > len(text) || allocations > 3*float64(len(fields)) {
		t.Errorf("the names have %d bytes, and took %.0f allocations", spelled, allocations)
	}
	testkit.ErrorContains(t, proofs.Booking{Field: long}.Check(), "at most 256 bytes")
}

func TestAStatementIsJudgedOnceHoweverOftenItIsGiven(t *testing.T) {
	verifier := verifierOf(handTrust())
	honest := verifier.Verify(stated(4, []int{0, 1, 2}, nil).file(0, 1, 2, 4, 4, 4))
	if len(honest.Complete) != 1 {
		t.Errorf("a repeated statement shows %v: %v", honest.Complete, honest.Findings)
	}
	report := verifier.Verify(stated(4, []int{2}, nil).file(0, 0, 1, 2, 4, 4, 4))
	expectReport(t, "omitting two", report, "fails false-statement")
	if message := report.Findings[0].Message; !strings.Contains(message, "leaves out 2 of") {
		t.Error(message)
	}

	texts := bookingLog()[2:3]
	statement := proofs.Statement{
		Member: "acme", Booking: booking, Heads: []string{carriedLog(texts...).head(1, "new", 200)},
		Commitments: []proofs.Hash{underCarriedKey(texts[0]).Commitment},
	}
	indexes := []uint64{0}
	for i := range 20 {
		statement.Time = time.Unix(int64(i), 0)
		texts = append(texts, testkit.Must(statement.Sign(testkit.Key("acme"))))
		indexes = append(indexes, uint64(i+1))
	}
	expectReport(t, "with twenty", verifier.Verify(carriedLog(texts...).file(indexes...)), "cannot-run too-large")
}
