// Package shapes names the rules by which receipts are signed.
package shapes

import "strings"

// A Shape is the frozen name of one signing rule. It is part of the commitment, so that a receipt
// cannot be dressed as another format to escape its own format's checks.
type Shape string

// The shapes that get treatment of their own outside their format. docs/formats.md lists all.
const (
	Lesson18 Shape = "lesson18"
	// Approval is a person's leave for one action, and Action an agent's word that it did it.
	// A passkey gives an approval or a rejection another shape, so ask IsApproval and IsRejection.
	Approval  Shape = "lesson18-approval"
	Rejection Shape = "rlog-rejection"
	Action    Shape = "lesson18-action"
	AGT       Shape = "agt"
	Agora     Shape = "agora"
	// Inspeximus is made when a memory is written, and Tombstone when one is deleted.
	Inspeximus Shape = "inspeximus"
	Tombstone  Shape = "inspeximus-tombstone"
	// Sello is signed by the service that received a call. Its time and content are encrypted.
	Sello Shape = "sello"
	// Identity is a grant or an end of a key, and Statement says which are all of a booking's receipts.
	Identity  Shape = "rlog-identity"
	Statement Shape = "rlog-statement"
)

// IsDeclaration reports whether the shape is that of a member's word about its keys or receipts. Such an
// entry is signed and logged like a receipt, but records nothing that an agent did.
func (s Shape) IsDeclaration() bool { return s == Identity || s == Statement }

// The values of the field "type" in an Identity and a Statement.
const (
	IdentityType  = "rlog.identity.v1"
	StatementType = "rlog.statement.v1"
)

// The values of the field "type" in an Approval, a Rejection and an Action.
const (
	ApprovalType  = "human.approval.v1"
	RejectionType = "human.rejection.v1"
	ActionType    = "agent.action.v1"
)

// PasskeyPrefix starts the name of each of a passkey's algorithms.
const PasskeyPrefix = "webauthn-"

// SignedWith returns the shape that a receipt has under one of a passkey's algorithms.
func (s Shape) SignedWith(algorithm string) Shape { return s + "+" + Shape(algorithm) }

// IsPasskey reports whether a passkey signs this shape.
func (s Shape) IsPasskey() bool { return strings.Contains(string(s), "+"+PasskeyPrefix) }

// IsApproval reports whether the shape is an approval's, under any algorithm.
func (s Shape) IsApproval() bool { return strings.HasPrefix(string(s), string(Approval)) }

// IsRejection reports whether the shape is a rejection's, under any algorithm.
func (s Shape) IsRejection() bool { return strings.HasPrefix(string(s), string(Rejection)) }

// IsDecision reports whether the shape is one that an approver signs.
func (s Shape) IsDecision() bool { return s.IsApproval() || s.IsRejection() }
