package format

import (
	"cmp"

	"rlog/receipts/findings"
	"rlog/receipts/rawjson"
	"rlog/receipts/shapes"
)

// The receipts that inspeximus makes when it writes a memory, and when it deletes one. Each kind has its own chain.

var (
	inspeximusSigned            = []string{"commit", "memory_id", "prev", "seq", "ts"}
	inspeximusSignedUnlessEmpty = []string{"amend_reason", "amends"}
	tombstoneSigned             = []string{"memory_id", "prev", "request_id", "seq", "ts"}
	tombstoneSignedUnlessEmpty  = []string{"auth"}
)

func isInspeximus(o rawjson.Object) bool {
	return o.Has("memory_id") && o.Has("commit") && o.Has("prev")
}

func parseInspeximus(o rawjson.Object, c *Claim, w *Writer) *findings.Finding {
	c.Shape = shapes.Inspeximus
	if finding := cmp.Or(needStrings(o, "memory_id"), needObjects(o, "commit")); finding != nil {
		return finding
	}
	return parseHashedCore(o, c, w, inspeximusSigned, inspeximusSignedUnlessEmpty)
}

func isTombstone(o rawjson.Object) bool { return o.Has("memory_id") && o.Has("prev") && o.Has("hash") }

func parseTombstone(o rawjson.Object, c *Claim, w *Writer) *findings.Finding {
	c.Shape = shapes.Tombstone
	if finding := needStrings(o, "memory_id"); finding != nil {
		return finding
	}
	return parseHashedCore(orDefault(o, "request_id", "null"), c, w, tombstoneSigned, tombstoneSignedUnlessEmpty)
}
