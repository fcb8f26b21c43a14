package recorder_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"

	"rlog/api"
	"rlog/client"
	"rlog/internal/testkit"
	"rlog/internal/testkit/recorded"
	"rlog/internal/testkit/rig"
	"rlog/receipts"
	"rlog/recorder"
)

// A site is a log that can be cut off, and the options of a recorder that sends to it.
type site struct {
	*rig.Log
	t       *testing.T
	options recorder.Options
	cutOff  atomic.Bool
}

func newSite(t *testing.T, witnesses ...*rig.Witness) *site {
	s := &site{Log: rig.NewLog(t, "log.example", witnesses...), t: t}
	connect := testkit.Must(recorder.LogAt(s.URL, s.Member(recorded.Agent)))
	s.options = recorder.Options{
		Dir:    t.TempDir(),
		Key:    testkit.Key(recorded.Agent),
		Logger: slog.New(slog.DiscardHandler),
	}
	s.options.Log = func(ctx context.Context) (*client.Log, func() error, error) {
		if s.cutOff.Load() {
			return nil, nil, errors.New("the log is down")
		}
		return connect(ctx)
	}
	return s
}

func (s *site) beginRotation() {
	old := testkit.Key(recorded.Agent).Public().Public
	testkit.NoError(s.t, s.Owner.BeginRotation(s.t.Context(), recorded.Agent, old, testkit.Key("next").Public()))
}

func (s *site) retire() {
	old := []receipts.Key{testkit.Key(recorded.Agent).Public()}
	testkit.Must(s.Owner.RetireKeys(s.t.Context(), recorded.Agent, api.Retirement{Keys: old}))
}

func (s *site) expectUnlogged(want int) {
	s.t.Helper()
	if got := unlogged(s.t, s.Log, s.options.Dir); got != want {
		s.t.Errorf("%d receipts are not logged, want %d", got, want)
	}
}

func TestCallsStopAtARotationAndGoOnWithTheNextKey(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	var keyFile atomic.Pointer[receipts.PrivateKey]
	keyFile.Store(testkit.Key("unregistered"))
	s.options.NextKey = func() (*receipts.PrivateKey, error) { return keyFile.Load(), nil }
	r := recorded.Open(t, s.options)
	slow := r.Start(recorder.Request{Tool: "slow"})
	testkit.NoError(t, slow.Admitted())
	var day workday
	s.beginRotation()
	rig.Eventually(t, "calls are refused", func() bool { return day.call(r, "t") != nil })
	testkit.ErrorContains(t, day.call(r, "t"), "is being replaced")
	rig.Eventually(t,
		"the old key's receipts are logged", func() bool { return unlogged(t, s.Log, s.options.Dir) == 0 })
	s.retire()
	keyFile.Store(testkit.Key("next"))
	rig.Eventually(t, "calls run again", func() bool { return day.call(r, "t") == nil })
	testkit.NoError(t, slow.Record(recorder.OutcomeOK, nil).Wait())
	testkit.NoError(t, r.Close())
	s.expectUnlogged(0)
}

func TestReceiptsUnderAnEndedKeyHoldUpNoOthers(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.cutOff.Store(true)
	r := recorded.Open(t, s.options)
	call(t, r, "stranded", "{}")
	testkit.NoError(t, r.Start(recorder.Request{Tool: "open"}).Admitted())
	s.options.Dir = crashed(t, s.options.Dir)
	testkit.NoError(t, r.Close())
	s.beginRotation()
	s.retire()
	for _, cutOff := range []bool{false, true} { // The second start remembers what the first was told.
		s.cutOff.Store(cutOff)
		_, err := recorder.Open(s.options)
		testkit.ErrorContains(t, err, "has ended")
	}
	s.cutOff.Store(false)
	s.options.Key = testkit.Key("next")
	r = recorded.Open(t, s.options)
	call(t, r, "later", "{}")
	testkit.NoError(t, r.Close())
	s.expectUnlogged(3)
	size := len(testkit.ReadFile(t, filepath.Join(s.options.Dir, recorder.ChainFile)))
	sent := testkit.ReadFile(t, filepath.Join(s.options.Dir, ".sent"))
	if !bytes.Contains(sent, fmt.Appendf(nil, `"chain":%d,`, size)) {
		t.Errorf("the chain has %d bytes, and sending has come to %s", size, sent)
	}
}

func TestReceiptsWaitWhenTheLogDropsItsPinnedWitness(t *testing.T) {
	t.Parallel()
	s := newSite(t, rig.NewWitness(t, "w.example"), rig.NewWitness(t, "other.example"))
	var said bytes.Buffer
	s.options.Logger = slog.New(slog.NewTextHandler(&said, nil))
	work := func() {
		r := testkit.Must(recorder.Open(s.options))
		call(t, r, "t", "{}")
		testkit.NoError(t, r.Close())
	}
	work()
	s.expectUnlogged(0)
	testkit.Must(s.Owner.RemoveWitness(t.Context(), "w.example"))
	work()
	s.expectUnlogged(2)
	if want := "--out " + filepath.Join(s.options.Dir, ".pins"); !bytes.Contains(said.Bytes(), []byte(want)) {
		t.Errorf("no warning has %q: %s", want, &said)
	}
}

func TestAChainDoesNotPassToAnotherMember(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	r := recorded.Open(t, s.options)
	call(t, r, "t", "{}")
	testkit.NoError(t, r.Close())
	s.options.Log = testkit.Must(recorder.LogAt(s.URL, s.Member("fabrikam")))
	s.options.Key = testkit.Key("fabrikam")
	_, err := recorder.Open(s.options)
	testkit.ErrorContains(t, err, "another member's")
}

func TestASuccessorNeedNotKnowTheKeysOfReceiptsThatAreLogged(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	r := recorded.Open(t, s.options)
	call(t, r, "old", "{}")
	testkit.NoError(t, r.Close())
	s.expectUnlogged(0)

	successor := rig.NewLog(t, "successor.example")
	s.options.Log = testkit.Must(recorder.LogAt(successor.URL, successor.Member("next")))
	s.options.Key = testkit.Key("next")
	r = recorded.Open(t, s.options)
	call(t, r, "new", "{}")
	testkit.NoError(t, r.Close())
	size := len(testkit.ReadFile(t, filepath.Join(s.options.Dir, recorder.ChainFile)))
	sent := testkit.ReadFile(t, filepath.Join(s.options.Dir, ".sent"))
	got := unlogged(t, successor, s.options.Dir)
	if got != 2 || !bytes.Contains(sent, fmt.Appendf(nil, `"chain":%d,`, size)) {
		t.Errorf("the successor lacks %d receipts, and of %d bytes sending has come to %s", got, size, sent)
	}
}

func TestApprovalsAreSentAfterTheirFileWasMovedAway(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	options := recorded.WithPolicy(s.options.Dir)
	options.Log = s.options.Log
	approver := options.Approvers[0]
	approver.Role = receipts.RoleApprover
	testkit.Must(s.Owner.AddKeys(t.Context(), recorded.Agent, []receipts.Key{approver}))
	path := filepath.Join(options.Dir, recorder.ApprovalsFile)
	for _, args := range []string{`{"amount":500,"to":"Ada"}`, `{"amount":600,"to":"Ada"}`} {
		r := recorded.Open(t, options)
		recorded.Approve(options.Dir, heldAs(t, refund(r, args)))
		testkit.NoError(t, refund(r, args))
		testkit.NoError(t, r.Close())
		report := testkit.Must(
			s.Owner.Add(t.Context(), receipts.ReadBytes("", testkit.ReadFile(t, path)), client.AddOptions{}),
		)
		if report.Added != 0 || report.Repeated == 0 {
			t.Errorf("of the approvals, %d were sent and %d were not", report.Repeated, report.Added)
		}
		testkit.NoError(t, os.Remove(path))
	}
}
