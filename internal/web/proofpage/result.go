// Package proofpage puts a verification into plain words, as HTML. The static page, rlog view and the
// JavaScript module all show it. It judges nothing: every verdict is that of package proofs.
package proofpage

import (
	"slices"

	"rlog/proofs"
	"rlog/receipts"
	"rlog/receipts/findings"
)

// A Result is a verification, ready to be shown.
type Result struct {
	Verdict findings.Verdict
	banner

	report   *proofs.Report
	problems []problem
	// readable is false if anything shown is at fault or in doubt, so that no part of a bad proof can pass
	// for a good one.
	readable bool
	cards    []*card
	trust    *trustView
}

type trustView struct {
	name, fingerprint string
	keys              []string
	// moreKeys says that keys were pinned beside it.
	moreKeys bool
}

// Explain words the report that a verifier made. trustName is how the page refers to the verifier's trust.
func Explain(report *proofs.Report, verifier proofs.Verifier, trustName string) (*Result, error) {
	trust, err := viewTrust(verifier, trustName)
	if err != nil {
		return nil, err
	}
	result := &Result{Verdict: report.Verdict, report: report, problems: problemsOf(report.Findings), trust: trust}
	if restsOnRecords(report) {
		result.readable = true
		result.banner = recordBanner(report.Verdict)
		return result, nil
	}
	if report.Verdict != receipts.Holds && !lacksOnlyProofs(report) {
		result.banner = refusalBanner(report.Verdict, report.Findings)
		return result, nil
	}
	entries := entriesOf(report)
	result.readable = true
	result.cards = cardsOf(entries)
	result.banner = holdingBanner(report, entries)
	if report.Verdict != receipts.Holds {
		result.tone = tone(report.Verdict)
		result.Meaning = "This is not a pass. " + result.Meaning
	}
	return result, nil
}

func viewTrust(verifier proofs.Verifier, name string) (*trustView, error) {
	if verifier.Trust == nil {
		return nil, nil
	}
	fingerprint, err := verifier.Trust.Fingerprint()
	if err != nil {
		return nil, err
	}
	own, err := verifier.Trust.Keyring()
	if err != nil {
		return nil, err
	}
	return &trustView{name, fingerprint, verifier.Trust.Describe(), verifier.Keys.Len() > own.Len()}, nil
}

// lacksOnlyProofs reports whether all that was shown is good, so that it may be read.
func lacksOnlyProofs(report *proofs.Report) bool {
	return !slices.ContainsFunc(report.Findings, func(f *findings.Finding) bool {
		return f.Code != proofs.CodeNoProof && f.Code != proofs.CodeNoWitness
	})
}
