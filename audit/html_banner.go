package audit

import (
	"fmt"
	"slices"

	"rlog/internal/web/plain"
	"rlog/internal/words"
	"rlog/proofs"
	"rlog/receipts"
	"rlog/receipts/findings"
)

var howAnAuditWorks = []string{
	"An agent signs a receipt for each action, and a fingerprint of the receipt goes into a log.",
	"Independent witnesses countersign snapshots of the log, so that nobody can rewrite its past unseen.",
	"The audit compares the receipts that each organisation shows with the fingerprints logged under its keys.",
}

func (r *Report) forked() bool {
	return slices.ContainsFunc(r.Findings, func(f *Finding) bool { return f.Code == proofs.CodeLogForked })
}

// logFailed reports whether a log has something to answer for itself.
func (r *Report) logFailed() bool {
	return slices.ContainsFunc(r.Findings, func(f *Finding) bool {
		return f.Verdict == findings.Fails && f.Member == "" && f.Log != ""
	})
}

func (r *Report) headline() string {
	all := words.Count(len(r.Members), "organisation")
	failed := r.countMembers(findings.Fails)
	switch {
	case r.Verdict == receipts.Holds:
		return fmt.Sprintf("Verified: %s of %s", words.Number(len(r.Members)), all)
	case failed > 0:
		return fmt.Sprintf("Failed: %s of %s", words.Number(failed), all)
	case r.forked():
		return "Failed: the log has two histories"
	case r.logFailed():
		return "Failed: the log is at fault"
	case r.Verdict == findings.Fails:
		return "Failed: a file is at fault"
	}
	open := len(r.Members) - r.countMembers(receipts.Holds)
	return fmt.Sprintf("%s: %s of %s", plain.Verdict(r.Verdict), words.Number(open), all)
}

func (r *Report) summary() []string {
	if r.Verdict == receipts.Holds {
		except := ""
		if len(r.Accepted) > 0 {
			except = ", apart from the exceptions that the auditor accepted"
		}
		return []string{"Each has shown all the receipts that it logged in the period, unchanged" + except + "."}
	}
	failed := r.countMembers(findings.Fails)
	verified := r.countMembers(receipts.Holds)
	open := len(r.Members) - failed - verified
	switch {
	case failed == 0 && r.Verdict == findings.Fails:
		return []string{"No organisation is found at fault, but none is proved to have shown all its receipts."}
	case failed == 0:
		return []string{"This is not a pass. Something that the audit needs is missing, and nobody is shown at fault."}
	}
	summary := plain.Pick(failed, "Its", "Their") + " receipts are incomplete, changed or otherwise at fault."
	if verified > 0 {
		summary += fmt.Sprintf(" %s %s verified.", words.Count(verified, "other"), plain.Pick(verified, "is", "are"))
	}
	if open > 0 {
		summary += fmt.Sprintf(" %s %s not proved.", words.Count(open, "other"), plain.Pick(open, "is", "are"))
	}
	return []string{summary}
}

func (r *Report) nextSteps() (steps []string) {
	switch {
	case r.forked():
		steps = append(steps, "Stop relying on the log, keep the evidence, and ask its operator to explain.")
	case r.logFailed():
		steps = append(steps, "Ask the log’s operator to explain the fault and restore what is missing.")
	}
	switch failed := r.countMembers(findings.Fails); {
	case r.Verdict == receipts.Holds:
		return []string{"Nothing is needed. Keep this report with the receipts."}
	case failed > 0:
		steps = append(steps, "Ask "+plain.Pick(failed, "the", "each")+" organisation that failed for the original "+
			"receipts or an explanation. Then have the audit run again.")
	case len(steps) == 0:
		steps = append(steps, "Follow each link below to see what is needed, and then have the audit run again.")
	}
	return steps
}

func (r *Report) scope() string {
	from := "the start of the log"
	if !r.From.IsZero() {
		from = plain.Date(r.From)
	}
	scope := "This audit covers what was witnessed from " + from
	if !r.To.IsZero() {
		scope += " to " + plain.Date(r.To)
	}
	if !r.Earlier.IsZero() {
		scope += ". It builds on the audit of " + plain.Day(r.Earlier) + ", whose receipts were not needed again"
	}
	if r.AsOf.IsZero() {
		return scope + "."
	}
	return scope + ". The verdict is as of " + plain.Date(r.AsOf) + ", and says nothing of what came later."
}
