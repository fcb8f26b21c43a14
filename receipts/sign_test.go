package receipts_test

import (
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"strings"
	"testing"

	"github.com/gowebpki/jcs"

	"rlog/internal/testkit"
	"rlog/internal/testkit/samples"
	"rlog/receipts"
	"rlog/receipts/findings"
	"rlog/receipts/internal/checktest"
	"rlog/receipts/rawjson"
)

func prefixedHash(canonical string) string {
	return fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(canonical)))
}

func TestTheSignerWritesWhatTheLessonChecks(t *testing.T) {
	signer := testkit.Signer("ann")
	previous := "null"
	for sequence := range 3 {
		text := testkit.Must(signer.Sign(testkit.Must(receipts.ParseObject([]byte(
			`{"tool_name":"pay","tool_args":{"b":1.0,"a":"\u00e9"},"result":[ ],"😀":1e21,"～":"<\n>"}`)))))
		checktest.Equal(t, "the receipt", string(text), string(testkit.Must(jcs.Transform(text))))
		receipt := testkit.Must(receipts.ParseObject(text))
		message := testkit.Must(jcs.Transform(testkit.Must(receipt.Without("signature").MarshalJSON())))
		signature, _ := receipt.Field("signature.sig")
		checktest.Equal(t, "crypto/ed25519's verdict", ed25519.Verify(ed25519.PublicKey(checktest.StandardKey(
			"ann")[32:]), message, testkit.Must(base64.RawURLEncoding.DecodeString(signature))), true)
		for name, want := range map[string]string{
			"sequence": fmt.Sprint(sequence), "previous_receipt_hash": previous, "agent_id": "ann-bot", "tool_args": "",
			"result":         "",
			"tool_args_hash": prefixedHash(`{"a":"é","b":1}`), "result_hash": prefixedHash(`[]`),
		} {
			got, _ := receipt.Field(name)
			checktest.Equal(t, name, got, want)
		}
		previous = prefixedHash(string(text))
	}
}

func TestARefusedCallLeavesTheChainWhole(t *testing.T) {
	signer := testkit.Signer("ann")
	chain := testkit.Bookings(signer, "BK", 1)
	const call = `"tool_name":"pay","tool_args":{},"result":1`
	for text, want := range map[string]findings.Code{
		`"tool_args":{},"result":1`:                                      findings.CodeMalformed,
		`"tool_name":"pay","result":1`:                                   findings.CodeMalformed,
		call + `,"result_hash":"sha256:00"`:                              findings.CodeMalformed,
		call + `,"sequence":7`:                                           findings.CodeMalformed,
		call + `,"timestamp":"yesterday"`:                                findings.CodeMalformed,
		call + `,"order":9007199254740993`:                               findings.CodeAmbiguous,
		call + `,"x":"` + strings.Repeat("x", rawjson.MaxSize-100) + `"`: findings.CodeTooLarge,
	} {
		_, err := signer.Sign(testkit.Must(receipts.ParseObject([]byte("{" + text + "}"))))
		checktest.WantCode(t, err, want)
	}
	checktest.Judge(checktest.Trusting("ann"), append(chain, testkit.Sign(signer, "BK-1", ""))).Finds(t, "")
}

func TestASignerContinuesOnlyItsOwnChain(t *testing.T) {
	chain := samples.Lesson.Chain("ann", 2)
	signer := testkit.Signer("ann")
	checktest.WantCode(t, signer.Continue(samples.Lesson.Chain("bob", 1)[0]), findings.CodeUnknownKey)
	testkit.ErrorContains(t, signer.Continue(samples.Agora.Chain("ann", 1)[0]), "only a chain of")
	testkit.NoError(t, signer.Continue(chain[1]))
	checktest.Equal(t, "the number of chains", len(checktest.Judge(checktest.Trusting("ann"),
		append(chain, testkit.Sign(signer, "BK", ""))).Finds(t, "").Starts), 1)
}
