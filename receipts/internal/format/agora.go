package format

import (
	"cmp"

	"rlog/receipts/findings"
	"rlog/receipts/internal/codec"
	"rlog/receipts/rawjson"
	"rlog/receipts/shapes"
)

// The receipts of agora-agent-receipts.

var agoraSigned = []string{"action", "actor", "input_sha256", "meta", "output_sha256", "prev", "seq", "ts"}

func isAgora(o rawjson.Object) bool { return o.Has("input_sha256") && o.Has("prev") && o.Has("hash") }

func parseAgora(o rawjson.Object, c *Claim, w *Writer) *findings.Finding {
	if finding := needStrings(o, "action", "input_sha256", "output_sha256"); finding != nil {
		return finding
	}
	c.Shape = shapes.Agora
	return parseHashedCore(orDefault(orDefault(o, "actor", "null"), "meta", "null"), c, w, agoraSigned, nil)
}

// parseHashedCore reads what agora and inspeximus share: a hash of the core fields, which is both
// the message and the link.
func parseHashedCore(
	o rawjson.Object, c *Claim, w *Writer, core, coreUnlessEmpty []string,
) (finding *findings.Finding) {
	if finding = cmp.Or(needStrings(o, "prev"), c.readHexSignature(o, "sig", "pubkey")); finding != nil {
		return finding
	}
	if c.Time, finding = needUnixTime(o, "ts"); finding != nil {
		return finding
	}
	c.Link = Link{Chained: true, Numbered: true}
	if c.Link.Sequence, finding = needCount(o, "seq"); finding != nil {
		return finding
	}
	c.Link.setPrevious(rawjson.Plain(o.Get("prev")), codec.ParseHash)
	c.Link.First = c.Link.Previous == [32]byte{}
	stored := o.Get("hash")
	c.Signed = keep(o, core, coreUnlessEmpty, isFilled)
	c.Message = w.start(pythonJSON).object(c.Signed).digest()
	c.Link.Self = [32]byte(c.Message)
	c.checkStoredHash("hash", stored, c.Link.Self)
	return nil
}
