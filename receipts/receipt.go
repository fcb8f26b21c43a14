package receipts

import (
	"time"
)

// A Shape is the frozen name of one signing rule. It is part of the commitment, so that a receipt
// cannot be dressed as another format to escape its own format's checks.
type Shape string

// A Receipt is a receipt whose signature has been verified.
type Receipt struct {
	Shape Shape
	// Key verified the signature.
	Key     *Key
	KeyHash Hash
	// Pinned is false if Key came from the receipt itself, which proves nothing about the signer.
	Pinned bool
	// Rotated says that Key is trusted only because its chain's earlier key handed over to it.
	Rotated bool
	// Legacy says that Shape is an older signing rule, admitted on request.
	Legacy bool
	// Commitment covers the shape, the signature and the message signed. It is the receipt's identity.
	Commitment Hash
	// Time is when the signer says the receipt was made.
	Time time.Time
	// Signed holds the members that the signature covers, and no others.
	Signed Object
}

func commit(shape Shape, signature *[64]byte, message []byte) Hash {
	head := append(make([]byte, 0, 128), "rlog/receipt/v1\n"...)
	head = append(append(head, shape...), '\n')
	return hashOf(append(head, signature[:]...), message)
}

// Field is Object.Field of the signed members.
func (r *Receipt) Field(name string) (string, bool) { return r.Signed.Field(name) }
