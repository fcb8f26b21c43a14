package reconcile

import (
	"cmp"
	"fmt"
	"io"
	"slices"

	"rlog/internal/words"
	"rlog/receipts"
	"rlog/receipts/findings"
)

// A Report is the outcome of a reconciliation.
type Report struct {
	Verdict  findings.Verdict `json:"verdict"`
	Left     SideReport       `json:"left"`
	Right    SideReport       `json:"right"`
	On       Pair             `json:"on"`
	Compared []Pair           `json:"compared"`
	Period   Period           `json:"period,omitzero"`
	// Matched counts the values of the join field on which both sides agree.
	Matched int `json:"matched"`
	// Outside counts those that have no record in the period.
	Outside    int       `json:"outside,omitzero"`
	Findings   *Findings `json:"findings"`
	NotChecked []string  `json:"not_checked"`

	// proven holds the commitments of the receipts that were logged before any end of their key.
	proven map[receipts.Hash]bool
	// sheetsRead holds the folded names of the sheets that were asked for and found.
	sheetsRead map[string]bool

	// pending holds the latest findings that are of no bucket, of which there have been added in all.
	pending []*Finding
	added   int
	stage   stage
	// reading is the side that is being read.
	reading hand
}

// A SideReport says what one side was taken for.
type SideReport struct {
	// Signed is true for receipts, and false for a plain export.
	Signed bool `json:"signed"`
	// Excerpt says that the receipts are only some of their signers', as those of a proof are.
	Excerpt bool     `json:"excerpt,omitzero"`
	Signers []string `json:"signers,omitempty"`
	Records int      `json:"records"`
	// Skipped counts the records that lack the join field, do not meet the conditions or had no effect.
	Skipped int `json:"skipped,omitzero"`

	// name is that of the first file, and member that of the latest signer, if it has one.
	name, member string
}

func newReport(options Options) *Report {
	return &Report{
		Verdict: receipts.Holds, On: options.On, Period: options.Period, Findings: newFindings(options.Listed),
		proven: map[receipts.Hash]bool{}, sheetsRead: map[string]bool{},
	}
}

// Close gives up the temporary file that many findings take.
func (r *Report) Close() { r.Findings.runs.Close() }

func (r *Report) find(finding *findings.Finding) { _ = r.add(finding) }

// add is find for a caller that has details to fill in, before it adds another.
func (r *Report) add(finding *findings.Finding) *Finding {
	r.commit()
	added := &Finding{Finding: *finding, rank: rank{r.stage, r.added}, about: r.reading}
	r.pending = append(r.pending, added)
	r.added++
	return added
}

func (r *Report) commit() {
	r.Findings.commit(generalRun, r.pending)
	r.pending = r.pending[:0]
}

func (r *Report) notChecked(format string, args ...any) {
	if text := fmt.Sprintf(format, args...); !slices.Contains(r.NotChecked, text) {
		r.NotChecked = append(r.NotChecked, text)
	}
}

// conclude gives the verdict, and says what it does not cover.
func (r *Report) conclude(left, right *side) {
	r.commit()
	r.Left = left.SideReport
	r.Right = right.SideReport
	r.notChecked("any field that was not compared")
	for _, s := range []*side{left, right} {
		r.Findings.excuse(s)
		r.notChecked("%s", s.limit())
		if s.calendar != nil {
			r.statePeriodLimits(s)
		}
	}
	for _, kind := range r.Findings.Kinds() {
		r.Verdict = r.Verdict.And(kind.Verdict)
	}
}

func (s SideReport) limit() string {
	switch {
	case s.Excerpt:
		return "that " + s.name + " holds all the receipts that there are"
	case s.Signed:
		return "that the receipts are all there are, and were logged (rlog audit checks that)"
	}
	return "that the export is true: nobody signed it"
}

// WriteCSV writes the findings for a spreadsheet.
func (r *Report) WriteCSV(w io.Writer) error {
	out := words.NewCSV(w)
	out.Write([]string{"code", "verdict", "key", "field", "left", "right", "place", "other place", "message"})
	for f := range r.Findings.All() {
		out.Write([]string{
			string(f.Code), string(f.Verdict), f.Key, f.Field, f.Left, f.Right, f.String(), f.Other.String(), f.Message,
		})
	}
	return cmp.Or(out.Flush(), r.Findings.Err())
}
