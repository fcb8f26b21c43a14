// Package proofpage puts a verification into plain words, as HTML. The static page and rlog view
// both show it. It judges nothing: every verdict is that of package proofs.
package proofpage

import (
	_ "embed"
	"html/template"
	"io"
	"slices"
	"time"

	"rlog/internal/web/webpage"
	"rlog/proofs"
	"rlog/receipts"
	"rlog/receipts/findings"
)

//go:embed result.html
var resultSource string

var resultTemplate = webpage.Template(resultSource, template.FuncMap{"date": date, "limit": plainLimit})

func date(t time.Time) string { return t.UTC().Format("2 January 2006, 15:04:05 UTC") }

// A Result is a verification, ready to be shown.
type Result struct {
	Verdict findings.Verdict
	banner
	Problems []problem
	// Cards is empty if anything shown is at fault or in doubt, so that no part of a bad proof can pass for a good one.
	Cards []*card
	// Unlisted says that there are more receipts than cards.
	Unlisted   bool
	Receipts   int
	Heads      []proofs.Head
	NotChecked []string
	Trust      *trustView
}

type trustView struct {
	Name, Fingerprint string
	Pins              []string
	// MoreKeys says that keys were pinned beside it.
	MoreKeys bool
}

// Explain words the report that a verifier made.
func Explain(report *proofs.Report, verifier proofs.Verifier, trustName string) (*Result, error) {
	result := &Result{
		Verdict:  report.Verdict,
		Problems: problemsOf(report.Findings),
		Receipts: report.Receipts - report.Repeats,
	}
	if trust := verifier.Trust; trust != nil {
		fingerprint, err := trust.Fingerprint()
		if err != nil {
			return nil, err
		}
		own, err := trust.Keyring()
		if err != nil {
			return nil, err
		}
		result.Trust = &trustView{trustName, fingerprint, trust.Describe(), verifier.Keys.Len() > own.Len()}
	}
	if report.Verdict != receipts.Holds && !lacksOnlyProofs(report) {
		result.banner = refusalBanner(report.Verdict, result.Problems)
		return result, nil
	}
	all := cardsOf(report)
	complete := report.Unlisted == 0
	result.banner = holdingBanner(all, complete)
	if report.Verdict != receipts.Holds {
		result.Tone = tone(report.Verdict)
		result.Meaning = "This is not a pass. " + result.Meaning
	}
	result.Cards = fill(all)
	result.Unlisted = !complete || len(result.Cards) < len(all)
	result.Heads = report.Heads
	result.NotChecked = report.NotChecked
	return result, nil
}

// lacksOnlyProofs reports whether all that was shown is good, so that it may be read.
func lacksOnlyProofs(report *proofs.Report) bool {
	return !slices.ContainsFunc(report.Findings, func(f *findings.Finding) bool {
		return f.Code != proofs.CodeNoProof && f.Code != proofs.CodeNoWitness
	})
}

// WriteFragment writes the result as part of a page.
func (r *Result) WriteFragment(w io.Writer) error {
	return resultTemplate().ExecuteTemplate(w, "result", r)
}

// WritePage writes the result as a page of its own, about the named files.
func (r *Result) WritePage(w io.Writer, files []string) error {
	return resultTemplate().Execute(w, struct {
		*Result
		Files []string
	}{r, files})
}
