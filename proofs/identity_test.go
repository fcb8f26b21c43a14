package proofs_test

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/transparency-dev/merkle/rfc6962"
	"github.com/transparency-dev/merkle/testonly"

	"rlog/internal/testkit"
	"rlog/internal/testkit/samples"
	"rlog/proofs"
	"rlog/receipts"
	"rlog/receipts/findings"
)

func identityOf(member, key, origin string) proofs.Identity {
	public := testkit.Key(key).Public()
	public.Role = receipts.RoleIdentity
	public.Member = member
	return proofs.Identity{Key: public, Origin: origin}
}

func acmeIdentity() proofs.Identity { return identityOf("acme", "root", "log.example") }

func identityTrust() *proofs.Trust {
	return &proofs.Trust{Policy: handPolicy("new"), Members: map[string][]receipts.Key{"acme": {acmeIdentity().Key}}}
}

func consent(id proofs.Identity, key string, role receipts.Role) proofs.KeyChange {
	return testkit.Must(id.Request(testkit.Key(key), role)).Grant()
}

func signedBy(id proofs.Identity, key string, change proofs.KeyChange) []byte {
	return testkit.Must(id.Sign(testkit.Key(key), change, time.Unix(250, 0)))
}

func acmeGrant(key string) []byte {
	return signedBy(acmeIdentity(), "root", consent(acmeIdentity(), key, receipts.RoleAgent))
}

// carriedLog is a handLog of entries under the keys that they carry.
func carriedLog(texts ...[]byte) handLog {
	l := handLog{testonly.New(rfc6962.DefaultHasher), texts}
	for _, text := range texts {
		leaf := proofs.NewLeaf(underCarriedKey(text))
		l.tree.AppendData(leaf[:])
	}
	return l
}

func underCarriedKey(text []byte) *receipts.Receipt {
	key, _ := receipts.CarriedKey(text)
	return testkit.Must(receipts.Checker{Keys: testkit.Must(receipts.NewKeyring(key))}.CheckOne(text))
}

func verifierOf(trust *proofs.Trust) proofs.Verifier {
	return proofs.Verifier{Trust: trust, Keys: testkit.Must(trust.Keyring())}
}

func expectReport(t *testing.T, name string, report *proofs.Report, want string) {
	t.Helper()
	if got := strings.TrimSpace(fmt.Sprint(report.Verdict, " ", testkit.Codes(report.Findings))); got != want {
		t.Errorf("%s: got %q, want %q: %v", name, got, want, report.Findings)
	}
}

// resigned signs an entry again after an edit, as a member that does not use Sign could.
func resigned(key string, text []byte, old, edited string) []byte {
	body := testkit.Must(underCarriedKey(text).Signed.MarshalJSON())
	if !bytes.Contains(body, []byte(old)) {
		panic("there is no " + old)
	}
	return testkit.Must(testkit.Key(key).Declare(bytes.Replace(body, []byte(old), []byte(edited), 1)))
}

func TestAGrantNeedsTheKeysConsentToItsVeryTerms(t *testing.T) {
	id := acmeIdentity()
	asApprover := consent(id, "agent", receipts.RoleAgent)
	asApprover.Key.Role = receipts.RoleApprover
	forVictim := consent(id, "agent", receipts.RoleAgent)
	forVictim.Key.Public = testkit.Key("victim").Public().Public
	for name, change := range map[string]proofs.KeyChange{
		"another member":       consent(identityOf("rival", "root", "log.example"), "agent", receipts.RoleAgent),
		"another log":          consent(identityOf("acme", "root", "other.example"), "agent", receipts.RoleAgent),
		"another identity key": consent(identityOf("acme", "thief", "log.example"), "agent", receipts.RoleAgent),
		"another role":         asApprover,
		"another key":          forVictim,
		"an identity key":      consent(id, "second", receipts.RoleIdentity),
		"the key itself":       consent(id, "root", receipts.RoleAgent),
	} {
		_, err := id.Sign(testkit.Key("root"), change, time.Now())
		if err == nil || findings.From(err).Code != proofs.CodeBadGrant {
			t.Errorf("a grant with the consent of %s gives %v", name, err)
		}
	}
	for edit, want := range map[[2]string]findings.Code{
		{`"member":"acme"`, `"member":"rival"`}:                                 proofs.CodeBadGrant,
		{`"kty"`, `"rlog_grants":[{"origin":"other.example","index":0}],"kty"`}: proofs.CodeBadGrant,
		{`"act":"grant"`, `"act":"end"`}:                                        findings.CodeMalformed,
		{`"act":"grant"`, `"act":"grant","until":"never"`}:                      findings.CodeMalformed,
		{`"sequence":0`, `"sequence":1`}:                                        findings.CodeBadGenesis,
		{`"rlog.identity.v1"`, `"rlog.statement.v1"`}:                           findings.CodeWrongRole,
	} {
		_, err := id.Open(resigned("root", acmeGrant("agent"), edit[0], edit[1]))
		if err == nil || findings.From(err).Code != want {
			t.Errorf("with %s: got %v, want %s", edit[1], err, want)
		}
	}
	if _, err := id.Open(testkit.Sign(testkit.Signer("root"), "BK-1", "")); err == nil {
		t.Error("an identity key has signed a call")
	}
}

func TestAChainAddsUpToKeysAndTakesOnlyItsNextEntry(t *testing.T) {
	id := acmeIdentity()
	var entries []*proofs.IdentityEntry
	states := []proofs.Identity{id}
	for i, change := range []proofs.KeyChange{
		consent(id, "agent", receipts.RoleAgent),
		consent(id, "boss", receipts.RoleApprover),
		proofs.EndKey(testkit.Key("agent").Public(), time.Unix(100, 0)),
		proofs.EndKey(testkit.Key("stranger").Public(), time.Time{}),
		{Act: proofs.ActAffirm, Public: true},
	} {
		entries = append(entries, testkit.Must(id.Open(signedBy(id, "root", change))))
		id = testkit.Must(id.After(entries[i], uint64(10+i), time.Unix(200, 0)))
		states = append(states, id)
	}
	end := receipts.KeyEnd{Origin: "log.example", Index: 12, Compromised: time.Unix(100, 0)}
	agent := id.Keys[0]
	if len(id.Keys) != 2 || agent.Grants[0].Index != 10 || !agent.Ends[0].Equal(end) || !agent.Ends[0].ByMember {
		t.Errorf("the keys are %+v", id.Keys)
	}
	if !id.Public || id.Affirmed.Unix() != 200 {
		t.Errorf("a word that is signed 250 and witnessed at 200 has the date %d", id.Affirmed.Unix())
	}
	if len(states[2].Keys[0].Ends) > 0 {
		t.Error("an end has changed an earlier state")
	}
	for i, state := range states {
		for j, entry := range entries {
			if _, err := state.After(entry, 99, time.Time{}); (err == nil) != (i == j) {
				t.Errorf("entry %d after %d others: %v", j, i, err)
			}
		}
	}
	_, err := states[1].After(entries[1], 10, time.Time{})
	testkit.ErrorContains(t, err, "before the entry that it follows")
	_, err = id.Sign(testkit.Key("root"), consent(id, "agent", receipts.RoleAgent), time.Now())
	testkit.ErrorContains(t, err, "has ended")
	_, err = id.Sign(testkit.Key("root"), consent(id, "boss", receipts.RoleAgent), time.Now())
	testkit.ErrorContains(t, err, "one role")

	stolen := acmeIdentity()
	stolen.Key.Ends = []receipts.KeyEnd{{Origin: "log.example", Index: 50, Compromised: time.Unix(150, 0)}}
	if after := testkit.Must(stolen.After(entries[0], 10, time.Unix(200, 0))); len(after.Keys) > 0 {
		t.Error("a stolen identity key has granted a key")
	}
}

func TestAProofHoldsByTheGrantThatItCarries(t *testing.T) {
	thief := identityOf("acme", "thief", "log.example")
	elsewhere := identityOf("acme", "root", "other.example")
	calls := testkit.Bookings(testkit.Signer("agent"), "BK", 2)
	l := carriedLog(calls[0], acmeGrant("agent"), calls[1],
		signedBy(thief, "thief", consent(thief, "agent", receipts.RoleAgent)),
		signedBy(elsewhere, "root", consent(elsewhere, "agent", receipts.RoleAgent)))
	verify := func(trust *proofs.Trust, indexes ...uint64) *proofs.Report {
		return verifierOf(trust).Verify(l.file(indexes...))
	}
	report := verify(identityTrust(), 2, 1)
	expectReport(t, "with its grant", report, "holds")
	if report.Receipts != 1 || len(report.Proven) != 1 || !report.Proven[0].Receipt.Granted {
		t.Errorf("the grant is shown as a receipt, or the receipt not as granted: %+v", report)
	}
	expectReport(t, "without it", verify(identityTrust(), 2), "fails unknown-key")
	expectReport(t, "before it", verify(identityTrust(), 1, 0), "fails not-granted")
	expectReport(t, "by a stranger", verify(identityTrust(), 2, 3), "fails unknown-key")
	expectReport(t, "for another log", verify(identityTrust(), 2, 4), "fails unknown-key bad-grant")
	expectReport(t, "alone", verify(identityTrust(), 1), "unproven no-proof")

	pinned := func(member string, edit func(*receipts.Key)) *proofs.Trust {
		key := testkit.Key("agent").Public()
		edit(&key)
		trust := identityTrust()
		trust.Members[member] = append(trust.Members[member], key)
		return trust
	}
	asItIs := func(*receipts.Key) {}
	expectReport(t, "of a key pinned for itself", verify(pinned("acme", asItIs), 0, 1), "holds")
	expectReport(t, "of a rival's key", verify(pinned("rival", asItIs), 2, 1), "fails bad-grant")
	ended := pinned("acme", func(key *receipts.Key) { key.Ends = []receipts.KeyEnd{{Origin: "log.example", Index: 2}} })
	expectReport(t, "of a key that has ended", verify(ended, 2, 1), "fails key-ended")
	admin := identityTrust()
	admin.AdminKeys = map[string]receipts.PublicKey{"log.example": testkit.Key("agent").Public().Public}
	expectReport(t, "of the log's key", verify(admin, 2, 1), "fails unknown-key bad-grant")

	withGrantProof := func(proof proofs.Inclusion) *proofs.Report {
		entries := []proofs.FileEntry{
			{Receipt: calls[1], Proof: new(l.proof(2, 5, "new", 300))}, {Receipt: l.texts[1], Proof: &proof},
		}
		return verifierOf(identityTrust()).Verify(proofs.BytesSource("p", testkit.Must(proofs.MarshalFile(entries))))
	}
	expectReport(t, "that is not logged", withGrantProof(l.proof(0, 5, "new", 300)), "fails unknown-key not-included")
	report = withGrantProof(l.proof(1, 5, "nobody", 300))
	expectReport(t, "that is not witnessed", report, "unproven not-witnessed")
	if len(report.Proven) > 0 {
		t.Error("a receipt is shown as proven, and its grant is not")
	}
}

func TestABackdatedRevocationDisownsAndDoesNotRefute(t *testing.T) {
	end := receipts.KeyEnd{
		Origin: "a", Index: 10, Compromised: time.Unix(100, 0), ByMember: true, Witnessed: time.Unix(200, 0),
	}
	key := &receipts.Key{Member: "acme", Ends: []receipts.KeyEnd{end}}
	for _, c := range []struct {
		origin string
		index  uint64
		date   int64
		want   string
	}{
		{"a", 5, 99, ""},
		{"a", 5, 100, "unproven disowned"},
		{"a", 10, 150, "fails key-ended"},
		{"b", 50, 150, "unproven disowned"},
		{"b", 5, 201, "fails key-ended"},
	} {
		got := ""
		finding := proofs.CheckKeyEnd(key, c.origin, c.index, time.Unix(c.date, 0), time.Unix(c.date, 0))
		if finding != nil {
			got = fmt.Sprint(finding.Verdict, " ", finding.Code)
		}
		if got != c.want || (strings.HasSuffix(got, "disowned") && !strings.Contains(finding.Message, "acme")) {
			t.Errorf("%+v: got %v", c, finding)
		}
	}
}

func TestTheTrustsDateIsTheEarliestOfAMembersLogs(t *testing.T) {
	trust := identityTrust()
	if !trust.EndsAsOf("acme").AsOf.IsZero() {
		t.Error("a trust with no date has one")
	}
	before := testkit.Must(trust.Fingerprint())
	trust.EndsKnown = map[string]map[string]proofs.EndsKnown{"acme": {
		"log.example":   {AsOf: time.Unix(500, 0), Basis: proofs.BasisScan},
		"other.example": {AsOf: time.Unix(400, 0), Basis: proofs.BasisIdentity},
	}}
	trust = testkit.Must(proofs.ReadTrustFile(bytes.NewReader(testkit.Must(trust.File()))))
	if testkit.Must(trust.Fingerprint()) != before {
		t.Error("two people who fetch the same keys get different fingerprints")
	}
	report := verifierOf(
		trust,
	).Verify(carriedLog(acmeGrant("agent"), testkit.Sign(testkit.Signer("agent"), "1", "")).file(0, 1))
	says := func(line string) bool {
		return strings.Contains(line, "1970-01-01T00:06:40Z, on its identity key's word")
	}
	if !slices.ContainsFunc(report.NotChecked, says) || report.EndsKnown[0].AsOf.Unix() != 400 {
		t.Errorf("the date is not repeated: %v", report.NotChecked)
	}
	trust.Members["acme"] = append(trust.Members["acme"], identityOf("acme", "thief", "").Key)
	_, err := proofs.ReadTrustFile(bytes.NewReader(testkit.Must(trust.File())))
	testkit.ErrorContains(t, err, "a member has one")
}

func TestWhatCanCarryNoGrantIsUnprovenAndNotForged(t *testing.T) {
	receipt := testkit.Sign(testkit.Signer("agent"), "BK-1", "")
	l := carriedLog(acmeGrant("agent"), receipt)
	leaf := proofs.NewLeaf(underCarriedKey(receipt))
	blind := proofs.BytesSource("blind", testkit.Must(l.proof(1, 2, "new", 300).Blind(leaf).MarshalText()))
	disclosure := proofs.BytesSource("disclosure", fmt.Appendf(nil, `{"receipt":%s,"disclosure":{}}`, receipt))
	verifier := verifierOf(identityTrust())
	verifier.SignaturesOnly = true
	expectReport(t, "a blind proof", verifier.Verify(blind, proofs.BytesSource("r", receipt)), "unproven no-grant")
	expectReport(t, "a disclosure", verifier.Verify(disclosure), "unproven no-grant")
	before := testkit.Sign(testkit.Signer("former"), "BK-0", "")
	rotated := testkit.Signer("agent")
	testkit.Must(rotated.TakeOver(before))
	withFormer := identityTrust()
	withFormer.Members["acme"] = append(withFormer.Members["acme"], testkit.Key("former").Public())
	chain := proofs.BytesSource("chain", testkit.Lines(before, testkit.Sign(rotated, "BK-1", "")))
	expectReport(t, "a chain across a rotation", verifierOf(withFormer).Verify(chain), "unproven no-grant no-proof")
	withApprover := identityTrust()
	former := testkit.Key("former").Public()
	former.Role = receipts.RoleApprover
	withApprover.Members["acme"] = append(withApprover.Members["acme"], former)
	approval := proofs.BytesSource("approval", samples.CarryingKey(samples.Approval.Start("boss").Next(), "boss"))
	expectReport(t, "an approval", verifierOf(withApprover).Verify(approval), "unproven no-grant no-proof")
	// Only the action that cites such an approval shares its doubt.
	withAgent := identityTrust()
	withAgent.Members["acme"] = append(withAgent.Members["acme"], testkit.Key("ann").Public())
	ungranted := samples.CarryingKey(samples.Approval.Start("boss").Next(), "boss")
	for cited, want := range map[string]findings.Verdict{string(ungranted): findings.Unproven, "{}": findings.Fails} {
		action := samples.Action.Start("ann").Cites([]byte(cited)).Next()
		report := verifierOf(withAgent).Verify(proofs.BytesSource("pair", testkit.Lines(ungranted, action)))
		if report.Verdict != want {
			t.Errorf("an action that cites %s: %v", cited, report.Findings)
		}
	}
	edited := proofs.BytesSource("r", bytes.Replace(receipt, []byte("BK-1"), []byte("BK-2"), 1))
	if report := verifier.Verify(blind, edited); report.Verdict != findings.Fails {
		t.Errorf("an edited receipt: %v", report.Findings)
	}
	if report := verifierOf(handTrust()).Verify(proofs.BytesSource("r", receipt)); report.Verdict != findings.Fails {
		t.Errorf("with no identity key to have granted it: %v", report.Findings)
	}
}
