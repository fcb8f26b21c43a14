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
	// Reason may be empty.
	Reason string
}

// Timestamp writes an instant as the lesson does: UTC, in whole seconds.
func Timestamp(t time.Time) jsontext.Value { return rawjson.Quote(t.UTC().Format(time.RFC3339)) }

// Sign returns the human.approval.v1 receipt.
func (a Approval) Sign(key *PrivateKey) ([]byte, error) { return key.sealAction(a.Action, a.body()) }

// Draft is Sign for a passkey.
func (a Approval) Draft(key PublicKey) (*Draft, error) { return newDraft(key, a.Action, a.body()) }

func (a Approval) body() rawjson.Object {
	body := decisionBody(shapes.ApprovalType, a.ApproverID, a.PolicyVersion).
		With("approved_at", Timestamp(a.From)).
		With("expires_at", Timestamp(a.Until))
	if a.Reason != "" {
		body = body.With("reason", rawjson.Quote(a.Reason))
	}
	return body
}

// A Rejection is what a person signs to say that an action must not be done.
type Rejection struct {
	ApproverID    string
	Action        rawjson.Object
	PolicyVersion string
	At            time.Time
	Reason        string
}

// Rejection returns the opposite of an approval: by the same person, of the same action, dated From.
func (a Approval) Rejection(reason string) Rejection {
	return Rejection{
		ApproverID: a.ApproverID, Action: a.Action, PolicyVersion: a.PolicyVersion, At: a.From, Reason: reason,
	}
}

// Sign returns the human.rejection.v1 receipt.
func (r Rejection) Sign(key *PrivateKey) ([]byte, error) { return key.sealAction(r.Action, r.body()) }

// Draft is Sign for a passkey.
func (r Rejection) Draft(key PublicKey) (*Draft, error) { return newDraft(key, r.Action, r.body()) }

func (r Rejection) body() rawjson.Object {
	return decisionBody(shapes.RejectionType, r.ApproverID, r.PolicyVersion).
		With("rejected_at", Timestamp(r.At)).
		With("reason", rawjson.Quote(r.Reason))
}

func decisionBody(kind, approverID, policyVersion string) rawjson.Object {
	return rawjson.Object{}.
		With("type", rawjson.Quote(kind)).
		With("approver_id", rawjson.Quote(approverID)).
		With("policy_version", rawjson.Quote(policyVersion))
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
	body, err := withAction(body, action)
	if err != nil {
		return nil, err
	}
	public := k.Public()
	return k.seal(body, cmp.Or(public.ID, public.Public.String()))
}

// withAction adds an action and its digest to a receipt's fields.
func withAction(body, action rawjson.Object) (rawjson.Object, error) {
	text, finding := action.AppendCanonical(nil)
	if finding != nil {
		return nil, finding
	}
	if finding := rawjson.CheckDepth(text, 1); finding != nil {
		return nil, finding
	}
	digest, _ := ContentHash(text) // It is canonical already.
	return body.With("action", text).With("action_digest", rawjson.Quote(digest.Prefixed())), nil
}

// The fields by which a recorder's receipt of a held call cites a person's decision.
const (
	callFormatField  = "recorder"
	callApprovalRef  = "approval_ref"
	callRejectionRef = "rejection_ref"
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

// CitedRejection returns the hash of the rejection that a refusal of a held call cites.
func (r *Receipt) CitedRejection() (Hash, bool) {
	if r.Shape != shapes.Lesson18 || !r.Signed.Has(callFormatField) {
		return Hash{}, false
	}
	return codec.ParsePrefixedHash(rawjson.Plain(r.Signed.Get(callRejectionRef)))
}

// ApprovalHash returns the hash by which others cite a good approval.
func (r *Result) ApprovalHash() (Hash, bool) {
	return r.claim.Link.Self, r.Receipt != nil && r.Receipt.Shape.IsApproval()
}

// DecisionRef returns the hash by which others cite an approval or a rejection, without verifying it. That is
// its ContentHash, except that an ECDSA signature and its twin give the same.
func DecisionRef(text []byte) (Hash, bool) {
	var c claim
	if parseClaim(text, &c) != nil || !c.Shape.IsDecision() {
		return Hash{}, false
	}
	return c.Link.Self, true
}

// CarriedKey returns the key that an approval, a rejection or an action says that it is signed with. That
// proves nothing, but is enough to look for its leaf.
func CarriedKey(text []byte) (Key, bool) {
	var c claim
	if parseClaim(text, &c) != nil {
		return Key{}, false
	}
	key := Key{Role: c.role()}
	if c.Passkey != nil {
		key.Public.passkey = c.Passkey.Key
		key.Site = c.Passkey.ClaimedSite()
		return key, true
	}
	object, _ := parseObject(text) // It has been parsed.
	carried, _ := object.Field("signature.public_key")
	public, err := parseBareKey([]byte(carried))
	key.Public = public
	return key, err == nil
}

// MayConcernApproval reports whether text that has not been verified calls itself an approval, a rejection
// or an action.
func MayConcernApproval(fields rawjson.Object) bool {
	return format.IsApproval(fields) || format.IsRejection(fields) || format.IsAction(fields)
}
