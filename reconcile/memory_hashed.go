package reconcile

import (
	"fmt"
	"slices"
	"strings"

	"rlog/receipts/committed"
	"rlog/receipts/rawjson"
	"rlog/receipts/shapes"
)

// hashedWrites is the history of a memory in agora's or inspeximus's receipts. Those hold plain
// hashes of a record's fields.
type hashedWrites []record

func (c *call) isHashed() bool {
	return c.shape == shapes.Agora || c.shape == shapes.Inspeximus
}

func (hashedWrites) mustExist() bool { return true }

func (hashedWrites) mayExist() bool { return true }

func (h hashedWrites) differs(stored record, compared map[Pair]bool) (_ string, sure bool) {
	hashOf := func(names ...string) string {
		var fields rawjson.Object
		for _, name := range names {
			fields = fields.With(name, orNull(storedValue(stored, name)))
			compared[Pair{name, name}] = true
		}
		return pythonHash(fields)
	}
	changed := func(c *call, field string, names ...string) bool {
		signed, commits := c.fields.Field(field)
		return commits && signed != hashOf(names...)
	}
	const content = "its text, key or mtype is not what was written"
	last := h[len(h)-1].values.(*call)
	if last.shape == shapes.Agora {
		commit := rawjson.Object{}.With("id", rawjson.Quote(stored.key)).
			With("content_sha256", rawjson.Quote(hashOf("text", "key", "mtype")))
		if signed, _ := last.fields.Text("output_sha256"); signed != pythonHash(commit) {
			return content, true
		}
		return "", true
	}
	// A later receipt may amend mtype. It must not launder a text that was edited before it.
	if changed(last, "commit.content_sha256", "text", "key", "mtype") ||
		slices.ContainsFunc(h,
			func(r record) bool { return changed(r.values.(*call), "commit.immutable_sha256", "text", "key") }) {
		return content, true
	}
	for field, names := range map[string][]string{"commit.value_sha256": {"object"}, "commit.time_sha256": {"valid_from", "valid_from_source"}} {
		// A table has lost these fields' types.
		if !isRow(stored) && changed(last, field, names...) {
			return fmt.Sprintf("its %s is not what was written", strings.Join(names, " or ")), true
		}
	}
	_, sure = last.fields.Field("commit.content_sha256")
	return "", sure
}

func pythonHash(fields rawjson.Object) string {
	text, _ := fields.MarshalJSON() // It cannot fail.
	hash, _ := committed.PythonHash(text)
	return hash.String()
}
