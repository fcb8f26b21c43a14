package proofpage

import (
	"rlog/internal/web/markup"
	"rlog/internal/words"
	"rlog/proofs"
)

// The heights in the picture of a path, which runs from the entry at the top to the whole log at the foot.
const (
	endHeight  = 48
	joinHeight = 30
)

func (e *entry) routeHTML() markup.HTML {
	if !e.InLog() || (e.Path == nil && e.Head.Size != 1) {
		return ""
	}
	steps := e.Steps()
	y := endHeight - 4
	joins := markup.Each(steps, func(step proofs.Step) markup.HTML {
		y += joinHeight
		return joinHTML(step, y)
	})
	rootY := y + 24
	size := words.Count(e.Head.Size, "entry")
	picture := markup.Format(`<svg viewBox="0 0 340 %s" role="img" `+
		`aria-label="Entry %s is joined with the log’s other entries in %s, and gives the fingerprint of all %s.">`+
		`<line class="spine" x1="170" x2="170" y1="48" y2="%s"/>%s%s%s</svg>`,
		rootY+endHeight+2, words.Number(e.Index), words.Count(len(steps), "step"), size,
		rootY, endHTML("This entry", e.LeafHash, 1), joins, endHTML("The whole log", e.Head.Root, rootY))
	return markup.Format(`<details><summary>How it was found in the log</summary><figure class="route">%s<figcaption>`+
		`<p>The check started from this entry’s fingerprint, and joined it step by step with the fingerprints of `+
		`all the other entries.</p><p>It arrived at the fingerprint that the log signed when it held %s. `+
		`Any change to the entry would lead to another.</p>`+
		`<p class="soft">The fingerprints show nothing of what the other entries say.</p>`+
		`</figcaption></figure></details>`, picture, size)
}

func endHTML(name string, hash proofs.Hash, y int) markup.HTML {
	return markup.Format(`<g transform="translate(170 %s)"><rect class="end" x="-110" width="220" height="48" rx="8"/>`+
		`<text class="name" y="21">%s</text><text class="hash" y="38">%s</text></g>`, y, name, shortHash(hash))
}

// joinHTML draws a point on the spine, where a box of other entries comes in from one side.
func joinHTML(step proofs.Step, y int) markup.HTML {
	side := "later"
	direction := 1
	if step.Earlier {
		side = "earlier"
		direction = -1
	}
	label := words.Count(step.Entries, side+" entry")
	if step.Entries >= 100_000 { // The noun would not fit the box.
		label = words.Number(step.Entries) + " " + side
	}
	middle := 93 * direction
	return markup.Format(`<g transform="translate(170 %s)"><path class="branch" d="M0 0h%s"/>`+
		`<rect class="beside" x="%s" y="-12" width="152" height="24" rx="5"/><text x="%s" y="4">%s</text>`+
		`<text class="hash" x="%s" y="4">%s</text><circle class="solid" r="5"/></g>`,
		y, 17*direction, middle-76, middle, label, -44*direction, shortHash(step.Joined))
}

func shortHash(hash proofs.Hash) string { return hash.String()[:8] + "…" }
