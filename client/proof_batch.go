package client

import (
	"context"
	"iter"
	"net/http"
	"slices"
	"time"

	"github.com/go-json-experiment/json"

	"rlog/api"
	"rlog/internal/parallel"
	"rlog/proofs"
)

// A fetchedChoice is a chosen receipt with what a batch had for it, if anything.
type fetchedChoice struct {
	choice
	answer api.LeafProof
}

// How many requests for batches of proofs are under way at once, and how many proofs are worked on.
const (
	proofBatchWidth = 8
	proofWidth      = 64
)

// fetchAhead yields each chosen receipt, in order, with its proof where a batch brings that.
func (p *prover) fetchAhead(ctx context.Context, chosen []choice) iter.Seq[fetchedChoice] {
	ask := func(batch []choice) []fetchedChoice {
		answers := p.fetchBatch(ctx, batch)
		fetched := make([]fetchedChoice, len(batch))
		for i := range batch {
			fetched[i].choice = batch[i]
			if len(answers) == len(batch) {
				fetched[i].answer = answers[i]
			}
		}
		return fetched
	}
	return func(yield func(fetchedChoice) bool) {
		for batch := range parallel.Map(slices.Chunk(chosen, api.MaxLeafHashes), proofBatchWidth, ask) {
			for _, fetched := range batch {
				if !yield(fetched) {
					return
				}
			}
		}
	}
}

// fetchBatch returns nil if each proof must be asked for alone: the log may be older than the route,
// and any other failure will be met again.
func (p *prover) fetchBatch(ctx context.Context, batch []choice) []api.LeafProof {
	if len(batch) == 1 {
		return nil
	}
	var asked api.LeafHashes
	for _, chosen := range batch {
		asked.LeafHashes = append(asked.LeafHashes, proofs.NewLeaf(chosen.Receipt).Hash())
	}
	body, _ := json.Marshal(asked) // Hashes are text.
	query := waitQuery(time.Until(p.deadline))
	answer, err := fetch[api.Proofs](ctx, p.log,
		call{method: http.MethodPost, path: "v1/proofs", query: query, body: body, once: true})
	if err != nil {
		return nil
	}
	return answer.Proofs
}

// inclusion returns a leaf's proof, unverified. It asks the log unless a batch's answer settles the matter.
func (p *prover) inclusion(ctx context.Context, leafHash proofs.Hash, answer api.LeafProof) (proofs.Inclusion, error) {
	if answer.Proof != nil {
		answer.Proof.Extra = nil
		return *answer.Proof, nil
	}
	wait := time.Until(p.deadline)
	if refusal := answer.Error; refusal != nil {
		if refusal.Code == api.CodeNotLogged || (refusal.Code == proofs.CodeNotWitnessed && wait < time.Second) {
			return proofs.Inclusion{}, &api.Problem{Code: refusal.Code, Detail: refusal.Message}
		}
	}
	return p.log.fetchProof(ctx, leafHash, wait)
}
