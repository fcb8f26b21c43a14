package receipts

import (
	"bytes"
	"slices"
)

// signerMembers are those that a Signer may add to a call.
var signerMembers = []string{
	"type", "agent_id", "policy_id", "timestamp", "sequence", "previous_receipt_hash", "signature",
	"tool_args_hash", "result_hash", rootMember,
}

// IsReceiptFor reports whether a Signer could have made a receipt of a call. It verifies no
// signature. kept returns a salted receipt's values; without them, the other members decide.
func IsReceiptFor(receiptText, callText []byte, kept func(receipt Object) *Content) bool {
	receipt, finding := parseObject(receiptText)
	if finding != nil {
		return false
	}
	call, finding := parseObjectOfAnySize(callText)
	if finding != nil || checkCall(call) != nil || !sameClearMembers(receipt, call) {
		return false
	}
	if salted := receipt.has(rootMember) && !call.has(rootMember); !salted {
		return samePlainHashes(receipt, call)
	}
	content := kept(receipt)
	if content == nil {
		return true
	}
	var fields Fields
	for _, part := range hashedParts {
		if value := call.Get(part); value != nil {
			fields = append(fields, splitFields(part, value)...)
		}
	}
	fields.sort()
	return slices.EqualFunc(fields, content.Fields(), func(a, b Field) bool {
		return a.Name == b.Name && bytes.Equal(a.Value, b.Value)
	})
}

func sameClearMembers(receipt, call Object) bool {
	for _, member := range receipt {
		name := string(member.Name)
		if !call.has(name) && !slices.Contains(signerMembers, name) {
			return false
		}
	}
	for _, member := range call {
		name := string(member.Name)
		if slices.Contains(hashedParts, name) {
			continue
		}
		canonical, err := Canonical(member.Value)
		if err != nil || !bytes.Equal(canonical, receipt.Get(name)) {
			return false
		}
	}
	return true
}

func samePlainHashes(receipt, call Object) bool {
	for _, part := range hashedParts {
		value := call.Get(part)
		if value == nil {
			continue
		}
		hash, finding := plainHash(value)
		if finding != nil || !bytes.Equal(hash, receipt.Get(part+"_hash")) {
			return false
		}
	}
	return true
}
