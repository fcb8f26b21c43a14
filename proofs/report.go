package proofs

import (
	"slices"

	"rlog/receipts/chain"
	"rlog/receipts/findings"
)

// A Report is the outcome of a verification.
type Report struct {
	findings.Outcome
	// Receipts counts well-formed receipts, of which Repeats were shown before.
	Receipts   int   `json:"receipts"`
	Repeats    int   `json:"repeats"`
	Chains     int   `json:"chains"`
	Signatures Tally `json:"signatures"`
	Links      Tally `json:"links"`
	Sequences  Tally `json:"sequences"`
	// Proven lists the proofs that hold, and Heads the checkpoints that were given on their own.
	Proven []Proven `json:"proven"`
	Heads  []Head   `json:"heads,omitempty"`
	// Complete lists the bookings that a statement shows to be whole. It is empty unless the verdict holds.
	Complete []Completeness `json:"complete,omitempty"`
	// EndsKnown says as of when the trust knows the ends of keys, for each member with a receipt in Proven.
	EndsKnown []MemberEnds `json:"ends_known,omitempty"`
	// Audits lists the audit records that a pinned auditor has signed.
	Audits     []RecordedAudit `json:"audits,omitempty"`
	NotChecked []string        `json:"not_checked"`
	// Approvers sums up the approvals and rejections that came on their own.
	Approvers []chain.Approver `json:"approvers,omitempty"`
	// Rows holds the verdicts of single receipts, as many as the Verifier was asked to list.
	Rows []Row `json:"rows,omitempty"`
	// Bare holds the first of the receipts that came on their own, under a pinned key, and opened no proof.
	Bare []Proven `json:"-"`
	// Unlisted counts the other receipts that came on their own and opened no proof.
	Unlisted int `json:"-"`
}

// A Status is the outcome of one check on one receipt.
type Status string

// The statuses.
const (
	Good      Status = "good"
	Bad       Status = "bad"
	Unchecked Status = "unchecked"
)

// A Tally counts receipts by Status.
type Tally struct {
	Good      int `json:"good"`
	Bad       int `json:"bad"`
	Unchecked int `json:"unchecked"`
}

func (t *Tally) add(status Status, n int) {
	switch status {
	case Good:
		t.Good += n
	case Bad:
		t.Bad += n
	case Unchecked:
		t.Unchecked += n
	}
}

// A Row gives one receipt's verdicts separately.
type Row struct {
	findings.Place
	Signature Status `json:"signature"`
	Link      Status `json:"link"`
	Sequence  Status `json:"sequence"`

	ordinal int
}

func (r *Report) notChecked(what string) {
	if !slices.Contains(r.NotChecked, what) {
		r.NotChecked = append(r.NotChecked, what)
	}
}
