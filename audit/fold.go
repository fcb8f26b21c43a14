package audit

import (
	"cmp"
	"slices"

	"rlog/receipts"
	"rlog/receipts/findings"
)

// A gap is a finding about entries whose receipts are missing, and the number of findings of each code
// that it explains. A missing receipt has one successor and one call, and is cited once.
type gap struct {
	*Finding
	explains map[findings.Code]int
}

// gaps holds each member's in each log, in the log's order.
type gaps map[party][]*gap

// fold gives each cause one finding.
func (o *Outcome) fold() {
	missing := findGaps(slices.Concat(o.Findings, o.Accepted))
	o.Findings = slices.DeleteFunc(o.Findings, missing.absorb)
	o.Accepted = slices.DeleteFunc(o.Accepted, missing.absorb)
	o.Findings = findings.Fold(o.Findings)
	o.Accepted = findings.Fold(o.Accepted)
	o.Verdict = receipts.Holds
	for _, finding := range o.Findings {
		o.Verdict = o.Verdict.And(finding.Verdict)
	}
}

func findGaps(found []*Finding) gaps {
	all := gaps{}
	for _, f := range found {
		if (f.Code == codeNotShown || f.Code == codeNotInState) && len(f.Indexes) > 0 {
			owner := party{f.Member, f.Log}
			all[owner] = append(all[owner], &gap{Finding: f})
		}
	}
	for _, inOrder := range all {
		slices.SortFunc(inOrder, func(a, b *gap) int { return a.compare(b.Indexes[0].First) })
	}
	return all
}

func (g *gap) compare(index uint64) int { return cmp.Compare(g.Indexes[0].First, index) }

// absorb folds a finding into the nearest gap that can explain it, and reports whether it did.
func (all gaps) absorb(f *Finding) bool {
	citesMissing := isAbsence(f.Code) || (f.Code == codeNotAllowed && f.Verdict == findings.Unproven)
	if (!citesMissing && f.Code != codeOutcomeUnknown) || len(f.Indexes) == 0 {
		return false
	}
	index := f.Indexes[0].First
	inOrder := all[party{f.Member, f.Log}]
	nearest, _ := slices.BinarySearchFunc(inOrder, index, (*gap).compare)
	if citesMissing { // What is cited comes before, and a call's result after.
		nearest--
	}
	if nearest < 0 || nearest == len(inOrder) {
		return false
	}
	cause := inOrder[nearest]
	// Nobody knows what a missing receipt linked to, so its acceptance reaches only the very next entry.
	accepted := cause.Reason != ""
	if accepted != (f.Reason != "") && (!accepted || cause.followedBy != index) {
		return false
	}
	if cause.explains[f.Code] == cause.Count || !cause.Absorb(&f.Finding) {
		return false
	}
	if cause.explains == nil {
		cause.explains = map[findings.Code]int{}
	}
	cause.explains[f.Code]++
	return true
}
