package recorder

import (
	"cmp"
	"crypto/rand"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"rlog/receipts/rawjson"
)

// Finished is an agent's own account of a call that has ended, such as a span.
type Finished struct {
	Request
	// CallID is random if empty. It is in the clear.
	CallID  string
	Outcome Outcome
	// Result is JSON, or nil if there is none.
	Result jsontext.Value
	// At dates the receipt, and is now if zero.
	At time.Time
	// Context holds further members of PartContext.
	Context rawjson.Object
}

// Report begins to store the one receipt of a finished call, whose way is WaySpan. It comes too late
// for the policy to decide. Calls that are reported together share their disk syncs.
func (r *Recorder) Report(call Finished) Stored { return r.Prepare(call).Report() }

// Prepared is a finished call that has been salted. It can be reported once.
type Prepared struct {
	journal *journal
	entry   *entry
}

// Report is Recorder.Report, and takes next to no time.
func (p Prepared) Report() Stored {
	if p.entry.err != nil {
		return Stored{p.entry}
	}
	return Stored{p.journal.submit(p.entry)}
}

// Prepare does most of Report's work, so that calls can be salted on several cores and still be reported in order.
func (r *Recorder) Prepare(call Finished) Prepared {
	if err := call.check(); err != nil {
		return Prepared{entry: new(entry).fail(err)}
	}
	call.Way = WaySpan
	if call.CallID == "" {
		call.CallID = rand.Text()
	}
	content := call.salt()
	context := r.contextOf(call.Request, call.Context)
	if context != nil {
		content = content.With(PartContext, context)
	}
	record := r.describe(call.Request, call.CallID, context,
		stamp(cmp.Or(call.At, time.Now())), textField("phase", PhaseResult),
		textField("outcome", cmp.Or(call.Outcome, OutcomeUnknown)), textField("policy_id", "none"))
	if call.Result == nil {
		return Prepared{r.journal, newEntry(record, content)}
	}
	return Prepared{r.journal, r.resultEntry(record, content, call.Result)}
}
