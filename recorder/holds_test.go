package recorder_test

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"rlog/internal/testkit"
	"rlog/internal/testkit/recorded"
	"rlog/receipts"
	"rlog/recorder"
	"rlog/recorder/vault"
)

const largeRefund = `{"amount":500,"to":"Ada"}`

func refund(r *recorder.Recorder, args string) error {
	return r.Start(recorder.Request{Tool: "refund", Args: []byte(args)}).Admitted()
}

func heldAs(t testing.TB, err error) string {
	t.Helper()
	refusal, refused := errors.AsType[*recorder.Refusal](err)
	if !refused || refusal.Hold == "" {
		t.Fatalf("got %v, want a held call", err)
	}
	return refusal.Hold
}

func TestAnApprovalServesOnceAcrossRacesAndRestarts(t *testing.T) {
	dir := t.TempDir()
	r := recorded.Open(t, recorded.WithPolicy(dir))
	id := heldAs(t, refund(r, largeRefund))
	if again := heldAs(t, refund(r, `{"to":"Ada", "amount":5e2}`)); again != id {
		t.Errorf("the same call is held as both %s and %s", id, again)
	}
	recorded.Approve(dir, id)
	approved := crashed(t, dir)
	dir = crashed(t, dir)
	r = recorded.Open(t, recorded.WithPolicy(dir))
	heldAs(t, refund(r, `{"amount":501,"to":"Ada"}`))
	heldAs(t, r.Start(recorder.Request{Tool: "refund", Args: []byte(largeRefund), Input: []byte(`{"more":1}`)}).
		Admitted())
	var ran atomic.Int32
	var callers sync.WaitGroup
	for range 16 {
		callers.Go(func() {
			if refund(r, largeRefund) == nil {
				ran.Add(1)
			}
		})
	}
	callers.Wait()
	if ran.Load() != 1 {
		t.Fatalf("the call ran %d times", ran.Load())
	}
	// Neither this state nor a new one is moved by the held call and its approval being put back.
	for _, state := range []string{crashed(t, dir), t.TempDir()} {
		if _, err := os.Stat(vault.Beside(filepath.Join(state, recorder.ChainFile))); err != nil {
			values := testkit.ReadFile(t, vault.Beside(filepath.Join(approved, recorder.ChainFile)))
			testkit.NoError(t, os.WriteFile(vault.Beside(filepath.Join(state, recorder.ChainFile)), values, 0o600))
		}
		testkit.NoError(t, os.RemoveAll(filepath.Join(state, ".held")))
		testkit.NoError(t, os.CopyFS(filepath.Join(state, ".held"), os.DirFS(filepath.Join(approved, ".held"))))
		heldAs(t, refund(recorded.Open(t, recorded.WithPolicy(state)), largeRefund))
	}
}

func TestOnlyAGoodApprovalCounts(t *testing.T) {
	dir := t.TempDir()
	r := recorded.Open(t, recorded.WithPolicy(dir))
	held := testkit.Must(recorder.ReadHeld(dir, heldAs(t, refund(r, largeRefund))))
	other := testkit.Must(recorder.ReadHeld(dir, heldAs(t, refund(r, `{"amount":101}`))))
	for want, change := range map[string]func(a *receipts.Approval, signer *string){
		"no approver's key": func(_ *receipts.Approval, signer *string) { *signer = recorded.Agent },
		"another action":    func(a *receipts.Approval, _ *string) { a.Action = other.Action() },
		"another policy":    func(a *receipts.Approval, _ *string) { a.PolicyVersion = "older" },
		"has expired":       func(a *receipts.Approval, _ *string) { a.Until = a.From },
		"dated after":       func(a *receipts.Approval, _ *string) { a.From = a.Until },
	} {
		approval := held.Approval()
		signer := recorded.Approver
		approval.From = time.Now()
		approval.Until = time.Now().Add(time.Hour)
		change(&approval, &signer)
		testkit.NoError(t, held.Deliver(dir, testkit.Must(approval.Sign(testkit.Key(signer)))))
		testkit.ErrorContains(t, refund(r, largeRefund), want)
	}
	recorded.Approve(dir, held.ID())
	testkit.NoError(t, refund(r, largeRefund))
	recorded.Expect(t, dir, strings.Repeat("refund:hold ", 7)+"refund:intent")
	approvals := testkit.ReadFile(t, filepath.Join(dir, recorder.ApprovalsFile))
	if bytes.Contains(approvals, []byte("amount")) {
		t.Errorf("the approval holds the arguments: %s", approvals)
	}
}

// A person must never be shown other values than those that their approval would release.
func FuzzParseHeld(f *testing.F) {
	dir := f.TempDir()
	id := heldAs(f, refund(recorded.Open(f, recorded.WithPolicy(dir)), largeRefund))
	good := testkit.Must(testkit.Must(recorder.ReadHeld(dir, id)).Export())
	f.Add(good)
	f.Add(bytes.Replace(good, []byte(`"value": 500`), []byte(`"value": 5`), 1))
	f.Add(bytes.Replace(good, []byte(`"refund"`), []byte(`"lookup"`), 1))
	f.Fuzz(func(t *testing.T, text []byte) {
		held, err := recorder.ParseHeld(text)
		if err == nil && (held.Tool() != "refund" || string(held.Fields.Value("tool_args")) != largeRefund) {
			t.Errorf("%s shows %s", held.Tool(), held.Fields.Value("tool_args"))
		} else if err != nil && bytes.Equal(text, good) {
			t.Error(err)
		}
	})
}
