// Package markup builds HTML in which text always stays text. The proof page uses it in place of
// html/template, whose reflection keeps the linker from dropping unused code from the WebAssembly.
package markup

import (
	"fmt"
	"strings"

	"rlog/internal/words"
)

// HTML is markup that is safe to put in a page.
type HTML string

// A pattern is markup written in the source. Since the type is not exported, only a constant can become one.
type pattern string

var escaper = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;", `"`, "&#34;", "'", "&#39;")

// Format fills the %s verbs of a pattern. Values of the type HTML go in as they are, and all others as text, which
// is safe between tags and in a quoted attribute that is no address or script.
func Format(p pattern, values ...any) HTML {
	escaped := make([]any, len(values))
	for i, value := range values {
		html, isHTML := value.(HTML)
		if !isHTML {
			html = HTML(escaper.Replace(words.Escape(fmt.Sprint(value))))
		}
		escaped[i] = html
	}
	return HTML(fmt.Sprintf(string(p), escaped...))
}

// Each joins the markup for each of the items.
func Each[T any](items []T, render func(T) HTML) HTML {
	var joined strings.Builder
	for _, item := range items {
		joined.WriteString(string(render(item)))
	}
	return HTML(joined.String())
}

// If returns html if the condition holds, and otherwise nothing.
func If(condition bool, html HTML) HTML {
	if !condition {
		return ""
	}
	return html
}

// Quoted returns someone else's name or phrase, which can then neither hide nor reorder the words around it.
func Quoted(text string) HTML { return Format("<bdi>%s</bdi>", text) }
