package receipts_test

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"rlog/internal/testkit"
	"rlog/internal/testkit/device"
	"rlog/receipts"
	"rlog/receipts/findings"
	"rlog/receipts/internal/checktest"
	"rlog/receipts/rawjson"
)

const consoleOrigin = "https://console.example:8443"

var (
	decidedAt = time.Date(2026, 5, 1, 12, 0, 0, 0, time.UTC)
	refund    = testkit.Must(receipts.ParseObject([]byte(`{"amount":120,"booking":"BK-7"}`)))
	leave     = receipts.Approval{
		ApproverID: "Ada", Action: refund, PolicyVersion: "v1", From: decidedAt, Until: decidedAt.Add(time.Hour),
	}
	veto = receipts.Rejection{ApproverID: "Ada", Action: refund, PolicyVersion: "v1", At: decidedAt, Reason: "too much"}
)

func actionOn(approval []byte, run string, at time.Time) []byte {
	ref, _ := receipts.DecisionRef(approval)
	performance := receipts.Performance{AgentID: "agent", RunID: run, Action: refund, Approval: ref, At: at}
	return testkit.Must(performance.Sign(testkit.Key("ann")))
}

func TestAPasskeyOfEachKindDecides(t *testing.T) {
	for algorithm, ada := range device.OfEachKind(consoleOrigin) {
		// The key goes through its stored form.
		keys := testkit.Must(receipts.ParseJWKs(testkit.Must(json.Marshal(ada.Key()))))
		checker := checktest.Pinning(keys[0], testkit.Key("ann").Public())
		approval := ada.Sign(leave)
		receipt := testkit.Must(checker.CheckOne(approval))
		checktest.Equal(t, "the shape", string(receipt.Shape), "lesson18-approval+"+algorithm)
		checktest.Equal(t, "the key's hash", receipt.KeyHash,
			sha256.Sum256(append([]byte("rlog/key/v1\n"+algorithm+"\n"), keys[0].Public.Bytes()...)))
		checktest.Judge(checker, [][]byte{approval, actionOn(approval, "1", decidedAt)}).Finds(t, "").
			Notes(t, "shown the action", true)
		checktest.Judge(checker, [][]byte{approval, actionOn(approval, "1", leave.Until)}).
			Finds(t, "a:2 approval-expired")

		rejection := ada.Sign(veto)
		checktest.Equal(t, "the shape", string(testkit.Must(checker.CheckOne(rejection)).Shape),
			"rlog-rejection+"+algorithm)
		checktest.Judge(checker, [][]byte{rejection, actionOn(rejection, "1", decidedAt)}).
			Finds(t, "a:2 approval-not-bound")

		var named receipts.PublicKey
		if err := named.UnmarshalText([]byte(keys[0].Public.String())); err != nil || named != keys[0].Public {
			t.Errorf("%s as text: %v", algorithm, err)
		}
		carried, _ := receipts.CarriedKey(approval)
		checktest.CheckCode(t, checktest.Pinning(carried), approval, "")
	}
}

func TestEachFaultOfAPasskeyHasItsOwnCode(t *testing.T) {
	type fault struct {
		change func(*device.Device)
		code   findings.Code
	}
	for algorithm, ada := range device.OfEachKind(consoleOrigin) {
		checker := checktest.Pinning(ada.Key())
		for name, f := range map[string]fault{
			"more client data": {func(d *device.Device) { d.Extra = `,"crossOrigin":false,"other":"x"` }, ""},
			"another port":     {func(d *device.Device) { d.Site.Origin = "https://console.example" }, "wrong-origin"},
			"another party":    {func(d *device.Device) { d.Site.RPID = "example" }, "wrong-origin"},
			"a frame":          {func(d *device.Device) { d.Extra = `,"crossOrigin":true` }, "wrong-origin"},
			"no verification":  {func(d *device.Device) { d.Flags = device.Present }, "user-not-verified"},
			"nobody there":     {func(d *device.Device) { d.Flags = device.Verified }, "user-not-verified"},
			"an enrolment":     {func(d *device.Device) { d.Type = "webauthn.create" }, "malformed-signature"},
			"two origins":      {func(d *device.Device) { d.Extra = `,"origin":"x"` }, "malformed-signature"},
		} {
			t.Run(algorithm+", "+name, func(t *testing.T) {
				faulty := ada
				f.change(&faulty)
				checktest.CheckCode(t, checker, faulty.Sign(leave), f.code)
			})
		}
		approval := ada.Sign(leave)
		changed := func(from, to string) []byte { return bytes.Replace(approval, []byte(from), []byte(to), 1) }
		checktest.CheckCode(t, checker, changed(`"amount":120`, `"amount":920`), findings.CodeWrongChallenge)
		checktest.CheckCode(t, checker, changed(`"Ada"`, `"Bob"`), findings.CodeWrongChallenge)
		checktest.CheckCode(t, checker, changed(`"alg":`, `"x":1,"alg":`), findings.CodeMalformedSignature)
		checktest.CheckCode(t, checker, changed(`"nonce"`, `"once"`), findings.CodeMalformed)
		checktest.CheckCode(t, checker, changed(`"sig":"`, `"sig":"AAAA`), findings.CodeBadSignature)
		checktest.CheckCode(t, checktest.Pinning(device.New(consoleOrigin).Key()), approval, findings.CodeUnknownKey)
		checktest.CheckCode(t, receipts.Checker{AdmitOwnKey: true}, approval, findings.CodeNoPinnedKey)
		checktest.CheckCode(t, checktest.Pinning(receipts.Key{Public: ada.Key().Public, Role: receipts.RoleApprover}),
			approval, findings.CodeWrongOrigin)
	}
}

func TestASignaturesTwinIsTheSameApproval(t *testing.T) {
	ada := device.New(consoleOrigin)
	checker := checktest.Pinning(ada.Key(), testkit.Key("ann").Public())
	approval := ada.Sign(leave)
	twin := device.Twin(approval)
	checktest.Equal(t, "the twin's being another text", bytes.Equal(approval, twin), false)
	checktest.Equal(t, "the twin's commitment", testkit.Must(checker.CheckOne(twin)).Commitment,
		testkit.Must(checker.CheckOne(approval)).Commitment)
	ref, _ := receipts.DecisionRef(twin)
	checktest.Equal(t, "the twin's reference", ref, sha256.Sum256(approval))

	first := actionOn(approval, "1", decidedAt)
	checktest.Judge(checker, [][]byte{twin, first}).Finds(t, "")
	checktest.Judge(checker, [][]byte{approval, first, twin, actionOn(twin, "2", decidedAt.Add(time.Second))}).
		Finds(t, "a:4 approval-replayed")
}

func TestThePinnedKeyChoosesTheAlgorithm(t *testing.T) {
	ada := device.New(consoleOrigin)
	ada.Signer = checktest.StandardKey("boss")
	checktest.CheckCode(t, checktest.Trusting("boss"), ada.Sign(leave), findings.CodeUnknownKey)
	checktest.CheckCode(t, checktest.Pinning(ada.Key()), testkit.Must(leave.Sign(testkit.Key("boss"))),
		findings.CodeUnknownKey)
	checktest.Equal(t, "the two keys' having one hash",
		ada.Key().Public.Hash() == testkit.Key("boss").Public().Public.Hash(), false)
}

func TestOnlyAnApproverRejects(t *testing.T) {
	checker := checktest.Trusting("ann", "boss")
	checktest.CheckCode(t, checker, testkit.Must(veto.Sign(testkit.Key("boss"))), "")
	checktest.CheckCode(t, checker, testkit.Must(veto.Sign(testkit.Key("ann"))), findings.CodeWrongRole)
}

func TestADevicesSignatureMayBePadded(t *testing.T) {
	ada := device.New(consoleOrigin)
	key := ada.Key()
	data, client, der := ada.Answer(receipts.Hash{1})
	padded := slices.Concat([]byte{der[0], der[1] + 1, der[2], der[3] + 1, 0}, der[4:])
	assertion := testkit.Must(key.Public.NewAssertion(data, client, padded))
	if finding := key.CheckAssertion(receipts.Hash{1}, assertion); finding != nil {
		t.Error(finding)
	}
	for size := range len(der) {
		_, err := key.Public.NewAssertion(data, client, der[:size])
		testkit.ErrorContains(t, err, "two numbers")
	}
}

func TestAPasskeyNeedsASiteAndAKnownKind(t *testing.T) {
	public := checktest.StandardKey("boss").Public().(ed25519.PublicKey)
	for origin, isGood := range map[string]bool{
		"http://localhost:8095": true, "https://a.example": true,
		"http://a.example": false, "https://127.0.0.1": false, "https://a.example/": false, "https://A.example": false,
		"": false, "https://a.example:80/x": false,
	} {
		_, err := receipts.NewPasskey(public, receipts.SiteAt(origin))
		checktest.Equal(t, "the verdict on "+origin, err == nil, isGood)
	}
	_, err := receipts.NewPasskey(public, receipts.Site{Origin: "https://nota.example", RPID: "a.example"})
	testkit.ErrorContains(t, err, "does not lie in")
	_, err = receipts.NewPasskey(testkit.Must(ecdsa.GenerateKey(elliptic.P384(), rand.Reader)).Public(),
		receipts.SiteAt(consoleOrigin))
	testkit.ErrorContains(t, err, "P-256")

	key := device.New(consoleOrigin).Key()
	elsewhere := key
	elsewhere.Site = receipts.SiteAt("https://other.example")
	_, err = receipts.NewKeyring(key, elsewhere)
	testkit.ErrorContains(t, err, "one site")

	// Without rlog's marks, a set's other keys are passed over.
	jwk := testkit.Must(receipts.ParseObject(testkit.Must(json.Marshal(key))))
	unmarked := jwk.Without("rlog_passkey").Without("rlog_role")
	set := `{"keys":[` + string(testkit.Must(unmarked.MarshalJSON())) + "," +
		string(testkit.Must(json.Marshal(testkit.Key("ann").Public()))) + "]}"
	checktest.Equal(t, "the number of keys", len(testkit.Must(receipts.ParseJWKs([]byte(set)))), 1)
	offCurve := jwk.With("y", rawjson.Quote(strings.Repeat("A", 43)))
	if _, err := receipts.ParseJWKs(testkit.Must(offCurve.MarshalJSON())); err == nil {
		t.Error("a point off the curve is taken")
	}
}

func TestAPasskeyCountersignsItsGrant(t *testing.T) {
	ada := device.New(consoleOrigin)
	terms := receipts.GrantTerms("log.example", testkit.Key("identity").Public(), ada.Key())
	value := testkit.Must(json.Marshal(ada.Assert(sha256.Sum256(terms))))
	if err := ada.Key().CheckCountersignature(terms, value); err != nil {
		t.Error(err)
	}
	other := receipts.GrantTerms("other.example", testkit.Key("identity").Public(), ada.Key())
	testkit.ErrorContains(t, ada.Key().CheckCountersignature(other, value), "signed something else")

	ring := testkit.Must(testkit.Must(receipts.NewKeyring(ada.Key())).With(testkit.Key("ann").Public()))
	checktest.CheckCode(t, receipts.Checker{Keys: ring}, ada.Sign(leave), "")
}
