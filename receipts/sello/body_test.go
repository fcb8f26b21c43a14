package sello

import (
	"strings"
	"testing"

	"github.com/fxamacker/cbor/v2"

	"rlog/internal/testkit"
	"rlog/receipts"
)

func FuzzBody(f *testing.F) {
	f.Add(testkit.Must(testkit.Must(cbor.CoreDetEncOptions().EncMode()).Marshal(map[string]any{
		FieldAgent: strings.Repeat("a", 32), FieldActionType: "book", FieldStatus: Denied,
		FieldInputHash: make([]byte, 32), FieldOutputHash: make([]byte, 32),
		FieldTime:                cbor.Tag{Content: "2026-05-01T09:00:00.5Z"},
		"service-defined-fields": map[string]any{"s": map[any]any{"a": cbor.Tag{Number: 9, Content: 1}, 2: "b"}},
	})))
	f.Fuzz(func(t *testing.T, plaintext []byte) {
		body, err := parseBody(plaintext, "s")
		if err != nil {
			return
		}
		fields := testkit.Must(receipts.ParseObject(testkit.Must(body.Fields(nil).MarshalJSON())))
		if !fields.Is(FieldStatus, string(body.Status)) || !fields.Is(FieldActionType, body.ActionType) {
			t.Fatalf("%x has the fields %s", plaintext, fields)
		}
	})
}
