package calls

import (
	"encoding/base32"
	"encoding/binary"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"rlog/api"
	"rlog/receipts"
	"rlog/receipts/committed"
	"rlog/receipts/findings"
	"rlog/receipts/rawjson"
	"rlog/receipts/toolcall"
	"rlog/recorder/calls/internal/lineindex"
)

// A Call is one call, with all that the files hold of it.
type Call struct {
	*toolcall.Call
	// Receipts has the receipt of each step.
	Receipts []*Receipt
	// Values are the salted arguments and result, once they are shown to be the receipts' own.
	Values committed.Fields
	// Sealed says that the call has salted values which are not at hand. They may have been erased.
	Sealed bool
	// Verified says that a pinned key signed each receipt, and that there are no findings.
	Verified bool
	Findings []*findings.Finding

	reopen bool
}

// A Receipt is one step's receipt.
type Receipt struct {
	toolcall.Receipt
	Place findings.Place
	JSON  jsontext.Value
	// Checked is set if the signature was verified.
	Checked *receipts.Receipt
	// Content opens the receipt. It is set in the one that the call's Values are from.
	Content *committed.Content

	spot spot
}

// canonical is the same for each copy of a receipt, such as the indented one in a proof.
func (r *Receipt) canonical() []byte {
	text, err := receipts.Canonical(r.JSON)
	if err != nil {
		return r.JSON
	}
	return text
}

// newCall takes the receipts that the steps' Index refers to.
func newCall(call *toolcall.Call, all []*Receipt) *Call {
	c := &Call{Call: call, Receipts: make([]*Receipt, len(call.Steps))}
	for i := range call.Steps {
		c.Receipts[i] = all[call.Steps[i].Index]
		call.Steps[i].Index = i
	}
	return c
}

// Cursor returns the call's place in a listing.
func (c *Call) Cursor() Cursor { return Cursor{c.Time.UnixMicro(), c.Receipts[0].spot} }

// Name is what Query.ID takes: a recorder's call_id or, for other receipts, a word made from the first one.
func (c *Call) Name() string {
	if c.ID != "" {
		return c.ID
	}
	// The time leads to the block, and the hash to the receipt in it.
	name := binary.BigEndian.AppendUint64(nil, uint64(c.Time.Unix()))[3:]
	name = binary.BigEndian.AppendUint32(name, uint32(lineindex.KeyOf(string(c.Receipts[0].canonical()))))
	return nameEncoding.EncodeToString(name)
}

var nameEncoding = base32.StdEncoding.WithPadding(base32.NoPadding)

const nameSize = 9

// Arguments returns JSON, or nil if they are not at hand.
func (c *Call) Arguments() jsontext.Value {
	if first := c.Receipts[0]; first.Kind() == toolcall.Action || first.Kind() == toolcall.Verdict {
		return first.Signed.Get("action")
	}
	return c.Values.Value(committed.PartArgs)
}

// Result returns JSON, or nil if there is none at hand.
func (c *Call) Result() jsontext.Value { return c.Values.Value(committed.PartResult) }

// Clear returns the fields that the owner put in the clear.
func (c *Call) Clear() (fields rawjson.Object) {
	for _, r := range c.Receipts {
		if own := clearFields(r.Receipt); own != nil {
			fields = fields.WithAll(own...)
		}
	}
	return fields
}

func (c *Call) hasInClear(condition api.Condition) bool {
	return slices.ContainsFunc(c.Receipts, func(r *Receipt) bool { return api.Where{condition}.Matches(r.Signed) })
}

// texts returns what a person might search for.
func (c *Call) texts() [][]byte {
	texts := [][]byte{[]byte(c.Tool), []byte(c.Approver), []byte(c.ID)}
	for _, field := range c.Clear() {
		texts = append(texts, rawjson.Plain(field.Value))
	}
	for _, field := range c.Values {
		texts = append(texts, rawjson.Plain(field.Value))
	}
	return texts
}

// size is roughly what a call takes before its values are opened.
func (c *Call) size() (bytes int) {
	for _, r := range c.Receipts {
		bytes += len(r.JSON)
	}
	return bytes
}
