package proofs_test

import (
	"fmt"
	"testing"
	"time"

	"rlog/internal/testkit"
	"rlog/internal/testkit/samples"
	"rlog/proofs"
	"rlog/receipts"
	"rlog/receipts/findings"
	"rlog/receipts/rawjson"
)

func verifyUnder(trust *proofs.Trust, sources ...proofs.Source) *proofs.Report {
	return proofs.Verifier{Trust: trust, Keys: testkit.Must(trust.Keyring())}.Verify(sources...)
}

func expect(t *testing.T, what string, report *proofs.Report, verdict findings.Verdict, codes string) {
	t.Helper()
	if report.Verdict != verdict || testkit.Codes(report.Findings) != codes {
		t.Errorf("%s: got %s %v, want %s %q", what, report.Verdict, report.Findings, verdict, codes)
	}
}

func TestTheSenderCannotPickTheCheck(t *testing.T) {
	chain := testkit.Bookings(testkit.Signer("acme"), "BK", 3)
	l := newHandLog(chain...)
	trust := handTrust()
	bare := func(texts ...[]byte) proofs.Source { return proofs.BytesSource("bare", testkit.Lines(texts...)) }
	head := proofs.BytesSource("head", []byte(l.head(3, "new", 300)))
	expect(t, "a proof", verifyUnder(trust, l.file(1)), receipts.Holds, "")
	expect(t, "a bare receipt", verifyUnder(trust, bare(chain[0])), findings.Unproven, "no-proof")
	expect(t, "a checkpoint", verifyUnder(trust, head), findings.Unproven, "no-proof")
	expect(t, "one proof too few", verifyUnder(trust, l.file(0, 1, 1), bare(chain...)), findings.Unproven, "no-proof")
	expect(t, "proofs first", verifyUnder(trust, l.file(0, 1, 2), bare(chain...)), receipts.Holds, "")
	expect(t, "proofs last", verifyUnder(trust, bare(chain...), l.file(2, 1), l.file(0)), receipts.Holds, "")
	expect(t, "a proof beside a gap", verifyUnder(trust, l.file(0, 2), bare(chain[0], chain[2])), findings.Fails,
		"broken-link sequence-gap")

	lenient := proofs.Verifier{Trust: trust, Keys: testkit.Must(trust.Keyring()), SignaturesOnly: true}
	expect(t, "signatures only", lenient.Verify(bare(chain...)), receipts.Holds, "")
	trust.Policy = handPolicy()
	expect(t, "no witness", verifyUnder(trust, l.file(1)), findings.Unproven, "no-witness")
	expect(t, "no witness, and signatures only", lenient.Verify(l.file(1)), receipts.Holds, "")
}

func TestAProofFileGetsTheChecksOfAChain(t *testing.T) {
	signer := testkit.Signer("acme")
	chain := testkit.Bookings(signer, "BK", 3)
	twin := *signer
	chain = append(chain, testkit.Sign(signer, "BK-3", ""), testkit.Sign(&twin, "BK-3", `,"price":900`))
	chain = append(chain, testkit.Bookings(testkit.Signer("acme"), "other", 3)...)
	l := newHandLog(chain...)
	expect(t, "a gap", verifyUnder(handTrust(), l.file(1, 3)), receipts.Holds, "")
	expect(t, "a fork", verifyUnder(handTrust(), l.file(2, 3, 4)), findings.Fails, "fork")
	expect(t, "a fork from a receipt left out", verifyUnder(handTrust(), l.file(3), l.file(4)), findings.Fails, "fork")
	expect(t, "neighbours that do not link", verifyUnder(handTrust(), l.file(1, 7)), findings.Unproven, "broken-link")
	expect(
		t,
		"the same with blind proofs",
		verifyUnder(handTrust(), l.blind(1, 7)...),
		findings.Unproven,
		"broken-link",
	)
	expect(t, "two chains", verifyUnder(handTrust(), l.file(1, 6, 7)), receipts.Holds, "")

	named := func(more ...string) [][]byte {
		signer := samples.AgentReceipts.Start("acme")
		return [][]byte{signer.Next(more...), signer.Next()}
	}
	l = newHandLog(named()[0], named(`"low"`, `"high"`)[1])
	expect(t, "neighbours in a named chain", verifyUnder(handTrust(), l.file(0, 1)), findings.Fails, "broken-link")
}

func TestAProofFileGetsTheChecksOfAnApproval(t *testing.T) {
	record := func(id, approval, phase string) []byte {
		members := fmt.Sprintf(`,"recorder":"rlog/call/v1","call_id":%q,"approval_ref":%q,%s`, id, approval, phase)
		return testkit.Sign(testkit.Signer("acme"), "BK", members)
	}
	call := func(id, approval string) []byte { return record(id, approval, `"phase":"intent"`) }
	result := func(id, approval, outcome string) []byte {
		return record(id, approval, `"phase":"result","outcome":"`+outcome+`"`)
	}
	approve := func(approver string, action rawjson.Object) (text []byte, ref string) {
		approval := receipts.Approval{
			ApproverID: approver,
			Action:     action,
			From:       time.Now().Add(-time.Hour),
			Until:      time.Now().Add(time.Hour),
		}
		text = testkit.Must(approval.Sign(testkit.Key(approver)))
		return text, testkit.Must(receipts.ContentHash(text)).Prefixed()
	}
	action := receipts.CallAction(testkit.Must(receipts.ParseObject(call("", ""))))
	good, goodRef := approve("boss", action)
	foreign, foreignRef := approve("rival", action)
	wrong, wrongRef := approve("boss", action.With("tool_name", rawjson.Quote("search")))
	lesson := samples.Approval.Start("boss").Next()
	l := newHandLog(good, call("a", goodRef), call("b", goodRef), foreign, call("c", foreignRef), wrong,
		call("d", wrongRef),
		lesson, samples.Action.Start("acme").Cites(lesson).Next(),
		result("a", goodRef, "ok"), result("b", goodRef, "ok"), result("b", goodRef, "not_run"))

	trust := handTrust()
	expect(t, "an approved call", verifyUnder(trust, l.file(0, 1)), receipts.Holds, "")
	expect(t, "a call without its approval", verifyUnder(trust, l.file(1)), findings.Unproven, "approval-not-bound")
	expect(t, "two calls", verifyUnder(trust, l.file(0, 1, 2, 9, 10)), findings.Fails, "approval-replayed")
	expect(t, "two calls, of which one never ran", verifyUnder(trust, l.file(0, 1, 2, 9, 11)), receipts.Holds, "")
	expect(t, "another call's approval", verifyUnder(trust, l.file(5, 6)), findings.Fails, "approval-digest-mismatch")
	expect(t, "the same with blind proofs", verifyUnder(trust, l.blind(5, 6)...), findings.Fails,
		"approval-digest-mismatch")
	expect(
		t,
		"a result without its intent",
		verifyUnder(trust, l.file(0, 2, 9)),
		findings.Unproven,
		"approval-not-bound",
	)
	expect(t, "an approved action", verifyUnder(trust, l.file(7, 8)), receipts.Holds, "")
	expect(t, "an action without its approval", verifyUnder(trust, l.file(8)), findings.Unproven, "approval-not-bound")
	expect(t, "another member's approver", verifyUnder(trust, l.file(3, 4)), findings.Fails, "foreign-approver")
	testkit.NoError(t, trust.Delegate(proofs.Delegation{Member: "rival", Approver: "acme"}))
	expect(t, "a delegation the other way", verifyUnder(trust, l.file(3, 4)), findings.Fails, "foreign-approver")
	testkit.NoError(t, trust.Delegate(proofs.Delegation{Member: "acme", Approver: "rival"}))
	expect(t, "a delegation", verifyUnder(trust, l.file(3, 4)), receipts.Holds, "")
}
