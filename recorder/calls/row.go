package calls

import (
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"rlog/receipts/findings"
	"rlog/receipts/rawjson"
	"rlog/receipts/toolcall"
	"rlog/recorder/vault"
)

// A Row is a call as JSON.
type Row struct {
	Time       time.Time        `json:"time,omitzero"`
	ID         string           `json:"id"`
	Tool       string           `json:"tool"`
	Outcome    toolcall.Outcome `json:"outcome"`
	Decision   string           `json:"decision,omitzero"`
	Approver   string           `json:"approver,omitzero"`
	Agent      string           `json:"agent,omitzero"`
	RecordedBy string           `json:"recorded_by,omitzero"`
	Verified   bool             `json:"verified"`

	Clear     rawjson.Object `json:"clear,omitzero"`
	Arguments jsontext.Value `json:"arguments,omitzero"`
	Result    jsontext.Value `json:"result,omitzero"`
	Context   jsontext.Value `json:"context,omitzero"`
	Sealed    bool           `json:"sealed,omitzero"`

	Steps    []RowStep           `json:"steps"`
	Findings []*findings.Finding `json:"findings,omitzero"`
}

// A RowStep is one of a call's receipts.
type RowStep struct {
	Time    time.Time        `json:"time,omitzero"`
	Kind    toolcall.Kind    `json:"kind"`
	Outcome toolcall.Outcome `json:"outcome"`
	Person  string           `json:"person,omitzero"`
	Reason  string           `json:"reason,omitzero"`
	findings.Place
	Receipt jsontext.Value `json:"receipt,omitzero"`
}

// Row leaves out the receipts themselves, unless whole.
func (c *Call) Row(whole bool) Row {
	row := Row{
		Time:       c.Time.UTC(),
		ID:         c.Name(),
		Tool:       c.Tool,
		Outcome:    c.Outcome,
		Decision:   c.Decision,
		Approver:   c.Approver,
		Agent:      c.Agent,
		RecordedBy: c.Via,
		Verified:   c.Verified,
		Sealed:     c.Sealed,
		Findings:   c.Findings,
		Arguments: strict(
			c.Arguments(),
		),
		Result:  strict(c.Result()),
		Context: strict(c.Values.Value(vault.PartContext)),
	}
	for _, field := range c.Clear() {
		row.Clear = append(row.Clear, rawjson.Field{Name: field.Name, Value: strict(field.Value)})
	}
	for i, step := range c.Steps {
		r := c.Receipts[i]
		row.Steps = append(row.Steps,
			RowStep{step.Time.UTC(), step.Kind, step.Outcome, step.Person, step.Reason, r.Place, nil})
		if whole {
			row.Steps[i].Receipt = strict(r.JSON)
		}
	}
	return row
}

// strict returns JSON that parsers could read differently as a string.
func strict(value jsontext.Value) jsontext.Value {
	if value == nil || value.IsValid() {
		return value
	}
	return rawjson.Quote(string(value))
}

// Gist returns the arguments or, where they are not at hand, the fields in the clear, or else nothing.
func (c *Call) Gist() string {
	if arguments := c.Arguments(); arguments != nil {
		arguments = arguments.Clone()
		_ = arguments.Compact() // What is not valid stays as it is.
		return string(arguments)
	}
	if clear := c.Clear(); clear != nil {
		text, _ := clear.MarshalJSON() // It cannot fail.
		return string(text)
	}
	return ""
}

// Describe tells a step in a few words.
func Describe(step toolcall.Step) string {
	switch {
	case step.Kind == toolcall.Intent:
		return "asked, and allowed to run"
	case step.Kind == toolcall.Action && step.Outcome == toolcall.OK:
		return "made as approved, by the agent's word"
	case step.Kind == toolcall.Verdict && step.Reason != "":
		return string(step.Outcome) + " by " + step.Person + ": " + step.Reason
	case step.Kind == toolcall.Verdict:
		return string(step.Outcome) + " by " + step.Person
	}
	return outcomeWords[step.Outcome]
}

var outcomeWords = map[toolcall.Outcome]string{
	toolcall.OK:            "done",
	toolcall.Error:         "failed",
	toolcall.Unknown:       "ended with an unknown outcome",
	toolcall.NotRun:        "never reached the tool",
	toolcall.Started:       "started as a task",
	toolcall.InputRequired: "answered with a question",
	toolcall.Denied:        "denied by the policy",
	toolcall.Held:          "held for approval",
	toolcall.Approved:      "approved",
	toolcall.Rejected:      "refused, since it was rejected",
	toolcall.Unstated:      "recorded, with no outcome",
}

// Indent lays JSON out for people. What is too deep for that to stay small, or is not valid, stays as it is.
func Indent(value jsontext.Value) string {
	indented := value.Clone()
	if rawjson.CheckDepth(value, 0) != nil || indented.Indent(jsontext.WithIndent("  ")) != nil {
		return string(value)
	}
	return string(indented)
}
