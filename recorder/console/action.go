package console

import (
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"rlog/internal/legible"
	"rlog/receipts/committed"
	"rlog/receipts/rawjson"
	"rlog/recorder"
	"rlog/recorder/toolpolicy"
)

// Lengths are in characters, and a line counts as a phone's width of them.
const (
	lineLength = 30
	// longAction fills a few of a phone's screens. The approver must say that they have read more than that.
	longAction = 1500
	// mostAction is more than anyone reads there. A longer action can only be rejected.
	mostAction = 20000
)

// An action is all that an approval of a held call covers, laid out to be read.
type action struct {
	// Arguments are the tool's, Input is what else it is handed, and Context tells of the call.
	Arguments, Input, Context []value
	RuleText                  string

	// Hidden and LookAlike count the characters that are marked.
	Hidden, LookAlike int
	// Irregular says that some JSON is shown as it was sent, since programs may differ on what it means.
	Irregular bool
	// Unreadable says that a part is left out: there is too much, or it is not text.
	Unreadable bool
	length     int
}

type value struct {
	// Path leads from the part to the value, and is empty if the value is the whole part.
	Path []string
	Text string
	// IsJSON says that Text is JSON, and not a string's content.
	IsJSON bool
}

func readAction(held *recorder.Held) *action {
	a := new(action)
	a.weigh(held.Tool())
	a.weigh(held.AgentID())
	for _, field := range held.Fields {
		part, path := field.Path()
		switch {
		case field.Name == recorder.PartContext+".rule": // The text has the name too.
		case field.Name == recorder.PartContext+".rule_text":
			a.RuleText, _ = rawjson.Unquote(field.Value)
		case part == committed.PartArgs:
			a.Arguments = a.add(a.Arguments, path, field)
		case part == committed.PartInput:
			a.Input = a.add(a.Input, path, field)
		case part == recorder.PartContext:
			a.Context = a.add(a.Context, path, field)
		default:
			a.Input = a.add(a.Input, append([]string{part}, path...), field)
		}
	}
	return a
}

func (a *action) add(values []value, path []string, field committed.Field) []value {
	exact, isExact := field.Exact()
	if a.length > mostAction || len(field.Value) > utf8.UTFMax*mostAction || !utf8.Valid(exact) {
		a.Unreadable = true
		return values
	}
	shown := value{Path: path, Text: string(exact), IsJSON: true}
	if !isExact {
		shown.Text, shown.IsJSON = textOf(field.Value)
	}
	a.Irregular = a.Irregular || isExact
	a.length += lineLength
	for _, text := range append(slices.Clone(path), shown.Text) {
		a.weigh(text)
	}
	if a.length > mostAction {
		a.Unreadable = true
		return values
	}
	return append(values, shown)
}

// textOf returns a string's content, unless that could be taken for a value of another kind.
func textOf(canonical jsontext.Value) (text string, isJSON bool) {
	text, isString := rawjson.Unquote(canonical)
	if isString && text != "" && !jsontext.Value(text).IsValid() {
		return text, false
	}
	if len(canonical) <= lineLength {
		return string(canonical), true
	}
	indented := slices.Clone(canonical)
	_ = indented.Indent(jsontext.WithIndent("  ")) // It is valid.
	return string(indented), true
}

func (a *action) weigh(text string) {
	a.length += utf8.RuneCountInString(text) + lineLength*strings.Count(text, "\n")
	for _, piece := range legible.Split(text) {
		switch piece.Doubt {
		case legible.Hidden:
			a.Hidden++
		case legible.LookAlike:
			a.LookAlike++
		}
	}
}

// Rules returns the rules that hold the call.
func (a *action) Rules() []toolpolicy.HoldRule { return toolpolicy.HoldRules(a.RuleText) }

// IsExplained reports whether the owner has put each of them into words.
func (a *action) IsExplained() bool {
	rules := a.Rules()
	return rules != nil && !slices.ContainsFunc(rules, func(r toolpolicy.HoldRule) bool { return r.Why == "" })
}

// IsLong reports whether the action could be scrolled past unread.
func (a *action) IsLong() bool { return a.length > longAction }

// IsDoubtful reports whether the action may not be what it seems at a glance.
func (a *action) IsDoubtful() bool { return a.Hidden > 0 || a.LookAlike > 0 || a.Irregular }

// Gist returns a few short arguments, by which to tell a call from others in a list.
func (a *action) Gist() []value {
	const most, longest = 3, 40
	isShort := func(v value) bool {
		return len(v.Path) == 1 && len(v.Path[0]) <= longest && len(v.Text) <= longest &&
			!strings.Contains(v.Text, "\n")
	}
	short := slices.DeleteFunc(slices.Clone(a.Arguments), func(v value) bool { return !isShort(v) })
	return short[:min(len(short), most)]
}
