package client

import (
	"context"
	"errors"
	"iter"
	"slices"
	"time"

	"rlog/api"
	"rlog/internal/parallel"
	"rlog/proofs"
	"rlog/receipts"
)

// ProveOptions configure Prove.
type ProveOptions struct {
	// Items holds the receipts to choose from. If nil, the log's private store does.
	Items iter.Seq[receipts.Item]
	Where api.Where
	// Member, if set, limits the choice to one member's receipts.
	Member string
	// Keys are the signers' keys. If nil, the log's list is used, or else each receipt's own key:
	// a wrong key only gives a leaf that is not in the log.
	Keys *receipts.Keyring
	// Trust judges the heads. If nil, the policy that the log names for itself does.
	Trust *proofs.Trust
	Wait  time.Duration
	// Open, if set, opens values of each chosen receipt, to go into the proof.
	Open Opener
}

// An Opener opens values behind receipts' hashes.
type Opener interface {
	// Open opens what it was asked to of one receipt. It says false for a receipt to leave out.
	Open(*receipts.Result) (_ receipts.Opening, wanted bool, _ error)
	// Unopened returns a finding for each thing that was asked for, and that no receipt had.
	Unopened() []*receipts.Finding
}

// A Proof is one receipt with its verified proof.
type Proof struct {
	proofs.FileEntry
	Leaf proofs.Leaf
	Head proofs.Head
}

// A ProveReport holds a proof for every receipt that was chosen, or else none: a part of a booking
// must not pass for the whole.
type ProveReport struct {
	Verdict  receipts.Verdict
	Proofs   []Proof
	Findings []*receipts.Finding
}

func (r *ProveReport) find(finding *receipts.Finding) {
	r.Findings, r.Verdict = append(r.Findings, finding), r.Verdict.And(finding.Verdict)
}

// File returns the proof file or, for a report from Reveal, the disclosure.
func (r *ProveReport) File() ([]byte, error) {
	entries := make([]proofs.FileEntry, len(r.Proofs))
	for i, proof := range r.Proofs {
		entries[i] = proof.FileEntry
	}
	if len(entries) > 0 && entries[0].Proof == nil {
		return proofs.MarshalDisclosure(entries)
	}
	return proofs.MarshalFile(entries)
}

// Reveal is Prove with no log: it opens values of the chosen receipts, and leaves out those that
// have none of them.
func Reveal(options ProveOptions) (*ProveReport, error) {
	report := &ProveReport{Verdict: receipts.Holds}
	chosen, whole, err := choose(options, report.find)
	for _, r := range chosen {
		if whole && !r.opening.IsZero() {
			report.Proofs = append(report.Proofs, Proof{FileEntry: proofs.FileEntry{Receipt: r.JSON, Opening: r.opening}})
		}
	}
	return report, err
}

// CodeNoMatch is the finding that no receipt meets the conditions.
const CodeNoMatch receipts.Code = "no-match"

// maxProofReceipts is how many receipts one proof may hold.
const maxProofReceipts = 10_000

// Prove fetches and verifies the proofs of the receipts that meet the conditions.
func (l *Log) Prove(ctx context.Context, options ProveOptions) (*ProveReport, error) {
	trust, err := l.trustOr(ctx, options.Trust)
	if err != nil {
		return nil, err
	}
	if err := l.completeProveOptions(ctx, &options); err != nil {
		return nil, err
	}
	report := &ProveReport{Verdict: receipts.Holds}
	chosen, whole, err := choose(options, report.find)
	if err != nil {
		return nil, err
	}
	type outcome struct {
		Proof
		place receipts.Place
		err   error
	}
	deadline := time.Now().Add(options.Wait)
	prove := func(r choice) outcome {
		leaf := proofs.NewLeaf(r.Receipt)
		proof, head, err := l.Proof(ctx, trust, leaf.Hash(), time.Until(deadline))
		return outcome{Proof{proofs.FileEntry{Receipt: r.JSON, Proof: &proof, Opening: r.opening}, leaf, head}, r.Place, err}
	}
	for o := range parallel.Map(slices.Values(chosen), 8, prove) {
		if finding := asFinding(o.err); finding != nil {
			report.find(finding.At(o.place))
			whole = false
		} else if o.err != nil {
			return nil, o.err
		}
		report.Proofs = append(report.Proofs, o.Proof)
	}
	if !whole {
		report.Proofs = nil
	}
	return report, nil
}

func (l *Log) completeProveOptions(ctx context.Context, options *ProveOptions) error {
	keys, err := l.Keys(ctx)
	if api.HasCode(err, api.CodeUnauthorized) && l.options.Token == "" && options.Items != nil && options.Member == "" {
		return nil // Anyone who holds a receipt may have its proof.
	} else if err != nil {
		return err
	}
	if options.Keys == nil {
		if options.Keys, err = (&proofs.Trust{Members: membersOf(keys)}).Keyring(); err != nil {
			return err
		}
	}
	if options.Items != nil {
		return nil
	}
	if len(options.Where) == 0 {
		return errors.New("say which receipts to prove, with --where FIELD=VALUE or with files")
	}
	members := keys.Readable
	if options.Member != "" {
		members = []string{options.Member}
	}
	options.Items = func(yield func(receipts.Item) bool) {
		for _, member := range members {
			for item := range StoredItems("kept by "+member, l.Kept(ctx, member, options.Where, 0)) {
				if !yield(item) {
					return
				}
			}
		}
	}
	return nil
}
