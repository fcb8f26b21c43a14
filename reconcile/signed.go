package reconcile

import (
	"cmp"
	"fmt"
	"slices"

	"rlog/internal/words"
	"rlog/proofs"
	"rlog/receipts"
	"rlog/receipts/chain"
	"rlog/receipts/committed"
	"rlog/receipts/findings"
	"rlog/receipts/sello"
	"rlog/receipts/shapes"
)

// A receiptReader takes one side's receipts, and judges their keys and chains.
type receiptReader struct {
	side    *side
	on      string
	options Options
	report  *Report

	chains   *chain.Checker
	trim     trimmer
	seen     map[receipts.Hash]bool
	events   map[sello.Event]bool
	signers  map[string]bool
	unpinned int
	ended    []endedReceipt
	// early says of each receipt in the chains whether it is from well before the period.
	early []bool
}

// An endedReceipt is one under a key that has been retired or compromised.
type endedReceipt struct {
	place           findings.Place
	key, commitment receipts.Hash
	link            receipts.Link
	// counts is false for a receipt that does not meet the conditions.
	counts bool
}

func (s *side) readReceipts(sources []proofs.Source, options Options, report *Report) error {
	reader := &receiptReader{
		side: s, on: options.On.of(s.hand), options: options, report: report,
		chains:  chain.NewChecker(),
		trim:    newTrimmer(options),
		seen:    map[receipts.Hash]bool{},
		events:  map[sello.Event]bool{},
		signers: map[string]bool{},
	}
	reader.chains.CountOnly = true
	checker := receipts.Checker{Keys: options.Keys, AdmitLegacy: options.AdmitLegacy}
	checker.AdmitOwnKey = options.Keys.Len() == 0
	var documents []proofs.Document
	for result := range checker.Check(proofs.Items(sources, func(d proofs.Document) { documents = append(documents, d) })) {
		reader.take(result)
	}
	s.Excerpt = len(documents) > 0 && len(reader.seen) == 0
	if err := reader.takeProofs(documents); err != nil {
		return err
	}
	s.settleCalls(reader.on, options, report)
	for name := range reader.trim.dropped {
		s.noteField(name)
	}
	reader.judgeChains()
	reader.judgeKeys()
	s.Records = len(s.records)
	if s.Records == 0 && len(reader.events) > 0 && reader.on != SelloField {
		return fmt.Errorf("%s: %w, and these have no field %q", s.name, ErrSello, reader.on)
	}
	if s.Records == 0 && s.Skipped > 0 && s.unplaced == 0 && len(reader.events) == 0 {
		return fmt.Errorf("%s: none of its %d receipts has the signed field %q and meets the conditions, so %w",
			s.name, s.Skipped, reader.on, ErrNoneSelected)
	}
	return nil
}

// take takes a receipt that came without a proof.
func (r *receiptReader) take(result *receipts.Result) {
	if result.Parsed() {
		r.chains.Add(result)
		early := result.Receipt != nil && result.Receipt.Time.Before(r.options.Period.widened().first)
		r.early = append(r.early, early)
	}
	if result.Receipt == nil {
		r.report.find(result.Finding)
		r.side.cutShort = r.side.cutShort || result.Finding.Verdict == findings.CannotRun
		if result.Finding.Verdict == findings.Unproven {
			r.side.unplaced++
		}
		return
	}
	r.takeVerified(result, nil)
}

// takeVerified takes a receipt with any values that a proof opens.
func (r *receiptReader) takeVerified(result *receipts.Result, opened *committed.Opened) {
	receipt := result.Receipt
	if r.seen[receipt.Commitment] || receipt.Shape.IsDeclaration() {
		return
	}
	r.seen[receipt.Commitment] = true
	c := newCall(receipt)
	if receipt.Shape == shapes.Sello && r.openSello(c, result) {
		return
	}
	counts := c.isSealed() || r.options.Where.Matches(c.fields)
	if len(receipt.Key.Ends) > 0 {
		r.ended = append(r.ended,
			endedReceipt{result.Place, receipt.KeyHash, receipt.Commitment, result.Link(), counts})
	}
	if !counts {
		r.side.Skipped++
		return
	}
	if !receipt.Pinned {
		r.unpinned++
	}
	if err := c.open(result, r.on, r.side.compared, r.options); err != nil {
		r.report.find(findingOf(err, result))
	}
	c.opened = cmp.Or(c.opened, opened)
	if r.on == SelloField && c.shape == shapes.Lesson18 {
		c.hashForSello()
	}
	if !r.options.Memory {
		c.fields = r.trim.keep(c.fields)
	}
	key := c.key(r.on, r.options.Memory)
	r.side.records = append(r.side.records, record{result.Place, key, c, len(r.side.records)})
	if key != keyless {
		r.noteSigner(receipt.Key)
	}
}

func findingOf(err error, result *receipts.Result) *findings.Finding {
	return findings.From(err).At(result.Place)
}

func (r *receiptReader) noteSigner(key *receipts.Key) {
	signer := cmp.Or(key.Member, key.Public.String())
	if !r.signers[signer] {
		r.signers[signer] = true
		r.side.member = key.Member
		r.side.Signers = append(r.side.Signers, signer)
	}
}

// chainCodes are the faults that bear on whether receipts are a whole account. Whether their
// actions were approved does not.
var chainCodes = []findings.Code{
	findings.CodeBadGenesis, findings.CodeOutOfOrder, findings.CodeFork, findings.CodeSequenceGap,
	findings.CodeBrokenTrail, findings.CodeAfterClose, findings.CodeChainChanged, findings.CodeRepeatedID,
	findings.CodeBadRotation, findings.CodeWrongChainKey, findings.CodeUnknownLink,
	findings.CodeUnsupportedShape, findings.CodeUnknownField,
}

// judgeChains reports faults as a verifier would, except that a missing receipt is only unproven:
// a side may honestly be one month of a chain, or the part that concerns the other side.
func (r *receiptReader) judgeChains() {
	r.chains.Finish()
	var first findings.Place
	gaps := 0
	unlinked := map[int]bool{}
	for _, fault := range r.chains.Faults {
		if fault.Finding.Code != findings.CodeBrokenLink || unlinked[fault.Ordinal] {
			continue
		}
		unlinked[fault.Ordinal] = true
		if !r.early[fault.Ordinal] { // What is missing before an early receipt is earlier still.
			gaps++
			first = cmp.Or(first, fault.Place)
		}
	}
	for _, fault := range r.chains.Faults {
		code := fault.Finding.Code
		explained := code == findings.CodeSequenceGap && unlinked[fault.Ordinal]
		if slices.Contains(chainCodes, code) && !explained {
			r.report.find(fault.Finding)
		}
	}
	if gaps > 0 {
		r.report.find(findings.Newf(findings.Unproven, findings.CodeBrokenLink,
			"receipts are missing before this one (%s in all), and they may be of any %s",
			words.Count(gaps, "gap"), r.on).
			At(first).WithHint("give each chain from its start, or from --max-delay before --from"))
	}
}

func (r *receiptReader) judgeKeys() {
	if r.unpinned > 0 {
		r.report.find(findings.Newf(findings.Unproven, findings.CodeNoPinnedKey,
			"no key is pinned, so anyone could have signed these receipts").
			At(findings.Place{File: r.side.name}).WithHint("give --trust PATH or --key KEY"))
	}
	undated := undated(r.ended, r.report.proven)
	if len(undated) > 0 {
		r.report.find(findings.Newf(findings.Unproven, proofs.CodeKeyEnded,
			"%s under a retired or compromised key, up to this one, may have been signed after the key's end",
			words.Count(len(undated), "receipt")).
			At(undated[len(undated)-1].place).
			WithHint("give --proof the log's proof of the last receipt under that key in each chain, from rlog prove"))
	}
}

// undated returns the receipts that count and are not shown to be older than their key's end. A
// proof shows that for its receipt, and for those of the same key that its links lead back to.
func undated(all []endedReceipt, proven map[receipts.Hash]bool) []endedReceipt {
	type linked struct{ key, hash receipts.Hash }
	byHash := make(map[linked]*endedReceipt, len(all))
	for i := range all {
		byHash[linked{all[i].key, all[i].link.Hash}] = &all[i]
	}
	dated := map[receipts.Hash]bool{}
	for i := range all {
		if !proven[all[i].commitment] {
			continue
		}
		for r := &all[i]; r != nil && !dated[r.commitment]; {
			dated[r.commitment] = true
			if r.link.Previous == nil {
				break
			}
			r = byHash[linked{r.key, *r.link.Previous}]
		}
	}
	return slices.DeleteFunc(all, func(r endedReceipt) bool { return !r.counts || dated[r.commitment] })
}
