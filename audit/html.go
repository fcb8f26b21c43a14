package audit

import (
	_ "embed"
	"io"
	"slices"

	"rlog/internal/web/webpage"
	"rlog/proofs"
	"rlog/receipts/findings"
)

//go:embed report.html
var reportSource string

// A page that nobody can scroll through helps nobody. JSON and CSV have no such limit.
const (
	maxListedFindings = 500
	maxListedChains   = 10
)

var reportTemplate = webpage.Template(reportSource, nil)

type pageData struct {
	*Report
	Chart    *webpage.Chart
	Sections []section
	// General holds the findings that are no one member's.
	General findingList
	Excused findingList
	// Failing names the members that do not hold. Forked and Faulty name such logs.
	Failing, Forked, Faulty []string
}

type section struct {
	*MemberReport
	Findings     findingList
	ListedChains []Chain
}

type findingList struct {
	Listed []numberedFinding
	More   int
}

type numberedFinding struct {
	*Finding
	Number int
}

func listFindings(all []*Finding, wanted func(*Finding) bool) (list findingList) {
	for i, finding := range all {
		if !wanted(finding) {
			continue
		}
		if len(list.Listed) < maxListedFindings {
			list.Listed = append(list.Listed, numberedFinding{finding, i + 1})
		} else {
			list.More++
		}
	}
	return list
}

// blame notes what a log has to answer for itself.
func (p *pageData) blame(origin string) {
	var faulty bool
	for _, f := range p.Findings {
		if f.Log != origin || f.Member != "" || f.Verdict != findings.Fails {
			continue
		}
		if f.Code == proofs.CodeLogForked {
			p.Forked = append(p.Forked, origin)
			return
		}
		faulty = true
	}
	if faulty {
		p.Faulty = append(p.Faulty, origin)
	}
}

// WriteHTML writes the report as one page that needs nothing else.
func (r *Report) WriteHTML(w io.Writer) error {
	page := pageData{
		Report: r, Chart: r.chart(),
		General: listFindings(r.Findings, func(f *Finding) bool { return f.Member == "" }),
		Excused: listFindings(r.Accepted, func(*Finding) bool { return true }),
	}
	for _, member := range r.Members {
		page.Sections = append(page.Sections, section{
			member, listFindings(r.Findings, func(f *Finding) bool { return f.Member == member.Name }),
			slices.Clip(member.Chains[:min(len(member.Chains), maxListedChains)]),
		})
		if member.Verdict == findings.Fails {
			page.Failing = append(page.Failing, member.Name)
		}
	}
	for _, l := range r.Logs {
		page.blame(l.Origin)
	}
	return reportTemplate().Execute(w, page)
}
