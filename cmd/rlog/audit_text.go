package main

import (
	"fmt"
	"strings"

	"rlog/audit"
	"rlog/internal/words"
)

func (p *page) audit(report *audit.Report) {
	p.outcome(&report.Outcome)
	for _, m := range report.Members {
		erased := ""
		if m.Erased > 0 {
			erased = words.Number(m.Erased) + " erased, "
		}
		p.Linef("%s: %s logged, %s shown, %s%s not shown, %s never logged, %s: %s", m.Name, words.Number(m.Logged), words.Number(m.Shown), erased,
			words.Number(m.NotShown), words.Number(m.NeverLogged), words.Count(len(m.Chains), "new chain"), strings.ToLower(verdictWords[m.Verdict]))
	}
	for _, what := range report.Proved {
		p.Linef("proved: %s", what)
	}
	p.notChecked(report.NotChecked)
	p.verdict(report.Verdict)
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
		line := fmt.Sprintf("%s: %s judged of %s", l.Origin, words.Count(l.End-min(l.First, l.End), "entry"), words.Number(l.Head.Size))
		if !l.Head.FreshAsOf.IsZero() {
			line += fmt.Sprintf(", fresh as of %s; %d of %d witnesses answered", words.Time(l.Head.FreshAsOf), answered, len(l.Witnesses))
		}
		p.Linef("%s", line)
	}
	for _, finding := range outcome.Findings {
		p.finding(&finding.Finding, findingDetails(finding))
	}
	for _, finding := range outcome.Accepted {
		p.Linef("accepted (%s): %s: %s%s", finding.Reason, finding.Code, finding.Message, findingDetails(finding))
	}
}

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
	if !f.Witnessed.IsZero() {
		details = append(details, "witnessed "+words.Time(f.Witnessed))
	}
	if len(details) == 0 {
		return ""
	}
	return " [" + strings.Join(details, "; ") + "]"
}
