package receipts

import "cmp"

// The receipts that inspeximus makes when it writes a memory, and when it deletes one. Each kind has its own chain.
const (
	ShapeInspeximus Shape = "inspeximus"
	ShapeTombstone  Shape = "inspeximus-tombstone"
)

var (
	inspeximusSigned            = []string{"commit", "memory_id", "prev", "seq", "ts"}
	inspeximusSignedUnlessEmpty = []string{"amend_reason", "amends"}
	tombstoneSigned             = []string{"memory_id", "prev", "request_id", "seq", "ts"}
	tombstoneSignedUnlessEmpty  = []string{"auth"}
)

func isInspeximus(o Object) bool { return o.has("memory_id") && o.has("commit") && o.has("prev") }

func parseInspeximus(o Object, c *claim, w *writer) *Finding {
	c.receipt.Shape = ShapeInspeximus
	if finding := cmp.Or(o.needStrings("memory_id"), o.needObjects("commit")); finding != nil {
		return finding
	}
	return parseHashedCore(o, c, w, inspeximusSigned, inspeximusSignedUnlessEmpty)
}

func isTombstone(o Object) bool { return o.has("memory_id") && o.has("prev") && o.has("hash") }

func parseTombstone(o Object, c *claim, w *writer) *Finding {
	c.receipt.Shape = ShapeTombstone
	if finding := o.needStrings("memory_id"); finding != nil {
		return finding
	}
	return parseHashedCore(o.orDefault("request_id", "null"), c, w, tombstoneSigned, tombstoneSignedUnlessEmpty)
}
