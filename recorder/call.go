package recorder

import (
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"rlog/receipts"
	"rlog/receipts/committed"
	"rlog/receipts/rawjson"
	"rlog/recorder/toolpolicy"
	"rlog/recorder/vault"
)

// A Request is a call that is about to be made.
type Request struct {
	Tool string
	// Args is JSON, and {} if nil.
	Args jsontext.Value
	// Input, if set, is JSON for anything else that the tool is handed.
	Input jsontext.Value
}

// A Refusal says that the policy denied or held a call.
type Refusal struct {
	Decision toolpolicy.Decision
	Reason   string
	// Hold names a held call to rlog approve.
	Hold string
}

func (r *Refusal) Error() string {
	if r.Decision == toolpolicy.Hold {
		return fmt.Sprintf(
			"the call did not run, and is held as %s: "+
				"%s. Once a person has approved it with rlog approve, make exactly the same call again",
			r.Hold,
			r.Reason,
		)
	}
	return "the call was denied, and did not run: " + r.Reason
}

// A Call is one call on its way through a Recorder.
type Call struct {
	recorder *Recorder
	first    *entry // the intent or the refusal
	refusal  error
	content  *committed.Content

	mu   sync.Mutex
	last Outcome
	// grant is set in an approved call until it is known whether it ran.
	grant *grant
}

const (
	maxToolName = 1024
	// maxClear bounds an argument in the clear. A longer one is only committed to.
	maxClear = 4096
)

var anyJSON = []jsontext.Options{jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true)}

// Start decides a call and begins to store its first receipt. The call must not be made unless
// Admitted then returns nil. Calls that are started together share their disk syncs.
func (r *Recorder) Start(request Request) *Call {
	c := &Call{recorder: r}
	if request.Args == nil {
		request.Args = jsontext.Value("{}")
	}
	if c.refusal = request.check(); c.refusal != nil {
		return c
	}
	c.content = committed.NewContent().With(committed.PartArgs, request.Args)
	if request.Input != nil {
		c.content = c.content.With(committed.PartInput, request.Input)
	}
	fields := []rawjson.Field{
		textField("tool_name", request.Tool),
		textField("call_id", rand.Text()),
		textField("phase", PhaseIntent),
		stamp(time.Now()),
	}
	for _, name := range r.options.Clear {
		if value := clearValue(request.Args, name); value != nil {
			fields = append(fields, rawjson.NewField(name, value))
		}
	}
	decision := toolpolicy.Allow
	reason := ""
	if r.options.Policy != nil {
		// An audit will decide on the committed form, so this does too.
		decision, reason = r.options.Policy.Decide(r.options.AgentID, request.Tool,
			c.content.Fields().Value(committed.PartArgs))
		fields = append(fields, textField("decision", decision))
	}
	switch record := r.shared.with(fields...); decision {
	case toolpolicy.Allow:
		c.first = r.journal.submit(newEntry(record, c.content))
	case toolpolicy.Hold:
		r.holds.decide(c, record, reason)
	default:
		c.first = r.journal.submit(newEntry(record.as(PhaseRefusal), c.content))
		c.refusal = &Refusal{Decision: decision, Reason: reason}
	}
	return c
}

func (r Request) check() error {
	if r.Tool == "" || len(r.Tool) > maxToolName || !utf8.ValidString(r.Tool) {
		return fmt.Errorf("the call did not run: a tool's name is text of 1 to %d bytes", maxToolName)
	}
	if !r.Args.IsValid(anyJSON...) || (r.Input != nil && !r.Input.IsValid(anyJSON...)) {
		return errors.New("the call did not run: its arguments are not JSON")
	}
	return nil
}

// clearValue returns the argument of a name, as a receipt can hold it.
func clearValue(args jsontext.Value, name string) (value jsontext.Value) {
	for field, err := range rawjson.Fields(args) {
		if err != nil {
			break
		}
		if string(field.Name) == name && len(field.Value) <= maxClear {
			return signable(field.Value)
		}
		rest, leadsIn := strings.CutPrefix(name, string(field.Name)+".")
		if leadsIn && value == nil {
			value = clearValue(field.Value, rest)
		}
	}
	return value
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

func newEntry(record Record, content *committed.Content) *entry {
	return &entry{record: Record{content.Commit(record.Object)}, values: vault.AppendLine(nil, content)}
}

// Admitted waits until the call's first receipt is on disk, and returns nil if the call may be
// made. If the policy stops it, the error is a *Refusal.
func (c *Call) Admitted() error {
	if err := (Stored{c.first}).Wait(); err != nil {
		return fmt.Errorf("the call did not run, because its receipt could not be stored: %w", err)
	}
	return c.refusal
}

// Record begins to store what became of the call. result is JSON, or nil if there is none. Other
// bytes are kept as a JSON string.
//
// It may be called again when more is learnt, and does nothing for a call that was not admitted.
// If the first outcome is OutcomeNotRun, the call's approval can serve again once Record returns.
func (c *Call) Record(outcome Outcome, result jsontext.Value) Stored {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.refusal != nil || (outcome == c.last && result == nil) {
		return Stored{}
	}
	isFirst := c.last == ""
	c.last = outcome
	e := &entry{record: c.first.record.result(outcome)}
	if result != nil {
		if !result.IsValid(anyJSON...) {
			result = quoteBytes(result)
		}
		e = newEntry(e.record, c.content.With(committed.PartResult, result))
	}
	e.intent = c.first
	if c.grant != nil && showsThatItRan(outcome, result) {
		e.performance = &c.grant.performance
		c.grant = nil
	}
	stored := Stored{c.recorder.journal.submit(e)}
	if c.grant != nil && outcome == OutcomeNotRun && isFirst && stored.Wait() == nil {
		c.recorder.holds.giveBack(c.grant)
		c.grant = nil
	}
	return stored
}

// showsThatItRan is false for an error with no answer, which may be that of a gateway on the way.
func showsThatItRan(outcome Outcome, result jsontext.Value) bool {
	switch outcome {
	case OutcomeUnknown, OutcomeNotRun:
		return false
	case OutcomeError:
		return result != nil
	}
	return true
}

// quoteBytes differs from rawjson.Quote in keeping invalid UTF-8, so that no byte is lost.
func quoteBytes(text []byte) jsontext.Value {
	quoted := append(make([]byte, 0, len(text)+2), '"')
	for _, b := range text {
		switch {
		case b == '"', b == '\\':
			quoted = append(quoted, '\\', b)
		case b < ' ':
			quoted = fmt.Appendf(quoted, `\u%04x`, b)
		default:
			quoted = append(quoted, b)
		}
	}
	return append(quoted, '"')
}

// Stored is a receipt on its way to the disk.
type Stored struct{ entry *entry }

// Wait returns nil once the receipt is on disk. A failure has been logged already, and a call
// whose result was not stored gets the outcome "unknown" in the end.
func (s Stored) Wait() error {
	if s.entry == nil {
		return nil
	}
	<-s.entry.done
	return s.entry.err
}
