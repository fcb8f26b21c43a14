package proofs_test

import (
	"bytes"
	"testing"

	"rlog/internal/testkit"
	"rlog/proofs"
	"rlog/receipts"
	"rlog/receipts/committed"
	"rlog/receipts/rawjson"
)

func FuzzDisclosure(f *testing.F) {
	call := testkit.Must(receipts.ParseObject([]byte(
		`{"tool_name":"book","tool_args":{"to":"AMS","seat":"12C"},"result":"ok"}`)))
	// Fuzzing runs in several processes, which must all get the same receipt.
	content := committed.RestoreContent(committed.Secret{1}, nil).With("tool_args", call.Get("tool_args")).
		With("result", call.Get("result"))
	call = content.Commit(call.Without("tool_args").Without("result")).
		With("timestamp", rawjson.Quote("2026-04-25T14:30:00Z"))
	receipt := testkit.Must(testkit.Signer("contoso").Sign(call))
	opening := committed.Opening{Disclosure: testkit.Must(content.Disclose(receipt, "tool_args.to"))}
	good := testkit.Must(proofs.MarshalDisclosure([]proofs.FileEntry{{Receipt: receipt, Opening: opening}}))
	f.Add(good)
	f.Add(bytes.Replace(good, []byte("AMS"), []byte("LHR"), 1))
	f.Add([]byte(`{"receipt":` + string(receipt) + `,"disclosure":{"disclosures":[{}]}}`))
	f.Add([]byte(`{"receipt":` + string(receipt) + `,"disclosure":null}`))
	f.Fuzz(func(t *testing.T, text []byte) {
		report := proofs.Verifier{Keys: testkit.Keyring("contoso")}.Verify(proofs.BytesSource("fuzz", text))
		if bytes.Equal(text, good) && (report.Verdict != receipts.Holds || len(report.Proven) != 1) {
			t.Fatalf("the good disclosure gives %+v", report)
		}
		for _, proven := range report.Proven {
			fields := proven.Receipt.Opened.Fields
			if len(fields) != 1 || fields[0].Name != "tool_args.to" || string(fields[0].Value) != `"AMS"` {
				t.Fatalf("opened %s", fields)
			}
		}
	})
}

func TestAReceiptsOwnMembersDoNotMakeItADocument(t *testing.T) {
	for _, members := range []string{`,"format":"rlog/proof/v1"`, `,"format":"rlog/disclosure/v1"`, `,"disclosure":{},"receipt":{}`} {
		if kind, isDocument := proofs.Sniff(testkit.Sign(testkit.Signer("contoso"), "BK-1", members)); isDocument {
			t.Errorf("a receipt with %s is taken for %s", members, kind)
		}
	}
}
