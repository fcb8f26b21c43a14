package api

import "rlog/proofs"

// Consistent is the whole answer of a witness that finds nothing against a checkpoint handed to it.
const Consistent = "consistent with all that this witness has seen"

// NewWitness asks for a witness to be added.
type NewWitness struct {
	VKey proofs.VKey `json:"vkey"`
	URL  string      `json:"url"`
	// Optional has the witness asked, but not counted towards the quorum.
	Optional bool `json:"optional,omitzero"`
}

// NewPolicy asks for the log's policy to be replaced. Exactly one of its members is set.
type NewPolicy struct {
	Policy *proofs.Policy `json:"policy,omitzero"`
	// Default keeps the witnesses, and goes back to a quorum of over two thirds.
	Default bool `json:"default,omitzero"`
}

// Budget limits how often the log asks a witness.
type Budget struct {
	// Witness is a name or vkey. A vkey need not be in the policy yet.
	Witness string `json:"witness"`
	// PerDay is the requests a day. 0 lifts the limit.
	PerDay uint64 `json:"per_day"`
}

// Witnesses describes a log's witnesses.
type Witnesses struct {
	Policy *proofs.Policy `json:"policy"`
	// Custom says that the operator wrote the policy.
	Custom    bool            `json:"custom"`
	Witnesses []WitnessStatus `json:"witnesses"`
}

// WitnessStatus is how the log has fared with one witness since it started.
type WitnessStatus struct {
	NewWitness
	PerDay uint64 `json:"per_day,omitzero"`
	// Cosigned is the size that the witness last cosigned, if it has.
	Cosigned *uint64 `json:"cosigned,omitzero"`
	Problem  string  `json:"problem,omitzero"`
}
