package findings

// A Verdict is the outcome of a check.
type Verdict string

// The verdicts that a finding can bring, from best to worst. The fourth, receipts.Holds, is that of a
// check with no finding.
const (
	Unproven  Verdict = "unproven"
	CannotRun Verdict = "cannot-run"
	Fails     Verdict = "fails"
)

// And returns the worse of two verdicts.
func (v Verdict) And(other Verdict) Verdict {
	if other.rank() > v.rank() {
		return other
	}
	return v
}

func (v Verdict) rank() int {
	switch v {
	case "":
		return 0
	case Unproven:
		return 2
	case CannotRun:
		return 3
	case Fails:
		return 4
	}
	return 1 // It holds.
}

// An Outcome is the part that reports have in common: the findings, and the verdict that they come to.
type Outcome struct {
	Verdict  Verdict    `json:"verdict"`
	Findings []*Finding `json:"findings"`
}

// Add takes findings, and lowers the verdict to theirs.
func (o *Outcome) Add(found ...*Finding) {
	for _, finding := range found {
		o.Findings = append(o.Findings, finding)
		o.Verdict = o.Verdict.And(finding.Verdict)
	}
}
