package proofpage

import (
	"slices"
	"time"

	"rlog/internal/words"
	"rlog/proofs"
	"rlog/receipts"
	"rlog/receipts/findings"
)

// A tone is a verdict's look. What holds, but shows less than a whole proof does, has its own.
type tone string

const partly tone = "partly"

// A banner is the verdict in a few words. Nothing in it comes from the files.
type banner struct {
	Tone              tone
	Headline, Meaning string
}

func refusalBanner(verdict findings.Verdict, problems []problem) banner {
	switch {
	case slices.ContainsFunc(problems,
		func(p problem) bool { return p.Plain == explanations[proofs.CodeLogForked].Plain }):
		return banner{
			tone(verdict),
			"This log cannot be trusted",
			"The evidence is genuine: the log has signed two histories that cannot both be true.",
		}
	case verdict == findings.Fails:
		return banner{
			tone(verdict),
			"This proof does not hold",
			"Do not rely on anything that it says. The reason is below.",
		}
	case verdict == findings.Unproven:
		return banner{
			tone(verdict),
			"Not proved",
			"This is not a pass. Something that the check needs is missing, so do not rely on these files yet.",
		}
	}
	return banner{
		tone(verdict),
		"Could not be checked",
		"This is not a pass. A file could not be read, so nothing is proved.",
	}
}

// holdingBanner goes by the weakest of the cards. complete says that every receipt has one.
func holdingBanner(cards []*card, complete bool) banner {
	var last time.Time
	var blind, unlogged, unwitnessed bool
	for _, c := range cards {
		blind = blind || c.Receipt == nil
		unlogged = unlogged || !c.InLog()
		unwitnessed = unwitnessed || c.Head.ExistedBy.IsZero()
		if c.Head.ExistedBy.After(last) {
			last = c.Head.ExistedBy
		}
	}
	subject := "The receipt is"
	if len(cards) > 1 || !complete {
		subject = "Each receipt is"
	}
	signed := subject + " signed with a key that you trust, and unchanged since."
	switch {
	case len(cards) == 0 && complete:
		return banner{
			partly,
			"A genuine head, but no receipt",
			"This is a log’s signed statement of its size. It proves nothing about any receipt.",
		}
	case unlogged || !complete:
		return banner{
			partly,
			"Signed, but not shown to be logged",
			signed + " But without a proof from a log, nothing shows when a receipt was made: " +
				"its signer could have written it today.",
		}
	case unwitnessed && blind:
		return banner{
			partly,
			"Logged, but sealed and undated",
			"A sealed entry is in the log. Nothing here shows what it says, who signed it or when it was made.",
		}
	case unwitnessed:
		return banner{
			partly,
			"Signed and logged, but not witnessed",
			signed + " It is in the log, but your trust file requires no witnesses, so no time is proved.",
		}
	case blind:
		return banner{
			partly,
			"Logged, but its content is not shown",
			"A sealed entry was in the log by " + date(
				last,
			) + ". It does not show what happened or who signed, until its receipt is checked with it.",
		}
	case len(cards) > 1:
		signed = "The " + words.Count(len(cards), "receipt") +
			" are signed with keys that you trust, and unchanged since. Witnesses confirm that they were"
	default:
		signed += " Witnesses confirm that it was"
	}
	return banner{tone(receipts.Holds), "This proof holds", signed + " in the log by " + date(last) + "."}
}
