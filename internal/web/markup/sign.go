package markup

import (
	"rlog/internal/web/plain"
	"rlog/receipts/findings"
)

// Badge gives a verdict in a word, with its sign.
func Badge(verdict findings.Verdict) HTML {
	return Format(`<span class="badge %s">%s%s</span>`, verdict, Sign(string(verdict)), plain.Verdict(verdict))
}

// Sign draws a verdict or a tone. Each has a shape of its own, for eyes and printers without colour.
func Sign(tone string) HTML {
	var shape HTML
	switch tone {
	case "holds":
		shape = `<circle class="filled" cx="24" cy="24" r="22"/><path class="cut" d="m13.5 24.5 7 7 14-15"/>`
	case "partly":
		shape = `<rect x="4" y="4" width="40" height="40" rx="8"/><path d="M24 22v13m0-21v.1"/>`
	case "fails":
		shape = `<path class="filled" d="M15 2h18l13 13v18L33 46H15L2 33V15z"/>` +
			`<path class="cut" d="m16 16 16 16m0-16L16 32"/>`
	default:
		shape = `<path d="M24 5 45 42H3z"/><path d="M24 19v10m0 6.5v.1"/>`
	}
	return Format(`<svg class="sign" viewBox="0 0 48 48" aria-hidden="true">%s</svg>`, shape)
}
