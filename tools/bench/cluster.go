package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"os"
	"slices"

	"github.com/go-json-experiment/json"
	"golang.org/x/sync/errgroup"

	"rlog/api"
	"rlog/internal/testkit"
	"rlog/internal/testkit/procs"
	"rlog/internal/testkit/services"
	"rlog/internal/words"
	"rlog/proofs"
	"rlog/storage"
)

func init() { benchmarks["cluster"] = benchCluster }

const (
	// clusterBatch fills one of Tessera's batches.
	clusterBatch  = 8192
	clusterLeaves = 64 * clusterBatch
	clusterKept   = 100_000
	clusterRuns   = 3
	// Each of the two writers has this many batches under way.
	clusterSenders = 3
)

// A clusterSite is a site that has moved into a cluster, with a second front end.
type clusterSite struct {
	*site
	second   *procs.Server
	services *services.Services
	settings *storage.Settings
}

func (b *bench) newClusterSite(name string, on *services.Services) *clusterSite {
	s := &clusterSite{site: b.newSite(name), services: on}
	s.do(func() (err error) {
		s.server.Stop()
		if s.settings, err = on.NewSettings(); err == nil {
			err = os.WriteFile(b.path("cluster.json"), testkit.Must(json.Marshal(s.settings)), 0o600)
		}
		return err
	})
	s.must("rlog", "migrate", "--log", name, "--cluster", "cluster.json", "--out", name+"-1")
	s.do(func() error { return os.CopyFS(b.path(name+"-2"), os.DirFS(b.path(name+"-1"))) })
	s.server, s.second = s.start("rlog", "--log", name+"-1"), s.start("rlog", "--log", name+"-2")
	s.do(func() error {
		s.witnesses = append(s.witnesses, s.second) // It is then stopped with the rest.
		s.must("rlog", "status", "--log", s.second.URL)
		s.must("rlog", "status", "--log", s.url())
		return s.err
	})
	return s
}

// addLeaves sends half of the requests to each front end, and returns once the last leaf is witnessed.
func (s *clusterSite) addLeaves(batches [][]proofs.Leaf) (spent cost) {
	var requests []string
	for _, batch := range batches {
		requests = append(requests,
			rawRequest(http.MethodPost, "/v1/leaves", s.token, testkit.Must(json.Marshal(api.Leaves{Leaves: batch}))))
	}
	return s.measure(clusterLeaves, func() error {
		before, err := s.size()
		var fronts errgroup.Group
		for i, front := range []*procs.Server{s.server, s.second} {
			fronts.Go(func() error {
				_, err := applyLoad(front.URL, clusterSenders, requests[i*len(requests)/2:][:len(requests)/2], 0)
				return err
			})
		}
		if err = errors.Join(err, fronts.Wait()); err == nil {
			_, err = applyLoad(
				s.url(),
				1,
				[]string{
					rawRequest(http.MethodGet, fmt.Sprintf("/v1/heads/%d?wait=30", before+clusterLeaves-1), "", nil),
				},
				0,
			)
		}
		return err
	})
}

func (s *clusterSite) size() (size uint64, err error) {
	db := services.Database(s.settings)
	defer db.Close()
	err = db.QueryRow("SELECT next FROM SeqCoord").Scan(&size)
	return size, err
}

func randomLeaves() [][]proofs.Leaf {
	leaves := make([]proofs.Leaf, clusterLeaves)
	for i := range leaves {
		var commitment proofs.Hash
		rand.Read(commitment[:])
		leaves[i] = proofs.MakeLeaf(signerKey.Hash(), commitment)
	}
	return slices.Collect(slices.Chunk(leaves, clusterBatch))
}

func benchCluster(b *bench) error {
	if !services.Installed() {
		fmt.Printf("Skipped: %s is missing.\n", services.Needed)
		return nil
	}
	on, err := services.Start(b.dir)
	if err != nil {
		return err
	}
	defer on.Stop()
	var bare []float64
	var costs []cost
	for run := range clusterRuns {
		batches := randomLeaves()
		took, err := bareDriver(context.Background(), on, batches)
		if err != nil {
			return fmt.Errorf("the bare driver: %w", err)
		}
		s := b.newClusterSite(fmt.Sprint("log", run), on)
		bare = append(bare, perSecond(clusterLeaves, took))
		costs = append(costs, s.addLeaves(batches))
		if err := s.close(); err != nil {
			return err
		}
	}
	slices.Sort(bare)
	slices.SortFunc(costs, func(a, b cost) int { return cmp.Compare(a.rate, b.rate) })
	leaves := costs[clusterRuns/2]
	baseline := bare[clusterRuns/2]

	chain := testkit.Bookings(testkit.Signer(signerName), "BK", clusterKept+2*loneReceipts)
	if err := os.WriteFile(b.path("kept.jsonl"), testkit.Lines(chain[:clusterKept]...), 0o600); err != nil {
		return err
	}
	s := b.newClusterSite("kept", on)
	kept := s.measure(clusterKept, func() error { s.add("kept.jsonl", "--keep"); return s.err })
	durable := s.load(1, posts("/v1/receipts", s.token, chain[clusterKept:][:loneReceipts]), idle)
	witnessed := s.load(1, posts("/v1/receipts?proof=true", s.token, chain[clusterKept+loneReceipts:]), idle)
	if err := s.close(); err != nil {
		return err
	}

	table("Way in", "Leaves", "Leaves/s", "Slowest and fastest run", "Against the bare driver")
	report := func(name string, count int, rate float64, spread string) {
		row(name, words.Number(count), words.Number(int(rate)), spread, fmt.Sprintf("%.2f×", rate/baseline))
	}
	spread := func(low, high float64) string { return words.Number(int(low)) + ", " + words.Number(int(high)) }
	report("Tessera's AWS driver, two appenders in process, until published", clusterLeaves, baseline,
		spread(bare[0], bare[clusterRuns-1]))
	report("`POST /v1/leaves` to two front ends, until witnessed", clusterLeaves, leaves.rate,
		spread(costs[0].rate, costs[clusterRuns-1].rate))
	report("`rlog add --keep` to one of them, until witnessed", clusterKept, kept.rate, "one run")
	fmt.Printf("\nA lone receipt on an idle cluster is durable in %s, and has its witnessed proof in %s.\n\n",
		milliseconds(durable.median), milliseconds(witnessed.median))
	printSizing(leaves, kept, len(chain[clusterKept-1]))
	return nil
}
