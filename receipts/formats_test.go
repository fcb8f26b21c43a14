package receipts_test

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
)

var everyFormat = append([]samples.Format{samples.Approval, samples.Action, samples.Tombstone}, samples.All...)

// secondOf returns a format's second receipt, which has every member, under the key of its role.
func secondOf(format samples.Format) []byte {
	if format.Shape == receipts.ShapeApproval {
		return format.Chain("boss", 2)[1]
	}
	return format.Chain("ann", 2)[1]
}

// changeable lists the members of the samples that may change and leave the receipt good.
var changeable = map[receipts.Shape][]string{
	receipts.ShapeLesson18:      {"/signature/public_key"},
	receipts.ShapeApproval:      {"/signature/key_id"},
	receipts.ShapeAction:        {"/signature/key_id"},
	receipts.ShapeActaCommitted: {"/signature/kid", "/signature/issuer", "/signature/public_key"},
	receipts.ShapeAGT:           {"/error"},
	receipts.ShapeAgentReceipt:  {"/proof/created", "/proof/verificationMethod", "/proof/proofPurpose"},
	receipts.ShapePipelockV2:    {"/signature/signer_key_id", "/signature/key_purpose"},
}

// changes returns other JSON values than the one given.
func changes(random *rand.Rand, value jsontext.Value) []string {
	text := string(value)
	others := []string{"null", "true", `"other"`, "7", "[]", `{"a":1}`, "[" + text + "]"}
	for range 3 {
		// Swapping a digit for a digit keeps hashes, times and numbers well-formed.
		i := random.IntN(len(text))
		if changed := text[:i] + pick(random, "1", "2", "a") + text[i+1:]; jsontext.Value(changed).IsValid() {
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
	random, checker := rand.New(rand.NewPCG(8032, 1)), trusting("ann", "boss")
	checker.AdmitLegacy = true
	for _, format := range everyFormat {
		text := secondOf(format)
		original := testkit.Must(checker.CheckOne(text))
		equal(t, "the shape", original.Shape, format.Shape)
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
			value, pointer := testkit.Must(jsontext.NewDecoder(bytes.NewReader(text[start:])).ReadValue()), string(decoder.StackPointer())
			for _, other := range changes(random, value) {
				tried++
				changed, err := checker.CheckOne(slices.Concat(text[:start], []byte(other), text[start+len(value):]))
				if err != nil {
					continue
				}
				// These may be left out, and the first two may gain members.
				dispensable := pointer == "/signature" || pointer == "/proof" ||
					(slices.Contains([]string{"/payload_hash", "/signer_public_key", "/pubkey"}, pointer) && (other == "null" || other == "[]"))
				if !dispensable && !slices.Contains(changeable[format.Shape], pointer) {
					t.Errorf("%s: %s may be %s in place of %s", format.Shape, pointer, other, value)
				}
				equal(t, "the commitment after a change to "+pointer, changed.Commitment, original.Commitment)
				equal(t, "what is signed after a change to "+pointer, signedText(changed), signedText(original))
			}
		}
		if tried < 80 {
			t.Errorf("%s: only %d changes were tried", format.Shape, tried)
		}
	}
}

func TestAnAddedMemberIsRefusedOrNotShown(t *testing.T) {
	for _, format := range everyFormat {
		if receipt, err := trusting("ann", "boss").CheckOne(samples.Edit(secondOf(format), "{", `{"refund":"granted",`)); err == nil {
			_, shown := receipt.Field("refund")
			equal(t, string(format.Shape)+" showing an unsigned member", shown, false)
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
		_, shown := testkit.Must(trusting("ann").CheckOne(samples.Edit(secondOf(c.format), c.before, c.added+c.before))).Field(c.field)
		equal(t, "showing the empty member "+c.field, shown, false)
	}
}

func TestHowAReceiptIsSpeltChangesNothing(t *testing.T) {
	checker := trusting("ann", "boss")
	for _, format := range everyFormat {
		text := secondOf(format)
		original := testkit.Must(checker.CheckOne(text))
		if age := time.Since(original.Time); format.Shape != receipts.ShapeApproval && format.Shape != receipts.ShapeAction && age.Abs() > time.Minute {
			t.Errorf("%s is dated %s", format.Shape, original.Time)
		}
		respelt := testkit.Must(jsontext.AppendFormat([]byte(" "), text, jsontext.Multiline(true), jsontext.ReorderRawObjects(true)))
		respelt = bytes.ReplaceAll(bytes.ReplaceAll(respelt, []byte("_"), []byte(`\u005f`)), []byte("\n"), []byte("\r\n"))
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
		want          receipts.Code
	}{
		{samples.Lesson, nil, edit{"EdDSA", "ML-DSA-65"}, receipts.CodeUnsupportedAlgorithm},
		{samples.Lesson, edit{"tool_call.v1", "tool_call.v2"}, nil, receipts.CodeUnsupportedShape},
		{samples.ActaEnvelope, nil, edit{"EdDSA", "ES256"}, receipts.CodeUnsupportedAlgorithm},
		{samples.ActaEnvelope, nil, edit{`"kid":"ann"`, `"kid":"bob"`}, receipts.CodeKeyMismatch},
		{samples.ActaEnvelope, edit{`"allow"`, `"maybe"`}, nil, receipts.CodeMalformed},
		{samples.ActaEnvelope, edit{`"issued_at"`, `"at"`}, nil, receipts.CodeMalformed},
		{samples.ActaEnvelope, edit{"{", `{"previousReceiptHash":null,`}, nil, ""},
		{samples.ActaEnvelope, edit{"{", `{"previousReceiptHash":"` + strings.Repeat("A", 64) + `",`}, nil, receipts.CodeMalformed},
		{samples.ActaEnvelope, edit{"{", `{"previousReceiptHash":"blake3:00",`}, nil, receipts.CodeUnsupportedAlgorithm},
		{samples.ActaEnvelope, edit{"{", `{"signature":null,`}, nil, receipts.CodeMalformed},
		{samples.ActaEnvelope, edit{"{", `{"signature":"",`}, nil, receipts.CodeMalformed},
		{samples.ActaEnvelope, edit{`"timing":{`, `"timing":{"signature":"x",`}, nil, ""},
		{samples.ActaV2, edit{"ed25519", "ml-dsa-65"}, nil, receipts.CodeUnsupportedAlgorithm},
		{samples.ActaV2, edit{`"v":2`, `"v":3`}, nil, receipts.CodeUnsupportedShape},
		{samples.ActaFlat, edit{`"v":1,`, ""}, nil, ""},
		{samples.ActaFlat, nil, edit{`"v":1,`, ""}, receipts.CodeUnsupportedShape},
		{samples.ActaFlat, edit{`"v":1`, `"issuer_id":"ann"`}, nil, receipts.CodeUnsupportedShape},
		{samples.AGT, edit{`"allow"`, `"permit"`}, nil, receipts.CodeMalformed},
		{samples.AGT, nil, edit{`"payload_hash":"`, `"payload_hash":"0`}, receipts.CodeWrongHash},
		{samples.AGT, nil, edit{`"signature":`, `"signature":null,"was":`}, receipts.CodeUnsigned},
		{samples.AgentReceipts, edit{"0.5.0", "0.6.0"}, nil, ""},
		{samples.AgentReceipts, edit{`"version":"0.5.0",`, ""}, nil, receipts.CodeMalformed},
		{samples.AgentReceipts, nil, edit{"Ed25519Signature2020", "DataIntegrityProof"}, receipts.CodeUnsupportedAlgorithm},
		{samples.AgentReceipts, edit{`"sequence":1`, `"sequence":0`}, nil, receipts.CodeMalformed},
		{samples.AgentReceipts, edit{`"sequence"`, `"status":"complete","sequence"`}, nil, receipts.CodeMalformed},
		{samples.AgentReceipts, edit{`"sequence"`, `"terminal":true,"status":"done","sequence"`}, nil, receipts.CodeMalformed},
		{samples.AgentReceipts, edit{`"sequence"`, `"terminal":true,"status":"interrupted","sequence"`}, nil, ""},
		{samples.Pipelock, nil, edit{`"version":1`, `"version":3`}, receipts.CodeUnsupportedShape},
		{samples.Pipelock, nil, edit{"ed25519:", "ml-dsa:"}, receipts.CodeUnsupportedAlgorithm},
		{samples.Pipelock, nil, edit{"{", `{"redacted_fields":["target"],`}, receipts.CodeUnknownMember},
		{samples.Pipelock, nil, edit{`Z"`, `.000Z"`}, ""},
		{samples.Pipelock, nil, edit{`"delegation_chain":null`, `"delegation_chain":[]`}, receipts.CodeBadSignature},
		{samples.Pipelock, edit{`"write"`, `"scribble"`}, nil, receipts.CodeMalformed},
		{samples.Pipelock, edit{`"allow"`, `""`}, nil, receipts.CodeMalformed},
		{samples.Pipelock, edit{`"POST"`, `"POST","redaction":{"profile":"\u2028\u003c","by_class":{"a":1,"b":2}},"shield":{}`},
			edit{`\u2028\u003c`, "\u2028<", `"a":1,"b":2`, `"b":2,"a":1`}, ""},
		{samples.PipelockV2, edit{"flights", `café\u0026`}, edit{`é\u0026`, "e\u0301&"}, ""},
		{samples.PipelockV2, edit{`"target"`, `"é":1,"target"`}, edit{`"target"`, "\"e\u0301\":2,\"target\""}, receipts.CodeAmbiguous},
		{samples.PipelockV2, edit{`"chain_seq":0`, `"chain_seq":0.5`}, nil, receipts.CodeMalformed},
		{samples.PipelockV2, nil, edit{`"ed25519"`, `"ed448"`}, receipts.CodeUnsupportedAlgorithm},
		{samples.Nobulex, edit{"book_flight", "cancel"}, nil, receipts.CodeWrongHash},
		{samples.Nobulex, edit{"v0.1", "v0.2"}, nil, receipts.CodeUnsupportedShape},
		{samples.Nobulex, edit{"ALLOW", "allow"}, nil, receipts.CodeMalformed},
		{samples.Nobulex, nil, edit{`"signature":"`, `"signature":"304402200220`}, receipts.CodeUnsupportedAlgorithm},
		{samples.Agora, edit{`"actor":"ann"`, `"actor":null`}, edit{`"actor":null,`, ""}, ""},
		{samples.Agora, nil, edit{"120.0", "120"}, receipts.CodeBadSignature},
		{samples.Agora, nil, edit{`"hash":"`, `"hash":"0`}, receipts.CodeWrongHash},
		{samples.Inspeximus, edit{"{", `{"amend_reason":"typo","amends":["mtype"],`}, nil, ""},
		{samples.Tombstone, nil, edit{`"request_id":null,`, `"tenant":"t",`}, ""},
		{samples.Tombstone, nil, edit{`"sig":`, `"was":`}, receipts.CodeUnsigned},
		{samples.Inspeximus, nil, edit{"{", `{"amends":["mtype"],`}, receipts.CodeBadSignature},
	} {
		t.Run(fmt.Sprint(c.format.Shape, c.before, c.after), func(t *testing.T) {
			checkCode(t, trusting("ann"), samples.Edit(c.format.Start("ann").Next(c.before...), c.after...), c.want)
		})
	}
}

func TestOlderRulesAreNamedAndAdmittedOnlyOnRequest(t *testing.T) {
	sign := func(message string) []byte { return ed25519.Sign(standardKey("ann"), []byte(message)) }
	const counts, when = `"counts":{"2":0,"10":0}`, `"2026-05-01T10:00:00Z"`
	lesson := `{"agent_id":"a","policy_id":"p","previous_receipt_hash":null,"result_hash":"","sequence":0,"timestamp":` + when +
		`,"tool_args_hash":"","tool_name":"t","type":"agent.tool_call.v1"}`
	payload := `{` + counts + `,"issued_at":` + when + `,"issuer_id":"ann","type":"t"}`
	envelope := fmt.Sprintf(`{"payload":%s,"signature":{"alg":"EdDSA","kid":"ann","sig":"%x"}}`, payload, sign(payload))
	action := `"action_type":"t","agent_id":"a",%s"scope":"","timestamp_ms":1`
	nobulex := fmt.Sprintf(`{"action_ref":"%x",`+action+`,"verdict":"DENY","version":"nobulex-receipt-v0.1"}`,
		sha256.Sum256(fmt.Appendf(nil, "{"+action+"}", "")), `"metadata":{"fare":1.0},`)
	signedInPlace := func(body string) string { return fmt.Sprintf(`{"signature":"%x",%s`, sign(body), body[1:]) }
	legacy := trusting("bob", "ann")
	legacy.AdmitLegacy = true
	for shape, text := range map[receipts.Shape]string{
		"lesson18-digest": fmt.Sprintf(`{"signature":{"alg":"EdDSA","sig":%q},%s`,
			base64.RawURLEncoding.EncodeToString(sign(string(new(sha256.Sum256([]byte(lesson)))[:]))), lesson[1:]),
		"acta-envelope-index-order": envelope,
		"acta-v2-index-order":       signedInPlace(`{"issued_at":` + when + `,"issuer":"a","kid":"ann","payload":{` + counts + `},"v":2}`),
		"acta-flat-index-order":     signedInPlace(`{` + counts + `,"timestamp":` + when + `,"v":1}`),
		"nobulex-python":            strings.Replace(signedInPlace(nobulex), `"scope":"",`, "", 1),
	} {
		_, err := trusting("ann").CheckOne([]byte(text))
		wantCode(t, err, receipts.CodeLegacyRule)
		testkit.ErrorContains(t, err, "older rule")
		receipt := testkit.Must(legacy.CheckOne([]byte(text)))
		equal(t, "the shape", receipt.Shape, shape)
		equal(t, "Legacy", receipt.Legacy, true)
	}
	// The link to such a receipt is a hash by the same rule.
	next := samples.ActaEnvelope.Start("ann").Next("{", fmt.Sprintf(`{"previousReceiptHash":"%x",`, sha256.Sum256([]byte(envelope))))
	judge(legacy, file{[]byte(envelope), next}).finds(t, "")
}

func TestActaChainsThatStartAgain(t *testing.T) {
	first, second := samples.ActaEnvelope.Chain("ann", 2), samples.ActaFlat.Chain("ann", 1)
	judge(trusting("ann"), slices.Concat(first, second)).finds(t, "").notes(t, "starts a new chain", true)
	judge(trusting("ann"), first, second).finds(t, "").notes(t, "starts a new chain", false)

	signer := samples.ActaEnvelope.Start("ann")
	before := signer.Next()
	failure := fmt.Appendf(nil, `{"type":"scopeblind.signing_failure.v1","previousReceiptHash":%q}`, signer.Previous())
	judge(trusting("ann"), file{before, failure, signer.Cites(failure).Next()}).finds(t, "a:2 unsigned")
}

func TestNobulexTrailsProveNoOrder(t *testing.T) {
	checker, chain := trusting("ann"), samples.Nobulex.Chain("ann", 3)
	judge(checker, file{samples.Trail(chain[2], chain[0])}).finds(t, "").notes(t, "not proven", true)
	lines := bytes.Split(samples.Trail(chain...), []byte("\n"))
	judge(checker, slices.Delete(slices.Clone(lines), 2, 3)).finds(t, "a:3 broken-trail")
	judge(checker, file{lines[0], lines[1], bytes.TrimSuffix(lines[2], []byte(",")), lines[4]}).finds(t, "a:3 broken-trail")
	judge(checker, file{samples.Edit(samples.Trail(chain...), string(chain[1]), string(chain[0]))}).finds(t, "a:3 broken-trail")
	judge(checker, file{samples.Edit(samples.Trail(chain...), `"index":1`, `"index":5`)}).finds(t, "a:3 broken-trail")
}

func TestRepeatedIDs(t *testing.T) {
	agt := samples.AGT.Start("ann")
	judge(trusting("ann"), file{agt.Next(), agt.Next("000000000001", "000000000000")}).finds(t, "a:2 repeated-id")
	judge(receipts.Checker{Keys: testkit.Keyring("ann", "bob")}, samples.AGT.Chain("ann", 1), samples.AGT.Chain("bob", 1)).finds(t, "")

	retried, key := samples.AgentReceipts.Start("ann"), []string{`"risk_level"`, `"idempotency_key":"k","risk_level"`}
	chain := file{retried.Next(key...), retried.Next(key...)}
	judge(trusting("ann"), chain).finds(t, "").notes(t, "idempotency_key", true)
	judge(trusting("ann"), chain[:1], chain[:1]).finds(t, "").notes(t, "idempotency_key", false)
}

func TestAnAgentReceiptsChainKeepsItsTerms(t *testing.T) {
	checker := trusting("ann", "bob")
	second := func(firstEdits []string, signer string, edits ...string) file {
		chain := samples.AgentReceipts.Start("ann")
		first := chain.Next(firstEdits...)
		chain.Signer = signer
		return file{first, chain.Next(edits...)}
	}
	closed := second([]string{`"sequence"`, `"terminal":true,"sequence"`}, "ann")
	judge(checker, closed).finds(t, "a:2 after-close")
	judge(checker, closed[1:], closed[:1]).finds(t, "a:1 after-close")
	judge(checker, second(nil, "ann", `"bookings"`, `"refunds"`)).finds(t, "a:2 chain-changed")
	judge(checker, second(nil, "ann", "did:agent:ann", "did:agent:eve")).finds(t, "a:2 chain-changed")
	judge(checker, second(nil, "bob")).finds(t, "a:2 wrong-chain-key")
	judge(checker, closed[:1], samples.AgentReceipts.Chain("ann", 1)).finds(t, "b:1 fork")
}

func TestRotationIsFollowedOnlyOnRequest(t *testing.T) {
	signer := samples.AgentReceipts.Start("ann")
	r := file{signer.Next(), signer.Rotate("bob")}
	stale := *signer
	r = append(r, signer.Next(), signer.Rotate("cyd"), signer.Next())
	following := trusting("ann")
	following.FollowRotations = true

	judge(trusting("ann"), r).finds(t, "a:3 bad-signature, a:4 bad-signature, a:5 bad-signature")
	judge(trusting("ann", "bob", "cyd"), r).finds(t, "").notes(t, "is not pinned", false)
	judge(following, r).finds(t, "").notes(t, "is not pinned", true)
	judge(following, r[4:], r[2:4], r[:2]).finds(t, "")
	judge(following, file{r[0], r[2], r[1]}).finds(t, "a:2 out-of-order")
	judge(following, file{r[0], samples.Edit(r[1], "success", "failure"), r[2]}).finds(t, "a:2 bad-signature, a:3 bad-signature, a:3 broken-link")

	// The new key has no say before the rotation or in another chain, and the old one none after it.
	elsewhere := stale
	judge(following, r, file{elsewhere.Next(`"bookings"`, `"refunds"`), samples.ActaFlat.Chain("bob", 1)[0]}).finds(t, "b:1 bad-signature, b:2 bad-signature")
	early := samples.AgentReceipts.Start("ann")
	early.Signer = "bob"
	judge(following, r, file{early.Next()}).finds(t, "b:1 bad-signature")
	stale.Signer = "ann"
	judge(following, file{r[0], r[1], stale.Next()}).finds(t, "a:3 wrong-chain-key")

	for _, name := range []string{"ann", "bob"} {
		fingerprint := testkit.Key(name).Public().Public.Hash().String()
		checkCode(t, following, samples.AgentReceipts.Start("ann").Rotate("bob", fingerprint, receipts.Hash{}.String()), receipts.CodeBadRotation)
	}
}

func TestPipelockSessionsAndKeys(t *testing.T) {
	const end = `"chain_seq":`
	checker, signer := trusting("ann", "bob"), samples.Pipelock.Start("ann")
	first := signer.Next()
	after := func(from samples.Chain, signer string, sequence int, more string) ([]byte, samples.Chain) {
		from.Signer = signer
		return from.Next(fmt.Sprint(end, from.Sequence), fmt.Sprint(end, sequence, more)), from
	}
	transition := func(from string, sequence int) string {
		return fmt.Sprintf(`,"key_transition":{"prior_signer_key":%q,"prior_chain_seq":%d,"prior_chain_hash":%q}`,
			hex.EncodeToString(standardKey(from)[32:]), sequence, signer.Previous())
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
		judge(checker, file{first, next}).finds(t, c.want)
	}
	// The old key does not sign a transition, so it vouches for no key.
	following := trusting("ann")
	following.FollowRotations = true
	handedOver, _ := after(*signer, "bob", 0, transition("ann", 0))
	judge(following, file{first, handedOver}).finds(t, "a:2 unknown-key")
	judge(checker, file{handedOver}).finds(t, "a:1 broken-link")

	const opening = `,"session_control":{"kind":"session_open"}`
	closing, closed := after(*signer, "ann", 1, `,"session_control":{"kind":"session_close"}`)
	late, _ := after(closed, "ann", 2, "")
	reopened, _ := after(closed, "ann", 2, opening)
	judge(checker, file{first, closing, late}).finds(t, "a:3 after-close")
	judge(checker, file{first, closing, reopened}).finds(t, "")
	judge(checker, file{samples.Pipelock.Start("ann").Next(`"genesis"`, `"g1:`+receipts.Hash{}.String()+`"`, end+"0", end+"0"+opening)}).finds(t, "a:1 bad-genesis")
}
