package proofpage

import (
	"slices"
	"strings"
	"time"

	"rlog/internal/web/plain"
	"rlog/internal/words"
	"rlog/proofs"
	"rlog/receipts"
	"rlog/receipts/findings"
	"rlog/receipts/toolcall"
)

// A tone is a verdict's look. What holds, but shows less than a whole booking, has its own.
type tone string

const partly tone = "partly"

// A banner is the verdict in a few words. Nothing in it comes from the files.
type banner struct {
	tone              tone
	Headline, Meaning string
}

func refusalBanner(verdict findings.Verdict, found []*findings.Finding) banner {
	refusal := banner{tone: tone(verdict), Headline: plain.Verdict(verdict)}
	switch {
	case slices.ContainsFunc(found, func(f *findings.Finding) bool { return f.Code == proofs.CodeLogForked }):
		refusal.Headline = "Failed: this log cannot be trusted"
		refusal.Meaning = "The evidence is genuine: the log has signed two histories that cannot both be true."
	case verdict == findings.Fails:
		refusal.Meaning = "This proof did not pass the check. Do not rely on anything that it says."
	case verdict == findings.Unproven:
		refusal.Meaning = "This is not a pass. Something that the check needs is missing, so do not rely on this yet."
	default:
		refusal.Meaning = "This is not a pass. The proof or the trust file could not be read, so nothing is proved."
	}
	return refusal
}

// A strength is what the weakest of some entries shows.
type strength struct {
	blind, unlogged, unwitnessed bool
	existedBy                    time.Time
}

func survey(entries []*entry) (s strength) {
	for _, e := range entries {
		s.blind = s.blind || e.Receipt == nil
		s.unlogged = s.unlogged || !e.InLog()
		s.unwitnessed = s.unwitnessed || e.Head.ExistedBy.IsZero()
		if e.Head.ExistedBy.After(s.existedBy) {
			s.existedBy = e.Head.ExistedBy
		}
	}
	return s
}

// holdingBanner goes by the weakest of the entries.
func holdingBanner(report *proofs.Report, entries []*entry) banner {
	shown := survey(entries)
	const signed = "What is shown below was signed with keys that you trust, and is unchanged since."
	witnessed := " Witnesses confirm that it was in the log by " + plain.Date(shown.existedBy) + "."
	switch {
	case len(entries) == 0 && report.Unlisted == 0:
		return banner{partly, "A genuine snapshot, but no receipt",
			"This is a log’s signed statement of its size. It proves nothing about any receipt."}
	case shown.unlogged || report.Unlisted > 0:
		return banner{partly, "Signed, but not shown to be logged", signed +
			" But without a proof from a log, nothing shows when it was made: its signer could have written it today."}
	case shown.unwitnessed && shown.blind:
		return banner{partly, "Logged, but sealed and undated",
			"A sealed entry is in the log. Nothing here shows what it says, who signed it or when it was made."}
	case shown.unwitnessed:
		return banner{partly, "Signed and logged, but not witnessed",
			signed + " It is in the log, but your trust file requires no witnesses, so no time is proved."}
	case shown.blind:
		return banner{partly, "Logged, but its content is not shown",
			"A sealed entry was in the log by " + plain.Date(shown.existedBy) +
				". To see what happened and who signed, choose its receipt too."}
	case len(report.Complete) == 0 || slices.ContainsFunc(report.NotChecked, doubtsCompleteness):
		return banner{partly, "Verified, but there may be more",
			signed + witnessed + " The proof does not say that these are all the receipts."}
	}
	return banner{tone(receipts.Holds), "Verified, and declared complete", signed + witnessed}
}

// doubtsCompleteness spots the limit that remains if a statement covers only some of the files.
func doubtsCompleteness(limit string) bool { return strings.HasPrefix(limit, "that these are all") }

// tally counts the calls by how they ended, so that a verified refusal is not read as a thing done.
func tally(cards []*card) string {
	counts := map[toolcall.Outcome]int{}
	total := 0
	for _, c := range cards {
		if c.Call != nil {
			counts[c.Outcome]++
			total++
		}
	}
	var parts []string
	for _, outcome := range toolcall.Outcomes {
		if counts[outcome] > 0 {
			parts = append(parts, words.Number(counts[outcome])+" "+strings.ToLower(endingOf(outcome).label))
		}
	}
	if counts[toolcall.Unstated] == total {
		return ""
	}
	return "It shows " + words.Count(total, "call") + ": " + plain.List(parts) + "."
}
