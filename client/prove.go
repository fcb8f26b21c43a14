package client

import (
	"context"
	"fmt"
	"iter"
	"slices"
	"time"

	"rlog/api"
	"rlog/internal/parallel"
	"rlog/proofs"
	"rlog/receipts"
	"rlog/receipts/committed"
	"rlog/receipts/findings"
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
	// Trust judges the heads. If nil, the policy that the log names does, subject to Options.Pins.
	Trust *proofs.Trust
	Wait  time.Duration
	// Open, if set, opens values of each chosen receipt, to go into the proof.
	Open Opener
	// Blind asks for proofs that stand without a proof file: no approvals, and no earlier heads.
	Blind bool
}

// An Opener opens values behind receipts' hashes.
type Opener interface {
	// Open opens what it was asked to of one receipt. It says false for a receipt to leave out.
	Open(*receipts.Result) (_ committed.Opening, wanted bool, _ error)
	// Unopened returns a finding for each thing that was asked for, and that no receipt had.
	Unopened() []*findings.Finding
}

// A Proof is one receipt with its verified proof.
type Proof struct {
	proofs.FileEntry
	Leaf proofs.Leaf
	// Head gives the receipt its date.
	Head proofs.Head
}

// A ProveReport holds a proof for every receipt that was chosen, or else none: a part of a booking
// must not pass for the whole.
type ProveReport struct {
	findings.Outcome
	Proofs []Proof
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
	report := &ProveReport{Outcome: findings.Outcome{Verdict: receipts.Holds}}
	chosen, whole, err := choose(options, new(approvalSource), report.Add)
	for _, r := range chosen {
		if whole && !r.opening.IsZero() {
			report.Proofs = append(report.Proofs,
				Proof{FileEntry: proofs.FileEntry{Receipt: r.JSON, Opening: r.opening}})
		}
	}
	return report, err
}

// CodeNoMatch is the finding that no receipt meets the conditions.
const CodeNoMatch findings.Code = "no-match"

// maxProofReceipts is how many receipts one proof may hold.
const maxProofReceipts = 10_000

// Prove fetches and verifies the proofs of the receipts that meet the conditions.
func (l *Log) Prove(ctx context.Context, options ProveOptions) (*ProveReport, error) {
	info, err := l.Info(ctx)
	if err != nil {
		return nil, err
	}
	prover := &prover{log: l, trust: options.Trust}
	if prover.trust == nil {
		prover.trust, err = l.pinnedTrust(ctx, info)
	}
	if finding := asFinding(err); finding != nil {
		return &ProveReport{
			Outcome: findings.Outcome{Verdict: finding.Verdict, Findings: []*findings.Finding{finding}},
		}, nil
	}
	if err != nil {
		return nil, err
	}
	if !options.Blind {
		prover.termStart = info.TermStart()
	}
	approvals, err := l.completeProveOptions(ctx, &options)
	if err != nil {
		return nil, err
	}
	report := &ProveReport{Outcome: findings.Outcome{Verdict: receipts.Holds}}
	chosen, whole, err := choose(options, approvals, report.Add)
	if err != nil {
		return nil, err
	}
	if whole && !options.Blind {
		chosen = append(chosen, approvals.citedBy(chosen, options.Keys, report.Add)...)
	}
	prover.deadline = time.Now().Add(options.Wait)
	prove := func(r choice) outcome { return prover.prove(ctx, r) }
	for o := range parallel.Map(slices.Values(chosen), 8, prove) {
		finding := asFinding(o.err)
		switch {
		case o.err == nil:
			report.Proofs = append(report.Proofs, o.Proof)
		case finding == nil:
			return nil, o.err
		case o.brought && finding.Code == api.CodeNotLogged:
			report.Add(leftOut("is not in the log").At(o.Place))
		default:
			report.Add(finding.At(o.Place))
			whole = false
		}
	}
	if !whole {
		report.Proofs = nil
	}
	if len(report.Proofs) > 0 && options.Trust == nil {
		l.pinHead(prover.trust, report.Proofs[len(report.Proofs)-1].Head)
	}
	return report, nil
}

// A prover fetches and verifies proofs.
type prover struct {
	log      *Log
	trust    *proofs.Trust
	deadline time.Time
	// Entries before termStart may have an earlier head, from before the log changed its witnesses.
	termStart uint64
}

type outcome struct {
	choice
	Proof
	err error
}

func (p *prover) prove(ctx context.Context, chosen choice) outcome {
	leaf := proofs.NewLeaf(chosen.Receipt)
	proof, err := p.log.fetchProof(ctx, leaf.Hash(), time.Until(p.deadline))
	if err != nil {
		return outcome{choice: chosen, err: err}
	}
	entry := proofs.FileEntry{Receipt: chosen.JSON, Proof: &proof, Opening: chosen.opening}
	if proof.Index < p.termStart {
		if entry.Earlier, err = p.earlierHead(ctx, proof); err != nil {
			return outcome{choice: chosen, err: err}
		}
	}
	logged, err := p.trust.VerifyLeaf(leaf.Hash(), proof, entry.Earlier)
	return outcome{chosen, Proof{entry, leaf, logged.Dating()}, err}
}

// earlierHead returns the head that first held a proof's entry, or nil if that is the proof's own.
func (p *prover) earlierHead(ctx context.Context, proof proofs.Inclusion) (*proofs.EarlierHead, error) {
	signed, err := p.log.do(ctx, get(headPath(proof.Index), nil))
	if err != nil {
		return nil, err
	}
	earliest, _, err := p.trust.OpenCheckpoint(signed)
	if err != nil {
		return nil, err
	}
	later, _, err := p.trust.OpenCheckpoint(proof.Checkpoint)
	if err != nil || earliest.Size >= later.Size {
		return nil, err
	}
	path, err := p.log.Consistency(ctx, earliest.Tree, later.Tree)
	return &proofs.EarlierHead{Checkpoint: earliest.Note, Path: path}, err
}

// completeProveOptions fills in the keys and the items, and returns where approvals are to be found.
func (l *Log) completeProveOptions(ctx context.Context, options *ProveOptions) (*approvalSource, error) {
	keys, err := l.Keys(ctx)
	if api.HasCode(err, api.CodeUnauthorized) && l.options.Token == "" && options.Items != nil && options.Member == "" {
		return new(approvalSource), nil // Anyone who holds a receipt may have its proof.
	}
	if err != nil {
		return nil, err
	}
	if options.Keys == nil {
		if options.Keys, err = (&proofs.Trust{Members: keys.ByMember()}).Keyring(); err != nil {
			return nil, err
		}
	}
	if options.Items != nil {
		return new(approvalSource), nil
	}
	if len(options.Where) == 0 {
		return nil, fmt.Errorf("%w, and no files are given", ErrNoConditions)
	}
	members := keys.Readable
	if options.Member != "" {
		members = []string{options.Member}
	}
	options.Items = l.keptItems(ctx, members, options.Where)
	search := func(where api.Where) iter.Seq[receipts.Item] { return l.keptItems(ctx, keys.Readable, where) }
	return &approvalSource{search: search}, nil
}

func (l *Log) keptItems(ctx context.Context, members []string, where api.Where) iter.Seq[receipts.Item] {
	return func(yield func(receipts.Item) bool) {
		for _, member := range members {
			for item := range StoredItems("kept by "+member, l.Kept(ctx, member, where, 0)) {
				if !yield(item) {
					return
				}
			}
		}
	}
}
