// Package webpage holds what all of rlog's HTML pages share: the head, the style and the chart.
package webpage

import (
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"fmt"
	"html/template"
	"strings"
	"sync"

	"rlog/internal/web/markup"
	"rlog/internal/web/plain"
	"rlog/internal/words"
	"rlog/receipts/findings"
)

var (
	//go:embed style.css
	style string
	//go:embed parts.html
	parts string
)

// ContentType is that of every page.
const ContentType = "text/html; charset=utf-8"

// Style returns the style sheet of every page.
func Style() string { return style }

// Template returns a page's template, parsed at its first use. It can call those in parts.html.
func Template(source string, funcs template.FuncMap) func() *template.Template {
	return sync.OnceValue(func() *template.Template {
		page := template.New("page").Funcs(template.FuncMap{
			"number":  words.Number[int],
			"size":    words.Number[uint64],
			"count":   words.Count[int],
			"entries": func(n uint64) string { return words.Count(n, "entry") },
			"time":    words.Time,
			"text":    words.Escape,
			"date":    plain.Date,
			"ago":     plain.Ago,
			"verdict": plain.Verdict,
			"capital": plain.Capital,
			"quoted":  func(text string) template.HTML { return template.HTML(markup.Quoted(text)) },
			"prose":   func(text string) template.HTML { return template.HTML(markup.Prose(text)) },
			"sign":    func(tone string) template.HTML { return template.HTML(markup.Sign(tone)) },
			"badge":   func(v string) template.HTML { return template.HTML(markup.Badge(findings.Verdict(v))) },
			"percent": func(share float64) string { return fmt.Sprintf("%.2f%%", share) },
			"style":   func() template.CSS { return template.CSS(style) },
			"policy":  policy,
		}).Funcs(funcs)
		return template.Must(template.Must(page.Parse(parts)).Parse(source))
	})
}

// policy returns a Content-Security-Policy that allows the shared style, the given directives and nothing else.
func policy(more ...string) string {
	return strings.Join(
		append(
			[]string{"default-src 'none'", "base-uri 'none'", "form-action 'none'", "style-src " + Source(style)},
			more...),
		"; ",
	)
}

// Source returns how a Content-Security-Policy names one inline script or style.
func Source(text string) string {
	hash := sha256.Sum256([]byte(text))
	return "'sha256-" + base64.StdEncoding.EncodeToString(hash[:]) + "'"
}

// HeaderPolicy returns the Content-Security-Policy of a page that is served. Only a header can forbid framing.
func HeaderPolicy() string { return policy("frame-ancestors 'none'") }
