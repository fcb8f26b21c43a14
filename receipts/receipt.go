package receipts

import (
	"time"

	"rlog/receipts/internal/codec"
	"rlog/receipts/rawjson"
	"rlog/receipts/shapes"
)

// A Receipt is a receipt whose signature has been verified.
type Receipt struct {
	Shape shapes.Shape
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
	// Time is when the signer says the receipt was made. It is zero in a Sello receipt.
	Time time.Time
	// Signed holds the fields that the signature covers, and no others.
	Signed rawjson.Object
}

func (c *claim) commitment() Hash {
	head := append(make([]byte, 0, 128), "rlog/receipt/v1\n"...)
	head = append(append(head, c.Shape...), '\n')
	if c.Passkey != nil {
		return codec.Sum(head, c.Passkey.Key.Committed(c.Passkey.Assertion), c.Message)
	}
	return codec.Sum(append(head, c.Signature[:]...), c.Message)
}

// Field is Object.Field of the signed fields.
func (r *Receipt) Field(name string) (string, bool) { return r.Signed.Field(name) }
