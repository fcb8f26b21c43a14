package erasure_test

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"rlog/api"
	"rlog/internal/erasure"
	"rlog/internal/testkit"
	"rlog/internal/testkit/recorded"
	"rlog/receipts"
	"rlog/receipts/findings"
	"rlog/recorder"
	"rlog/recorder/vault"
)

// answered records Zoe's call with the given result, after one of Bo's.
func answered(t *testing.T, result string, where ...string) erasure.Options {
	dir := t.TempDir()
	r := recorded.Open(t, recorder.Options{Dir: dir})
	for _, call := range [][2]string{{another, "true"}, {`{"guest":"Zoe!"}`, result}} {
		r.Start(recorder.Request{Tool: "book", Args: []byte(call[0])}).Record(recorder.OutcomeOK, []byte(call[1]))
	}
	testkit.NoError(t, r.Close())
	chain := filepath.Join(dir, recorder.ChainFile)
	return erasure.Options{
		Where: testkit.Must(api.ParseWhere(where)), Stores: vault.Find(dir),
		Items: receipts.ReadBytes("", testkit.ReadFile(t, chain)),
	}
}

func TestResultsAreSearched(t *testing.T) {
	const erased, mentioned, absent = "", "still-mentioned", "no-match"
	id := []string{"booking_id=BK-1"}
	const list = `[{"booking_id":"BK-1","to":"AMS"},{"booking_id":"BK-3","to":"LHR"}]`
	for _, c := range []struct {
		result string
		where  []string
		want   string
	}{
		{`{"structuredContent":{"booking_id":"BK-1"}}`, id, erased},
		{`{"a":{"b":{"c":{"d":[{"booking_id":["BK-0","BK-1"]}]}}}}`, id, erased},
		{`{"content":[{"text":"{\n \"booking_id\": \"BK\\u002d1\"}"}]}`, id, erased},
		{`{"content":[{"text":"Done: {\"booking_id\":\"BK-1\"}. Enjoy!"}]}`, id, erased},
		{`{"cut":"\ud83d","booking_id":"BK-1","booking_id":"x"}`, id, erased},
		{`{"order":{"id":7}}`, []string{"order.id=7"}, erased},
		{`{"booking_id":"BK-1"}`, []string{"booking_id=BK-1", "tool_name=book", "guest=Zoe!"}, erased},
		{list, []string{"booking_id=BK-1", "to=AMS"}, erased},
		{list, []string{"booking_id=BK-1", "to=LHR"}, mentioned},
		{`"Booked\nBK-1."`, id, mentioned},
		{`"予約BK-1です"`, id, mentioned},
		{`{"id":"BK-1"}`, id, mentioned},
		{`{"BK-1":true}`, id, mentioned},
		{`"{\"booking_id\":\"BK-1\",\"cut\":[}"`, id, mentioned},
		{`{"booking_id":"BK-12","note":"not XBK-1 or BK-10"}`, id, absent},
		{`{"booking_id":"BK-1"}`, []string{"booking_id=BK-1", "tool_name=pay"}, absent},
	} {
		t.Run(c.result, func(t *testing.T) {
			options := answered(t, c.result, c.where...)
			report := erase(t, options, c.want == erased)
			got := testkit.Codes(report.Findings)
			if got != c.want || (report.Verdict == receipts.Holds) != (got == erased) {
				t.Fatalf("got %q and %s, want %q", got, report.Verdict, c.want)
			}
			if c.want != mentioned {
				return
			}
			options.Mentions = true
			if report := erase(t, options, true); report.Verdict != receipts.Holds {
				t.Fatalf("got %+v", report)
			}
		})
	}
}

func TestADamagedLineWithTheValueIsNotPassedOver(t *testing.T) {
	options := answered(t, `{"booking_id":"BK-1"}`, "booking_id=BK-1")
	store := options.Stores[0]
	damaged := append(testkit.ReadFile(t, store), "\x00\x00value\":\"BK-1\"}]}\n"...)
	testkit.NoError(t, os.WriteFile(store, damaged, 0o600))
	if report := erase(t, options, true); report.Verdict != findings.Unproven || !report.Done {
		t.Fatalf("got %+v", report)
	}
	options.Uncited = true
	if report := erase(t, options, true); report.Verdict != receipts.Holds {
		t.Fatalf("got %+v", report)
	}
	if left := testkit.ReadFile(t, store); bytes.Contains(left, []byte("BK-1")) {
		t.Errorf("the store holds %q", left)
	}
}

func TestAFileThatIsNoStoreStopsAnErasure(t *testing.T) {
	options := answered(t, `{"booking_id":"BK-1"}`, "booking_id=BK-1")
	other := filepath.Join(t.TempDir(), "to.json")
	testkit.NoError(t, os.WriteFile(other, []byte(`{"format":"rlog/disclosure/v1","value":"BK-1"}`), 0o600))
	options.Stores = append(options.Stores, other)
	_, err := erasure.Run(t.Context(), options)
	testkit.ErrorContains(t, err, "is not a store of values")
	testkit.ErrorContains(t, err, "nothing was erased")
}
