package client_test

import (
	"io"
	"iter"
	"net/http"
	"net/http/httptest"
	"testing"

	"rlog/client"
	"rlog/internal/testkit"
	"rlog/proofs"
)

// withPages returns a client of a log that answers with the page for each value of "from".
func withPages(t *testing.T, pages map[string]string) *client.Log {
	server := httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		io.WriteString(out, pages[r.URL.Query().Get("from")])
	}))
	t.Cleanup(server.Close)
	return testkit.Must(client.New(server.URL, client.Options{}))
}

func lastError[T any](t *testing.T, all iter.Seq2[T, error]) (last error) {
	count := 0
	for _, err := range all {
		last = err
		count++
		if count > 100 {
			t.Fatal("the pages do not end")
		}
	}
	return last
}

func TestPagesOfReceiptsMustLeadOn(t *testing.T) {
	const first = `{"receipts":[{"index":4,"receipt":{}}],"next":5}`
	for second, want := range map[string]string{
		first:                      "out of order",
		`{"receipts":[],"next":6}`: "lead nowhere",
		`{"receipts":[{"index":7,"receipt":{}}],"next":5}`: "lead nowhere",
	} {
		log := withPages(t, map[string]string{"0": first, "5": second})
		testkit.ErrorContains(t, lastError(t, log.Kept(t.Context(), "acme", nil, 0)), want)
	}
	honest := withPages(t, map[string]string{"0": first, "5": `{"receipts":[{"index":7,"receipt":{}}]}`})
	if count, err := honest.Export(t.Context(), io.Discard, "acme", nil); count != 2 || err != nil {
		t.Errorf("got %d receipts and %v, want 2", count, err)
	}
}

func TestPagesOfHeadsMustNotRunInACircle(t *testing.T) {
	trust := newWitnessedLog(t).Trust()
	log := withPages(t, map[string]string{
		"0": `{"heads":["x"],"next":5}`,
		"5": `{"heads":["x"],"next":9}`,
		"9": `{"heads":["x"],"next":5}`,
	})
	testkit.ErrorContains(t, lastError(t, log.Heads(t.Context(), trust, 0, proofs.MaxTreeSize)), "run in a circle")
}
