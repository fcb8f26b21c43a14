// Package shapes names the rules by which receipts are signed.
package shapes

// A Shape is the frozen name of one signing rule. It is part of the commitment, so that a receipt
// cannot be dressed as another format to escape its own format's checks.
type Shape string

// The shapes that get treatment of their own outside their format. docs/formats.md lists all.
const (
	Lesson18 Shape = "lesson18"
	// Approval is a person's leave for one action, and Action an agent's word that it did it.
	Approval Shape = "lesson18-approval"
	Action   Shape = "lesson18-action"
	AGT      Shape = "agt"
	Agora    Shape = "agora"
	// Inspeximus is made when a memory is written, and Tombstone when one is deleted.
	Inspeximus Shape = "inspeximus"
	Tombstone  Shape = "inspeximus-tombstone"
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

// The values of the field "type" in an Approval and an Action.
const (
	ApprovalType = "human.approval.v1"
	ActionType   = "agent.action.v1"
)
