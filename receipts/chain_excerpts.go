package receipts

import (
	"iter"
	"slices"
)

// Excerpts are receipts that are shown without their chains, as in a proof file. They get every check
// of Chains, but that a predecessor or an approval was left out is no evidence against their signer.
type Excerpts struct {
	results []*Result
	first   int // the ordinal of results[0]
}

// Add takes the next result, good or bad.
func (e *Excerpts) Add(r *Result) {
	if r.Parsed() {
		e.results = append(e.results, r)
	}
}

// Join adds the excerpts to chains that have all their other receipts. It yields each distinct good
// one, and whether it repeats one of those others.
func (e *Excerpts) Join(c *Chains) iter.Seq2[*Receipt, bool] {
	e.first = c.added
	var distinct []*Receipt
	repeats := map[Hash]bool{}
	for _, r := range e.results {
		repeated := c.Add(r)
		if r.Receipt == nil {
			continue
		}
		if _, seen := repeats[r.Receipt.Commitment]; !seen {
			repeats[r.Receipt.Commitment] = repeated
			distinct = append(distinct, r.Receipt)
		}
	}
	return func(yield func(*Receipt, bool) bool) {
		for _, receipt := range distinct {
			if !yield(receipt, repeats[receipt.Commitment]) {
				return
			}
		}
	}
}

// Judge takes the excerpts' faults out of chains that are finished, and returns those that count.
func (e *Excerpts) Judge(c *Chains) []*Finding {
	var findings []*Finding
	faults := c.Faults
	c.Faults = nil
	unlinked := map[int]bool{}
	for _, fault := range faults {
		finding := fault.Finding
		switch {
		case fault.Ordinal < e.first:
			c.Faults = append(c.Faults, fault)
		case finding.Code == CodeBrokenLink:
			unlinked[fault.Ordinal] = true
		case finding.Code == CodeSequenceGap && unlinked[fault.Ordinal]:
		case finding.Code == CodeNotBound:
			finding.Verdict = Unproven
			findings = append(findings, finding)
		default:
			findings = append(findings, finding)
		}
	}
	return slices.Concat(findings, e.judgeNeighbours(c, unlinked), c.approvals.judgeCalls(e.results, c.PolicyVersion))
}

// A slot is a receipt's place as far as its own members tell it.
type slot struct {
	key      Hash
	agent    string
	chain    chainName
	sequence uint64
}

func slotOf(r *Result) slot {
	at := slot{key: r.Receipt.KeyHash, sequence: r.claim.link.sequence}
	at.agent, _ = r.Receipt.Signed.Text("agent_id")
	if r.claim.link.inNamedChain() {
		at.chain = r.claim.link.terms.chain
	}
	return at
}

// judgeNeighbours finds the excerpts that are numbered right after another, and do not link to it.
func (e *Excerpts) judgeNeighbours(c *Chains, unlinked map[int]bool) []*Finding {
	isNumbered := func(r *Result) bool { return r.Receipt != nil && r.claim.link.numbered }
	openEnds := map[slot]Place{}
	for _, r := range e.results {
		if isNumbered(r) && c.tips.has(c.key(r, r.claim.link.self)) {
			openEnds[slotOf(r)] = r.Place
		}
	}
	var findings []*Finding
	for i, r := range e.results {
		if !unlinked[e.first+i] || !isNumbered(r) || r.claim.link.restarts() {
			continue
		}
		before := slotOf(r)
		before.sequence--
		place, shown := openEnds[before]
		if !shown {
			continue
		}
		finding := failf(CodeBrokenLink, "is numbered right after %s, but does not link to it", place)
		if !r.claim.link.inNamedChain() { // One key may sign several chains.
			finding.Verdict = Unproven
			finding.Hint = "either one of them was replaced, or they are of two chains; " +
				"a proof that holds its own predecessor too, or an audit, can tell"
		}
		findings = append(findings, finding.At(r.Place))
	}
	return findings
}
