package registry

import (
	"fmt"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"rlog/proofs"
	"rlog/receipts"
	"rlog/receipts/rawjson"
)

// A Type says which change a record makes.
type Type string

// The types of record.
const (
	AddMember     Type = "rlog.member.add"
	AddKeys       Type = "rlog.key.add"
	RetireKey     Type = "rlog.key.retire"
	GrantAuditor  Type = "rlog.auditor.grant"
	RevokeAuditor Type = "rlog.auditor.revoke"
	IssueToken    Type = "rlog.token.issue"
	RevokeTokens  Type = "rlog.token.revoke"
	Seal          Type = "rlog.seal"
	Erase         Type = "rlog.erase"
	EraseValues   Type = "rlog.values.erase"
	SetRetention  Type = "rlog.retention.set"
	PlaceHold     Type = "rlog.hold.place"
	ReleaseHold   Type = "rlog.hold.release"
	SetPolicy     Type = "rlog.policy.set"

	SetRights        Type = "rlog.member.rights"
	EndMember        Type = "rlog.member.end"
	AddIdentityEntry Type = "rlog.identity.entry"
	Invite           Type = "rlog.invitation.issue"
	Withdraw         Type = "rlog.invitation.withdraw"
	Join             Type = "rlog.member.join"
)

// A Record is one change that the log itself makes. It is logged as an ordinary receipt under the log's
// administrative key, and holds nothing of any booking.
type Record struct {
	Type   Type   `json:"act"`
	Member string `json:"member,omitzero"`
	Kind   Kind   `json:"kind,omitzero"`
	// Monitor is only in old records, and means nothing: every member may read the log's entries.
	Monitor bool           `json:"monitor,omitzero"`
	Keys    []receipts.Key `json:"keys,omitzero"`
	// Compromised, in a retirement, is from when the key may have been in other hands.
	Compromised time.Time `json:"compromised,omitzero"`
	// ByMember says that the member itself asked for the retirement.
	ByMember bool          `json:"by_member,omitzero"`
	Entry    IdentityEntry `json:"entry,omitzero"`
	// Label is that of the new keys or token.
	Label   string  `json:"label,omitzero"`
	Auditor string  `json:"auditor,omitzero"`
	Rights  []Right `json:"rights,omitempty"`

	Invitation Invitation `json:"invitation,omitzero"`
	// Invited is the hash of the invitation that the record uses up.
	Invited proofs.Hash `json:"invited,omitzero"`

	// Token is the SHA-256 of a new token, and Revoked lists those of tokens that stop working.
	Token   proofs.Hash   `json:"token,omitzero"`
	Revoked []proofs.Hash `json:"revoked,omitzero"`
	Scope   Scope         `json:"scope,omitzero"`
	// Successor, in a seal, is the log that takes over.
	Successor proofs.VKey `json:"successor,omitzero"`

	// Erased lists the receipts whose kept copies are gone.
	Erased []Erased `json:"erased,omitzero"`
	// Leaves names receipts that need not be logged yet. In EraseValues their values are erased.
	// In Erase the log had no copy of them, and is never to keep one.
	Leaves []proofs.Leaf `json:"leaves,omitzero"`

	RetentionDays uint32 `json:"retention_days,omitzero"`
	Hold          Hold   `json:"hold,omitzero"`

	Policy *proofs.Policy `json:"policy,omitzero"`
	// Custom says that the operator wrote the policy, and that it is not the default quorum.
	Custom bool `json:"custom,omitzero"`
	// Closes is the last head of the outgoing policy, if members' proofs depend on that policy.
	Closes proofs.Tree `json:"closes,omitzero"`
}

// Erased is all that stays of a kept receipt.
type Erased struct {
	Index      uint64        `json:"index"`
	Commitment proofs.Hash   `json:"commitment"`
	Link       receipts.Link `json:"link,omitzero"`
}

// A Hold blocks erasure, whatever the retention period.
type Hold struct {
	Name string `json:"name"`
	// Entries lists the indexes that are held. If it is empty, all of the member's are.
	Entries []uint64 `json:"entries,omitempty"`
}

const recordsPolicyID = "rlog/record/v1"

// Sign returns the record's receipt.
func (r Record) Sign(signer *receipts.Signer, origin string) ([]byte, error) {
	body, err := json.Marshal(r)
	if err != nil {
		return nil, err
	}
	return signer.Sign(rawjson.Object{}.
		With("agent_id", rawjson.Quote(origin)).
		With("policy_id", rawjson.Quote(recordsPolicyID)).
		With("tool_name", rawjson.Quote(string(r.Type))).
		With("tool_args", body).
		With("result", jsontext.Value("null")).
		With("record", body))
}

// ParseRecord reads the record from a receipt that was verified under a log's administrative key.
func ParseRecord(receipt *receipts.Receipt) (Record, error) {
	var record Record
	if version, _ := receipt.Signed.Text("policy_id"); version != recordsPolicyID {
		return record, fmt.Errorf("the record's format is %q, and this rlog reads %q; a newer rlog may read it",
			version, recordsPolicyID)
	}
	err := json.Unmarshal(receipt.Signed.Get("record"), &record, json.RejectUnknownMembers(true))
	return record, err
}
