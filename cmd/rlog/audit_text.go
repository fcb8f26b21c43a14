package main

import (
	"fmt"
	"strings"

	"rlog/audit"
	"rlog/internal/words"
)

func (p *page) audit(report *audit.Report) {
	p.summed = listAllHint
	p.outcome(&report.Outcome)
	for _, m := range report.Members {
		p.Linef("%s: %s: %s", m.Name, memberCounts(m), strings.ToLower(verdictWords[m.Verdict]))
	}
	p.approvers(report.Approvers)
	p.samples(report)
	if report.SameAsRecord {
		p.Linef("the same result as in the record")
	}
	for _, what := range report.Proved {
		p.Linef("proved: %s", what)
	}
	p.notChecked(report.NotChecked)
	p.asOf(&report.Outcome)
	p.verdict(report.Verdict)
}

// memberCounts leaves out what is unknown, and says so.
func memberCounts(m *audit.MemberReport) string {
	if !m.Logged.Known() {
		return "not counted, as the log's entries could not all be read"
	}
	if !m.Shown.Known() {
		return fmt.Sprintf("%s logged; the rest not counted, as the receipts could not all be read", m.Logged)
	}
	parts := []string{m.Logged.String() + " logged", m.Shown.String() + " shown"}
	if m.Erased > 0 {
		parts = append(parts, m.Erased.String()+" erased")
	}
	parts = append(parts, m.NotShown.String()+" not shown")
	if m.NeverLogged.Known() {
		parts = append(parts, m.NeverLogged.String()+" never logged")
	} else {
		parts = append(parts, "an unknown number never logged")
	}
	if m.Pending > 0 {
		parts = append(parts, m.Pending.String()+" not logged yet")
	}
	return strings.Join(append(parts, words.Count(len(m.Chains), "new chain")), ", ")
}

func (p *page) monitor(report *audit.MonitorReport) {
	p.summed = "hint: --json lists every finding"
	p.outcome(&report.Outcome)
	if report.Issued.Known() {
		p.Linef("%s accounted for", words.Count(report.Issued, "new entry"))
	}
	p.notChecked(report.NotChecked)
	p.asOf(&report.Outcome)
	p.verdict(report.Verdict)
}

func (p *page) asOf(outcome *audit.Outcome) {
	if !outcome.AsOf.IsZero() {
		p.Linef("as of: %s; nothing witnessed later is covered", words.Time(outcome.AsOf))
	}
}

func (p *page) outcome(outcome *audit.Outcome) {
	for _, l := range outcome.Logs {
		if l.Head == nil {
			continue
		}
		answered := 0
		for _, witness := range l.Witnesses {
			if witness.Silent == "" {
				answered++
			}
		}
		judged := words.Count(l.End-min(l.First, l.End), "entry")
		line := fmt.Sprintf("%s: %s judged of %s", l.Origin, judged, words.Number(l.Head.Size))
		if !l.EntriesRead {
			line = fmt.Sprintf("%s: could not read all of %s", l.Origin, words.Count(l.Head.Size, "entry"))
		}
		if !l.Head.FreshAsOf.IsZero() {
			line += fmt.Sprintf(", fresh as of %s; %d of %d witnesses answered", words.Time(l.Head.FreshAsOf), answered,
				len(l.Witnesses))
		}
		p.Linef("%s", line)
	}
	listFindings(p, outcome.Findings, auditSize, func(f *audit.Finding) { p.finding(&f.Finding, findingDetails(f)) })
	listFindings(p, outcome.Accepted, auditSize, func(f *audit.Finding) {
		p.Linef("accepted (%s): %s: %s%s", f.Reason, f.Code, f.Message, findingDetails(f))
		p.consequences(&f.Finding)
	})
}

func auditSize(f *audit.Finding) int { return max(f.Count, 1) }

func findingDetails(f *audit.Finding) string {
	var details []string
	if f.Member != "" {
		details = append(details, f.Member)
	}
	if f.Count > 1 {
		details = append(details, words.Number(f.Count)+" in all")
	}
	if len(f.Indexes) > 0 {
		details = append(details, fmt.Sprintf("index %s of %s", f.Indexes.Brief(), f.Log))
	} else if f.Log != "" {
		details = append(details, f.Log)
	}
	if ids := f.IDs.String(); ids != "" {
		details = append(details, "id "+ids)
	}
	if !f.Witnessed.IsZero() {
		details = append(details, "witnessed "+words.Time(f.Witnessed))
	}
	if len(details) == 0 {
		return ""
	}
	return " [" + strings.Join(details, "; ") + "]"
}
