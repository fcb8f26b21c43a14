package format_test

import (
	"bytes"
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"rlog/internal/testkit"
	"rlog/internal/testkit/samples"
	"rlog/receipts"
	"rlog/receipts/findings"
	"rlog/receipts/internal/checktest"
	"rlog/receipts/shapes"
)

// A file is the receipts on its lines.
type file = [][]byte

var everyFormat = append([]samples.Format{samples.Approval, samples.Action, samples.Tombstone}, samples.All...)

// secondOf returns a format's second receipt, which has every member, under the key of its role.
func secondOf(format samples.Format) []byte {
	if format.Shape == shapes.Approval {
		return format.Chain("boss", 2)[1]
	}
	return format.Chain("ann", 2)[1]
}

// changeable lists the members of the samples that may change and leave the receipt good.
var changeable = map[shapes.Shape][]string{
	shapes.Lesson18:  {"/signature/public_key"},
	shapes.Approval:  {"/signature/key_id"},
	shapes.Action:    {"/signature/key_id"},
	"acta-committed": {"/signature/kid", "/signature/issuer", "/signature/public_key"},
	shapes.AGT:       {"/error"},
	"agent-receipts": {"/proof/created", "/proof/verificationMethod", "/proof/proofPurpose"},
	"pipelock-v2":    {"/signature/signer_key_id", "/signature/key_purpose"},
}

// changes returns other JSON values than the one given.
func changes(random *rand.Rand, value jsontext.Value) []string {
	text := string(value)
	others := []string{"null", "true", `"other"`, "7", "[]", `{"a":1}`, "[" + text + "]"}
	for range 3 {
		// Swapping a digit for a digit keeps hashes, times and numbers well-formed.
		i := random.IntN(len(text))
		if changed := text[:i] + checktest.Pick(random, "1", "2", "a") + text[i+1:]; jsontext.Value(changed).IsValid() {
			others = append(others, changed)
		}
	}
	if value.Kind() == '{' {
		others = append(others, `{"added":1,`+text[1:])
	}
	return slices.DeleteFunc(others, func(other string) bool { return other == text })
}

func signedText(receipt *receipts.Receipt) string {
	return string(testkit.Must(receipts.Canonical(testkit.Must(receipt.Signed.MarshalJSON()))))
}

func TestChangingAnySignedValueFails(t *testing.T) {
	random := rand.New(rand.NewPCG(8032, 1))
	checker := checktest.Trusting("ann", "boss")
	checker.AdmitLegacy = true
	for _, format := range everyFormat {
		text := secondOf(format)
		original := testkit.Must(checker.CheckOne(text))
		checktest.Equal(t, "the shape", original.Shape, format.Shape)
		tried := 0
		for decoder := jsontext.NewDecoder(bytes.NewReader(text)); ; {
			kind := decoder.PeekKind()
			if kind == 0 {
				break
			}
			container, length := decoder.StackIndex(decoder.StackDepth())
			start := int(decoder.InputOffset())
			testkit.Must(decoder.ReadToken())
			if container == 0 || kind == '}' || kind == ']' || (container == '{' && length%2 == 0) {
				continue
			}
			start += bytes.IndexFunc(text[start:], func(r rune) bool { return r != ',' && r != ':' })
			value := testkit.Must(jsontext.NewDecoder(bytes.NewReader(text[start:])).ReadValue())
			pointer := string(decoder.StackPointer())
			for _, other := range changes(random, value) {
				tried++
				changed, err := checker.CheckOne(slices.Concat(text[:start], []byte(other), text[start+len(value):]))
				if err != nil {
					continue
				}
				// These may be left out, and the first two may gain members.
				dispensable := pointer == "/signature" || pointer == "/proof" ||
					(slices.Contains([]string{"/payload_hash", "/signer_public_key", "/pubkey"}, pointer) &&
						(other == "null" || other == "[]"))
				if !dispensable && !slices.Contains(changeable[format.Shape], pointer) {
					t.Errorf("%s: %s may be %s in place of %s", format.Shape, pointer, other, value)
				}
				checktest.Equal(t, "the commitment after a change to "+pointer, changed.Commitment, original.Commitment)
				checktest.Equal(t,
					"what is signed after a change to "+pointer, signedText(changed), signedText(original))
			}
		}
		if tried < 80 {
			t.Errorf("%s: only %d changes were tried", format.Shape, tried)
		}
	}
}

func TestAnAddedMemberIsRefusedOrNotShown(t *testing.T) {
	for _, format := range everyFormat {
		receipt, err := checktest.Trusting("ann", "boss").
			CheckOne(samples.Edit(secondOf(format), "{", `{"refund":"granted",`))
		if err == nil {
			_, shown := receipt.Field("refund")
			checktest.Equal(t, string(format.Shape)+" showing an unsigned member", shown, false)
		}
	}
	for _, c := range []struct {
		format               samples.Format
		before, added, field string
	}{
		{samples.AgentReceipts, `"status"`, `"error":null,`, "credentialSubject.outcome.error"},
		{samples.Pipelock, `"verdict"`, `"session_contaminated":false,`, "session_contaminated"},
		{samples.Nobulex, `"verdict"`, `"attempt_id":"",`, "attempt_id"},
		{samples.Inspeximus, `"prev"`, `"amends":[],`, "amends"},
	} {
		_, shown := testkit.Must(checktest.Trusting("ann").
			CheckOne(samples.Edit(secondOf(c.format), c.before, c.added+c.before))).Field(c.field)
		checktest.Equal(t, "showing the empty member "+c.field, shown, false)
	}
}

func TestHowAReceiptIsSpeltChangesNothing(t *testing.T) {
	checker := checktest.Trusting("ann", "boss")
	for _, format := range everyFormat {
		text := secondOf(format)
		original := testkit.Must(checker.CheckOne(text))
		age := time.Since(original.Time)
		if format.Shape != shapes.Approval && format.Shape != shapes.Action && age.Abs() > time.Minute {
			t.Errorf("%s is dated %s", format.Shape, original.Time)
		}
		respelt := testkit.Must(jsontext.AppendFormat([]byte(" "), text, jsontext.Multiline(true),
			jsontext.ReorderRawObjects(true)))
		respelt = bytes.ReplaceAll(bytes.ReplaceAll(respelt, []byte("_"), []byte(`\u005f`)), []byte("\n"),
			[]byte("\r\n"))
		receipt, err := checker.CheckOne(respelt)
		if err != nil || receipt.Commitment != original.Commitment || signedText(receipt) != signedText(original) {
			t.Errorf("%s: %v\n%s", format.Shape, err, respelt)
		}
	}
}

func TestEachFormatsOwnRules(t *testing.T) {
	type edit = []string
	for _, c := range []struct {
		format        samples.Format
		before, after edit // signing
		want          findings.Code
	}{
		{samples.Lesson, nil, edit{"EdDSA", "ML-DSA-65"}, findings.CodeUnsupportedAlgorithm},
		{samples.Lesson, edit{"tool_call.v1", "tool_call.v2"}, nil, findings.CodeUnsupportedShape},
		{samples.ActaEnvelope, nil, edit{"EdDSA", "ES256"}, findings.CodeUnsupportedAlgorithm},
		{samples.ActaEnvelope, nil, edit{`"kid":"ann"`, `"kid":"bob"`}, findings.CodeKeyMismatch},
		{samples.ActaEnvelope, edit{`"allow"`, `"maybe"`}, nil, findings.CodeMalformed},
		{samples.ActaEnvelope, edit{`"issued_at"`, `"at"`}, nil, findings.CodeMalformed},
		{samples.ActaEnvelope, edit{"{", `{"previousReceiptHash":null,`}, nil, ""},
		{samples.ActaEnvelope, edit{"{", `{"previousReceiptHash":"` + strings.Repeat("A", 64) + `",`}, nil, findings.CodeMalformed},
		{samples.ActaEnvelope, edit{"{", `{"previousReceiptHash":"blake3:00",`}, nil, findings.CodeUnsupportedAlgorithm},
		{samples.ActaEnvelope, edit{"{", `{"signature":null,`}, nil, findings.CodeMalformed},
		{samples.ActaEnvelope, edit{"{", `{"signature":"",`}, nil, findings.CodeMalformed},
		{samples.ActaEnvelope, edit{`"timing":{`, `"timing":{"signature":"x",`}, nil, ""},
		{samples.ActaV2, edit{"ed25519", "ml-dsa-65"}, nil, findings.CodeUnsupportedAlgorithm},
		{samples.ActaV2, edit{`"v":2`, `"v":3`}, nil, findings.CodeUnsupportedShape},
		{samples.ActaFlat, edit{`"v":1,`, ""}, nil, ""},
		{samples.ActaFlat, nil, edit{`"v":1,`, ""}, findings.CodeUnsupportedShape},
		{samples.ActaFlat, edit{`"v":1`, `"issuer_id":"ann"`}, nil, findings.CodeUnsupportedShape},
		{samples.AGT, edit{`"allow"`, `"permit"`}, nil, findings.CodeMalformed},
		{samples.AGT, nil, edit{`"payload_hash":"`, `"payload_hash":"0`}, findings.CodeWrongHash},
		{samples.AGT, nil, edit{`"signature":`, `"signature":null,"was":`}, findings.CodeUnsigned},
		{samples.AgentReceipts, edit{"0.5.0", "0.6.0"}, nil, ""},
		{samples.AgentReceipts, edit{`"version":"0.5.0",`, ""}, nil, findings.CodeMalformed},
		{samples.AgentReceipts, nil, edit{"Ed25519Signature2020", "DataIntegrityProof"}, findings.CodeUnsupportedAlgorithm},
		{samples.AgentReceipts, edit{`"sequence":1`, `"sequence":0`}, nil, findings.CodeMalformed},
		{samples.AgentReceipts, edit{`"sequence"`, `"status":"complete","sequence"`}, nil, findings.CodeMalformed},
		{samples.AgentReceipts, edit{`"sequence"`, `"terminal":true,"status":"done","sequence"`}, nil, findings.CodeMalformed},
		{samples.AgentReceipts, edit{`"sequence"`, `"terminal":true,"status":"interrupted","sequence"`}, nil, ""},
		{samples.Pipelock, nil, edit{`"version":1`, `"version":3`}, findings.CodeUnsupportedShape},
		{samples.Pipelock, nil, edit{"ed25519:", "ml-dsa:"}, findings.CodeUnsupportedAlgorithm},
		{samples.Pipelock, nil, edit{"{", `{"redacted_fields":["target"],`}, findings.CodeUnknownField},
		{samples.Pipelock, nil, edit{`Z"`, `.000Z"`}, ""},
		{samples.Pipelock, nil, edit{`"delegation_chain":null`, `"delegation_chain":[]`}, findings.CodeBadSignature},
		{samples.Pipelock, edit{`"write"`, `"scribble"`}, nil, findings.CodeMalformed},
		{samples.Pipelock, edit{`"allow"`, `""`}, nil, findings.CodeMalformed},
		{samples.Pipelock, edit{`"POST"`, `"POST","redaction":{"profile":"\u2028\u003c",` +
			`"by_class":{"a":1,"b":2}},"shield":{}`},
			edit{`\u2028\u003c`, "\u2028<", `"a":1,"b":2`, `"b":2,"a":1`}, ""},
		{samples.PipelockV2, edit{"flights", `café\u0026`}, edit{`é\u0026`, "e\u0301&"}, ""},
		{samples.PipelockV2, edit{`"target"`, `"é":1,"target"`}, edit{`"target"`, "\"e\u0301\":2,\"target\""}, findings.CodeAmbiguous},
		{samples.PipelockV2, edit{`"chain_seq":0`, `"chain_seq":0.5`}, nil, findings.CodeMalformed},
		{samples.PipelockV2, nil, edit{`"ed25519"`, `"ed448"`}, findings.CodeUnsupportedAlgorithm},
		{samples.Nobulex, edit{"book_flight", "cancel"}, nil, findings.CodeWrongHash},
		{samples.Nobulex, edit{"v0.1", "v0.2"}, nil, findings.CodeUnsupportedShape},
		{samples.Nobulex, edit{"ALLOW", "allow"}, nil, findings.CodeMalformed},
		{samples.Nobulex, nil, edit{`"signature":"`, `"signature":"304402200220`}, findings.CodeUnsupportedAlgorithm},
		{samples.Agora, edit{`"actor":"ann"`, `"actor":null`}, edit{`"actor":null,`, ""}, ""},
		{samples.Agora, nil, edit{"120.0", "120"}, findings.CodeBadSignature},
		{samples.Agora, nil, edit{`"hash":"`, `"hash":"0`}, findings.CodeWrongHash},
		{samples.Inspeximus, edit{"{", `{"amend_reason":"typo","amends":["mtype"],`}, nil, ""},
		{samples.Tombstone, nil, edit{`"request_id":null,`, `"tenant":"t",`}, ""},
		{samples.Tombstone, nil, edit{`"sig":`, `"was":`}, findings.CodeUnsigned},
		{samples.Inspeximus, nil, edit{"{", `{"amends":["mtype"],`}, findings.CodeBadSignature},
	} {
		t.Run(fmt.Sprint(c.format.Shape, c.before, c.after), func(t *testing.T) {
			checktest.CheckCode(t, checktest.Trusting("ann"),
				samples.Edit(c.format.Start("ann").Next(c.before...), c.after...), c.want)
		})
	}
}

func TestOlderRulesAreNamedAndAdmittedOnlyOnRequest(t *testing.T) {
	sign := func(message string) []byte { return ed25519.Sign(checktest.StandardKey("ann"), []byte(message)) }
	const counts, when = `"counts":{"2":0,"10":0}`, `"2026-05-01T10:00:00Z"`
	lesson := `{"agent_id":"a","policy_id":"p","previous_receipt_hash":null,"result_hash":"",` +
		`"sequence":0,"timestamp":` + when +
		`,"tool_args_hash":"","tool_name":"t","type":"agent.tool_call.v1"}`
	payload := `{` + counts + `,"issued_at":` + when + `,"issuer_id":"ann","type":"t"}`
	envelope := fmt.Sprintf(`{"payload":%s,"signature":{"alg":"EdDSA","kid":"ann","sig":"%x"}}`, payload, sign(payload))
	action := `"action_type":"t","agent_id":"a",%s"scope":"","timestamp_ms":1`
	nobulex := fmt.Sprintf(`{"action_ref":"%x",`+action+`,"verdict":"DENY","version":"nobulex-receipt-v0.1"}`,
		sha256.Sum256(fmt.Appendf(nil, "{"+action+"}", "")), `"metadata":{"fare":1.0},`)
	signedInPlace := func(body string) string { return fmt.Sprintf(`{"signature":"%x",%s`, sign(body), body[1:]) }
	legacy := checktest.Trusting("bob", "ann")
	legacy.AdmitLegacy = true
	for shape, text := range map[shapes.Shape]string{
		"lesson18-digest": fmt.Sprintf(`{"signature":{"alg":"EdDSA","sig":%q},%s`,
			base64.RawURLEncoding.EncodeToString(sign(string(new(sha256.Sum256([]byte(lesson)))[:]))), lesson[1:]),
		"acta-envelope-index-order": envelope,
		"acta-v2-index-order": signedInPlace(`{"issued_at":` + when + `,"issuer":"a","kid":"ann","payload":{` +
			counts + `},"v":2}`),
		"acta-flat-index-order": signedInPlace(`{` + counts + `,"timestamp":` + when + `,"v":1}`),
		"nobulex-python":        strings.Replace(signedInPlace(nobulex), `"scope":"",`, "", 1),
	} {
		_, err := checktest.Trusting("ann").CheckOne([]byte(text))
		checktest.WantCode(t, err, findings.CodeLegacyRule)
		testkit.ErrorContains(t, err, "older rule")
		receipt := testkit.Must(legacy.CheckOne([]byte(text)))
		checktest.Equal(t, "the shape", receipt.Shape, shape)
		checktest.Equal(t, "Legacy", receipt.Legacy, true)
	}
	// The link to such a receipt is a hash by the same rule.
	next := samples.ActaEnvelope.Start("ann").
		Next("{", fmt.Sprintf(`{"previousReceiptHash":"%x",`, sha256.Sum256([]byte(envelope))))
	checktest.Judge(legacy, file{[]byte(envelope), next}).Finds(t, "")
}

func TestActaChainsThatStartAgain(t *testing.T) {
	first := samples.ActaEnvelope.Chain("ann", 2)
	second := samples.ActaFlat.Chain("ann", 1)
	checktest.Judge(checktest.Trusting("ann"), slices.Concat(first, second)).Finds(t, "").
		Notes(t, "starts a new chain", true)
	checktest.Judge(checktest.Trusting("ann"), first, second).Finds(t, "").Notes(t, "starts a new chain", false)

	signer := samples.ActaEnvelope.Start("ann")
	before := signer.Next()
	failure := fmt.Appendf(nil, `{"type":"scopeblind.signing_failure.v1","previousReceiptHash":%q}`, signer.Previous())
	checktest.Judge(checktest.Trusting("ann"), file{before, failure, signer.Cites(failure).Next()}).
		Finds(t, "a:2 unsigned")
}

func TestNobulexTrailsProveNoOrder(t *testing.T) {
	checker := checktest.Trusting("ann")
	chain := samples.Nobulex.Chain("ann", 3)
	checktest.Judge(checker, file{samples.Trail(chain[2], chain[0])}).Finds(t, "").Notes(t, "not proven", true)
	lines := bytes.Split(samples.Trail(chain...), []byte("\n"))
	checktest.Judge(checker, slices.Delete(slices.Clone(lines), 2, 3)).Finds(t, "a:3 broken-trail")
	checktest.Judge(checker, file{lines[0], lines[1], bytes.TrimSuffix(lines[2], []byte(",")), lines[4]}).
		Finds(t, "a:3 broken-trail")
	checktest.Judge(checker, file{samples.Edit(samples.Trail(chain...), string(chain[1]), string(chain[0]))}).
		Finds(t, "a:3 broken-trail")
	checktest.Judge(checker, file{samples.Edit(samples.Trail(chain...), `"index":1`, `"index":5`)}).
		Finds(t, "a:3 broken-trail")
}

func TestRepeatedIDs(t *testing.T) {
	agt := samples.AGT.Start("ann")
	checktest.Judge(checktest.Trusting("ann"), file{agt.Next(), agt.Next("000000000001", "000000000000")}).
		Finds(t, "a:2 repeated-id")
	checktest.Judge(receipts.Checker{Keys: testkit.Keyring("ann", "bob")}, samples.AGT.Chain("ann", 1),
		samples.AGT.Chain("bob", 1)).Finds(t, "")

	retried := samples.AgentReceipts.Start("ann")
	key := []string{`"risk_level"`, `"idempotency_key":"k","risk_level"`}
	chain := file{retried.Next(key...), retried.Next(key...)}
	checktest.Judge(checktest.Trusting("ann"), chain).Finds(t, "").Notes(t, "idempotency_key", true)
	checktest.Judge(checktest.Trusting("ann"), chain[:1], chain[:1]).Finds(t, "").Notes(t, "idempotency_key", false)
}

func TestAnAgentReceiptsChainKeepsItsTerms(t *testing.T) {
	checker := checktest.Trusting("ann", "bob")
	second := func(firstEdits []string, signer string, edits ...string) file {
		chain := samples.AgentReceipts.Start("ann")
		first := chain.Next(firstEdits...)
		chain.Signer = signer
		return file{first, chain.Next(edits...)}
	}
	closed := second([]string{`"sequence"`, `"terminal":true,"sequence"`}, "ann")
	checktest.Judge(checker, closed).Finds(t, "a:2 after-close")
	checktest.Judge(checker, closed[1:], closed[:1]).Finds(t, "a:1 after-close")
	checktest.Judge(checker, second(nil, "ann", `"bookings"`, `"refunds"`)).Finds(t, "a:2 chain-changed")
	checktest.Judge(checker, second(nil, "ann", "did:agent:ann", "did:agent:eve")).Finds(t, "a:2 chain-changed")
	checktest.Judge(checker, second(nil, "bob")).Finds(t, "a:2 wrong-chain-key")
	checktest.Judge(checker, closed[:1], samples.AgentReceipts.Chain("ann", 1)).Finds(t, "b:1 fork")
}

func TestRotationIsFollowedOnlyOnRequest(t *testing.T) {
	signer := samples.AgentReceipts.Start("ann")
	r := file{signer.Next(), signer.Rotate("bob")}
	stale := *signer
	r = append(r, signer.Next(), signer.Rotate("cyd"), signer.Next())
	following := checktest.Trusting("ann")
	following.FollowRotations = true

	checktest.Judge(checktest.Trusting("ann"), r).Finds(t, "a:3 bad-signature, a:4 bad-signature, a:5 bad-signature")
	checktest.Judge(checktest.Trusting("ann", "bob", "cyd"), r).Finds(t, "").Notes(t, "is not pinned", false)
	checktest.Judge(following, r).Finds(t, "").Notes(t, "is not pinned", true)
	checktest.Judge(following, r[4:], r[2:4], r[:2]).Finds(t, "")
	checktest.Judge(following, file{r[0], r[2], r[1]}).Finds(t, "a:2 out-of-order")
	checktest.Judge(following, file{r[0], samples.Edit(r[1], "success", "failure"), r[2]}).
		Finds(t, "a:2 bad-signature, a:3 bad-signature, a:3 broken-link")

	// The new key has no say before the rotation or in another chain, and the old one none after it.
	elsewhere := stale
	checktest.Judge(following, r, file{elsewhere.Next(`"bookings"`, `"refunds"`), samples.ActaFlat.Chain("bob", 1)[0]}).
		Finds(t, "b:1 bad-signature, b:2 bad-signature")
	early := samples.AgentReceipts.Start("ann")
	early.Signer = "bob"
	checktest.Judge(following, r, file{early.Next()}).Finds(t, "b:1 bad-signature")
	stale.Signer = "ann"
	checktest.Judge(following, file{r[0], r[1], stale.Next()}).Finds(t, "a:3 wrong-chain-key")

	for _, name := range []string{"ann", "bob"} {
		fingerprint := testkit.Key(name).Public().Public.Hash().String()
		checktest.CheckCode(t, following, samples.AgentReceipts.Start("ann").
			Rotate("bob", fingerprint, receipts.Hash{}.String()), findings.CodeBadRotation)
	}
}

func TestPipelockSessionsAndKeys(t *testing.T) {
	const end = `"chain_seq":`
	checker := checktest.Trusting("ann", "bob")
	signer := samples.Pipelock.Start("ann")
	first := signer.Next()
	after := func(from samples.Chain, signer string, sequence int, more string) ([]byte, samples.Chain) {
		from.Signer = signer
		return from.Next(fmt.Sprint(end, from.Sequence), fmt.Sprint(end, sequence, more)), from
	}
	transition := func(from string, sequence int) string {
		return fmt.Sprintf(`,"key_transition":{"prior_signer_key":%q,"prior_chain_seq":%d,"prior_chain_hash":%q}`,
			hex.EncodeToString(checktest.StandardKey(from)[32:]), sequence, signer.Previous())
	}
	for _, c := range []struct {
		sequence   int
		more, want string
	}{
		{0, transition("ann", 0), ""},
		{1, "", "a:2 wrong-chain-key"},
		{1, transition("ann", 0), "a:2 sequence-gap"},
		{0, transition("cyd", 0), "a:2 bad-rotation"},
		{0, transition("ann", 4), "a:2 bad-rotation"},
	} {
		next, _ := after(*signer, "bob", c.sequence, c.more)
		checktest.Judge(checker, file{first, next}).Finds(t, c.want)
	}
	// The old key does not sign a transition, so it vouches for no key.
	following := checktest.Trusting("ann")
	following.FollowRotations = true
	handedOver, _ := after(*signer, "bob", 0, transition("ann", 0))
	checktest.Judge(following, file{first, handedOver}).Finds(t, "a:2 unknown-key")
	checktest.Judge(checker, file{handedOver}).Finds(t, "a:1 broken-link")

	const opening = `,"session_control":{"kind":"session_open"}`
	closing, closed := after(*signer, "ann", 1, `,"session_control":{"kind":"session_close"}`)
	late, _ := after(closed, "ann", 2, "")
	reopened, _ := after(closed, "ann", 2, opening)
	checktest.Judge(checker, file{first, closing, late}).Finds(t, "a:3 after-close")
	checktest.Judge(checker, file{first, closing, reopened}).Finds(t, "")
	checktest.Judge(
		checker,
		file{
			samples.Pipelock.Start("ann").
				Next(`"genesis"`, `"g1:`+receipts.Hash{}.String()+`"`, end+"0", end+"0"+opening),
		},
	).Finds(t, "a:1 bad-genesis")
}
