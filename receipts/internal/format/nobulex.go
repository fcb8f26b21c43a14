package format

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"time"

	"rlog/receipts/findings"
	"rlog/receipts/internal/codec"
	"rlog/receipts/rawjson"
	"rlog/receipts/shapes"
)

// The receipts of nobulex's Python SDK.
const (
	shapeNobulex       shapes.Shape = "nobulex"
	shapeNobulexPython shapes.Shape = "nobulex-python"

	nobulexVersionPrefix = "nobulex-receipt-"
	nobulexUnproven      = "the order of nobulex receipts, and that none was dropped: " +
		"their links are not signed, so they are not proven"
)

var (
	nobulexReferenced        = []string{"action_type", "agent_id", "scope", "timestamp_ms"}
	nobulexSigned            = append([]string{"action_ref", "verdict", "version"}, nobulexReferenced...)
	nobulexSignedUnlessEmpty = []string{"attempt_id", "metadata", "policy_version"}
)

var nobulexPythonRule = &OlderRule{
	Shape: shapeNobulexPython,
	Name:  "signed over Python's JSON, not RFC 8785, the older rule of nobulex's early SDK",
	apply: func(_ rawjson.Object, c *Claim, w *Writer) ([]byte, [32]byte) {
		return w.start(pythonJSON).object(c.Signed).whole(), [32]byte{}
	},
}

func isNobulex(o rawjson.Object) bool {
	version, _ := o.Bytes("version")
	return bytes.HasPrefix(version, []byte(nobulexVersionPrefix))
}

func parseNobulex(o rawjson.Object, c *Claim, w *Writer) *findings.Finding {
	if !o.Is("version", nobulexVersionPrefix+"v0.1") {
		return unsupportedVersion("nobulex", o.Get("version"))
	}
	// The SDK's other kind of key writes DER, which starts with the tag of a sequence.
	signature, _ := o.Bytes("signature")
	if len(signature) > 2*len(c.Signature) && bytes.HasPrefix(signature, []byte("30")) {
		return unsupportedAlgorithm([]byte("ECDSA P-256"))
	}
	o = orDefault(o, "scope", `""`)
	if finding := cmp.Or(needStrings(o, "agent_id", "action_type", "scope", "action_ref"),
		c.readHexSignature(o, "signature", "signer_public_key")); finding != nil {
		return finding
	}
	milliseconds, finding := needCount(o, "timestamp_ms")
	if finding != nil || milliseconds/1000 > lastUnixSecond {
		return malformed("timestamp_ms", "a whole number of milliseconds since 1970")
	}
	c.flawed(needOneOf(o, "verdict", "ALLOW", "DENY"))
	o = keep(o, nobulexSigned, nobulexSignedUnlessEmpty, isFilled)
	referenced := rawjson.Object(append(new(rawjson.Buffer)[:0], o...))
	c.checkStoredHash("action_ref", o.Get("action_ref"),
		w.start(rfc8785).object(keep(referenced, nobulexReferenced, nil, nil)).hash())
	c.Shape = shapeNobulex
	c.Time = time.UnixMilli(int64(milliseconds)).UTC()
	c.Signed = o
	c.Message = w.start(rfc8785).object(o).whole()
	c.Older = nobulexPythonRule
	return nil
}

// A trail's links are unsigned. Where they disagree, the trail was changed; where they agree, it
// may have been.
var nobulexTrail = Wrapper{
	list:       "entries",
	recognises: func(o rawjson.Object) bool { return o.Has("chain_length") || o.Has("head_hash") },
	open: func(trail rawjson.Object, yield func(int, Item) bool) {
		entries := trail.Get("entries")
		head := bytes.Repeat([]byte("0"), 2*sha256.Size)
		position := 0
		for offset, text := range rawjson.Elements(entries) {
			entry := new(rawjson.Buffer).Of(text)
			item := Item{
				JSON:    entry.Get("receipt"),
				Finding: cmp.Or(entry.CheckDistinct(), needObjects(entry, "receipt")),
			}
			problem := nobulexEntryProblem(entry, position, head)
			head = rawjson.Plain(entry.Get("chain_hash"))
			position++
			if last := string(bytes.TrimSpace(entries[offset+len(text):])) == "]"; last && problem == "" &&
				(!isNumber(trail, "chain_length", float64(position)) ||
					!bytes.Equal(rawjson.Plain(trail.Get("head_hash")), head)) {
				problem = "is the last, but the trail's chain_length and head_hash do not say so"
			}
			if problem != "" {
				item.Wrapping = &Wrapping{
					Fault: findings.Failf(findings.CodeBrokenTrail, "its entry in the trail %s", problem),
				}
			}
			if !yield(offset, item) {
				return
			}
		}
	},
}

func nobulexEntryProblem(entry rawjson.Object, position int, head []byte) string {
	previous := rawjson.Plain(entry.Get("prev_hash"))
	stated, _ := codec.ParseHash(rawjson.Plain(entry.Get("chain_hash")))
	switch {
	case !bytes.Equal(previous, head):
		return "does not link to the one before: an entry was removed, moved or changed"
	case stated != codec.Sum(previous, rawjson.Plain(new(rawjson.Buffer).Of(entry.Get("receipt")).Get("action_ref"))):
		return "has a chain_hash that is not that of its link and its receipt"
	case !isNumber(entry, "index", float64(position)):
		return "has an index that is not its position"
	}
	return ""
}
