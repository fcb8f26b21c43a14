package audit

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"rlog/internal/textfile"
	"rlog/internal/web/plain"
	"rlog/internal/web/reportpage"
	"rlog/internal/words"
	"rlog/receipts"
	"rlog/receipts/findings"
)

// WriteHTML writes the report as one page that needs nothing else, for a reader who does not program.
func (r *Report) WriteHTML(w io.Writer) error {
	page := &reportpage.Report{
		Generator: "rlog audit", Subject: "Audit of AI agents’ receipts", Time: r.Time, Verdict: r.Verdict,
		Headline: r.headline(), Summary: r.summary(), Next: r.nextSteps(), Scope: r.scope(),
		Noun:    "Organisation",
		Columns: []string{"Logged", "Shown", "Erased", "Logged, not shown", "Shown, never logged", "Not logged yet"},
		Notes: []reportpage.Note{
			{Heading: "What was proved", Items: sentences(r.Proved)},
			{Heading: "What this audit does not prove", Items: sentences(r.NotChecked)},
			{Heading: "How an audit works", Items: howAnAuditWorks},
		},
		Command: r.Command,
	}
	byParty := map[party][]*Finding{}
	for _, finding := range slices.Concat(r.Findings, r.Accepted) {
		byParty[r.partyOf(finding)] = append(byParty[r.partyOf(finding)], finding)
	}
	for _, member := range r.Members {
		page.Parties = append(page.Parties, r.memberSection(member, byParty[party{member: member.Name}]))
	}
	for _, log := range r.Logs {
		section, err := logSection(log, byParty[party{log: log.Origin}])
		if err != nil {
			return err
		}
		page.Others = append(page.Others, section)
	}
	if general := byParty[party{}]; len(general) > 0 {
		page.Others = append(page.Others, sectionOf("This audit", general))
	}
	return page.Write(w)
}

// A party is the member or the log in whose section a finding stands. With neither, it is the audit's own.
type party struct{ member, log string }

func (r *Report) partyOf(f *Finding) party {
	switch {
	case f.Member != "" && slices.ContainsFunc(r.Members, func(m *MemberReport) bool { return m.Name == f.Member }):
		return party{member: f.Member}
	case slices.ContainsFunc(r.Logs, func(l *LogReport) bool { return l.Origin == f.Log }):
		return party{log: f.Log}
	}
	return party{}
}

func sentences(clauses []string) (all []string) {
	for _, clause := range clauses {
		all = append(all, plain.Capital(plain.Reword(clause))+".")
	}
	return all
}

// sectionOf sums findings by kind, and says in one sentence what they come to.
func sectionOf(name string, found []*Finding) *reportpage.Section {
	section := &reportpage.Section{Name: name}
	for _, finding := range found {
		wording := meaningOf(finding).Wording
		verdict := finding.Verdict
		if finding.Reason != "" {
			wording.Title = "Accepted by the auditor: " + wording.Title
			wording.Advice = "Their reason: " + finding.Reason
			verdict = ""
		}
		section.Add(wording, verdict, detailOf(finding))
		if verdict != receipts.Holds {
			section.Verdict = section.Verdict.And(verdict)
		}
	}
	section.Sentence = tell(found, section.Verdict)
	return section
}

func detailOf(f *Finding) reportpage.Detail {
	var where []string
	if place := f.String(); place != "" {
		where = append(where, place)
	}
	if len(f.Indexes) > 0 {
		where = append(where, plain.Pick(f.Count, "entry ", "entries ")+f.Indexes.Brief()+" of "+f.Log)
	}
	if ids := f.IDs.String(); ids != "" {
		where = append(where, "id "+ids)
	}
	detail := reportpage.Detail{
		Code: f.Code, Where: plain.Capital(cmp.Or(f.Log, "the whole audit")), Count: f.Count, Time: f.Witnessed,
	}
	if len(where) > 0 {
		detail.Where = strings.Join(where, ", ")
	}
	if meaningOf(f).quotes {
		detail.Text = plain.Capital(plain.Reword(f.Message)) + ". "
	}
	detail.Text += consequencesOf(f)
	return detail
}

func consequencesOf(f *Finding) string {
	var titles []string
	for _, consequence := range f.Consequences {
		title := strings.ToLower(meaningOf(&Finding{Finding: *consequence}).Title)
		if !slices.Contains(titles, title) {
			titles = append(titles, title)
		}
	}
	if len(titles) == 0 {
		return ""
	}
	return "This also accounts for findings at other receipts: " + strings.Join(titles, "; ") + "."
}

func (r *Report) memberSection(m *MemberReport, found []*Finding) *reportpage.Section {
	section := sectionOf(m.Name, found)
	section.Verdict = m.Verdict
	for _, count := range []Count{m.Logged, m.Shown, m.Erased, m.NotShown, m.NeverLogged, m.Pending} {
		section.Counts = append(section.Counts, count.String())
	}
	section.Chart = r.chartOf(m, found)
	section.Strip = m.strip()
	if section.Sentence == "" && m.Verdict != receipts.Holds {
		section.Remarks = append(section.Remarks,
			"Nothing was found against this organisation. It is not proved because of a problem that is not its own.")
	}
	section.Facts = m.facts()
	keys := fmt.Sprintf("The auditor trusts %s of this organisation.", words.Count(m.Keys, "key"))
	if len(m.Chains) > 0 {
		keys += fmt.Sprintf(" It started %s of receipts in the period, which is no fault.",
			words.Count(len(m.Chains), "chain"))
	}
	if m.Imported > 0 {
		keys += fmt.Sprintf(" The auditor accepted %s as an import.", words.Count(m.Imported, "old receipt"))
	}
	section.Remarks = append(section.Remarks, keys)
	return section
}

func (m *MemberReport) facts() (facts []reportpage.Fact) {
	if sample := m.Sample; sample != nil {
		facts = append(
			facts,
			reportpage.Fact{Label: "Sample", Text: fmt.Sprintf("%s drawn at random from %s; %s opened",
				words.Count(sample.Drawn, "call"), words.Number(sample.Calls), words.Number(sample.Opened))},
		)
	}
	if m.Statements != (Statements{}) {
		facts = append(facts, reportpage.Fact{Label: "Promises that a booking is complete", Text: fmt.Sprintf(
			"%s checked; %s could not be", words.Number(m.Statements.Checked), words.Number(m.Statements.Unchecked))})
	}
	return facts
}

func logSection(log *LogReport, found []*Finding) (*reportpage.Section, error) {
	section := sectionOf("The log “"+log.Origin+"”", found)
	section.Facts = append(section.Facts, reportpage.Fact{Label: "What was read", Text: log.extent()})
	for _, witness := range log.Witnesses {
		answer := "No answer"
		if witness.Silent == "" {
			answer = fmt.Sprintf("Confirmed %s on %s", words.Count(witness.Size, "entry"), plain.Date(witness.Time))
		}
		section.Facts = append(section.Facts, reportpage.Fact{Label: "Witness " + witness.Name, Text: answer})
	}
	section.Remarks = []string{plain.Quorum(log.Policy)}
	if log.Evidence == nil {
		return section, nil
	}
	evidence, err := textfile.MarshalIndented(log.Evidence)
	section.File = &reportpage.File{
		Label: "Save the evidence, which anyone can check", Name: "evidence.json", JSON: evidence,
	}
	return section, err
}

func (l *LogReport) extent() string {
	switch {
	case l.Head == nil:
		return "Nothing: the log could not be read"
	case !l.EntriesRead:
		return "Only part of its " + words.Count(l.Head.Size, "entry")
	case l.First > 0 || l.End < l.Head.Size:
		return fmt.Sprintf("%s of its %s, starting at entry %d",
			words.Number(l.End-l.First), words.Count(l.Head.Size, "entry"), l.First)
	}
	return "All of its " + words.Count(l.Head.Size, "entry")
}

func (r *Report) countMembers(verdict findings.Verdict) (count int) {
	for _, member := range r.Members {
		if member.Verdict == verdict {
			count++
		}
	}
	return count
}
