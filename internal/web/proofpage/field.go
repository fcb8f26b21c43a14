package proofpage

import (
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"rlog/internal/web/plain"
	"rlog/receipts"
	"rlog/receipts/rawjson"
)

// A field is one signed or disclosed value. An object has Inner fields in place of Text.
type field struct {
	Label, Text string
	Inner       []field
}

// Objects below this depth stay JSON, which a phone can still show.
const maxFieldDepth = 3

func newField(name string, value jsontext.Value, depth int) field {
	f := field{Label: label(name)}
	if value.Kind() == '"' && json.Unmarshal(value, &f.Text) == nil {
		return f
	}
	if value.Kind() == '{' && depth < maxFieldDepth {
		object, _ := receipts.ParseObject(value) // What cannot be parsed is shown as it is.
		for _, member := range object {
			f.Inner = append(f.Inner, newField(string(member.Name), member.Value, depth+1))
		}
	}
	if f.Inner == nil {
		f.Text = rawjson.Display(value)
	}
	return f
}

func label(name string) string { return plain.Capital(strings.ReplaceAll(name, "_", " ")) }

// pathLabel spells out the name of a committed.Field.
var pathLabel = strings.NewReplacer(".", " › ", "~1", ".", "~0", "~").Replace

var (
	hashValue      = regexp.MustCompile(`^"(sha256:)?[0-9a-f]{64}"$`)
	technicalNames = []string{
		"@context",
		"algorithm",
		"committed_field_names",
		"kid",
		"previous_receipt_hash",
		"seq",
		"sequence",
		"type",
		"v",
		"version",
	}
)

// isTechnical spots what means nothing to a customer, and is folded away.
func isTechnical(member rawjson.Field) bool {
	return hashValue.Match(member.Value) || slices.Contains(technicalNames, string(member.Name))
}

// actionFields is where the formats name a receipt's tool or action.
var actionFields = []string{
	"tool_name", "tool", "payload.tool_name", "payload.tool", "credentialSubject.action.type", "action_type",
	"payload.action_type",
	"action.tool_name", "action.tool", "action.action_type", "action.type", "action",
}

func actionOf(signed rawjson.Object) string {
	for _, name := range actionFields {
		if action, found := signed.Field(name); found && !strings.HasPrefix(action, "{") {
			return clip(action)
		}
	}
	return ""
}

// clip keeps a value in a heading or sentence too short to pose as one. The fields give it whole.
func clip(text string) string {
	const most = 48
	if runes := []rune(text); len(runes) > most {
		return string(runes[:most]) + "…"
	}
	return text
}
