// Package recorded opens Recorders for tests, and reads back what they wrote.
package recorded

import (
	"cmp"
	"log/slog"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"rlog/internal/testkit"
	"rlog/proofs"
	"rlog/receipts"
	"rlog/recorder"
	"rlog/recorder/toolpolicy"
	"rlog/recorder/vault"
)

// The names of testkit's keys for the agent and for its approver.
const (
	Agent    = "contoso"
	Approver = "ada"
)

// Policy denies "wipe", holds a "refund" of over 100, and allows the rest.
const Policy = `permit (principal, action, resource);
forbid (principal, action, resource == Tool::"wipe");
@hold forbid (principal, action, resource == Tool::"refund") when { context.args.amount > 100 };
`

// WithPolicy returns options for a directory, with Policy and its approver.
func WithPolicy(dir string) recorder.Options {
	policy := testkit.Must(toolpolicy.Parse("test.cedar", []byte(Policy)))
	return recorder.Options{Dir: dir, Policy: policy, Approvers: []receipts.Key{testkit.Key(Approver).Public()}}
}

// Open opens a Recorder that is closed when the test ends. The key is Agent's unless options name one.
func Open(t testing.TB, options recorder.Options) *recorder.Recorder {
	t.Helper()
	options.Key = cmp.Or(options.Key, testkit.Key(Agent))
	options.Logger = slog.New(slog.DiscardHandler)
	r, err := recorder.Open(options)
	testkit.NoError(t, err)
	t.Cleanup(func() { testkit.NoError(t, r.Close()) })
	return r
}

// Approve approves a held call for a minute.
func Approve(dir, id string) {
	if err := TryApprove(dir, id); err != nil {
		panic(err)
	}
}

// TryApprove is Approve for a call that may have been decided meanwhile.
func TryApprove(dir, id string) error {
	held, err := recorder.ReadHeld(dir, id)
	if err != nil {
		return err
	}
	approval := held.Approval()
	approval.ApproverID = Approver
	approval.From = time.Now()
	approval.Until = time.Now().Add(time.Minute)
	return held.Deliver(dir, testkit.Must(approval.Sign(testkit.Key(Approver))))
}

// Reject rejects a held call.
func Reject(dir, id, reason string) error {
	held, err := recorder.ReadHeld(dir, id)
	if err != nil {
		return err
	}
	rejection := receipts.Rejection{
		ApproverID: Approver, Action: held.Action(), PolicyVersion: held.PolicyDigest(), At: time.Now(), Reason: reason,
	}
	return held.Reject(dir, testkit.Must(rejection.Sign(testkit.Key(Approver))))
}

// Read returns the records in a state directory, and ends the test unless they are one good chain.
func Read(t testing.TB, dir string) []recorder.Record {
	t.Helper()
	return ReadChain(t, dir, 1)
}

// ReadChain is Read for any of a directory's chains.
func ReadChain(t testing.TB, dir string, chain recorder.Chain) (records []recorder.Record) {
	t.Helper()
	text := testkit.ReadFile(t, filepath.Join(dir, chain.File()))
	if len(text) == 0 {
		return nil
	}
	report := proofs.Verifier{Keys: testkit.Keyring(Agent)}.Verify(proofs.BytesSource(recorder.ChainFile, text))
	if report.Verdict != receipts.Holds || report.Chains != 1 || report.Repeats > 0 {
		t.Fatalf("%d chains, with the findings %v", report.Chains, report.Findings)
	}
	for item := range receipts.ReadBytes("", text) {
		records = append(records, recorder.Record{Object: testkit.Must(receipts.UnverifiedFields(item.JSON))})
	}
	return records
}

// Expect checks a state directory's receipts, each told as TOOL:intent, TOOL:OUTCOME or, for a
// refusal, TOOL:DECISION.
func Expect(t testing.TB, dir, want string) []recorder.Record {
	t.Helper()
	records := Read(t, dir)
	told := make([]string, len(records))
	for i, record := range records {
		what := cmp.Or(string(record.Outcome()), string(record.Phase()))
		if record.Phase() == recorder.PhaseRefusal {
			what = string(record.Decision())
		}
		told[i] = record.Tool() + ":" + what
	}
	if got := strings.Join(told, " "); got != want {
		t.Fatalf("the receipts say\n  %s\nwant\n  %s", got, want)
	}
	return records
}

// Values returns a function that opens a path of any record that the directory has by now.
func Values(t testing.TB, dir string) func(_ recorder.Record, path string) string {
	t.Helper()
	store := new(vault.Store)
	t.Cleanup(store.Close)
	testkit.NoError(t, store.Add(vault.Beside(filepath.Join(dir, recorder.ChainFile))))
	return func(record recorder.Record, path string) string {
		t.Helper()
		content := testkit.Must(store.Content(record.Object))
		if content == nil {
			t.Fatalf("the values of %s are not kept", record.CallID())
		}
		return string(testkit.Must(content.Open(record.Object)).Whole(path))
	}
}
