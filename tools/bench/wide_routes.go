package main

import (
	"context"
	"crypto/sha256"
	"fmt"
	"net/http"
	"os"
	"slices"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/transparency-dev/tessera/api/layout"
	"golang.org/x/sync/errgroup"

	"rlog/api"
	"rlog/client"
	"rlog/internal/testkit"
	"rlog/internal/words"
	"rlog/proofs"
	"rlog/receipts"
)

const (
	// A route is asked this often, or for this long.
	routeTrials  = 201
	routeBudget  = 150 * time.Millisecond
	loadReceipts = 100_000
)

// A probe is a request that can be repeated.
type probe struct{ name, url, request string }

// timeRoutes times the routes that read, and the two that add. Commands time those that change the
// log's members and witnesses.
func (s survey) timeRoutes(routes *sheet, count int) {
	probes := s.probes()
	idle := routes.column("Log of " + words.Count(2*count, "receipt"))
	s.timeProbes(idle, probes)
	s.timeAdds(idle, "IDLE")
	if count > 1 {
		busy := routes.column("The same, during `rlog add --keep`")
		s.underWrites(func() {
			s.timeProbes(busy, probes)
			s.timeAdds(busy, "BUSY")
		})
	}
}

func (s survey) probes() (probes []probe) {
	operator := s.addMember("operator", "--operator")
	size := uint64(0)
	leaf := proofs.Leaf{}
	s.do(func() error {
		text, err := os.ReadFile(s.path(s.firstLines("airline.jsonl", 1)))
		if err != nil {
			return err
		}
		leaf = proofs.NewLeaf(testkit.Must(receipts.Checker{AdmitOwnKey: true}.CheckOne(text)))
		log := testkit.Must(client.New(s.url(), client.Options{Token: operator}))
		defer log.Close()
		trust, err := log.ClaimedTrust(context.Background())
		if err != nil {
			return err
		}
		head, err := log.Head(context.Background(), trust, time.Minute)
		size = head.Size
		return err
	})
	if s.err != nil {
		return nil
	}
	get := func(name, url, path, token string) {
		probes = append(probes, probe{name, url, rawRequest(http.MethodGet, path, token, nil)})
	}
	for _, path := range []string{"/checkpoint", "/healthz", "/readyz", "/v1/status", "/v1/log", "/v1/openapi.yaml",
		"/v1/heads", "/v1/heads/0", "/v1/times", "/", "/v1/keys",
		"/v1/members/" + signerName + "/jwks.json", "/v1/records", "/v1/witnesses"} {
		get("`"+path+"`", s.url(), path, operator)
	}
	partial := layout.PartialTileSize(0, 0, size)
	get("`/tile/0/…`", s.url(), "/"+layout.TilePath(0, 0, partial), "")
	get("`/tile/entries/…`", s.url(), "/"+layout.EntriesPath(0, partial), operator)
	get("`/v1/bundles`", s.url(), fmt.Sprint("/v1/bundles?from=0&to=", min(size, 65_536)), operator)
	get("`/v1/proofs/…`", s.url(), "/v1/proofs/"+leaf.Hash().String(), "")
	get("`/v1/consistency`", s.url(), fmt.Sprintf("/v1/consistency?from=%d&to=%d", size/3, size), "")
	get("`/v1/receipts`, a page", s.url(), "/v1/receipts", s.token)
	get("`/v1/receipts`, by booking", s.url(), "/v1/receipts?where=booking_id=BK-0", s.token)
	get("`/v1/receipts`, a page of a scan", s.url(), "/v1/receipts?where=sequence=0", s.token)
	witness := s.witnesses[0].URL
	get("A witness's `/…/checkpoint`", witness, fmt.Sprintf("/%x/checkpoint", sha256.Sum256([]byte("log.example"))), "")
	for _, path := range []string{"/", "/status.json", "/metrics"} {
		get("A witness's `"+path+"`", witness, path, "")
	}
	return probes
}

func (s survey) timeProbes(c column, probes []probe) {
	for _, p := range probes {
		s.do(func() error {
			trial, err := applyLoad(p.url, 1, slices.Repeat([]string{p.request}, 3), 0)
			if trials := min(routeTrials, int(routeBudget/max(trial.median, 1))); err == nil && trials > 3 {
				trial, err = applyLoad(p.url, 1, slices.Repeat([]string{p.request}, trials), 0)
			}
			c.set(p.name, trial.median, 0)
			if err != nil {
				return fmt.Errorf("%s: %w", p.name, err)
			}
			return nil
		})
	}
}

func (s survey) timeAdds(c column, prefix string) {
	const trials = 5
	chain := testkit.Bookings(testkit.Signer(signerName), prefix, 2*trials)
	var leaves [][]byte
	for _, receipt := range chain[trials:] {
		leaf := proofs.NewLeaf(testkit.Must(receipts.Checker{AdmitOwnKey: true}.CheckOne(receipt)))
		leaves = append(leaves, testkit.Must(json.Marshal(api.Leaves{Leaves: []proofs.Leaf{leaf}})))
	}
	c.set("`POST /v1/receipts`, one", s.load(1, posts("/v1/receipts", s.token, chain[:trials]), 0).median, 0)
	c.set("`POST /v1/leaves`, one", s.load(1, posts("/v1/leaves", s.token, leaves), 0).median, 0)
}

// underWrites runs measure while rlog add sends new receipts as fast as the log takes them.
func (s survey) underWrites(measure func()) {
	var files []string
	for n := range 2 {
		files = append(files, fmt.Sprint("load", n, ".jsonl"))
		s.do(func() error { return s.writeChain(files[n], loadReceipts, "") })
	}
	var measured atomic.Bool
	var writer errgroup.Group
	writer.Go(func() error {
		// Should the files run out, the log gets them again, and checks them again.
		for n := 0; !measured.Load(); n++ {
			_, err := s.run(0, "rlog", s.as("member", "add", "--keep", "--no-wait", files[n%len(files)])...)
			if err != nil {
				return err
			}
		}
		return nil
	})
	time.Sleep(500 * time.Millisecond) // The first batches are under way by then.
	measure()
	measured.Store(true)
	err := writer.Wait()
	s.do(func() error { return err })
}
