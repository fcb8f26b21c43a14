package recorder

import (
	"bytes"
	"cmp"
	"fmt"
	"log/slog"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/go-json-experiment/json/jsontext"

	"rlog/receipts"
	"rlog/receipts/committed"
	"rlog/receipts/rawjson"
	"rlog/recorder/vault"
)

// maxClear bounds a value in the clear. A longer one is only committed to.
const maxClear = 4096

// A clearRule puts one value of a call into its receipts.
type clearRule struct {
	// text is the rule as it was written: [NAME=][TOOL:]PATH.
	text string
	name string
	// tool is empty in a rule for all tools.
	tool string
	// path leads from the part to the value. It is empty for the whole part.
	part, path string

	matched, reported atomic.Bool
	misses            atomic.Int64
}

type clearRules struct {
	rules  []*clearRule
	logger *slog.Logger
}

func parseClear(texts []string, logger *slog.Logger) (clearRules, error) {
	parsed := clearRules{logger: logger}
	for _, text := range texts {
		rule, err := parseClearRule(text)
		if err != nil {
			return parsed, err
		}
		parsed.rules = append(parsed.rules, rule)
	}
	return parsed, nil
}

func parseClearRule(text string) (*clearRule, error) {
	rule := &clearRule{text: text}
	source := text
	if name, rest, named := strings.Cut(text, "="); named {
		rule.name = name
		source = rest
	}
	if colon := strings.LastIndexByte(source, ':'); colon >= 0 {
		rule.tool = source[:colon]
		source = source[colon+1:]
	}
	if source == "" {
		return nil, fmt.Errorf("%q names no value to put in the clear; write [NAME=][TOOL:]PATH", text)
	}
	rule.part, rule.path, _ = strings.Cut(vault.FullPath(source), ".")
	rule.name = cmp.Or(rule.name, rule.path, rule.part)
	if IsOwnField(rule.name) || rule.name == committed.PartArgs || rule.name == committed.PartResult {
		return nil, fmt.Errorf("%q cannot be in the clear as %q, since receipts have a field of that name; "+
			"give it another, as in NAME=%s", text, rule.name, source)
	}
	return rule, nil
}

// find returns the fields that one part of a call puts in the clear. Of several rules for a name,
// the first that matches counts. A miss is noted only if the value was to be expected.
func (c clearRules) find(tool, part string, value jsontext.Value, expected bool) []rawjson.Field {
	var fields []rawjson.Field
	for _, rule := range c.rules {
		if rule.part != part || (rule.tool != "" && rule.tool != tool) {
			continue
		}
		found := rule.lookUp(value)
		// A result that has no id must not blank that of the arguments.
		if found == nil || (part == committed.PartResult && found.Kind() == 'n') {
			c.noteMiss(rule, expected)
			continue
		}
		rule.matched.Store(true)
		hasName := func(field rawjson.Field) bool { return string(field.Name) == rule.name }
		switch {
		case len(found) > maxClear:
			c.report(rule, "a value is longer than 4 KiB, and is not put in the clear")
		case !slices.ContainsFunc(fields, hasName):
			fields = append(fields, rawjson.NewField(rule.name, signable(found)))
		}
	}
	return fields
}

// missesToReport is how many calls a rule for all tools may miss before it seems mistaken.
const missesToReport = 20

const neverMatched = "no call has had this value, so it is in no receipt; check the path and the tool's name"

func (c clearRules) noteMiss(rule *clearRule, expected bool) {
	if !expected || rule.matched.Load() {
		return
	}
	if rule.tool != "" || rule.misses.Add(1) == missesToReport {
		c.report(rule, neverMatched)
	}
}

func (c clearRules) reportUnmatched() {
	for _, rule := range c.rules {
		if !rule.matched.Load() {
			c.report(rule, neverMatched)
		}
	}
}

func (c clearRules) report(rule *clearRule, message string) {
	if !rule.reported.Swap(true) {
		c.logger.Warn(message, "clear", rule.text)
	}
}

func (r *clearRule) lookUp(value jsontext.Value) jsontext.Value {
	if r.path == "" {
		return value
	}
	found := valueAt(value, r.path)
	if found != nil || r.part != committed.PartResult {
		return found
	}
	// An MCP server wraps what its tool returned.
	found = valueAt(value, "structuredContent."+r.path)
	if found != nil {
		return found
	}
	for block, err := range rawjson.Fields(valueAt(value, "content")) {
		if err == nil && found == nil {
			found = valueAt(block.Value, "text."+r.path)
		}
	}
	return found
}

// valueAt follows a path through objects, through arrays by index, and into JSON that a string holds.
func valueAt(value jsontext.Value, path string) (found jsontext.Value) {
	if text, isText := rawjson.Unquote(value); isText {
		value = bytes.TrimSpace([]byte(text))
	}
	index := 0
	for field, err := range rawjson.Fields(value) {
		if err != nil {
			break
		}
		name := string(field.Name)
		if value.Kind() == '[' {
			name = strconv.Itoa(index)
			index++
		}
		if name == path {
			return field.Value
		}
		rest, leadsIn := strings.CutPrefix(path, name+".")
		if leadsIn && found == nil {
			found = valueAt(field.Value, rest)
		}
	}
	return found
}

// signable returns a value as canonical JSON, or as a string if it has no such form, like a very long number.
func signable(value jsontext.Value) jsontext.Value {
	if _, err := receipts.ParseObject(fmt.Appendf(nil, `{"":%s}`, value)); err != nil {
		return rawjson.Quote(string(value))
	}
	canonical, err := receipts.Canonical(value)
	if err != nil {
		return rawjson.Quote(string(value))
	}
	return canonical
}
