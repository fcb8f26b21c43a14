package audit_test

import (
	"bytes"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"rlog/api"
	"rlog/audit"
	"rlog/client"
	"rlog/internal/testkit"
	"rlog/internal/testkit/recorded"
	"rlog/internal/testkit/rig"
	"rlog/proofs"
	"rlog/receipts"
	"rlog/receipts/rawjson"
	"rlog/recorder"
	"rlog/recorder/toolpolicy"
	"rlog/recorder/vault"
)

// The records of history, by position.
const (
	denied = iota
	held
	approvedIntent
	approvedResult
	openIntent
)

func TestFalseAccountsAreFound(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	options := recorded.WithPolicy(dir)
	r := recorded.Open(t, options)
	refund := recorder.Request{Tool: "refund", Args: []byte(`{"amount":500}`)}
	testkit.ErrorContains(t, r.Start(recorder.Request{Tool: "wipe"}).Admitted(), "denied")
	testkit.ErrorContains(t, r.Start(refund).Admitted(), "held")
	recorded.Approve(dir, testkit.Must(recorder.HeldIDs(dir))[0])
	r.Start(refund).Record(recorder.OutcomeOK, []byte("1"))
	testkit.NoError(t, r.Start(recorder.Request{Tool: "read"}).Admitted())
	history := recorded.Expect(t, dir, "wipe:deny refund:hold refund:intent refund:ok read:intent")
	approvals := testkit.ReadFile(t, filepath.Join(dir, recorder.ApprovalsFile))
	openValues := func() (*vault.Store, error) {
		store := new(vault.Store)
		return store, store.Add(vault.Beside(filepath.Join(dir, recorder.ChainFile)))
	}
	approver := testkit.Key(recorded.Approver).Public()
	approver.Role = receipts.RoleApprover
	keys := []receipts.Key{testkit.Key(recorded.Agent).Public(), approver}
	witness := rig.NewWitness(t, "w.example")
	logs := 0

	changed := func(i int, members ...string) []recorder.Record {
		record := history[i]
		for ; len(members) > 0; members = members[2:] {
			record.Object = record.With(members[0], rawjson.Quote(members[1]))
		}
		return []recorder.Record{record}
	}
	settled := history[:openIntent]
	for name, c := range map[string]struct {
		records   []recorder.Record
		approvals []byte
		want      string
	}{
		"honest":            {history, approvals, "outcome-unknown/holds proved"},
		"in another order":  {slices.Concat(changed(approvedResult), changed(approvedIntent)), approvals, "proved"},
		"approval withheld": {settled, nil, "ran-unallowed/unproven"},
		"intent withheld":   {changed(approvedResult), approvals, "ran-unallowed/unproven"},
		"approval reused":   {slices.Concat(settled, changed(approvedIntent, "call_id", "2"), changed(approvedResult, "call_id", "2")), approvals, "ran-unallowed/fails"},
		"approval used after a call that did not run": {
			slices.Concat(
				changed(approvedIntent, "call_id", "2"), changed(approvedResult, "call_id", "2", "outcome", "not_run"),
				settled),
			approvals, "proved",
		},
		"approval reused after a call that also ran": {
			slices.Concat(
				changed(approvedIntent), changed(approvedResult, "outcome", "not_run"), changed(approvedResult),
				changed(approvedIntent, "call_id", "2"), changed(approvedResult, "call_id", "2")),
			approvals, "ran-unallowed/fails",
		},
		"approval expired": {
			slices.Concat(changed(approvedIntent, "timestamp", "2999-01-01T00:00:00Z"), changed(approvedResult)),
			approvals, "future-dated/fails ran-unallowed/fails",
		},
		"no approval":       {changed(held, "phase", "result", "outcome", "ok"), nil, "ran-unallowed/fails"},
		"ran though denied": {changed(denied, "phase", "result", "outcome", "ok"), nil, "ran-unallowed/fails"},
		"claims allow":      {changed(denied, "phase", "result", "outcome", "ok", "decision", "allow"), nil, "decision-differs/fails"},
		"rides on an intent": {
			slices.Concat(changed(openIntent), changed(denied, "phase", "result", "outcome", "ok", "decision", "allow",
				"call_id", history[openIntent].CallID())),
			nil, "call-differs/fails outcome-unknown/holds decision-differs/fails",
		},
		"values withheld": {changed(denied, "committed_fields_root", strings.Repeat("0", 64)), nil, "values-not-kept/unproven"},
		"no calls":        {nil, approvals, "no-calls-decided/unproven"},
	} {
		signer := testkit.Signer(recorded.Agent)
		text := slices.Clone(c.approvals)
		for _, record := range c.records {
			text = append(text, testkit.Lines(testkit.Must(signer.Sign(record.Without("sequence").
				Without("previous_receipt_hash"))))...)
		}
		logs++
		log := rig.NewLog(t, fmt.Sprintf("log%d.example", logs), witness)
		log.Token(api.NewMember{Name: "acme"})
		testkit.Must(log.Owner.AddKeys(t.Context(), "acme", keys))
		log.Add(bytes.Split(bytes.TrimSpace(text), []byte("\n"))...)
		scope := audit.Scope{
			Trust:   log.Trust(),
			Logs:    []*client.Log{log.Owner},
			Sources: []proofs.Source{proofs.BytesSource("r", text)},
		}
		report := testkit.Must(audit.Run(t.Context(), audit.Options{
			Scope:        scope,
			ToolPolicies: []*toolpolicy.Policy{options.Policy},
			OpenValues:   openValues,
		}))
		// With no option at all, the calls are still judged.
		plain := summary(testkit.Must(audit.Run(t.Context(), audit.Options{Scope: scope})).Outcome)
		if strings.Contains(plain, "ran-unallowed") != strings.Contains(c.want, "ran-unallowed") {
			t.Errorf("%s: with no policy, got %q", name, plain)
		}
		testkit.NoError(t, log.Stop())
		var got []string
		for _, finding := range report.Findings {
			got = append(got, string(finding.Code)+"/"+string(finding.Verdict))
		}
		if strings.Contains(fmt.Sprint(report.Proved), "the policy was followed") {
			got = append(got, "proved")
		}
		if strings.Join(got, " ") != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestAResultWithNoValuesDoesNotTakeItsCallOutOfTheDraw(t *testing.T) {
	s := newScene(t)
	dir := t.TempDir()
	r := recorded.Open(t, recorded.WithPolicy(dir))
	for range 2 {
		call := r.Start(recorder.Request{Tool: "read"})
		testkit.NoError(t, call.Admitted())
		call.Record(recorder.OutcomeOK, []byte("1"))
	}
	testkit.NoError(t, r.Close())
	history := recorded.Expect(t, dir, "read:intent read:ok read:intent read:ok")
	history[3].Object = history[3].Without("committed_fields_root")
	var chain [][]byte
	for _, record := range history {
		chain = append(chain, testkit.Must(s.acme.Sign(record.Without("sequence").Without("previous_receipt_hash"))))
	}
	s.Add(chain...)
	drawn := s.expect("holds", audit.Options{Scope: s.scope(testkit.Lines(chain...)), Draw: 9}).Sample.Members["acme"].Drawn
	if len(drawn) != 2 || drawn[0].Index != 8 || drawn[1].Index != 9 {
		t.Errorf("drawn are %v, and not the first call's result and the second's intent", drawn)
	}
}
