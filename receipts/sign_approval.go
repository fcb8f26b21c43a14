package receipts

import (
	"cmp"
	"time"
)

// An Approval is what a person signs to let one action be done once.
type Approval struct {
	ApproverID    string
	Action        Object
	PolicyVersion string
	From, Until   time.Time
}

// Timestamp writes an instant as the lesson does: UTC, in whole seconds.
func Timestamp(t time.Time) Value { return Quote(t.UTC().Format(time.RFC3339)) }

// Sign returns the human.approval.v1 receipt.
func (a Approval) Sign(key *PrivateKey) ([]byte, error) {
	return key.sealAction(a.Action, Object{}.
		With("type", Quote(ApprovalType)).
		With("approver_id", Quote(a.ApproverID)).
		With("policy_version", Quote(a.PolicyVersion)).
		With("approved_at", Timestamp(a.From)).
		With("expires_at", Timestamp(a.Until)))
}

// A Performance is an agent's word that it did an approved action.
type Performance struct {
	AgentID, RunID string
	Action         Object
	// Approval is the hash of the approval's receipt.
	Approval Hash
	At       time.Time
}

// Sign returns the agent.action.v1 receipt.
func (p Performance) Sign(key *PrivateKey) ([]byte, error) {
	return key.sealAction(p.Action, Object{}.
		With("type", Quote(ActionType)).
		With("agent_id", Quote(p.AgentID)).
		With("run_id", Quote(p.RunID)).
		With("parent_approval_ref", Quote(p.Approval.Prefixed())).
		With("outcome", Quote("performed")).
		With("executed_at", Timestamp(p.At)))
}

func (k *PrivateKey) sealAction(action, body Object) ([]byte, error) {
	text, finding := action.appendCanonical(nil)
	if finding != nil {
		return nil, finding
	} else if nestsDeeper(text, MaxDepth-1) {
		return nil, tooDeep()
	}
	digest, _ := ContentHash(text) // It is canonical already.
	public := k.Public()
	return k.seal(body.With("action", text).With("action_digest", Quote(digest.Prefixed())), cmp.Or(public.ID, public.Public.String()))
}
