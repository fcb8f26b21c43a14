package reconcile

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"rlog/internal/web/plain"
	"rlog/internal/web/reportpage"
	"rlog/internal/words"
	"rlog/receipts"
	"rlog/receipts/findings"
)

// WriteHTML writes the report as one page that needs nothing else, for a reader who does not program. command
// is what repeats the reconciliation. The report must have kept all its findings.
func (r *Report) WriteHTML(w io.Writer, command string) error {
	// A disagreement does not say which side is wrong, so it stands under both names.
	sections := map[hand]*reportpage.Section{
		leftHand:  r.Left.section(),
		rightHand: r.Right.section(),
		neither:   {Name: "The two sides"},
	}
	if sections[leftHand].Name == sections[rightHand].Name {
		sections[leftHand].Name += ", left"
		sections[rightHand].Name += ", right"
	}
	names := strings.NewReplacer("LEFT", sections[leftHand].Name, "RIGHT", sections[rightHand].Name)
	wordings := map[findings.Code]reportpage.Wording{}
	for f := range r.Findings.All() {
		if _, worded := wordings[f.Code]; !worded {
			wordings[f.Code] = wordingOf(f.Code, names)
		}
		section := sections[f.about]
		section.Add(wordings[f.Code], f.Verdict, f.detail())
		section.Verdict = section.Verdict.And(f.Verdict)
	}
	for side, section := range sections {
		section.Sentence = tell(section, side)
	}
	page := &reportpage.Report{
		Generator: "rlog reconcile", Subject: "Reconciliation of two records of the same actions", Time: time.Now(),
		Verdict: r.Verdict, Headline: headlines[r.Verdict], Summary: r.summary(), Next: nextSteps[r.Verdict],
		Scope:   r.scope(names),
		Columns: []string{"Records", "Left out"},
		Others:  []*reportpage.Section{sections[leftHand], sections[rightHand]},
		Notes:   []reportpage.Note{{Heading: "What this does not prove", Items: r.limitsInPlainWords()}},
		Command: command,
	}
	if len(sections[neither].Kinds) > 0 {
		page.Others = slices.Insert(page.Others, 0, sections[neither])
	}
	return cmp.Or(r.Findings.Err(), page.Write(w))
}

func (s SideReport) section() *reportpage.Section {
	section := &reportpage.Section{Name: s.name, Counts: []string{words.Number(s.Records), words.Number(s.Skipped)}}
	kind := "An export, which nobody signed"
	if s.Signed {
		kind = "Signed receipts"
	}
	if s.Excerpt {
		kind = "Signed receipts with proof that they were logged. There may be others."
	}
	section.Facts = []reportpage.Fact{{Label: "What it is", Text: kind}, {Label: "Read from", Text: s.name}}
	if len(s.Signers) > 0 {
		section.Facts = append(section.Facts, reportpage.Fact{Label: "Signed by", Text: plain.List(s.Signers)})
	}
	if s.member != "" && len(s.Signers) == 1 {
		section.Name = s.member
	}
	return section
}

func (f *Finding) detail() reportpage.Detail {
	detail := reportpage.Detail{Code: f.Code, Where: f.String()}
	switch f.Code {
	case findings.CodeUnreadable, findings.CodeSyntax, findings.CodeAmbiguous: // These quote a library.
	default:
		detail.Text = plain.Reword(f.Message) + "."
	}
	return detail
}

// tell says in one sentence what a section's gravest findings come to.
func tell(section *reportpage.Section, side hand) string {
	var parts []string
	for _, kind := range section.Kinds {
		if kind.Verdict == section.Verdict {
			parts = append(parts, fmt.Sprintf("%s (%s)", uncapital(kind.Title), words.Number(kind.Count)))
		}
	}
	opening := "has problems of its own: "
	switch {
	case len(parts) == 0:
		return ""
	case side == neither && section.Verdict == findings.Fails:
		opening = "disagree: "
	case side == neither:
		opening = "could not be fully compared: "
	}
	return opening + plain.List(parts)
}

func uncapital(title string) string { return strings.ToLower(title[:1]) + title[1:] }

var headlines = map[findings.Verdict]string{
	receipts.Holds:     "The two sides agree",
	findings.Fails:     "The two sides do not tell the same story",
	findings.Unproven:  "It is not proved that the two sides agree",
	findings.CannotRun: "Part of a side could not be read",
}

var nextSteps = map[findings.Verdict][]string{
	findings.Fails: {
		"Send this report to both sides, and ask each to explain what failed. " +
			"A difference does not show which of them is wrong.",
	},
	findings.Unproven:  {"Nobody is shown to be at fault. Get what each section below asks for, and compare again."},
	findings.CannotRun: {"Ask for the file again, and compare again."},
}

func (r *Report) summary() []string {
	summary := []string{fmt.Sprintf("Both sides agree on %s of %s.", words.Count(r.Matched, "value"), r.On)}
	if count := r.Findings.Len(); count > 0 {
		verb := plain.Pick(count, "is", "are")
		summary = append(summary, fmt.Sprintf("There %s %s.", verb, words.Count(count, "finding")))
	}
	return summary
}

func (r *Report) scope(names *strings.Replacer) string {
	scope := names.Replace("LEFT was held against RIGHT")
	if len(r.Compared) > 0 {
		scope += ", comparing " + plain.List(r.ComparedNames())
	}
	if !r.Period.IsZero() {
		scope += ", " + r.Period.describe(plain.Date)
	}
	return scope + "."
}

// ComparedNames returns the names of the fields that were compared.
func (r *Report) ComparedNames() (names []string) {
	for _, pair := range r.Compared {
		names = append(names, pair.String())
	}
	return names
}

func (r *Report) limitsInPlainWords() (all []string) {
	for _, clause := range r.NotChecked {
		all = append(all, plain.Capital(plain.Reword(clause))+".")
	}
	return all
}
