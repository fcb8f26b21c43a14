package main

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"time"

	"rlog/internal/testkit/procs"
	"rlog/internal/words"
)

func init() { benchmarks["proof"] = benchProof }

var provedLeaves = flag.Int("leaves", 10*perFile, "how many leaves the log of the benchmark proof has")

func checkpointRequests(count int) []string {
	return slices.Repeat([]string{rawRequest(http.MethodGet, "/checkpoint", "", nil)}, count)
}

// fill logs made-up leaves, and returns once they are witnessed.
func (s *site) fill(count int) {
	const perRequest, atOnce = 8192, 32
	var bodies [][]byte
	for first := 0; first < count && s.err == nil; first += perRequest {
		bodies = append(bodies, leavesBody(first, min(perRequest, count-first)))
		if len(bodies) == atOnce || first+perRequest >= count {
			s.load(1, posts("/v1/leaves", s.token, bodies), 0)
			bodies = nil
		}
	}
	s.load(1, []string{rawRequest(http.MethodGet, "/checkpoint?wait=30", "", nil)}, 0)
}

// benchProof measures proofs of random leaves against the cheapest answer that the server has.
func benchProof(b *bench) error {
	s := b.newSite("log")
	s.fill(*provedLeaves)
	random := rand.New(rand.NewPCG(1, 2))
	count := min(reads, *provedLeaves)
	var proofs, checkpoints reading
	for range 3 {
		requests := make([]string, count)
		for i := range requests {
			requests[i] = sample{leafHash: madeUpLeaf(random.IntN(*provedLeaves)).Hash()}.proofRequest()
		}
		proofs.measure(s, requests)
		checkpoints.measure(s, checkpointRequests(count))
	}
	if err := s.close(); err != nil {
		return err
	}
	table("In a log of "+words.Number(*provedLeaves), "Answers/s", "Against `/checkpoint`",
		"The server's processor time for each")
	report := func(name string, r reading) {
		row(name, words.Number(int(middle(r.rates))),
			fmt.Sprintf("%.0f%%", 100*middle(r.rates)/middle(checkpoints.rates)),
			fmt.Sprintf("%.1f µs", middle(r.costs).Seconds()*1e6))
	}
	report("`/checkpoint`", checkpoints)
	report("Proof by leaf hash", proofs)
	return nil
}

// A reading holds the runs of one kind of request: their rates, and the server's processor time for one.
type reading struct {
	rates []float64
	costs []time.Duration
}

func (r *reading) measure(s *site, requests []string) {
	var rate float64
	used := s.processorTime(func() { rate = s.load(readers, requests, 0).rate })
	r.rates = append(r.rates, rate)
	r.costs = append(r.costs, used/time.Duration(len(requests)))
}

// processorTime returns what the site's server uses during work.
func (s *site) processorTime(work func()) time.Duration {
	if s.err != nil {
		return 0
	}
	before := procs.ProcessorTime(s.server.PID())
	work()
	return procs.ProcessorTime(s.server.PID()) - before
}
