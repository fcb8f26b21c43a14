package main

import (
	"fmt"
	"net/http"
	"os"
	"time"

	"rlog/internal/testkit"
	"rlog/internal/words"
)

func init() { benchmarks["add"] = benchAdd }

const (
	batchReceipts  = 200_000
	singleReceipts = 100_000
	connections    = 512
	loneReceipts   = 11
	// idle is the pause before each lone receipt.
	idle = 300 * time.Millisecond
)

func posts(path, token string, bodies [][]byte) (requests []string) {
	for _, body := range bodies {
		requests = append(requests, rawRequest(http.MethodPost, path, token, body))
	}
	return requests
}

// A wayIn is one row of the table. measure gets the name of a directory that does not exist yet.
type wayIn struct {
	name    string
	count   int
	measure func(dir string) (rate float64, _ error)
	rates   []float64
}

func (w *wayIn) median() float64 { return middle(w.rates) }

// inTurns measures each way three times, so that a slow spell of the machine meets them all.
func inTurns(ways []*wayIn) error {
	for turn := range 3 {
		for i, way := range ways {
			rate, err := way.measure(fmt.Sprint("log", i, "-", turn))
			if err != nil {
				return fmt.Errorf("%s: %w", way.name, err)
			}
			way.rates = append(way.rates, rate)
		}
	}
	return nil
}

func benchAdd(b *bench) error {
	chain := testkit.Bookings(testkit.Signer(signerName), "BK", batchReceipts)
	if err := os.WriteFile(b.path("batch.jsonl"), testkit.Lines(chain...), 0o600); err != nil {
		return err
	}
	conformance, err := b.install("conformance", conformanceModule)
	if err != nil {
		return err
	}
	rekor, err := b.install("rekor", rekorModule)
	if err != nil {
		return err
	}
	var rekorAlone time.Duration
	onNewLog := func(measure func(*site) float64) func(string) (float64, error) {
		return func(dir string) (float64, error) {
			s := b.newSite(dir)
			return measure(s), s.close()
		}
	}
	ways := []*wayIn{
		{
			name:  "Tessera's conformance server, one a request, 512 connections",
			count: singleReceipts,
			measure: func(dir string) (float64, error) {
				return b.conformanceRate(conformance, dir, chain[:singleReceipts])
			},
		},
		{
			name:  "Rekor v2, one a request, 3,000 connections",
			count: rekorEntries,
			measure: func(dir string) (rate float64, err error) {
				rate, rekorAlone, err = b.measureRekor(rekor, dir, chain)
				return rate, err
			},
		},
		{
			name:  "`POST /v1/receipts`, one a request, 512 connections",
			count: singleReceipts,
			measure: onNewLog(func(s *site) float64 {
				return s.load(connections, posts("/v1/receipts", s.token, chain[:singleReceipts]), 0).rate
			}),
		},
		{name: "`rlog add`, until witnessed", count: batchReceipts, measure: onNewLog(func(s *site) float64 {
			return perSecond(batchReceipts, s.add("batch.jsonl").Took)
		})},
		{name: "`rlog add --keep`, until witnessed", count: batchReceipts, measure: onNewLog(func(s *site) float64 {
			return perSecond(batchReceipts, s.add("batch.jsonl", "--keep").Took)
		})},
		{name: "Tessera's POSIX driver alone, in batches of 4,096", count: batchReceipts, measure: b.driverRate},
	}
	if err := inTurns(ways); err != nil {
		return err
	}
	table("Way in", "Receipts", "Receipts/s", "Against the conformance server", "Against Rekor")
	for _, way := range ways {
		against := func(peer *wayIn) string { return fmt.Sprintf("%.2f×", way.median()/peer.median()) }
		row(way.name, words.Number(way.count), words.Number(int(way.median())), against(ways[0]), against(ways[1]))
	}

	s := b.newSite("idle")
	durable := s.load(1, posts("/v1/receipts", s.token, chain[:loneReceipts]), idle)
	witnessed := s.load(1, posts("/v1/receipts?proof=true", s.token, chain[loneReceipts:2*loneReceipts]), idle)
	if s.close() == nil {
		fmt.Printf(
			"\nA lone receipt on an idle log is durable in %s, "+
				"and has its witnessed proof in %s. Rekor answers in %s.\n",
			milliseconds(durable.median),
			milliseconds(witnessed.median),
			milliseconds(rekorAlone),
		)
	}
	return s.err
}
