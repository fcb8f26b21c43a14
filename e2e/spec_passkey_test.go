package e2e

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"rlog/internal/testkit"
	"rlog/internal/testkit/device"
	"rlog/internal/testkit/memlog"
	"rlog/proofs"
	"rlog/receipts"
	"rlog/receipts/findings"
	"rlog/receipts/shapes"
)

const consoleOrigin = "https://console.example"

func adasApproval() receipts.Approval {
	return receipts.Approval{
		ApproverID: "Ada", Action: testkit.Must(receipts.ParseObject([]byte(`{"amount":120}`))), PolicyVersion: "v1",
		From: time.Now(), Until: time.Now().Add(time.Hour),
	}
}

func TestAVerifierFromTheSpecificationJudgesPasskeys(t *testing.T) {
	w := newWorld(t)
	w.initLog("log", w.witnesses(1)...)
	w.member("log", "contoso")
	approval := adasApproval()
	rejection := approval.Rejection("too much")
	devices := device.OfEachKind(consoleOrigin)
	es256 := devices["webauthn-es256"]
	decisions := [][]byte{device.Twin(es256.Sign(approval)), testkit.Must(rejection.Sign(testkit.Key("boss")))}
	keys := receipts.KeySet{Keys: []receipts.Key{testkit.Key("boss").Public()}}
	for _, ada := range devices {
		keys.Keys = append(keys.Keys, ada.Key())
		decisions = append(decisions, ada.Sign(approval), ada.Sign(rejection))
	}
	add := []string{"key", "add", "--log", "log", "--member", "contoso", "--role", "approver"}
	w.rlog(2, append(add, es256.Key().Public.String())...).says("needs the site")
	w.rlog(0, append(add, w.write("keys.json", testkit.Must(json.Marshal(keys))))...)
	w.rlog(0, "add", "--log", "log", "--keep", w.write("r.jsonl", testkit.Lines(decisions...)))
	w.rlog(0, "key", "retire", "--log", "log", "--member", "contoso", es256.Key().Public.String())
	w.rlog(0, "prove", "--log", "log", "--out", "all", "r.jsonl")
	w.rlog(0, "trust", "--log", "log", "--out", "trust.json")
	w.agree("trust.json", receipts.Holds, "all")
	w.agree("trust.json", findings.Fails, w.edited("all", `"Ada"`, `"Bob"`),
		w.edited("all", `("sig": "[^"]{20})([^"]{8})([^"]{8})`, "$1$3$2"), w.edited("all", `"alg"`, `"x": 1, $0`))
	w.agree(w.edited("trust.json", consoleOrigin, "$0:8443"), findings.Fails, "all")
	w.agree(w.edited("trust.json", `"rp_id": "console\.`, `"rp_id": "`), findings.Fails, "all")

	w.rlog(0, "audit", "--log", "log", "--trust", "trust.json", "r.jsonl").prints("8 logged, 8 shown")
	otherTwin := bytes.Replace(w.read("r.jsonl"), decisions[0], device.Twin(decisions[0]), 1)
	w.rlog(0, "audit", "--log", "log", "--trust", "trust.json", w.write("twin.jsonl", otherTwin))
	careless := devices["webauthn-ed25519"]
	careless.Flags = device.Present
	w.rlog(1, "add", "--log", "log", w.write("careless.json", careless.Sign(approval))).prints("user-not-verified")
}

func TestAVerifierFromTheSpecificationFollowsAPasskeysGrant(t *testing.T) {
	w := newWorld(t)
	w.initLog("log", w.witnesses(1)...)
	w.member("log", "contoso")
	add := []string{"key", "add", "--log", "log", "--member", "contoso"}
	w.rlog(0, append(add, "--role", "identity", publicKey("identity"))...)
	w.rlog(0, "trust", "--log", "log", "--out", "trust.json")

	ada := device.New(consoleOrigin)
	identity := testkit.Key("identity").Public()
	identity.Member = "contoso"
	consent := ada.Assert(sha256.Sum256(receipts.GrantTerms("log.example", identity, ada.Key())))
	request := proofs.GrantRequest{Key: ada.Key(), Countersignature: testkit.Must(json.Marshal(consent))}
	w.rlog(0, append(add, "--role", "approver", "--identity", w.write("identity.key", testkit.Key("identity").JWK()),
		w.write("passkey.json", testkit.Must(request.File())))...)
	w.rlog(0, "add", "--log", "log", w.write("approval.json", ada.Sign(adasApproval())))
	w.rlog(0, "prove", "--log", "log", "--out", "proof", "approval.json")
	w.agree("trust.json", receipts.Holds, "proof")
	w.rlog(0, "audit", "--log", "log", "--trust", "trust.json", "approval.json")
}

// No honest log takes a grant without consent, so these are in a tree that the test signs. With no witness,
// a good proof is unproven.
func TestAVerifierFromTheSpecificationRefusesAGrantThatThePasskeyDidNotAccept(t *testing.T) {
	w := newWorld(t)
	log := memlog.New("log.example")
	identity := testkit.Key("identity").Public()
	identity.Member = "contoso"
	identity.Role = receipts.RoleIdentity
	trust := proofs.Trust{
		Policy:  testkit.Must(proofs.ParsePolicy(fmt.Appendf(nil, "log %s\nquorum none\n", log.VKey))),
		Members: map[string][]receipts.Key{"contoso": {identity}},
	}
	w.write("trust.json", testkit.Must(trust.File()))

	proofWith := func(name string, ada, consenting device.Device, origin string) string {
		consent := consenting.Assert(sha256.Sum256(receipts.GrantTerms(origin, identity, ada.Key())))
		request := proofs.GrantRequest{Key: ada.Key(), Countersignature: testkit.Must(json.Marshal(consent))}
		grant := testkit.Must(testkit.Key("identity").Declare(testkit.Must(json.Marshal(proofs.IdentityEntry{
			Type: shapes.IdentityType, Member: "contoso", Origin: log.Origin,
			Time: time.Now().UTC().Truncate(time.Second), KeyChange: request.Grant(),
		}))))
		checker := receipts.Checker{Keys: testkit.Must(receipts.NewKeyring(identity, ada.Key()))}
		return w.write(name, proofOfTwo(log, checker, grant, ada.Sign(adasApproval())))
	}
	var good, bad []string
	for kind, ada := range device.OfEachKind(consoleOrigin) {
		good = append(good, proofWith(kind, ada, ada, log.Origin))
		bad = append(bad, proofWith(kind+".other-log", ada, ada, "other.example"))
	}
	ada := device.New(consoleOrigin)
	elsewhere := ada
	elsewhere.Site.Origin += ":8443"
	careless := ada
	careless.Flags = device.Present
	bad = append(bad, proofWith("other-key", ada, device.New(consoleOrigin), log.Origin),
		proofWith("other-site", ada, elsewhere, log.Origin), proofWith("unverified", ada, careless, log.Origin))
	w.agree("trust.json", findings.Unproven, good...)
	w.agree("trust.json", findings.Fails, bad...)
}

// proofOfTwo returns the proof file of a tree that holds just two receipts.
func proofOfTwo(log *memlog.Log, checker receipts.Checker, first, second []byte) []byte {
	left := proofs.NewLeaf(testkit.Must(checker.CheckOne(first))).Hash()
	right := proofs.NewLeaf(testkit.Must(checker.CheckOne(second))).Hash()
	note := log.Sign(proofs.Tree{Size: 2, Root: sha256.Sum256(slices.Concat([]byte{1}, left[:], right[:]))}, "").Note
	return testkit.Must(proofs.MarshalFile([]proofs.FileEntry{
		{Receipt: first, Proof: &proofs.Inclusion{Index: 0, Path: []proofs.Hash{right}, Checkpoint: []byte(note)}},
		{Receipt: second, Proof: &proofs.Inclusion{Index: 1, Path: []proofs.Hash{left}, Checkpoint: []byte(note)}},
	}))
}
