package proofpage

import (
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"rlog/internal/web/markup"
	"rlog/internal/web/plain"
	"rlog/receipts"
	"rlog/receipts/rawjson"
)

// A field is one signed or disclosed value, under its name.
type field struct {
	label string
	value jsontext.Value
}

func label(name string) string { return plain.Capital(strings.ReplaceAll(name, "_", " ")) }

func fieldsOf(object rawjson.Object) (fields []field) {
	for _, member := range object {
		fields = append(fields, field{label(string(member.Name)), member.Value})
	}
	return fields
}

// Values below this depth stay JSON, which a phone can still show.
const maxFieldDepth = 4

func fieldsHTML(fields []field, depth int) markup.HTML {
	rows := markup.Each(fields, func(f field) markup.HTML {
		value, nested := valueHTML(f.value, depth)
		return markup.Format(`<div%s><dt>%s</dt><dd>%s</dd></div>`,
			markup.If(nested, ` class="group"`), markup.Quoted(f.label), value)
	})
	return markup.If(len(fields) > 0, markup.Format(`<dl class="fields">%s</dl>`, rows))
}

// valueHTML also reports whether the value has fields of its own, and so needs the whole width.
func valueHTML(value jsontext.Value, depth int) (_ markup.HTML, nested bool) {
	var written string
	var items []jsontext.Value
	switch {
	case value.Kind() == '"' && json.Unmarshal(value, &written) == nil:
		return markup.Prose(written), false
	case depth >= maxFieldDepth:
	case value.Kind() == '{':
		if object, _ := receipts.ParseObject(value); len(object) > 0 { // What cannot be parsed is shown as it is.
			return fieldsHTML(fieldsOf(object), depth+1), true
		}
	case value.Kind() == '[' && json.Unmarshal(value, &items) == nil && len(items) > 0:
		list := markup.Each(items, func(item jsontext.Value) markup.HTML {
			html, hasFields := valueHTML(item, depth+1)
			nested = nested || hasFields
			return markup.Format("<li>%s</li>", html)
		})
		return markup.Format(`<ul class="items">%s</ul>`, list), nested
	}
	return markup.Quoted(rawjson.Display(value)), false
}

// technicalNames mean nothing to a customer in any format.
var technicalNames = []string{
	"@context", "algorithm", "committed_field_names", "kid", "previous_receipt_hash", "seq", "sequence", "type", "v",
	"version",
}

func isTechnical(member rawjson.Field) bool {
	digits := strings.TrimPrefix(strings.Trim(string(member.Value), `"`), "sha256:")
	isHash := len(digits) == 64 && strings.Trim(digits, "0123456789abcdef") == ""
	return isHash || slices.Contains(technicalNames, string(member.Name))
}

// clip keeps a value in a heading or sentence too short to pose as one. The fields give it whole.
func clip(text string) string {
	const most = 48
	if runes := []rune(text); len(runes) > most {
		return string(runes[:most]) + "…"
	}
	return text
}
