package proofpage

import (
	"slices"

	"rlog/internal/web/markup"
	"rlog/internal/web/plain"
	"rlog/internal/words"
	"rlog/proofs"
	"rlog/receipts"
	"rlog/receipts/findings"
)

// restsOnRecords reports whether the verdict is that of genuine audit records, and of nothing else.
func restsOnRecords(report *proofs.Report) bool {
	isOther := func(f *findings.Finding) bool { return f.Code != proofs.CodeRecordedVerdict }
	if len(report.Audits) == 0 || slices.ContainsFunc(report.Findings, isOther) {
		return false
	}
	return report.Verdict != receipts.Holds || len(entriesOf(report)) == 0
}

func recordBanner(verdict findings.Verdict) banner {
	const genuine = "This record was signed by an auditor whom you trust, and is unchanged since. "
	switch verdict {
	case receipts.Holds:
		return banner{tone(verdict), "Verified: the audit was passed",
			genuine + "It says that each organisation below showed all the receipts that it had logged, " +
				"apart from any exceptions that the auditor accepted."}
	case findings.Fails:
		return banner{tone(verdict), "Failed: the audit found faults", genuine + "Its results are below."}
	}
	return banner{tone(verdict), "Not proved: the audit could not decide", genuine + "It is not a pass."}
}

func auditHTML(audit proofs.RecordedAudit) markup.HTML {
	from := "the start of the log"
	if !audit.From.IsZero() {
		from = plain.Date(audit.From)
	}
	facts := fact("Auditor", markup.Quoted(audit.Auditor)) + fact("Made", text(plain.Date(audit.Time))) +
		fact("Result", markup.Badge(audit.Verdict)) + fact("Covers the time from", text(from))
	if !audit.AsOf.IsZero() {
		facts += fact("Up to", text(plain.Date(audit.AsOf)))
	}
	if !audit.Earlier.IsZero() {
		facts += fact("Builds on the audit of", text(plain.Date(audit.Earlier)))
	}
	if general := sumFor("", audit.Findings); general > 0 {
		facts += fact("Findings about logs and files", text(words.Number(general)))
	}
	rows := markup.Each(audit.Members, func(m proofs.AuditedMember) markup.HTML {
		return markup.Format(
			`<tr><th scope="row">%s</th><td>%s</td>%s</tr>`,
			markup.Quoted(m.Name),
			markup.Badge(m.Verdict),
			cell("Logged", m.Logged)+cell("Logged, not shown", m.NotShown)+cell("Shown, never logged", m.NeverLogged)+
				cell("With a finding", new(sumFor(m.Name, audit.Findings)))+
				cell("Accepted by the auditor", new(sumFor(m.Name, audit.Accepted))),
		)
	})
	return markup.Format(`<article class="card"><h2>The record of an audit</h2><dl class="facts">%s</dl>`+
		`<table class="stack"><thead><tr><th>Organisation</th><th>Result</th><th class="n">Logged</th>`+
		`<th class="n">Logged, not shown</th><th class="n">Shown, never logged</th><th class="n">With a finding</th>`+
		`<th class="n">Accepted by the auditor</th></tr></thead><tbody>%s</tbody></table></article>`, facts, rows)
}

// sumFor leaves out the findings that are only remarks.
func sumFor(member string, sums []proofs.FindingSum) (total int) {
	for _, sum := range sums {
		if sum.Member == member && sum.Verdict != receipts.Holds {
			total += max(sum.Count, 1)
		}
	}
	return total
}

func cell(name string, count *int) markup.HTML {
	shown := "unknown"
	if count != nil {
		shown = words.Number(*count)
	}
	return markup.Format(`<td class="n" data-label="%s">%s</td>`, name, shown)
}
