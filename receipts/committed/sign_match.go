package committed

import (
	"bytes"
	"slices"

	"rlog/receipts"
	"rlog/receipts/internal/format"
	"rlog/receipts/rawjson"
)

// signerFields are those that a Signer may add to a call.
var signerFields = []string{
	"type", "agent_id", "policy_id", "timestamp", "sequence", "previous_receipt_hash", "signature",
	"tool_args_hash", "result_hash", rootField,
}

// IsReceiptFor reports whether SignAll could have made a receipt of a call. It verifies no
// signature. kept returns a salted receipt's values; without them, the other fields decide.
func (o SignOptions) IsReceiptFor(receiptText, callText []byte, kept func(receipt rawjson.Object) *Content) bool {
	receipt, err := receipts.ParseObject(receiptText)
	if err != nil {
		return false
	}
	call, finding := o.parse(callText)
	if finding != nil || format.CheckCall(call) != nil || !sameClearFields(receipt, call) {
		return false
	}
	if salted := receipt.Has(rootField) && !call.Has(rootField); !salted {
		return samePlainHashes(receipt, call)
	}
	content := kept(receipt)
	if content == nil {
		return true
	}
	var fields Fields
	for _, part := range format.HashedParts {
		if value := call.Get(part); value != nil {
			fields = append(fields, splitFields(part, value)...)
		}
	}
	fields.sort()
	return slices.EqualFunc(fields, content.Fields(), func(a, b Field) bool {
		return a.Name == b.Name && bytes.Equal(a.Value, b.Value)
	})
}

func sameClearFields(receipt, call rawjson.Object) bool {
	for _, field := range receipt {
		name := string(field.Name)
		if !call.Has(name) && !slices.Contains(signerFields, name) {
			return false
		}
	}
	for _, field := range call {
		name := string(field.Name)
		if slices.Contains(format.HashedParts, name) {
			continue
		}
		canonical, err := receipts.Canonical(field.Value)
		if err != nil || !bytes.Equal(canonical, receipt.Get(name)) {
			return false
		}
	}
	return true
}

func samePlainHashes(receipt, call rawjson.Object) bool {
	for _, part := range format.HashedParts {
		value := call.Get(part)
		if value == nil {
			continue
		}
		hash, err := receipts.ContentHash(value)
		if err != nil || !bytes.Equal(rawjson.Quote(hash.Prefixed()), receipt.Get(part+"_hash")) {
			return false
		}
	}
	return true
}
