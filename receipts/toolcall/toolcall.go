// Package toolcall tells receipts of any format as the calls that they record: what was asked, who
// allowed it, and how it ended. It checks nothing, and only repeats what the receipts say.
package toolcall

import (
	"slices"
	"time"

	"rlog/receipts/rawjson"
	"rlog/receipts/sello"
	"rlog/receipts/shapes"
)

// A Receipt is as much of a receipt as it takes to tell its call.
type Receipt struct {
	Shape  shapes.Shape
	Time   time.Time
	Signed rawjson.Object
	// Member owns the signer's key, if that is known. Two members' receipts never make one call.
	Member string
	// Ref is set in an approval, and is the prefixed hash by which others cite it.
	Ref string
	// Sello is set in a Sello receipt that has been opened. Signed then has its body's fields too.
	Sello *sello.Body
}

// An Outcome is what became of a call.
type Outcome string

// The outcomes that a recorder's result can state.
const (
	OK    Outcome = "ok"
	Error Outcome = "error"
	// Unknown says that the call may or may not have taken effect. It may still be running.
	Unknown Outcome = "unknown"
	// NotRun says that the call never reached the tool.
	NotRun Outcome = "not_run"
	// Started says that the tool answered with a task's handle.
	Started Outcome = "started"
	// InputRequired says that the tool answered with a question.
	InputRequired Outcome = "input_required"
)

// The outcomes of a call that has no result.
const (
	Denied Outcome = "denied"
	// Held says that the call needed an approval, and none is known.
	Held Outcome = "held"
	// Approved says that a person allowed the call, and it is not known to have been made since.
	Approved Outcome = "approved"
	Rejected Outcome = "rejected"
	// Unstated is the outcome of a receipt that does not say how its call went.
	Unstated Outcome = "unstated"
)

// Outcomes lists them all.
var Outcomes = []Outcome{
	OK, Error, Unknown, NotRun, Started, InputRequired, Denied, Held, Approved, Rejected, Unstated,
}

// Settles reports whether a result with this outcome says how its call ended.
func (o Outcome) Settles() bool { return o == OK || o == Error || o == NotRun || o == InputRequired }

// A Kind is the moment of a call that one receipt records.
type Kind string

// The kinds.
const (
	// Refusal says that a policy denied or held the call, or that it had been rejected.
	Refusal Kind = "refusal"
	// Verdict is a person's approval or rejection.
	Verdict Kind = "verdict"
	// Intent says that the call was about to be made.
	Intent Kind = "intent"
	Result Kind = "result"
	// Action is the agent's word that it did what was approved.
	Action Kind = "action"
	// Report tells a whole call in one receipt, as rlog sign and other programs do.
	Report Kind = "report"
)

// A Step is what one receipt says.
type Step struct {
	// Index is the receipt's place among those given to Group.
	Index int
	Kind  Kind
	Time  time.Time
	// Outcome is where the call stood after this step.
	Outcome Outcome
	// Person and Reason are set in a Verdict.
	Person, Reason string
}

// ViaSpan is the Via of a call that the agent reported afterwards, as its own account.
const ViaSpan = "span"

// A Call is one call of a tool. A held call, its approval and the try that then ran are one Call.
type Call struct {
	// ID is a recorder's call_id, of the first try. Other receipts have none.
	ID          string
	Tool, Agent string
	// Via says which way the call came to its recorder, if its receipts tell.
	Via string
	// Time is that of the first step.
	Time    time.Time
	Outcome Outcome
	// Decision is a policy's: allow, deny or hold, or another format's own word. It may be empty.
	Decision string
	// Approver names the person whose approval the call cites, or who rejected it.
	Approver string
	// Steps are in the order in which they happened. There is at least one.
	Steps []Step
}

// Whole reports whether the call is over, and needs no receipts but those of its steps.
func (c *Call) Whole() bool {
	first := c.Steps[0].Kind
	switch {
	case first == Report:
		return true
	case c.Decision == decisionHold:
		return false
	case first == Refusal:
		return true
	}
	return first == Intent && c.Outcome.Settles()
}

func (c *Call) has(outcome Outcome) bool {
	return slices.ContainsFunc(c.Steps, func(s Step) bool { return s.Outcome == outcome })
}
