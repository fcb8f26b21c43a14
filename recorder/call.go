package recorder

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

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
	// Server and Conversation, if set, say where the call is made. They are salted like the arguments.
	Server, Conversation string
	// Way is WayLibrary if empty. It is for the code that takes calls in, and never an agent's to choose.
	Way Way
}

// A Refusal says that the policy denied or held a call.
type Refusal struct {
	Decision toolpolicy.Decision
	Reason   string
	// Hold names a held call to rlog approve.
	Hold string
	// Link is the console's page for it, if there is a console.
	Link string
	// Rejected says that a person has rejected a held call. Reason then says who, and why.
	Rejected bool
}

func (r *Refusal) Error() string {
	if r.Rejected {
		return "the call was rejected, and did not run: " + r.Reason
	}
	if r.Decision == toolpolicy.Hold && r.Hold == "" {
		return "the call is no longer held: " + r.Reason
	}
	if r.Decision == toolpolicy.Hold {
		return fmt.Sprintf("the call did not run, and is held as %s: %s. Once a person has approved it %s, "+
			"make exactly the same call again", r.Hold, r.Reason, cmp.Or(atLink(r.Link), "with rlog approve"))
	}
	return "the call was denied, and did not run: " + r.Reason
}

// A Call is one call on its way through a Recorder.
type Call struct {
	recorder *Recorder
	first    *entry // the intent or the refusal
	refusal  error
	content  *committed.Content
	// held is set in a call that waits for a verdict. request then serves to make it again.
	held    *Held
	request Request
	// resumes is the refusal of the call that Await kept open, in the call that takes its place.
	resumes *entry

	mu   sync.Mutex
	last Outcome
	// grant is set in an approved call until it is known whether it ran.
	grant *grant
}

// maxName bounds the name of a tool, a server or a conversation.
const maxName = 1024

var anyJSON = []jsontext.Options{jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true)}

// Start decides a call and begins to store its first receipt. The call must not be made unless
// Admitted then returns nil. Calls that are started together share their disk syncs.
func (r *Recorder) Start(request Request) *Call { return r.startCall(request, nil) }

func (r *Recorder) startCall(request Request, resumes *entry) *Call {
	c := &Call{recorder: r, resumes: resumes}
	c.refusal = request.check()
	if c.refusal != nil {
		return c
	}
	content := request.salt()
	ruling := toolpolicy.Ruling{Decision: toolpolicy.Allow}
	var decided []rawjson.Field
	if policy := r.options.Policy; policy != nil {
		// An audit will decide on the committed form, so this does too.
		ruling = policy.Judge(r.options.AgentID, request.Tool, content.Fields().Value(committed.PartArgs))
		decided = append(decided,
			textField("decision", ruling.Decision), textField("policy_digest", policy.Digest().Prefixed()))
	}
	context := r.contextOf(request, grounds(ruling))
	if context != nil {
		content = content.With(PartContext, context)
	}
	record := r.describe(request, rand.Text(), context,
		append(decided, stamp(time.Now()), textField("phase", PhaseIntent))...)
	c.content = content
	switch ruling.Decision {
	case toolpolicy.Allow:
		c.first = r.journal.submit(newEntry(record, content))
	case toolpolicy.Hold:
		c.request = request
		r.holds.decide(c, record, ruling.Reason)
	default:
		c.first = r.journal.submit(newEntry(record.as(PhaseRefusal), content))
		c.refusal = &Refusal{Decision: ruling.Decision, Reason: ruling.Reason}
	}
	return c
}

func (r Request) args() jsontext.Value {
	if r.Args == nil {
		return jsontext.Value("{}")
	}
	return r.Args
}

func (r Request) check() error {
	if r.Tool == "" || len(r.Tool) > maxName || !utf8.ValidString(r.Tool) {
		return fmt.Errorf("%w: a tool's name is text of 1 to %d bytes", ErrBadRequest, maxName)
	}
	if len(r.Server) > maxName || len(r.Conversation) > maxName {
		return fmt.Errorf("%w: the name of a server or conversation has at most %d bytes", ErrBadRequest, maxName)
	}
	if !r.args().IsValid(anyJSON...) || (r.Input != nil && !r.Input.IsValid(anyJSON...)) {
		return fmt.Errorf("%w: its arguments are not JSON", ErrBadRequest)
	}
	return nil
}

// ErrBadRequest says that a call has no receipt because of its own form.
var ErrBadRequest = errors.New("the call cannot be recorded")

// grounds returns what a call's context says of the rule that stopped it. An approver gets to read the rule.
func grounds(ruling toolpolicy.Ruling) rawjson.Object {
	switch ruling.Decision {
	case toolpolicy.Allow:
		return nil
	case toolpolicy.Hold:
		return rawjson.Object{textField("rule", ruling.Rule), textField("rule_text", ruling.Text)}
	}
	return rawjson.Object{textField("rule", cmp.Or(ruling.Rule, "default deny"))}
}

func (r Request) salt() *committed.Content {
	content := committed.NewContent().With(committed.PartArgs, r.args())
	if r.Input == nil {
		return content
	}
	return content.With(committed.PartInput, r.Input)
}

// contextOf returns a call's PartContext, or nil if there is nothing to say.
func (r *Recorder) contextOf(request Request, context rawjson.Object) jsontext.Value {
	if server := cmp.Or(request.Server, r.options.Server); server != "" {
		context = context.WithAll(textField("server", server))
	}
	if request.Conversation != "" {
		context = context.WithAll(textField("conversation", request.Conversation))
	}
	if len(context) == 0 {
		return nil
	}
	text, _ := context.MarshalJSON() // It cannot fail.
	return text
}

// describe returns the fields that come from a request, but for its commitments, and some more.
func (r *Recorder) describe(request Request, id string, context jsontext.Value, more ...rawjson.Field) Record {
	r.used.Store(true)
	own := []rawjson.Field{
		textField("tool_name", request.Tool),
		textField("call_id", id),
		textField("recorded_by", cmp.Or(request.Way, WayLibrary)),
	}
	// Of two fields with one name the later stays. Only a call that is stopped has a rule to name.
	return r.shared.with(slices.Concat(r.clear.find(request.Tool, PartContext, context, false),
		r.clear.find(request.Tool, committed.PartInput, request.Input, false),
		r.clear.find(request.Tool, committed.PartArgs, request.args(), true), own, more)...)
}

// resultEntry returns the entry for a result's fields and the answer that it commits to.
func (r *Recorder) resultEntry(record Record, content *committed.Content, answer jsontext.Value) *entry {
	if !answer.IsValid(anyJSON...) {
		answer = quoteBytes(answer)
	}
	clear := r.clear.find(record.Tool(), committed.PartResult, answer, record.Outcome() == OutcomeOK)
	return newEntry(record.with(clear...), content.With(committed.PartResult, answer))
}

func newEntry(record Record, content *committed.Content) *entry {
	return &entry{record: Record{content.Commit(record.Object)}, values: vault.AppendLine(nil, content)}
}

// ID is the call_id of a call that was admitted.
func (c *Call) ID() string { return c.first.record.CallID() }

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
		e = c.recorder.resultEntry(e.record, c.content, result)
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
