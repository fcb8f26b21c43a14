package recorder

import (
	"crypto/sha256"
	"slices"
	"time"

	"rlog/receipts"
	"rlog/receipts/committed"
	"rlog/receipts/rawjson"
	"rlog/receipts/toolcall"
	"rlog/recorder/toolpolicy"
	"rlog/recorder/vault"
)

// A Phase says which moment of a call a receipt records.
type Phase string

// The phases. A call has a refusal, or else an intent and then at least one result. A span has only a result.
const (
	PhaseRefusal Phase = "refusal"
	PhaseIntent  Phase = "intent"
	PhaseResult  Phase = "result"
)

// An Outcome is what a result says became of a call.
type Outcome = toolcall.Outcome

// The outcomes.
const (
	OutcomeOK    = toolcall.OK
	OutcomeError = toolcall.Error
	// OutcomeUnknown says that the call may or may not have taken effect.
	OutcomeUnknown = toolcall.Unknown
	// OutcomeNotRun says that the call is known never to have reached the tool.
	OutcomeNotRun = toolcall.NotRun
	// OutcomeStarted says that the tool answered with a task's handle. Another result follows.
	OutcomeStarted = toolcall.Started
	// OutcomeInputRequired says that the tool answered with a question. Its answer is a new call.
	OutcomeInputRequired = toolcall.InputRequired
)

// A Way says how a call reached the Recorder, and so what its receipts prove.
type Way string

// The ways.
const (
	// WayProxy stood between the agent and the tool.
	WayProxy Way = "proxy"
	// WayWrapper was asked by the agent before the call, and told its outcome.
	WayWrapper Way = "wrapper"
	// WayLibrary is a Go program's own Recorder.
	WayLibrary Way = "library"
	// WaySpan is the agent's own account afterwards. Such a call has a result and no intent.
	WaySpan Way = "span"
)

// PartContext is the salted part of a call that names its server and conversation, and the rule that stopped it.
const PartContext = vault.PartContext

const (
	formatMember = "recorder"
	formatV1     = "rlog/call/v1"
)

var ownFields = []string{
	"type", "agent_id", "tool_name", "tool_args_hash", "result_hash", "policy_id", "timestamp", "sequence",
	"previous_receipt_hash", "signature", "committed_fields_root", "committed_field_names", "payload",
	formatMember, "call_id", "phase", "outcome", "decision", "policy_digest", "approval_ref",
	"rejection_ref", "recorded_by",
}

// IsOwnField reports whether a receipt's field is the Recorder's own, and not an argument in the clear.
func IsOwnField(name string) bool { return slices.Contains(ownFields, name) }

// noResult is the result_hash of a receipt that has no result.
var noResult = rawjson.Quote(receipts.Hash(sha256.Sum256([]byte("null"))).Prefixed())

// A Record reads the signed fields of a receipt that a Recorder issued.
type Record struct{ rawjson.Object }

// AsRecord reports whether a Recorder issued the receipt with these signed fields.
func AsRecord(signed rawjson.Object) (Record, bool) {
	record := Record{signed}
	return record, record.text(formatMember) == formatV1
}

func (r Record) text(name string) string {
	text, _ := r.Text(name)
	return text
}

// CallID is random, and the same in all the receipts of one call.
func (r Record) CallID() string { return r.text("call_id") }

// AgentID names the caller.
func (r Record) AgentID() string { return r.text("agent_id") }

// Tool names the tool.
func (r Record) Tool() string { return r.text("tool_name") }

// ArgsHash is the same in all the receipts of one call.
func (r Record) ArgsHash() string { return r.text("tool_args_hash") }

// Phase returns the receipt's phase.
func (r Record) Phase() Phase { return Phase(r.text("phase")) }

// Outcome is empty except in a result.
func (r Record) Outcome() Outcome { return Outcome(r.text("outcome")) }

// Decision is empty if there was no policy.
func (r Record) Decision() toolpolicy.Decision { return toolpolicy.Decision(r.text("decision")) }

// PolicyDigest is empty if there was no policy.
func (r Record) PolicyDigest() string { return r.text("policy_digest") }

// ApprovalRef is the hash of the approval that let a held call run, or else empty.
func (r Record) ApprovalRef() string { return r.text("approval_ref") }

// RejectionRef is the hash of the rejection of a held call, or else empty.
func (r Record) RejectionRef() string { return r.text("rejection_ref") }

// Way is empty in older receipts.
func (r Record) Way() Way { return Way(r.text("recorded_by")) }

// Root is the commitment to the call's values.
func (r Record) Root() receipts.Hash {
	root, _ := committed.Root(r.Object)
	return root
}

// Time is the signer's own timestamp.
func (r Record) Time() time.Time {
	t, _ := time.Parse(time.RFC3339, r.text("timestamp")) // A receipt's form has been checked.
	return t
}

// Action is what a person approves of a held call. It names the arguments by their salted root, so
// that an approval is as safe to keep and show as any other receipt.
func (r Record) Action() rawjson.Object {
	return receipts.CallAction(r.Object)
}

func textField[Text ~string](name string, text Text) rawjson.Field {
	return rawjson.NewField(name, rawjson.Quote(string(text)))
}

func stamp(t time.Time) rawjson.Field {
	return rawjson.NewField("timestamp", receipts.Timestamp(t))
}

func (r Record) with(fields ...rawjson.Field) Record {
	if len(fields) == 0 {
		return r
	}
	return Record{r.WithAll(fields...)}
}

// unchained returns the fields without their place in a chain.
func (r Record) unchained() Record {
	return Record{r.Without("sequence").Remove("previous_receipt_hash").Remove("signature")}
}

func (r Record) as(phase Phase) Record { return r.with(textField("phase", phase)) }

// result returns the fields of a result to this intent.
func (r Record) result(outcome Outcome) Record {
	return r.with(stamp(time.Now()), textField("phase", PhaseResult), textField("outcome", outcome))
}
