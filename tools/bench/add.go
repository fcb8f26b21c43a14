package main

import (
	"flag"
	"fmt"
	"net/http"
	"os"
	"time"

	"github.com/go-json-experiment/json"

	"rlog/api"
	"rlog/internal/testkit"
	"rlog/internal/words"
	"rlog/proofs"
)

func init() { benchmarks["add"] = benchAdd }

var addedReceipts = flag.Int("added", 200_000,
	"how many receipts the benchmark add logs in batches; it sends half as many one a request")

const (
	connections  = 512
	loneReceipts = 11
	// idle is the pause before each lone receipt.
	idle = 300 * time.Millisecond
)

func posts(path, token string, bodies [][]byte) (requests []string) {
	for _, body := range bodies {
		requests = append(requests, rawRequest(http.MethodPost, path, token, body))
	}
	return requests
}

// madeUpLeaf returns a leaf under the member's key, of no receipt. A log cannot tell.
func madeUpLeaf(i int) proofs.Leaf {
	return proofs.MakeLeaf(signerKeyHash, proofs.HashEntry(fmt.Append(nil, i)))
}

var signerKeyHash = signerKey.Hash()

// leavesBody returns the body of a request for count made-up leaves.
func leavesBody(first, count int) []byte {
	leaves := make([]proofs.Leaf, count)
	for i := range leaves {
		leaves[i] = madeUpLeaf(first + i)
	}
	return testkit.Must(json.Marshal(api.Leaves{Leaves: leaves}))
}

// An intake is how fast a server took entries, and the processor time that it used for them all.
type intake struct {
	rate      float64
	processor time.Duration
}

// A wayIn is one row of the table. measure gets the name of a directory that does not exist yet.
type wayIn struct {
	name    string
	count   int
	measure func(dir string) (intake, error)

	rates, microseconds []float64
}

func (w *wayIn) rate() float64 { return middle(w.rates) }

// cost is the server's processor time for an entry, in microseconds.
func (w *wayIn) cost() float64 { return middle(w.microseconds) }

// inTurns measures each way three times, so that a slow spell of the machine meets them all.
func inTurns(ways ...*wayIn) error {
	for turn := range 3 {
		for i, way := range ways {
			result, err := way.measure(fmt.Sprint("log", i, "-", turn))
			if err != nil {
				return fmt.Errorf("%s: %w", way.name, err)
			}
			way.rates = append(way.rates, result.rate)
			way.microseconds = append(way.microseconds, float64(result.processor.Microseconds())/float64(way.count))
		}
	}
	return nil
}

// onNewLog returns a way in whose work runs on a log of its own, and returns its rate.
func (b *bench) onNewLog(name string, count int, work func(*site) float64) *wayIn {
	return &wayIn{name: name, count: count, measure: func(dir string) (intake, error) {
		s := b.newSite(dir)
		var rate float64
		used := s.processorTime(func() { rate = work(s) })
		return intake{rate, used}, s.close()
	}}
}

// byPosts returns the way in of one request for each body.
func (b *bench) byPosts(name, path string, bodies [][]byte) *wayIn {
	return b.onNewLog(name, len(bodies), func(s *site) float64 {
		return s.load(connections, posts(path, s.token, bodies), 0).rate
	})
}

// byCommand returns the way in of rlog add, for the count receipts of batch.jsonl.
func (b *bench) byCommand(name string, count int, flags ...string) *wayIn {
	return b.onNewLog(name, count, func(s *site) float64 {
		return perSecond(count, s.add("batch.jsonl", flags...).Took)
	})
}

// compareWays measures the ways in, and prints them against the first, which is a peer's.
func compareWays(peer string, ways ...*wayIn) error {
	if err := inTurns(ways...); err != nil {
		return err
	}
	table("Way in", "Entries", "Entries/s", "Against "+peer, "The server's processor time for each", "Against "+peer)
	for _, way := range ways {
		row(way.name, words.Number(way.count),
			words.Number(int(way.rate())), fmt.Sprintf("%.2f×", way.rate()/ways[0].rate()),
			fmt.Sprintf("%.1f µs", way.cost()), fmt.Sprintf("%.3f×", way.cost()/ways[0].cost()))
	}
	return nil
}

func benchAdd(b *bench) error {
	chain := testkit.Bookings(testkit.Signer(signerName), "BK", max(*addedReceipts, 2*loneReceipts))
	singles := chain[:len(chain)/2]
	leaves := make([][]byte, len(singles))
	for i := range leaves {
		leaves[i] = leavesBody(i, 1)
	}
	if err := os.WriteFile(b.path("batch.jsonl"), testkit.Lines(chain...), 0o600); err != nil {
		return err
	}
	conformance, err := b.conformanceServer(singles)
	if err != nil {
		return err
	}
	err = compareWays(
		"the conformance server",
		conformance,
		b.byCommand("`rlog add`, until witnessed", len(chain)),
		b.byCommand("`rlog add --keep`, until witnessed", len(chain), "--keep"),
		b.byPosts("`POST /v1/leaves`, one a request, 512 connections", "/v1/leaves", leaves),
		b.byPosts("`POST /v1/receipts`, one a request, 512 connections", "/v1/receipts", singles),
		&wayIn{
			name:    "Tessera's POSIX driver alone, in batches of 4,096",
			count:   len(chain),
			measure: b.bareDriverIntake,
		},
	)
	if err != nil {
		return err
	}

	s := b.newSite("idle")
	durable := s.load(1, posts("/v1/receipts", s.token, chain[:loneReceipts]), idle)
	witnessed := s.load(1, posts("/v1/receipts?proof=true", s.token, chain[loneReceipts:2*loneReceipts]), idle)
	if err := s.close(); err != nil {
		return err
	}
	fmt.Printf("\nA lone receipt on an idle log is durable in %s, and has its witnessed proof in %s.\n",
		milliseconds(durable.median), milliseconds(witnessed.median))
	return nil
}
