package chain_test

import (
	"testing"

	"rlog/internal/testkit"
	"rlog/internal/testkit/samples"
	"rlog/receipts"
	"rlog/receipts/chain"
	"rlog/receipts/findings"
	"rlog/receipts/internal/checktest"
)

func approvalBy(signer string, edits ...string) []byte {
	return samples.Approval.Start(signer).Next(edits...)
}

func actionOn(approval []byte, edits ...string) []byte {
	return samples.Action.Start("ann").Cites(approval).Next(edits...)
}

func pairOf(approval []byte, edits ...string) file {
	return file{approval, actionOn(approval, edits...)}
}

func TestEachRefusalOfAnActionHasItsOwnCode(t *testing.T) {
	good := approvalBy("boss")
	toolCall := samples.Lesson.Chain("ann", 1)[0]
	action := actionOn(good)
	otherAction := samples.Action.Start("ann").Cites(good)
	otherAction.Sequence = 7
	const unbound = ", a:2 approval-not-bound"
	for name, c := range map[string]struct {
		file file
		want string
	}{
		"approved":              {pairOf(good), ""},
		"approved further down": {file{action, good}, ""},
		"claimed":               {pairOf(good, "executed_at", "claimed_at"), ""},
		"no signature":          {file{samples.Edit(good, `"signature"`, `"other"`), action}, "a:1 malformed" + unbound},
		"algorithm":             {pairOf(samples.Edit(good, "EdDSA", "none")), "a:1 unsupported-algorithm" + unbound},
		"cites a tool call":     {pairOf(toolCall), "a:2 wrong-receipt-type"},
		"cites an action":       {file{good, action, actionOn(action)}, "a:3 wrong-receipt-type"},
		"key id is a number":    {pairOf(samples.Edit(good, `"key_id":"boss"`, `"key_id":1`)), "a:1 malformed-signature" + unbound},
		"unknown key id":        {pairOf(approvalBy("former boss")), "a:1 unknown-key" + unbound},
		"edited":                {pairOf(samples.Edit(good, "12.5", "125")), "a:1 bad-signature" + unbound},
		"bad base64":            {file{good, samples.Edit(action, `"sig":"`, `"sig":"*`)}, "a:2 bad-signature"},
		"approved by the agent": {pairOf(approvalBy("ann")), "a:1 wrong-role" + unbound},
		"done by the approver":  {file{good, samples.Action.Start("boss").Cites(good).Next()}, "a:2 wrong-role"},
		"approval's digest":     {pairOf(approvalBy("boss", "12.5", "1.25")), "a:1 approval-digest-mismatch" + unbound},
		"another action":        {file{good, otherAction.Next()}, "a:2 approval-digest-mismatch"},
		"action's digest":       {pairOf(good, "12.5", "125"), "a:2 action-digest-mismatch"},
		"another approval":      {file{approvalBy("boss", "10:15", "10:16"), action}, "a:2 approval-not-bound"},
		"no approval":           {file{samples.Action.Start("ann").Next()}, "a:1 approval-not-bound"},
		"old policy":            {pairOf(approvalBy("boss", "refunds-v1", "refunds-v0")), "a:2 stale-policy"},
		"no expiry":             {pairOf(approvalBy("boss", samples.ExpiresAt, "")), "a:2 approval-expired"},
		"at the expiry":         {pairOf(good, samples.ExecutedAt, samples.ExpiresAt), "a:2 approval-expired"},
		"at the approval":       {pairOf(good, samples.ExecutedAt, samples.ApprovedAt), ""},
		"before the approval":   {pairOf(good, samples.ExecutedAt, "2026-05-01T09:59:59.9Z"), "a:2 action-before-approval"},
		"late only as text":     {pairOf(good, samples.ExecutedAt, "2026-05-01T12:05:00+02:00"), ""},
		"in time only as text":  {pairOf(good, samples.ExecutedAt, "2026-05-01T10:05:00-01:00"), "a:2 approval-expired"},
		"two times": {pairOf(good, `"outcome"`, `"claimed_at":"2030-01-01T00:00:00Z",`+
			`"outcome"`), "a:2 malformed"},
		"shown twice":            {file{good, action, good, action}, ""},
		"replayed":               {file{good, actionOn(good, "10:05", "10:06"), action}, "a:2 approval-replayed"},
		"replayed in a new coat": {append(pairOf(good), pairOf(samples.Edit(good, `"alg"`, `"x":1,"alg"`))...), "a:4 approval-replayed"},
	} {
		t.Run(name, func(t *testing.T) {
			boss := checktest.WithID("boss", "boss")
			chains := chain.NewChecker()
			boss.Role = receipts.RoleApprover
			chains.PolicyVersion = "refunds-v1"
			checktest.JudgeWith(chains, checktest.Pinning(boss, checktest.WithID("ann", "ann")),
				checktest.Filed(c.file)).Finds(t, c.want).Notes(t, "policy version", false)
		})
	}
}

func TestWhatAnApprovalLeavesUnchecked(t *testing.T) {
	pair := pairOf(approvalBy("boss", "refunds-v1", "refunds-v0"))
	checktest.Judge(checktest.Trusting("ann", "boss"), pair).Finds(t, "").Notes(t, "--policy-version", true)
	for _, finding := range checktest.Judge(checktest.Trusting("ann"), pair).
		Finds(t, "a:1 no-pinned-key, a:2 approval-not-bound").Findings {
		checktest.Equal(t, "the verdict with no approver's key", finding.Verdict, findings.Unproven)
	}
}

func TestAnApprovalServesOnceAcrossMembers(t *testing.T) {
	key := func(name, member string, role receipts.Role) receipts.Key {
		return receipts.Key{Public: testkit.Key(name).Public().Public, Member: member, Role: role}
	}
	boss := key("boss", "contoso", receipts.RoleApprover)
	approval := approvalBy("boss")
	foreign := samples.Action.Start("bob").Cites(approval).Next("10:05", "10:01")
	checker := checktest.Pinning(boss, key("ann", "contoso", ""), key("bob", "fabrikam", ""))
	checktest.Judge(checker, file{approval, foreign}).Finds(t, "a:2 foreign-approver")
	boss.ApprovesFor = []string{"fabrikam"}
	checker = checktest.Pinning(boss, key("ann", "contoso", ""), key("bob", "fabrikam", ""))
	checktest.Judge(checker, file{approval, foreign}).Finds(t, "")
	checktest.Judge(checker, file{foreign}, pairOf(approval)).Finds(t, "a:1 approval-replayed")
}
