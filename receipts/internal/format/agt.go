package format

import (
	"cmp"

	"rlog/receipts/findings"
	"rlog/receipts/internal/codec"
	"rlog/receipts/rawjson"
	"rlog/receipts/shapes"
)

// The receipts of Microsoft's Agent Governance Toolkit.

const agtUnproven = `the member "error" of Agent Governance Toolkit receipts, ` +
	`and the text of their Cedar policy: neither is signed`

var (
	agtSigned = []string{
		"agent_did",
		"args_hash",
		"cedar_decision",
		"cedar_policy_id",
		"receipt_id",
		"timestamp",
		"tool_name",
	}
	agtSignedUnlessNull = []string{"parent_receipt_hash", "session_id"}
)

func isAGT(o rawjson.Object) bool { return o.Has("cedar_decision") && o.Has("agent_did") }

func parseAGT(o rawjson.Object, c *Claim, w *Writer) (finding *findings.Finding) {
	o = orDefault(o, "parent_receipt_hash", "null")
	c.Link.Chained = true
	if finding = cmp.Or(needStrings(o, "agent_did", "args_hash", "cedar_policy_id", "receipt_id", "tool_name"),
		c.Link.readNullableLink(o, "parent_receipt_hash", codec.ParseHash),
		c.readHexSignature(o, "signature", "signer_public_key")); finding != nil {
		return finding
	}
	if c.Time, finding = needUnixTime(o, "timestamp"); finding != nil {
		return finding
	}
	c.flawed(needOneOf(o, "cedar_decision", "allow", "deny"))
	c.ID, _ = o.Bytes("receipt_id")
	stored := o.Get("payload_hash")
	c.Shape = shapes.AGT
	c.Signed = keep(o, agtSigned, agtSignedUnlessNull, isNotNull)
	c.Message = w.start(pythonJSON).object(c.Signed).whole()
	c.Link.Self = w.hash()
	if isNotNull(stored) {
		c.checkStoredHash("payload_hash", stored, c.Link.Self)
	}
	return nil
}
