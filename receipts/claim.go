package receipts

import (
	"bytes"

	"rlog/receipts/findings"
	"rlog/receipts/internal/format"
	"rlog/receipts/rawjson"
	"rlog/receipts/shapes"
)

// A claim is a parsed receipt whose signature has not been checked.
type claim struct {
	format.Claim
	legacy bool // it is signed by its format's older rule
}

// parse fills in the claim. Its message lasts until the writer is released.
func (c *claim) parse(text []byte, w *format.Writer) *findings.Finding {
	object, finding := parseObject(text)
	if finding != nil {
		return finding
	}
	return c.Parse(object, w)
}

// parseClaim parses one receipt on its own.
func parseClaim(text []byte, c *claim) *findings.Finding {
	w := format.NewWriter()
	defer w.Release()
	finding := c.parse(text, w)
	c.Message = bytes.Clone(c.Message)
	return finding
}

func (c *claim) role() Role {
	if c.Shape.IsDecision() {
		return RoleApprover
	}
	if c.Shape == shapes.Identity {
		return RoleIdentity
	}
	return RoleAgent
}

// UnverifiedFields returns the fields that a receipt's signature would cover, without checking
// that signature. It serves to pick out receipts that are then verified, or were before.
func UnverifiedFields(text []byte) (rawjson.Object, error) {
	var c claim
	if finding := parseClaim(text, &c); finding != nil {
		return nil, finding
	}
	return c.Signed, nil
}
