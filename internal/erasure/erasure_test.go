package erasure_test

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"rlog/api"
	"rlog/internal/erasure"
	"rlog/internal/testkit"
	"rlog/internal/testkit/recorded"
	"rlog/receipts"
	"rlog/recorder"
	"rlog/recorder/vault"
)

// record records a call for each of the arguments, and returns the options that erase booking BK-1.
func record(t *testing.T, arguments ...string) erasure.Options {
	dir := t.TempDir()
	r := recorded.Open(t, recorder.Options{Dir: dir})
	for _, args := range arguments {
		r.Start(recorder.Request{Tool: "book", Args: []byte(args)}).Record(recorder.OutcomeOK, []byte("1"))
	}
	testkit.NoError(t, r.Close())
	chain := filepath.Join(dir, recorder.ChainFile)
	return erasure.Options{
		Where: api.Where{{Field: "booking_id", Value: "BK-1"}},
		Items: receipts.ReadBytes("", testkit.ReadFile(t, chain)), Stores: []string{vault.Beside(chain)},
	}
}

const (
	booking = `{"booking_id":"BK-1","guest":"Zoe!"}`
	another = `{"booking_id":"BK-2","guest":"Bo!"}`
)

func erase(t *testing.T, options erasure.Options, wantGone bool) *erasure.Report {
	t.Helper()
	report := testkit.Must(erasure.Run(t.Context(), options))
	left := testkit.ReadFile(t, options.Stores[0])
	if bytes.Contains(left, []byte("Zoe!")) == wantGone || !bytes.Contains(left, []byte("Bo!")) {
		t.Fatalf("after %+v the store holds %.600s", report, left)
	}
	return report
}

func TestABookingIsFoundAmongArgumentsThatDoNotParseWhole(t *testing.T) {
	for _, odd := range []string{`"\ud83d"`, `"` + strings.Repeat("x", 2<<20) + `"`, `1,"a":2`} {
		if report := erase(t, record(t, another, `{"a":`+odd+`,`+booking[1:]), true); len(report.Receipts) != 2 {
			t.Errorf("%.20s: %d receipts match", odd, len(report.Receipts))
		}
	}
}

func TestUncitedValuesAreNamedAndErasedOnlyOnRequest(t *testing.T) {
	options := record(t, another, booking)
	options.Items = record(t, another).Items
	if report := erase(t, options, false); report.Done || testkit.Codes(report.Findings) != "uncited-values" {
		t.Errorf("got %+v", report)
	}
	options.Uncited = true
	erase(t, options, true)
}

func TestAnInterruptedErasureIsFinished(t *testing.T) {
	options := record(t, another, booking)
	lines := bytes.SplitAfter(testkit.ReadFile(t, options.Stores[0]), []byte("\n"))
	for _, line := range lines[2:4] {
		line[bytes.Index(line, []byte(`","secret"`))] = ' '
	}
	testkit.NoError(t, os.WriteFile(options.Stores[0], bytes.Join(lines, nil), 0o600))
	if report := erase(t, options, true); !report.Done || report.Values != 2 {
		t.Errorf("got %+v", report)
	}
}
