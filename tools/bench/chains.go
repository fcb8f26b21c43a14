package main

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"runtime"

	"golang.org/x/sync/errgroup"

	"rlog/internal/testkit"
	"rlog/proofs"
	"rlog/receipts"
)

const (
	perFile = 1_000_000
	// One receipt in this many is noted, to ask for it later.
	sampleStep = 10
	// Reads are measured by this many requests, over this many connections.
	reads   = 300_000
	readers = 64
)

// A part is a file that holds one chain.
type part struct {
	file  string
	count int
}

// A sample is a receipt of a part.
type sample struct {
	booking              string
	leafHash, commitment proofs.Hash
}

func (s sample) proofRequest() string {
	return rawRequest(http.MethodGet, "/v1/proofs/"+s.leafHash.String(), "", nil)
}

// writeChains writes the parts, and returns samples of each.
func (b *bench) writeChains(parts []part) ([][]sample, error) {
	samples := make([][]sample, len(parts))
	var writers errgroup.Group
	writers.SetLimit(runtime.NumCPU())
	for n, p := range parts {
		writers.Go(func() error {
			signer := testkit.Signer(signerName)
			checker := receipts.Checker{Keys: testkit.Keyring(signerName)}
			return b.writeLines(p.file, p.count, func(i int) []byte {
				booking := fmt.Sprint("BK-", n, "-", i)
				receipt := testkit.Sign(signer, booking, "")
				if i%sampleStep == 0 {
					leaf := proofs.NewLeaf(testkit.Must(checker.CheckOne(receipt)))
					samples[n] = append(samples[n], sample{booking, leaf.Hash(), leaf.Commitment()})
				}
				return receipt
			})
		})
	}
	return samples, writers.Wait()
}

func randomRequests(samples []sample, request func(sample) string) []string {
	random := rand.New(rand.NewPCG(1, 2))
	requests := make([]string, reads)
	for i := range requests {
		requests[i] = request(samples[random.IntN(len(samples))])
	}
	return requests
}
