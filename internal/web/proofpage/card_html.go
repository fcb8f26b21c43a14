package proofpage

import (
	"strings"

	"rlog/internal/web/markup"
	"rlog/internal/web/plain"
	"rlog/internal/words"
	"rlog/proofs"
	"rlog/receipts/toolcall"
)

const notProved markup.HTML = `<strong class="unproven">Not proved</strong>`

// html shows the card under its number, or with none for 0.
func (c *card) html(number int) markup.HTML {
	numeral := markup.If(number > 0, markup.Format("%s. ", number))
	if c.Call == nil {
		return markup.Format(`<article class="card"><h2>%sA sealed entry</h2>%s</article>`,
			numeral, c.entries[0].evidenceHTML())
	}
	name := markup.HTML("An action")
	if c.Tool != "" {
		name = value(c.Tool)
	}
	end := endingOf(c.Outcome)
	return markup.Format(`<article class="card call %s"><h2><span>%s%s</span> <span class="outcome">%s</span></h2>`+
		`<ol class="story">%s</ol>%s<p class="soft proved">%s</p>`+
		`<details><summary>The evidence: %s</summary>%s</details></article>`,
		end.mood, numeral, name, end.label,
		markup.Each(c.story(), moment.html), c.content().html(), c.assurance(),
		words.Count(len(c.entries), "receipt"), markup.Each(c.entries, (*entry).evidenceHTML))
}

// ways says what each way into a recorder proves.
var ways = map[string]markup.HTML{
	"proxy":          " It was recorded on its way to the tool.",
	"wrapper":        " The agent’s program put it on record before it acted.",
	"library":        " The agent’s program put it on record before it acted.",
	toolcall.ViaSpan: " It is the agent’s own report, made afterwards.",
}

// assurance says who signed a call, and by when all of it existed.
func (c *card) assurance() markup.HTML {
	signed := markup.Format("Signed by %s.%s", signerHTML(c.entries[0].Receipt), ways[c.Via])
	shown := survey(c.entries)
	switch {
	case shown.unlogged:
		return signed + " Not proved to be in a log, so its times are only its signer’s word."
	case shown.unwitnessed:
		return signed + " It is in the log, but no witness confirms when."
	}
	return signed + markup.Format(" The times above are by the signers’ own clocks. "+
		"Witnesses confirm that it was in the log by %s.", plain.Date(shown.existedBy))
}

func signerHTML(receipt *proofs.ProvenReceipt) markup.HTML {
	if receipt.Member == "" {
		return markup.Format("the holder of <code>%s</code>", receipt.Key)
	}
	return markup.Format("<strong>%s</strong>", markup.Quoted(receipt.Member))
}

func fact(name string, content markup.HTML) markup.HTML {
	return markup.Format("<div><dt>%s</dt><dd>%s</dd></div>", name, content)
}

func text(own string) markup.HTML { return markup.Format("%s", own) }

func code(value any) markup.HTML { return markup.Format("<code>%s</code>", value) }

// evidenceHTML shows all that was checked of one entry.
func (e *entry) evidenceHTML() markup.HTML {
	facts := fact("Signed by", "Not shown")
	var signed markup.HTML
	if r := e.Receipt; r != nil {
		facts = fact("Signed by", signerHTML(r)) + fact("Signer’s key", code(r.Key)) + fact("Format", code(r.Shape))
		signed = markup.Format("<details><summary>All that was signed</summary>%s</details>",
			fieldsHTML(fieldsOf(r.Signed), 0))
	}
	facts += e.loggedHTML() + fact("Read from", markup.Quoted(e.String())) + fact("Fingerprint", code(e.Commitment))
	return markup.Format(`<section class="evidence"><dl class="facts">%s</dl>%s%s</section>`, facts, signed,
		e.routeHTML())
}

func (e *entry) loggedHTML() markup.HTML {
	if !e.InLog() {
		return fact("Logged", notProved)
	}
	facts := fact("Logged", markup.Format("As entry %s of %s", words.Number(e.Index), markup.Quoted(e.Head.Origin)))
	facts += witnessedHTML(e.Head)
	if e.Earlier != nil {
		facts += fact("Earlier date", markup.Format(
			`%s<span class="soft">On the word of the log’s former witnesses: %s.</span>`,
			plain.Date(e.Earlier.ExistedBy), witnessesHTML(*e.Earlier)))
	}
	return facts
}

func witnessedHTML(head proofs.Head) markup.HTML {
	if head.ExistedBy.IsZero() {
		return fact("Existed by", notProved+`<span class="soft">Your trust file requires no witnesses.</span>`)
	}
	return fact("Existed by", markup.Format("<strong>%s</strong>", plain.Date(head.ExistedBy))) +
		fact("Witnessed by", witnessesHTML(head))
}

func witnessesHTML(head proofs.Head) markup.HTML {
	names := markup.Each(head.Cosignatures, func(by proofs.Cosignature) markup.HTML {
		return markup.Quoted(by.Witness) + ", "
	})
	return markup.HTML(strings.TrimSuffix(string(names), ", "))
}

func headHTML(head proofs.Head) markup.HTML {
	return markup.Format(`<article class="card"><h2>A snapshot of %s</h2><dl class="facts">%s%s%s</dl></article>`,
		markup.Quoted(head.Origin), fact("Size", text(words.Count(head.Size, "entry"))),
		witnessedHTML(head), fact("Fingerprint of all entries", code(head.Root)))
}
