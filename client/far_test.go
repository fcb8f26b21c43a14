package client_test

import (
	"bytes"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"rlog/api"
	"rlog/client"
	"rlog/internal/fsck"
	"rlog/internal/testkit"
	"rlog/internal/testkit/rig"
	"rlog/internal/tiles"
)

// A requestCounter counts requests by the first two parts of their paths.
type requestCounter struct {
	// firstRelease makes the log lack the routes for batches.
	firstRelease bool

	mu     sync.Mutex
	counts map[string]int
}

func (c *requestCounter) RoundTrip(r *http.Request) (*http.Response, error) {
	parts := strings.Split(r.URL.Path+"/", "/")
	c.mu.Lock()
	c.counts[parts[1]+"/"+parts[2]]++
	c.mu.Unlock()
	if c.firstRelease && (r.URL.Path == "/v1/proofs" || r.URL.Path == "/v1/bundles") {
		r = r.Clone(r.Context())
		r.URL.Path = "/v1/none"
	}
	return http.DefaultTransport.RoundTrip(r)
}

func (c *requestCounter) count(route string) int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.counts[route]
}

func counted(l *rig.Log, token string, firstRelease bool) (*client.Log, *requestCounter) {
	counter := &requestCounter{firstRelease: firstRelease, counts: map[string]int{}}
	return testkit.Must(client.New(l.URL, client.Options{Token: token, Transport: counter})), counter
}

func TestManyProofsComeInBatchesAndAreTheSame(t *testing.T) {
	t.Parallel()
	l := newWitnessedLog(t)
	token := l.Member("acme")
	chain := testkit.Bookings(testkit.Signer("acme"), "BK", api.MaxLeafHashes+5)
	logged := chain[:len(chain)-2]
	l.Add(logged[:300]...)
	rig.NextSecond()
	l.AddWitness(rig.NewWitness(t, "second.example"))
	l.Add(logged[300:]...)
	prove := func(remote *client.Log, chosen [][]byte) *client.ProveReport {
		options := client.ProveOptions{Items: testkit.Items(chosen...), Trust: l.Trust(), Wait: rig.Timeout}
		return testkit.Must(remote.Prove(t.Context(), options))
	}
	rig.NextSecond() // No later head then takes the place of one in a proof.
	remote, requests := counted(l, token, false)
	old, _ := counted(l, token, true)

	batched := prove(remote, logged)
	if len(batched.Proofs) != len(logged) || batched.Proofs[299].Earlier == nil || batched.Proofs[300].Earlier != nil {
		t.Fatalf("got %d proofs and %v, or the wrong earlier heads", len(batched.Proofs), batched.Findings)
	}
	if requests.count("v1/proofs") != 2 || requests.count("v1/consistency") > 150 {
		t.Errorf("got the requests %v", requests.counts)
	}
	if !bytes.Equal(testkit.Must(batched.File()), testkit.Must(prove(old, logged).File())) {
		t.Error("proofs that are asked for alone give another file")
	}
	got := prove(remote, chain[len(chain)-4:])
	want := prove(old, chain[len(chain)-4:])
	if len(got.Proofs) > 0 || len(got.Findings) != 2 || fmt.Sprint(got.Findings) != fmt.Sprint(want.Findings) {
		t.Errorf("got %d proofs and %v, want none and %v", len(got.Proofs), got.Findings, want.Findings)
	}
}

func TestALargeLogIsReadInBatchesAndPagesAhead(t *testing.T) {
	t.Parallel()
	l := newWitnessedLog(t)
	token := l.Member("acme")
	var chain [][]byte
	for i := range 10 * tiles.Width { // They fill several pages.
		chain = append(chain, testkit.Sign(testkit.Signer("acme"), fmt.Sprint(i, strings.Repeat("x", 3000)), ""))
	}
	l.Keep(chain...)

	dir := filepath.Join(t.TempDir(), "export")
	testkit.Must(l.Owner.ExportTo(t.Context(), dir, true))
	export := testkit.Must(client.OpenStatic(os.DirFS(dir)))
	for name, source := range map[string]*client.Log{"log": l.Client(token), "export": export} {
		var kept bytes.Buffer
		testkit.Must(source.Export(t.Context(), &kept, "acme", nil))
		if !bytes.Equal(kept.Bytes(), append(bytes.Join(chain, []byte("\n")), '\n')) {
			t.Errorf("the %s gives other receipts than were kept", name)
		}
	}

	testkit.NoError(t, os.WriteFile(filepath.Join(l.Dir, "tree", "tile", "0", "004"), make([]byte, 8192), 0o600))
	for firstRelease, bundles := range map[bool]int{false: 2, true: 12} { // The bad tile is rebuilt from one.
		remote, requests := counted(l, token, firstRelease)
		report := testkit.Must(fsck.Run(t.Context(), remote, nil))
		if testkit.Codes(report.Findings) != "bad-tile" || requests.count("tile/entries") != bundles ||
			!strings.Contains(report.Findings[0].Message, "1024 to 1279") {
			t.Errorf("got %v after the requests %v", report.Findings, requests.counts)
		}
	}
}
