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
