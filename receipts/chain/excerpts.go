package chain

import (
	"iter"
	"maps"
	"slices"

	"rlog/receipts"
	"rlog/receipts/findings"
	"rlog/receipts/internal/format"
)

// Excerpts are receipts that are shown without their chains, as in a proof file. They get every check
// of a Checker, but that a predecessor or an approval was left out is no evidence against their signer.
type Excerpts struct {
	results []*entry
	first   int // the ordinal of results[0]
	// adopted holds, by ordinal, those that the Checker has been given already.
	adopted map[int]*entry
}

// Adopt takes a good receipt that the Checker has been given already, and that has turned out to be
// an excerpt. Its faults stay with the Checker.
func (e *Excerpts) Adopt(r *receipts.Result, ordinal int) {
	if e.adopted == nil {
		e.adopted = map[int]*entry{}
	}
	e.adopted[ordinal] = new(entryOf(r))
}

// Add takes the next result, good or bad.
func (e *Excerpts) Add(r *receipts.Result) {
	if r.Parsed() {
		e.results = append(e.results, new(entryOf(r)))
	}
}

// Join adds the excerpts to chains that have all their other receipts. It yields each distinct good
// one, and whether it repeats one of those others.
func (e *Excerpts) Join(c *Checker) iter.Seq2[*receipts.Receipt, bool] {
	e.first = c.added
	var distinct []*receipts.Receipt
	repeats := map[receipts.Hash]bool{}
	for _, r := range e.results {
		repeated := c.Add(r.Result)
		if r.Receipt == nil {
			continue
		}
		if _, seen := repeats[r.Receipt.Commitment]; !seen {
			repeats[r.Receipt.Commitment] = repeated
			distinct = append(distinct, r.Receipt)
		}
	}
	return func(yield func(*receipts.Receipt, bool) bool) {
		for _, receipt := range distinct {
			if !yield(receipt, repeats[receipt.Commitment]) {
				return
			}
		}
	}
}

// Judge takes the excerpts' faults out of chains that are finished, and returns those that count.
func (e *Excerpts) Judge(c *Checker) []*findings.Finding {
	var found []*findings.Finding
	faults := c.Faults
	c.Faults = nil
	unlinked := map[int]bool{}
	for _, fault := range faults {
		finding := fault.Finding
		switch {
		case fault.Ordinal < e.first:
			c.Faults = append(c.Faults, fault)
			unlinked[fault.Ordinal] = unlinked[fault.Ordinal] || finding.Code == findings.CodeBrokenLink
		case finding.Code == findings.CodeBrokenLink:
			unlinked[fault.Ordinal] = true
		case finding.Code == findings.CodeSequenceGap && unlinked[fault.Ordinal]:
		case finding.Code == findings.CodeNotBound:
			finding.Verdict = findings.Unproven
			found = append(found, finding)
		default:
			found = append(found, finding)
		}
	}
	var all, loose []*entry
	take := func(r *entry, ordinal int) {
		all = append(all, r)
		if unlinked[ordinal] {
			loose = append(loose, r)
		}
	}
	for _, ordinal := range slices.Sorted(maps.Keys(e.adopted)) {
		take(e.adopted[ordinal], ordinal)
	}
	for i, r := range e.results {
		take(r, e.first+i)
	}
	return slices.Concat(found, c.judgeNeighbours(all, loose), c.approvals.judgeCalls(all, c.PolicyVersion))
}

// A slot is a receipt's place as far as its own fields tell it.
type slot struct {
	key      receipts.Hash
	agent    string
	chain    format.ChainName
	sequence uint64
}

func slotOf(r *entry) slot {
	at := slot{key: r.Receipt.KeyHash, sequence: r.claim.Link.Sequence}
	at.agent, _ = r.Receipt.Signed.Text("agent_id")
	if r.claim.Link.InNamedChain() {
		at.chain = r.claim.Link.Terms.Chain
	}
	return at
}

// judgeNeighbours finds the unlinked excerpts that are numbered right after another.
func (c *Checker) judgeNeighbours(all, unlinked []*entry) []*findings.Finding {
	isNumbered := func(r *entry) bool { return r.Receipt != nil && r.claim.Link.Numbered }
	openEnds := map[slot]findings.Place{}
	for _, r := range all {
		if isNumbered(r) && c.tips.has(c.key(r, r.claim.Link.Self)) {
			openEnds[slotOf(r)] = r.Place
		}
	}
	var found []*findings.Finding
	for _, r := range unlinked {
		if !isNumbered(r) || r.claim.Link.Restarts() {
			continue
		}
		before := slotOf(r)
		before.sequence--
		place, shown := openEnds[before]
		if !shown {
			continue
		}
		finding := findings.Failf(findings.CodeBrokenLink, "is numbered right after %s, but does not link to it", place)
		if !r.claim.Link.InNamedChain() { // One key may sign several chains.
			finding.Verdict = findings.Unproven
			finding.Hint = "either one of them was replaced, or they are of two chains; " +
				"a proof that holds its own predecessor too, or an audit, can tell"
		}
		found = append(found, finding.At(r.Place))
	}
	return found
}
