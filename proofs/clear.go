package proofs

import (
	"bytes"
	"iter"
	"slices"

	"rlog/receipts/rawjson"
)

// IsClearField reports whether a statement may be about a field. The others are those that the lesson's
// format and recorders write for themselves. The list is frozen: an audit's index leaves them out.
func IsClearField(name string) bool {
	switch name {
	case "", "type", "agent_id", "tool_name", "tool_args_hash", "result_hash", "policy_id", "timestamp", "sequence",
		"previous_receipt_hash", "committed_fields_root", "recorder", "recorded_by", "call_id", "phase", "outcome",
		"decision", "policy_digest", "approval_ref", "rejection_ref":
		return false
	}
	return true
}

// maxFieldName bounds the name of a field that a statement may be about, with the names of the objects around it.
// Without a bound, spelling out a receipt's names could take far longer than reading it.
const maxFieldName = 256

// ClearFields yields each signed field that a statement may be about, as Object.Field names and spells it:
// the strings, numbers, booleans and nulls in objects at any depth. Both slices last until the next is yielded.
func ClearFields(signed rawjson.Object) iter.Seq2[[]byte, []byte] {
	return func(yield func(name, value []byte) bool) {
		(&fieldWalk{yield: yield}).object(signed, nil)
	}
}

// A fieldWalk is one pass over a receipt's fields.
type fieldWalk struct {
	yield func(name, value []byte) bool
	// dotted has the whole names of the fields that have a dot in their own. Each hides any deeper one of that name.
	dotted map[string]bool
}

// object visits an object's scalars, and then the objects in it. It reports whether to go on.
func (w *fieldWalk) object(o rawjson.Object, prefix []byte) bool {
	for _, field := range o {
		if len(prefix)+len(field.Name) > maxFieldName {
			continue
		}
		name := field.Name
		if prefix != nil {
			name = append(prefix, name...)
		}
		if !w.scalar(name, field) {
			return false
		}
		if hasDot(field.Name) {
			w.hide(name)
		}
	}
	for _, field := range o {
		// A condition's dots cannot lead into an object that has one in its name.
		if field.Value.Kind() != '{' || hasDot(field.Name) || len(prefix)+len(field.Name) >= maxFieldName {
			continue
		}
		inner, _ := rawjson.Walk(nil, field.Value)
		if !w.object(inner, slices.Concat(prefix, field.Name, []byte("."))) {
			return false
		}
	}
	return true
}

func (w *fieldWalk) scalar(name []byte, field rawjson.Field) bool {
	kind := field.Value.Kind()
	if kind == '{' || kind == '[' || w.dotted[string(name)] || !IsClearField(string(name)) {
		return true
	}
	value, spelled := spell(field)
	return !spelled || w.yield(name, value)
}

func (w *fieldWalk) hide(name []byte) {
	if w.dotted == nil {
		w.dotted = map[string]bool{}
	}
	w.dotted[string(name)] = true
}

func hasDot(name []byte) bool { return bytes.IndexByte(name, '.') >= 0 }

func spell(field rawjson.Field) ([]byte, bool) {
	if field.Value.Kind() == '"' {
		return rawjson.Plain(field.Value), true
	}
	text, spelled := rawjson.Object{field}.Field(string(field.Name))
	return []byte(text), spelled
}
