package proofs

import (
	"cmp"
	"slices"
	"time"

	"rlog/receipts"
	"rlog/receipts/chain"
	"rlog/receipts/findings"
)

// A Verifier checks receipts, proof files, blind proofs and checkpoints, with no network.
type Verifier struct {
	// Trust may be nil. Proofs are then unproven.
	Trust *Trust
	// Keys are the pinned signers, usually Trust's. With none, nothing signed can hold.
	Keys        *receipts.Keyring
	AdmitLegacy bool
	// SignaturesOnly lets a receipt hold without a witnessed proof. Otherwise, with a Trust, the
	// sender of a file cannot choose a weaker check by sending less.
	SignaturesOnly bool
	// PolicyVersion, if set, is the one under which every approval must have been given.
	PolicyVersion string
	// Complete, if set, requires of each proof a statement that its receipts are all of this booking's. The zero
	// Booking stands for any.
	Complete *Booking
	// NotBefore, if set, is the earliest time as of which a statement may be.
	NotBefore time.Time
	// Auditors are pinned beside the Trust's.
	Auditors []receipts.PublicKey
	// Rows is how many receipts the report lists singly.
	Rows int
}

// verification is the state of one call to Verify.
type verification struct {
	Verifier
	report    Report
	checker   receipts.Checker
	chains    *chain.Checker
	heads     headCache
	blind     blindProofs
	approvers chain.Approvers
	// excerpts are the receipts in proof files and disclosures.
	excerpts chain.Excerpts
	// withProof says of each excerpt, by commitment, whether it came with a proof.
	withProof map[Hash]bool

	added    int  // calls to chains.Add
	lone     bool // the only receipt so far continues a chain
	unpinned int
	// underEndedKeys counts receipts that need a proof to count, and have none.
	underEndedKeys int
	// proofFiles counts those that were read, and covered the receipts in them that a statement accounts for.
	proofFiles, covered int
	// unwitnessed says that some head met a policy that needs no witnesses.
	unwitnessed bool
	// ungranted has the places of the receipts that need a grant which was not shown.
	ungranted map[findings.Place]bool
}

// Verify reads every source and reports all that it finds.
func (v Verifier) Verify(sources ...Source) *Report {
	run := &verification{
		Verifier:  v,
		report:    Report{Outcome: findings.Outcome{Verdict: receipts.Holds}},
		checker:   receipts.Checker{Keys: v.Keys, AdmitOwnKey: v.Keys.Len() == 0, AdmitLegacy: v.AdmitLegacy},
		chains:    chain.NewChecker(),
		heads:     newHeadCache(v.Trust),
		withProof: map[Hash]bool{},
		ungranted: map[findings.Place]bool{},
		blind:     blindProofs{byLeaf: map[Hash][]*blindProof{}, openers: map[int]bool{}, opened: map[Hash]bool{}},
	}
	if len(sources) == 0 {
		run.report.Add(findings.Newf(findings.CannotRun, findings.CodeEmpty, "there is nothing to verify"))
	}
	run.chains.PolicyVersion = v.PolicyVersion
	run.chains.CountOnly = true
	// What a log proves must be under a pinned key, so only receipts on their own follow rotations.
	following := run.checker
	following.FollowRotations = true
	for result := range following.Check(sourceReader{take: run.document, takesDisclosures: true}.items(sources)) {
		run.receipt(result)
	}
	run.finishBlind()
	run.report.Chains = run.chains.Count // An excerpt that starts a chain does not show that chain.
	run.finishProofs()
	run.finishChains()
	if run.unpinned > 0 {
		run.report.Add(noPinnedKey())
	}
	run.finishStatements()
	run.dateEnds()
	run.report.Approvers = run.approvers.List()
	compare := placeOrder(sources)
	run.report.Findings = findings.Fold(run.report.Findings)
	slices.SortStableFunc(run.report.Findings, func(a, b *findings.Finding) int { return compare(a.Place, b.Place) })
	slices.SortStableFunc(run.report.Rows, func(a, b Row) int { return compare(a.Place, b.Place) })
	return &run.report
}

func noPinnedKey() *findings.Finding {
	return unprovenf(findings.CodeNoPinnedKey,
		"no key is pinned, and a key inside a receipt proves nothing: anyone could have signed").
		WithHint("give --trust PATH with the signer's key in it, or --key KEY")
}

func placeOrder(sources []Source) func(a, b findings.Place) int {
	order := map[string]int{"": len(sources)}
	for i, source := range slices.Backward(sources) {
		order[source.Name] = i
	}
	return func(a, b findings.Place) int { return cmp.Or(cmp.Compare(order[a.File], order[b.File]), a.Compare(b)) }
}

// excerpt takes a receipt that a document holds.
func (v *verification) excerpt(result *receipts.Result, hasProof bool) {
	v.countSignature(result, hasProof)
	v.excerpts.Add(result)
	if result.Receipt != nil {
		commitment := result.Receipt.Commitment
		v.withProof[commitment] = v.withProof[commitment] || hasProof
	}
}

func (v *verification) countSignature(result *receipts.Result, inProofFile bool) Status {
	if result.Finding != nil {
		v.allowForGrant(result, inProofFile)
		result.Finding.Member = result.Member()
		v.report.Add(result.Finding)
	}
	status := Good
	switch {
	case !result.Parsed():
		return Unchecked
	case result.Finding != nil && result.WellSigned():
	case result.Finding != nil && result.Finding.Verdict == findings.Fails:
		status = Bad
	case result.Finding != nil:
		status = Unchecked
	case !result.Receipt.Pinned:
		status = Unchecked
		v.unpinned++
	case result.Receipt.Legacy:
		v.report.notChecked("the current signing rule: --legacy admitted receipts of the shape " +
			string(result.Receipt.Shape))
	}
	v.report.Receipts++
	v.report.Signatures.add(status, 1)
	return status
}

// receipt takes a receipt that came without a proof.
func (v *verification) receipt(result *receipts.Result) {
	row := Row{
		Place:     result.Place,
		Signature: v.countSignature(result, false),
		Link:      Unchecked,
		Sequence:  Unchecked,
		ordinal:   v.added,
	}
	if !result.Parsed() {
		return
	}
	v.added++
	if v.chains.Add(result) {
		v.report.Repeats++
		return
	}
	v.approvers.Add(result.Receipt)
	v.lone = row.ordinal == 0 && result.Continues()
	// Links are counted as good until finishChains says otherwise.
	linked, numbered := result.Chained()
	if linked {
		row.Link = Good
	}
	if numbered {
		row.Sequence = Good
	}
	v.report.Links.add(row.Link, 1)
	v.report.Sequences.add(row.Sequence, 1)
	if len(v.report.Rows) < v.Rows {
		v.report.Rows = append(v.report.Rows, row)
	}
	if result.Receipt != nil && !result.Receipt.Rotated {
		v.offerToBlind(result, row.ordinal)
	}
}

// linkCodes are the faults that make a link bad.
var linkCodes = []findings.Code{
	findings.CodeBadGenesis, findings.CodeBrokenLink, findings.CodeOutOfOrder, findings.CodeFork,
	findings.CodeAfterClose, findings.CodeChainChanged, findings.CodeWrongChainKey, findings.CodeBadRotation,
}

// A cell is one receipt's link or sequence.
type cell struct {
	ordinal    int
	isSequence bool
}

func (v *verification) finishChains() {
	v.chains.Finish()
	for _, finding := range v.excerpts.Judge(v.chains) {
		v.report.Add(finding)
	}
	revised := map[cell]bool{}
	unlinked := -1 // a receipt that was shown on its own, with no claim to be a whole chain
	for _, fault := range v.chains.Faults {
		isSequence := fault.Finding.Code == findings.CodeSequenceGap
		// An action on its own shows no approval, good or bad.
		if fault.Finding.Code == findings.CodeNotBound && v.report.Receipts == 1 {
			fault.Finding.Verdict = findings.Unproven
		}
		if !isSequence && !slices.Contains(linkCodes, fault.Finding.Code) {
			v.report.Add(fault.Finding)
			continue
		}
		if fault.Finding.Code == findings.CodeBrokenLink && (v.lone || v.blind.openers[fault.Ordinal]) {
			unlinked = fault.Ordinal
			v.report.notChecked("the link and sequence of a receipt whose predecessor was not shown")
		}
		// A chain passes only between one member's keys, and whose the key is has not been shown.
		if v.ungranted[fault.Finding.Place] && (isSequence || fault.Finding.Code == findings.CodeBrokenLink) {
			unlinked = fault.Ordinal
		}
		status := Unchecked
		if fault.Ordinal != unlinked {
			status = Bad
			v.report.Add(fault.Finding)
		}
		if cell := (cell{fault.Ordinal, isSequence}); !revised[cell] {
			revised[cell] = true
			v.revise(cell, status)
		}
	}
	for _, unproven := range v.chains.NotChecked {
		v.report.notChecked(unproven)
	}
	if v.added > 0 {
		v.report.notChecked(
			"that these are all the receipts: " +
				"a cut tail, a hidden chain or a rewritten history would pass (rlog audit checks that)")
	}
}

// revise takes back the good status of one receipt's link or sequence.
func (v *verification) revise(at cell, status Status) {
	row := new(Row)
	i, listed := slices.BinarySearchFunc(v.report.Rows, at.ordinal, func(r Row, n int) int { return r.ordinal - n })
	if listed {
		row = &v.report.Rows[i]
	}
	tally := &v.report.Links
	shown := &row.Link
	if at.isSequence {
		tally = &v.report.Sequences
		shown = &row.Sequence
	}
	tally.add(Good, -1)
	tally.add(status, 1)
	*shown = status
}
