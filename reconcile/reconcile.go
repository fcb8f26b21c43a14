// Package reconcile joins two accounts of the same actions on a field, and names what only one of
// them has and what differs. An account is a set of verified receipts or a plain export.
package reconcile

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"rlog/api"
	"rlog/internal/words"
	"rlog/proofs"
	"rlog/receipts"
	"rlog/receipts/findings"
	"rlog/recorder/vault"
)

// Findings about the two sides.
const (
	codeOnlyLeft     findings.Code = "only-left"
	codeOnlyRight    findings.Code = "only-right"
	codeDiffers      findings.Code = "differs"
	codeCountDiffers findings.Code = "count-differs"
	codeRepeated     findings.Code = "repeated-action"
	codeSameSigner   findings.Code = "same-signer"
	codeAmbiguous    findings.Code = "ambiguous-value"
	codeNoKey        findings.Code = "no-join-value"
	codeBadRow       findings.Code = "bad-row"

	codeNothingCompared findings.Code = "nothing-compared"
	codeOutcomeUnknown  findings.Code = "outcome-unknown"
)

// Why Run cannot compare two sides with the options that it was given.
var (
	ErrNoJoinField  = errors.New("there is nothing to join on")
	ErrNoneSelected = errors.New("there is nothing to compare")
	ErrUnpaired     = errors.New("arguments and fields do not correspond")
)

// A Pair names one field as the left side calls it, and as the right does.
type Pair [2]string

// ParsePair reads FIELD, or LEFT=RIGHT.
func ParsePair(text string) (Pair, error) {
	left, right, differs := strings.Cut(text, "=")
	if !differs {
		right = left
	}
	if left == "" || right == "" {
		return Pair{}, fmt.Errorf(
			"%q does not name a field; write FIELD, or LEFT=RIGHT if the sides call it differently", text)
	}
	return Pair{left, right}, nil
}

func (p Pair) String() string {
	if fold(p[0]) == fold(p[1]) {
		return p[0]
	}
	return p[0] + "=" + p[1]
}

// argument returns the pair as ParsePair reads it.
func (p Pair) argument() string {
	if p[0] == p[1] {
		return p[0]
	}
	return p[0] + "=" + p[1]
}

// Options configure Run.
type Options struct {
	Left, Right []proofs.Source
	On          Pair
	// Compare lists the fields that must agree. If empty, it is those that both sides have,
	// apart from the ones that describe a receipt and not its action.
	Compare []Pair
	// Where limits the receipts that count.
	Where api.Where
	// Keys are the pinned signers of receipts.
	Keys        *receipts.Keyring
	AdmitLegacy bool
	// Proofs, checked under Trust, show that receipts were logged before their key was retired or
	// compromised. Each also answers for the receipts of that key that come before it in its chain.
	Proofs []proofs.Source
	Trust  *proofs.Trust
	// Conventions settles how exports write numbers and dates, where they leave that open.
	Conventions []Convention
	// Values, if set, opens salted receipts, whose arguments and results then count as fields.
	Values *vault.Store
	// Memory says that receipts on the left are of memory writes, and an export on the right is of the store.
	Memory      bool
	MemoryTools MemoryTools
}

// A Report is the outcome of a reconciliation.
type Report struct {
	Verdict  findings.Verdict `json:"verdict"`
	Left     SideReport       `json:"left"`
	Right    SideReport       `json:"right"`
	On       Pair             `json:"on"`
	Compared []Pair           `json:"compared"`
	// Matched counts the values of the join field on which both sides agree.
	Matched    int        `json:"matched"`
	Findings   []*Finding `json:"findings"`
	NotChecked []string   `json:"not_checked"`

	// proven holds the commitments of the receipts that were logged before any end of their key.
	proven map[receipts.Hash]bool
}

// A SideReport says what one side was taken for.
type SideReport struct {
	// Signed is true for receipts, and false for a plain export.
	Signed  bool     `json:"signed"`
	Signers []string `json:"signers,omitempty"`
	Records int      `json:"records"`
	// Skipped counts the calls that lack the join field, do not meet the conditions or had no effect.
	Skipped int `json:"skipped,omitzero"`
}

// A Finding is one disagreement, or something wrong with a side.
type Finding struct {
	findings.Finding
	// Key is the value of the join field.
	Key   string `json:"key,omitzero"`
	Field string `json:"field,omitzero"`
	Left  string `json:"left,omitzero"`
	Right string `json:"right,omitzero"`
	// Other is the place on the right side, where both sides have one.
	Other findings.Place `json:"other,omitzero"`
}

func (r *Report) find(finding *findings.Finding) { _ = r.add(finding) }

// add is find for a caller that has details to fill in.
func (r *Report) add(finding *findings.Finding) *Finding {
	added := &Finding{Finding: *finding}
	r.Findings = append(r.Findings, added)
	return added
}

func (r *Report) notChecked(format string, args ...any) {
	r.NotChecked = append(r.NotChecked, fmt.Sprintf(format, args...))
}

// Run reconciles. An error means that a side could not be read as what it claims to be.
func Run(options Options) (*Report, error) {
	if err := options.MemoryTools.check(); err != nil {
		return nil, err
	}
	report := &Report{Verdict: receipts.Holds, On: options.On}
	report.checkProofs(options)
	left, leftErr := readSide(options.Left, 0, options, report)
	right, rightErr := readSide(options.Right, 1, options, report)
	if err := cmp.Or(leftErr, rightErr); err != nil {
		return nil, err
	}
	if len(left.records)+len(right.records) == 0 && len(report.Findings) == 0 {
		return nil, errors.New("neither side has a record, so there is nothing to reconcile")
	}
	report.Left = left.SideReport
	report.Right = right.SideReport
	for _, signer := range left.Signers {
		if slices.Contains(right.Signers, signer) {
			report.find(findings.Newf(findings.Unproven, codeSameSigner,
				"%s signed receipts on both sides, so one side does not confirm the other", signer).
				At(findings.Place{File: right.name}).WithHint("give each organisation's receipts as one side"))
		}
	}
	compare := compareSides
	if options.Memory && left.Signed != right.Signed {
		compare = compareMemory
	}
	if err := compare(left, right, options, report); err != nil {
		return nil, err
	}
	for _, finding := range report.Findings {
		report.Verdict = report.Verdict.And(finding.Verdict)
	}
	report.stateLimits()
	return report, nil
}

func compareSides(left, right *side, options Options, report *Report) error {
	fields, err := newComparisons(left, right, options)
	if err != nil {
		return err
	}
	for _, field := range fields {
		report.Compared = append(report.Compared, field.Pair)
	}
	join(left, right, fields, report)
	return nil
}

func (r *Report) stateLimits() {
	r.notChecked("any field that was not compared")
	if r.Left.Signed || r.Right.Signed {
		r.NotChecked = append(r.NotChecked,
			"that the receipts are all there are, and were logged (rlog audit checks that)")
	}
	if !r.Left.Signed || !r.Right.Signed {
		r.NotChecked = append(r.NotChecked, "that the export is true: nobody signed it")
	}
}

// WriteCSV writes the findings for a spreadsheet.
func (r *Report) WriteCSV(w io.Writer) error {
	rows := [][]string{{"code", "verdict", "key", "field", "left", "right", "place", "other place", "message"}}
	for _, f := range r.Findings {
		rows = append(
			rows,
			[]string{
				string(f.Code),
				string(f.Verdict),
				f.Key,
				f.Field,
				f.Left,
				f.Right,
				f.String(),
				f.Other.String(),
				f.Message,
			},
		)
	}
	return words.WriteCSV(w, rows)
}
