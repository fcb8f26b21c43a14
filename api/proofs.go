package api

import (
	"rlog/proofs"
	"rlog/receipts/findings"
)

// MaxLeafHashes is how many proofs one request may ask for.
const MaxLeafHashes = 500

// LeafHashes asks for the proofs of some leaves.
type LeafHashes struct {
	LeafHashes []proofs.Hash `json:"leaf_hashes"`
}

// Proofs has one answer for each leaf hash, in order.
type Proofs struct {
	Proofs []LeafProof `json:"proofs"`
}

// A LeafProof has a Proof, or the Error that a request for it alone would have met.
type LeafProof struct {
	Proof *proofs.Inclusion `json:"proof,omitzero"`
	Error *findings.Finding `json:"error,omitzero"`
}
