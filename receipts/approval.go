package receipts

import (
	"cmp"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"rlog/receipts/internal/codec"
	"rlog/receipts/internal/format"
	"rlog/receipts/rawjson"
	"rlog/receipts/shapes"
)

// An Approval is what a person signs to let one action be done once.
type Approval struct {
	ApproverID    string
	Action        rawjson.Object
	PolicyVersion string
	From, Until   time.Time
}

// Timestamp writes an instant as the lesson does: UTC, in whole seconds.
func Timestamp(t time.Time) jsontext.Value { return rawjson.Quote(t.UTC().Format(time.RFC3339)) }

// Sign returns the human.approval.v1 receipt.
func (a Approval) Sign(key *PrivateKey) ([]byte, error) {
	return key.sealAction(a.Action, rawjson.Object{}.
		With("type", rawjson.Quote(shapes.ApprovalType)).
		With("approver_id", rawjson.Quote(a.ApproverID)).
		With("policy_version", rawjson.Quote(a.PolicyVersion)).
		With("approved_at", Timestamp(a.From)).
		With("expires_at", Timestamp(a.Until)))
}

// A Performance is an agent's word that it did an approved action.
type Performance struct {
	AgentID, RunID string
	Action         rawjson.Object
	// Approval is the hash of the approval's receipt.
	Approval Hash
	At       time.Time
}

// Sign returns the agent.action.v1 receipt.
func (p Performance) Sign(key *PrivateKey) ([]byte, error) {
	return key.sealAction(p.Action, rawjson.Object{}.
		With("type", rawjson.Quote(shapes.ActionType)).
		With("agent_id", rawjson.Quote(p.AgentID)).
		With("run_id", rawjson.Quote(p.RunID)).
		With("parent_approval_ref", rawjson.Quote(p.Approval.Prefixed())).
		With("outcome", rawjson.Quote("performed")).
		With("executed_at", Timestamp(p.At)))
}

func (k *PrivateKey) sealAction(action, body rawjson.Object) ([]byte, error) {
	text, finding := action.AppendCanonical(nil)
	if finding != nil {
		return nil, finding
	}
	if finding := rawjson.CheckDepth(text, 1); finding != nil {
		return nil, finding
	}
	digest, _ := ContentHash(text) // It is canonical already.
	public := k.Public()
	return k.seal(body.With("action", text).With("action_digest", rawjson.Quote(digest.Prefixed())),
		cmp.Or(public.ID, public.Public.String()))
}

// The fields by which a recorder's receipt of a held call cites its approval.
const (
	callFormatField = "recorder"
	callApprovalRef = "approval_ref"
)

// CallAction returns what a person approves of a held call, from the signed fields of its intent.
// It names the arguments by their salted root, so that an approval is as safe to keep and show as
// any other receipt.
func CallAction(intent rawjson.Object) (action rawjson.Object) {
	for _, name := range []string{"agent_id", "tool_name", "committed_fields_root", "policy_digest"} {
		if value := intent.Get(name); value != nil {
			action = action.With(name, value)
		}
	}
	return action
}

// CitedApproval returns the hash of the approval that an action, or a receipt of a held call, cites.
func (r *Receipt) CitedApproval() (Hash, bool) {
	switch {
	case r.Shape == shapes.Action:
		return codec.ParsePrefixedHash(rawjson.Plain(r.Signed.Get("parent_approval_ref")))
	case r.Shape == shapes.Lesson18 && r.Signed.Has(callFormatField):
		return codec.ParsePrefixedHash(rawjson.Plain(r.Signed.Get(callApprovalRef)))
	}
	return Hash{}, false
}

// ApprovalHash returns the hash by which others cite a good approval.
func (r *Result) ApprovalHash() (Hash, bool) {
	return r.claim.Link.Self, r.Receipt != nil && r.Receipt.Shape == shapes.Approval
}

// MayConcernApproval reports whether text that has not been verified calls itself an approval or an action.
func MayConcernApproval(fields rawjson.Object) bool {
	return format.IsApproval(fields) || format.IsAction(fields)
}
