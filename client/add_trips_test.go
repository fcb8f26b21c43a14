package client_test

import (
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	"rlog/client"
	"rlog/internal/testkit"
	"rlog/internal/testkit/rig"
	"rlog/receipts"
)

// A tripCounter notes the requests, and answers the first two only once both have been sent.
type tripCounter struct {
	mu       sync.Mutex
	paths    []string
	together chan struct{}
}

func (c *tripCounter) RoundTrip(r *http.Request) (*http.Response, error) {
	c.mu.Lock()
	c.paths = append(c.paths, strings.Split(r.URL.Path, "/")[2])
	if len(c.paths) == 2 {
		close(c.together)
	}
	c.mu.Unlock()
	select {
	case <-c.together:
	case <-r.Context().Done():
	}
	return http.DefaultTransport.RoundTrip(r)
}

func TestOneReceiptIsWitnessedInThreeRoundTrips(t *testing.T) {
	t.Parallel()
	l := rig.NewLog(t, "log.example", rig.NewWitnesses(t, 1)...)
	trips := &tripCounter{together: make(chan struct{})}
	pins := &client.Pins{Dir: t.TempDir(), Logger: slog.New(slog.DiscardHandler)}
	remote := testkit.Must(client.New(l.URL, client.Options{Token: l.Member("acme"), Transport: trips, Pins: pins}))
	receipt := testkit.Sign(testkit.Signer("acme"), "BK", "")
	report := testkit.Must(remote.Add(t.Context(), testkit.Items(receipt), client.AddOptions{Wait: rig.Timeout}))
	slices.Sort(trips.paths[:2])
	if got := strings.Join(trips.paths, " "); report.Verdict != receipts.Holds || report.Head == nil ||
		got != "keys log leaves proofs" {
		t.Errorf("got %+v after the requests %s", report, got)
	}
}
