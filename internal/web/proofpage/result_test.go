package proofpage_test

import (
	"regexp"
	"strings"
	"testing"

	"rlog/internal/testkit"
	"rlog/internal/testkit/memlog"
	"rlog/internal/testkit/samples"
	"rlog/internal/web/proofpage"
	"rlog/proofs"
	"rlog/receipts"
	"rlog/receipts/findings"
)

// shown returns the HTML for receipts that must hold, under the keys of acme and its approver.
func shown(t *testing.T, chain ...[]byte) string {
	t.Helper()
	agent := testkit.Key("acme").Public()
	approver := testkit.Key("boss").Public()
	agent.Member = "acme"
	approver.Member = "acme"
	approver.Role = receipts.RoleApprover
	verifier := proofs.Verifier{Keys: testkit.Must(receipts.NewKeyring(agent, approver))}
	report := verifier.Verify(proofs.BytesSource("file", testkit.Lines(chain...)))
	if report.Verdict != receipts.Holds {
		t.Fatal(report.Findings)
	}
	return string(testkit.Must(proofpage.Explain(report, verifier, "")).HTML())
}

func TestEveryFormatIsExplained(t *testing.T) {
	for _, format := range samples.All {
		html := shown(t, format.Chain("acme", 2)...)
		if strings.Count(html, `class="evidence"`) != 2 || !strings.Contains(html, "not shown to be logged") {
			t.Errorf("%s: %s", format.Shape, html)
		}
		if strings.Contains(html, "An action") {
			t.Errorf("%s: the action is not named: %s", format.Shape, html)
		}
	}
}

func TestUnsignedMembersAreNotShown(t *testing.T) {
	for _, format := range []samples.Format{samples.AGT, samples.Nobulex, samples.Agora} {
		receipt := samples.Edit(format.Chain("acme", 1)[0], "{", `{"remark":"refund promised",`)
		if html := shown(t, receipt); strings.Contains(html, "refund promised") {
			t.Errorf("%s: %s", format.Shape, html)
		}
	}
}

func TestNumbersAreShownAsTheyWereSigned(t *testing.T) {
	receipt := testkit.Sign(testkit.Signer("acme"), "BK", `,"refund":5,"parts":[70]`)
	html := shown(t, samples.Edit(samples.Edit(receipt, `"refund":5`, `"refund":5000.00e-3`), `[70]`, `[0.7e2]`))
	if !strings.Contains(html, "<bdi>5</bdi>") || !strings.Contains(html, "<li><bdi>70</bdi></li>") {
		t.Error(html)
	}
}

// The receipts after a rotation get no card, and the repeated proof must not be counted in their place.
func TestARepeatedProofCoversNoOtherReceipt(t *testing.T) {
	log := memlog.New("log.example")
	chain := samples.AgentReceipts.Start("acme")
	rotation := chain.Rotate("successor")
	trust := &proofs.Trust{
		Policy:  testkit.Must(proofs.DefaultPolicy(log.VKey, nil)),
		Members: map[string][]receipts.Key{"acme": {testkit.Key("acme").Public()}},
	}
	verifier := proofs.Verifier{Trust: trust, Keys: testkit.Must(trust.Keyring())}
	leaf := proofs.NewLeaf(testkit.Must(receipts.Checker{Keys: verifier.Keys}.CheckOne(rotation)))
	head := log.Sign(proofs.Tree{Size: 1, Root: leaf.Hash()}, "")
	proof := proofs.BytesSource("proof",
		testkit.Must(proofs.Inclusion{Checkpoint: []byte(head.Note)}.Blind(leaf).MarshalText()))
	for want, text := range map[string][]byte{"Signed and logged, but not witnessed": rotation, "Signed, but not shown to be logged": testkit.Lines(rotation, chain.Next())} {
		report := verifier.Verify(proof, proof, proofs.BytesSource("receipts", text))
		if result := testkit.Must(proofpage.Explain(report, verifier, "")); result.Headline != want {
			t.Errorf("got %q, want %q: %v", result.Headline, want, report.Findings)
		}
	}
}

func TestAnActionNamesItsOwnApprover(t *testing.T) {
	approvals := samples.Approval.Start("boss")
	cited := approvals.Next(`"approver_id":"boss"`, `"approver_id":"alice"`)
	other := approvals.Next(`"approver_id":"boss"`, `"approver_id":"bob"`)
	html := shown(t, other, cited, samples.Action.Start("acme").Cites(cited).Next())
	if !strings.Contains(html, `Approved by <span class="value"><bdi>bob`) ||
		!regexp.MustCompile(`(?s)<article class="card call done">.*?Approved by <span class="value"><bdi>alice`).
			MatchString(html) {
		t.Error(html)
	}
}

func TestThePageDoesNotGrowWithTheFile(t *testing.T) {
	html := shown(t, testkit.Bookings(testkit.Signer("acme"), "BK", 1200)...)
	if !strings.Contains(html, "only the first 50 calls. All 1,200 receipts") {
		t.Errorf("%.2000s", html)
	}
	signer := testkit.Signer("acme")
	var large [][]byte
	for range 8 {
		large = append(large, testkit.Sign(signer, "BK", `,"note":"`+strings.Repeat("x", 900_000)+`"`))
	}
	if html := shown(t, large...); !strings.Contains(html, "only the first 3 calls. All 8 receipts") {
		t.Errorf("the page has %d bytes", len(html))
	}
}

func TestEachFaultOfAnApprovalHasItsOwnSentence(t *testing.T) {
	sentences := map[string]findings.Code{}
	for _, code := range []findings.Code{
		findings.CodeApprovalExpired, findings.CodeApprovalReplayed, findings.CodeActionDigest,
		findings.CodeApprovalDigest, findings.CodeBeforeApproval, findings.CodeStalePolicy, "unheard-of",
	} {
		report := new(proofs.Report)
		report.Add(findings.Failf(code, "a message"))
		sentence := testkit.Must(proofpage.Explain(report, proofs.Verifier{}, "")).Summary().Problems[0].Text
		if other, taken := sentences[sentence]; taken {
			t.Errorf("%s and %s are both %q", code, other, sentence)
		}
		sentences[sentence] = code
	}
}
