package proofs

import (
	"bytes"
	"iter"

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

// ClearFields yields each signed field that a statement may be about, as Object.Field names and spells it:
// the strings, numbers, booleans and nulls in objects at any depth. Both slices last until the next is yielded.
func ClearFields(signed rawjson.Object) iter.Seq2[[]byte, []byte] {
	return func(yield func(name, value []byte) bool) {
		walkFields(signed, nil, false, func(name, value []byte, mayBeHidden bool) bool {
			if mayBeHidden {
				found, _ := signed.Field(string(name))
				if found != string(value) {
					return true
				}
			}
			return yield(name, value)
		})
	}
}

// walkFields visits an object's scalars. A name with a dot in it may hide a nested field that is spelled the same.
func walkFields(o rawjson.Object, prefix []byte, mayBeHidden bool, visit func(name, value []byte, _ bool) bool) bool {
	for _, field := range o {
		name := field.Name
		if prefix != nil {
			name = append(prefix, name...)
		}
		switch field.Value.Kind() {
		case '[':
		case '{':
			inner := append(bytes.Clone(name), '.')
			if !walkFields(rawjson.Sorted(field.Value), inner, mayBeHidden || hasDottedName(o), visit) {
				return false
			}
		default:
			if !IsClearField(string(name)) {
				continue
			}
			value, spelled := spell(field)
			if spelled && !visit(name, value, mayBeHidden) {
				return false
			}
		}
	}
	return true
}

func hasDottedName(o rawjson.Object) bool {
	for _, field := range o {
		if bytes.IndexByte(field.Name, '.') >= 0 {
			return true
		}
	}
	return false
}

func spell(field rawjson.Field) ([]byte, bool) {
	if field.Value.Kind() == '"' {
		return rawjson.Plain(field.Value), true
	}
	text, spelled := rawjson.Object{field}.Field(string(field.Name))
	return []byte(text), spelled
}
