package proofpage

import (
	"rlog/internal/web/markup"
	"rlog/internal/web/plain"
	"rlog/internal/words"
	"rlog/proofs"
	"rlog/receipts"
	"rlog/receipts/findings"
)

// HTML returns the result as part of a page that has rlog's style.
func (r *Result) HTML() markup.HTML {
	html := r.bannerHTML()
	if len(r.problems) > 0 && !restsOnRecords(r.report) {
		html += "<h2>Why</h2>" + markup.Each(r.problems, problem.html)
	}
	if r.readable {
		html += markup.Each(r.report.Complete, completenessHTML) + r.cardsHTML() +
			markup.Each(r.report.Heads, headHTML) + markup.Each(r.report.Audits, auditHTML) + r.limitsHTML()
	}
	return html + r.trustHTML()
}

func (r *Result) bannerHTML() markup.HTML {
	calls := tally(r.cards)
	return markup.Format(`<section class="verdict %s" data-verdict="%s" aria-labelledby="headline" tabindex="-1">`+
		`%s<h2 id="headline">%s</h2>%s<p>%s</p>%s</section>`,
		r.tone, r.Verdict, markup.Sign(string(r.tone)), r.Headline,
		markup.If(calls != "", markup.Format("<p><strong>%s</strong></p>", calls)), r.Meaning,
		markup.If(r.trust != nil && r.Verdict == receipts.Holds, `<p class="soft">This rests on the trust file. `+
			`<a href="#fingerprint">Confirm its fingerprint</a> if you have not yet.</p>`))
}

// html gives the place and the code of each finding, for whoever helps the customer. A message is for a terminal.
func (p problem) html() markup.HTML {
	places := markup.Each(p.Findings, func(f *findings.Finding) markup.HTML {
		place := f.String()
		return markup.Format("<li><code>%s</code>%s</li>", f.Code, markup.If(place != "", " in "+markup.Quoted(place)))
	})
	return markup.Format(`<div class="notice %s"><p><strong>%s.</strong></p><p>%s</p>`+
		`<details><summary>Technical details</summary><ul class="soft">%s%s</ul></details></div>`,
		p.Verdict, p.Plain, p.Advice, places,
		markup.If(p.More > 0, markup.Format("<li>and %s more</li>", words.Number(p.More))))
}

func completenessHTML(whole proofs.Completeness) markup.HTML {
	asOf := markup.If(!whole.AsOf.IsZero(), markup.Format(", as of %s", plain.Date(whole.AsOf)))
	asOf += markup.If(whole.PastPolicy, " by the word of the log’s former witnesses")
	return markup.Format(`<div class="notice promise"><p><strong>%s</strong> has signed and logged that these are `+
		`all its receipts with %s %s%s.</p><p class="soft">It cannot deny this promise, and a false one `+
		`fails its audit.</p></div>`,
		markup.Quoted(whole.Member), markup.Quoted(clip(whole.Field)), value(whole.Value), asOf)
}

func (r *Result) cardsHTML() markup.HTML {
	shown := listed(r.cards)
	number := 0
	html := markup.Each(shown, func(c *card) markup.HTML {
		if len(r.cards) > 1 {
			number++
		}
		return c.html(number)
	})
	if len(shown) == len(r.cards) && r.report.Unlisted == 0 {
		return html
	}
	return html + markup.Format("<p>This page lists only the first %s. All %s were checked.</p>",
		words.Count(len(shown), "call"), words.Count(r.report.Receipts-r.report.Repeats, "receipt"))
}

func (r *Result) limitsHTML() markup.HTML {
	limits := markup.Each(plainLimitsOf(r.report), func(limit string) markup.HTML {
		return markup.Format("<li>%s.</li>", markup.Quoted(limit))
	})
	return markup.If(limits != "", markup.Format("<h2>What this does not prove</h2><ul>%s</ul>", limits))
}

func (r *Result) trustHTML() markup.HTML {
	if r.trust == nil {
		return ""
	}
	keys := markup.Each(r.trust.keys, func(line string) markup.HTML { return markup.Quoted(line) + "\n" })
	return markup.Format(`<h2 id="fingerprint" tabindex="-1">The trust file</h2>`+
		`<p>The check believes only the signers, logs and witnesses in %s%s. Its fingerprint is:</p>`+
		`<p><code class="value fingerprint">%s</code></p>`+
		`<p>A forger could send you a proof and a trust file or a page to match. So compare this fingerprint with one `+
		`that reached you another way, such as by phone or on the organisation’s own website.</p>%s`+
		`<details><summary>Every key in it</summary><pre>%s</pre></details>`,
		markup.Quoted(r.trust.name), markup.If(r.trust.moreKeys, ", and the keys given on the command line"),
		r.trust.fingerprint, markup.Each(r.report.EndsKnown, endsHTML), keys)
}

func endsHTML(ends proofs.MemberEnds) markup.HTML {
	if ends.AsOf.IsZero() {
		return markup.Format(
			"<p>The trust file does not say when it last learnt which keys of %s have been withdrawn.</p>",
			markup.Quoted(ends.Member))
	}
	return markup.Format("<p>The trust file knows which keys of %s had been withdrawn by %s. "+
		"A later withdrawal would not show here.</p>", markup.Quoted(ends.Member), plain.Date(ends.AsOf))
}
