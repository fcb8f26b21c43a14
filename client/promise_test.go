package client_test

import (
	"net/http"
	"path"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/go-json-experiment/json"

	"rlog/api"
	"rlog/client"
	"rlog/internal/testkit"
	"rlog/internal/testkit/rig"
	"rlog/internal/tiles"
	"rlog/proofs"
	"rlog/receipts"
)

// A tileNoter notes which tiles of level 0 are fetched.
type tileNoter struct {
	mu      sync.Mutex
	fetched []string
}

func (n *tileNoter) RoundTrip(r *http.Request) (*http.Response, error) {
	if name, found := strings.CutPrefix(r.URL.Path, "/tile/0/"); found && path.Dir(name) == "." {
		n.mu.Lock()
		n.fetched = append(n.fetched, name)
		n.mu.Unlock()
	}
	return http.DefaultTransport.RoundTrip(r)
}

func TestAddChecksTheTilesThatItFillsByTheirRoots(t *testing.T) {
	t.Parallel()
	l := rig.NewLog(t, "log.example", rig.NewWitnesses(t, 1)...)
	token := l.Member("acme")
	chain := testkit.Bookings(testkit.Signer("acme"), "BK", 3*tiles.Width)
	options := client.AddOptions{Wait: rig.Timeout}
	noter := &tileNoter{}
	remote := testkit.Must(client.New(l.URL, client.Options{Token: token, Transport: noter}))
	report := testkit.Must(remote.Add(t.Context(), testkit.Items(chain...), options))
	if report.Verdict != receipts.Holds || report.Head == nil || !slices.Equal(noter.fetched, []string{"000"}) {
		t.Fatalf("got %+v after fetching the full tiles %q", report, noter.fetched)
	}

	// A liar says that what it is sent stands in the second tile.
	liar := before(t, l, token, func(out http.ResponseWriter) bool {
		var answer api.Results
		for i := range uint64(tiles.Width) {
			answer.Results = append(answer.Results, api.Result{Index: new(tiles.Width + i)})
		}
		return json.MarshalWrite(out, answer) == nil
	})
	second := chain[tiles.Width-report.Indexes[0].First:][:tiles.Width]
	if report := testkit.Must(liar.Add(t.Context(), testkit.Items(second...), options)); report.Head == nil {
		t.Errorf("the tile's own receipts give %+v", report)
	}
	second[100] = chain[0]
	report = testkit.Must(liar.Add(t.Context(), testkit.Items(second...), options))
	if report.Head != nil || len(report.Findings) != 1 || report.Findings[0].Code != proofs.CodeNotIncluded {
		t.Errorf("another receipt among them gives %+v", report)
	}
}
