package client

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"iter"
	"slices"
	"sync/atomic"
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
	// Complete, if set, adds a statement that these are all the receipts that meet the one condition.
	Complete *CompleteOptions

	signers *signers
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
	// Grants are those of the keys that signed the receipts and the Statement.
	Grants    []proofs.FileEntry
	Statement *Statement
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
	if r.Statement != nil {
		entries = append(entries, r.Statement.FileEntry)
	}
	return proofs.MarshalFile(append(entries, r.Grants...))
}

// Reveal is Prove with no log: it opens values of the chosen receipts, and leaves out those that
// have none of them.
func Reveal(options ProveOptions) (*ProveReport, error) {
	report := &ProveReport{Outcome: findings.Outcome{Verdict: receipts.Holds}}
	chosen, whole, err := choose(options, new(approvalSource), textOnly, report.Add)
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

// Prove fetches and verifies the proofs of the receipts that meet the conditions, and of their calls' others.
func (l *Log) Prove(ctx context.Context, options ProveOptions) (*ProveReport, error) {
	p := &proving{options: options, report: &ProveReport{Outcome: findings.Outcome{Verdict: receipts.Holds}}}
	err := p.run(ctx, l)
	for _, prover := range p.provers {
		if prover != p.own {
			prover.log.Close()
		}
	}
	if finding := asFinding(err); finding != nil {
		p.report.Add(finding)
	} else if err != nil {
		return nil, err
	}
	return p.report, nil
}

// proving is the state of one call to Prove.
type proving struct {
	options ProveOptions
	report  *ProveReport
	// provers has own first. Only a statement involves the member's other logs.
	own     *prover
	provers []*prover
}

func (p *proving) run(ctx context.Context, l *Log) error {
	keys, err := p.connect(ctx, l)
	if err != nil {
		return err
	}
	if p.options.Keys.Len() > 0 { // With none, all receipts count as one member's.
		p.options.signers = p.own.newSigners(ctx)
	}
	var complete *completion
	if p.options.Complete != nil {
		if complete, err = p.beginCompletion(ctx); err != nil {
			return err
		}
	}
	approvals, err := p.findItems(ctx, keys)
	if err != nil {
		return err
	}
	chosen, whole, err := choose(p.options, approvals, asChecked, p.report.Add)
	if err != nil {
		return err
	}
	if whole && !p.options.Blind {
		chosen = append(chosen, approvals.citedBy(chosen, p.options, p.report.Add)...)
	}
	if err := p.options.signers.failure(); err != nil {
		return err
	}
	proven, err := p.proveAll(ctx, chosen)
	if err != nil || !whole || len(proven) == 0 {
		return err
	}
	return p.finish(ctx, proven, complete)
}

// connect settles the trust and the signers' keys. It returns the log's list of keys, or nil with no token.
func (p *proving) connect(ctx context.Context, l *Log) (*api.Keys, error) {
	options := &p.options
	info, err := l.Info(ctx)
	if err != nil {
		return nil, err
	}
	p.own = &prover{log: l, origin: info.Origin, trust: options.Trust}
	p.provers = []*prover{p.own}
	if options.Trust == nil {
		if p.own.trust, err = l.pinnedTrust(ctx, info); err != nil {
			return nil, err
		}
	}
	if !options.Blind {
		p.own.termStart = info.TermStart()
	}
	keys, err := l.Keys(ctx)
	if api.HasCode(err, api.CodeUnauthorized) && l.options.Token == "" && options.Items != nil && options.Member == "" {
		return nil, nil // Anyone who holds a receipt may have its proof.
	}
	if err != nil {
		return nil, err
	}
	members := keys.ByMember()
	p.own.members = members
	if p.own.listed, err = (&proofs.Trust{Members: members}).Keyring(); err != nil {
		return nil, err
	}
	if options.Keys == nil {
		options.Keys = p.own.listed
		return keys, nil
	}
	options.Keys, err = withListed(options.Keys, members)
	return keys, err
}

// findItems fills in the items, and returns where approvals are to be found.
func (p *proving) findItems(ctx context.Context, keys *api.Keys) (*approvalSource, error) {
	options := &p.options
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
	l := p.own.log
	options.Items = keptItems(members, func(member string) iter.Seq2[api.Receipt, error] {
		return l.keptCalls(ctx, member, options.Where)
	})
	search := func(where api.Where) iter.Seq[receipts.Item] {
		return keptItems(keys.Readable, func(member string) iter.Seq2[api.Receipt, error] {
			return l.Kept(ctx, member, where, 0)
		})
	}
	return &approvalSource{search: search}, nil
}

// proveAll returns the proofs of all that was chosen, or else none.
func (p *proving) proveAll(ctx context.Context, chosen []choice) (proven []outcome, _ error) {
	for _, prover := range p.provers {
		prover.deadline = time.Now().Add(p.options.Wait)
		prover.verifier = proofs.NewLeafVerifier(prover.trust)
	}
	prove := func(r fetchedChoice) outcome {
		o := p.own.proveFetched(ctx, r)
		for _, other := range p.provers[1:] {
			if api.HasCode(o.err, api.CodeNotLogged) {
				o = other.prove(ctx, r.choice)
			}
		}
		return o
	}
	whole := true
	for o := range parallel.Map(p.own.fetchAhead(ctx, chosen), proofWidth, prove) {
		finding := asFinding(o.err)
		switch {
		case o.err == nil:
			proven = append(proven, o)
		case finding == nil:
			return nil, o.err
		case o.brought && finding.Code == api.CodeNotLogged:
			p.report.Add(leftOut("is not in the log").At(o.Place))
		default:
			p.report.Add(finding.At(o.Place))
			whole = false
		}
	}
	if !whole {
		return nil, nil
	}
	return proven, nil
}

// finish adds any statement and the grants, and only then puts the proofs in the report.
func (p *proving) finish(ctx context.Context, proven []outcome, complete *completion) (err error) {
	signed := proven
	var statement *Statement
	if complete != nil {
		proven = complete.covered(proven, p.report.Add)
		if p.report.Verdict != receipts.Holds { // What could not be read may be one of the booking's.
			return nil
		}
		var logged outcome
		if logged, statement, err = complete.state(ctx, p.own, proven); err != nil {
			return err
		}
		signed = append(slices.Clip(proven), logged)
	}
	if p.report.Grants, err = p.grants(ctx, signed); err != nil {
		return err
	}
	p.report.Statement = statement
	for _, o := range proven {
		p.report.Proofs = append(p.report.Proofs, o.Proof)
	}
	if p.options.Trust == nil {
		p.own.log.pinHead(p.own.trust, signed[len(signed)-1].Head)
	}
	return nil
}

func (p *proving) grants(ctx context.Context, signed []outcome) (all []proofs.FileEntry, _ error) {
	if p.options.Blind {
		return nil, nil
	}
	for _, prover := range p.provers {
		grants, err := prover.grantsFor(ctx, signed)
		if err != nil {
			return nil, err
		}
		all = append(all, grants...)
	}
	return all, nil
}

// A prover fetches and verifies proofs from one log.
type prover struct {
	log    *Log
	origin string
	trust  *proofs.Trust
	// members and listed hold the keys that the log lists, and are nil without a token.
	members  map[string][]receipts.Key
	listed   *receipts.Keyring
	deadline time.Time
	verifier *proofs.LeafVerifier
	// Entries before termStart may have an earlier head, from before the log changed its witnesses.
	termStart uint64
	// lastEarlier serves the entries that follow the one for which it was fetched.
	lastEarlier atomic.Pointer[sharedEarlier]
}

// A sharedEarlier is the earlier head of the entries from first up to end, under one later checkpoint.
type sharedEarlier struct {
	first, end uint64
	later      []byte
	head       *proofs.EarlierHead
}

type outcome struct {
	choice
	Proof
	by  *prover
	err error
}

func (o outcome) receipt() *receipts.Receipt { return o.Result.Receipt }

func (o outcome) index() uint64 { return o.FileEntry.Proof.Index }

func (p *prover) prove(ctx context.Context, chosen choice) outcome {
	return p.proveFetched(ctx, fetchedChoice{choice: chosen})
}

func (p *prover) proveFetched(ctx context.Context, fetched fetchedChoice) outcome {
	chosen := fetched.choice
	leaf := proofs.NewLeaf(chosen.Receipt)
	proof, err := p.inclusion(ctx, leaf.Hash(), fetched.answer)
	if err != nil {
		return outcome{choice: chosen, err: err}
	}
	entry := proofs.FileEntry{Receipt: chosen.JSON, Proof: &proof, Opening: chosen.opening}
	if proof.Index < p.termStart {
		if entry.Earlier, err = p.earlierHead(ctx, proof); err != nil {
			return outcome{choice: chosen, err: err}
		}
	}
	logged, err := p.verifier.Verify(leaf.Hash(), proof, entry.Earlier)
	return outcome{chosen, Proof{entry, leaf, logged.Dating()}, p, err}
}

// earlierHead returns the head that first held a proof's entry, or nil if that is the proof's own.
func (p *prover) earlierHead(ctx context.Context, proof proofs.Inclusion) (*proofs.EarlierHead, error) {
	last := p.lastEarlier.Load()
	if last != nil && last.first <= proof.Index && proof.Index < last.end && bytes.Equal(last.later, proof.Checkpoint) {
		return last.head, nil
	}
	signed, err := p.log.do(ctx, get(headPath(proof.Index), nil))
	if err != nil {
		return nil, err
	}
	// The verifier checks the signatures of whichever go into the proof.
	earliest, earliestErr := proofs.UnverifiedCheckpoint(string(signed))
	later, laterErr := proofs.UnverifiedCheckpoint(string(proof.Checkpoint))
	if err := cmp.Or(earliestErr, laterErr); err != nil {
		return nil, err
	}
	shared := &sharedEarlier{first: proof.Index, end: earliest.Size, later: proof.Checkpoint}
	if earliest.Size < later.Size {
		path, err := p.log.Consistency(ctx, earliest.Tree, later.Tree)
		if err != nil {
			return nil, err
		}
		shared.head = &proofs.EarlierHead{Checkpoint: earliest.Note, Path: path}
	}
	p.lastEarlier.Store(shared)
	return shared.head, nil
}

func keptItems(members []string, kept func(member string) iter.Seq2[api.Receipt, error]) iter.Seq[receipts.Item] {
	return func(yield func(receipts.Item) bool) {
		for _, member := range members {
			for item := range StoredItems("kept by "+member, kept(member)) {
				if !yield(item) {
					return
				}
			}
		}
	}
}
