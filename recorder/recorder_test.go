package recorder_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"

	"rlog/client"
	"rlog/internal/testkit"
	"rlog/internal/testkit/recorded"
	"rlog/internal/testkit/rig"
	"rlog/proofs"
	"rlog/receipts"
	"rlog/recorder"
)

func call(t *testing.T, r *recorder.Recorder, tool, args string) {
	t.Helper()
	c := r.Start(recorder.Request{Tool: tool, Args: []byte(args)})
	testkit.NoError(t, c.Admitted())
	testkit.NoError(t, c.Record(recorder.OutcomeOK, []byte(`"done"`)).Wait())
}

// crashed returns a copy of a state directory, as a kill at this moment would leave it.
func crashed(t *testing.T, dir string) string {
	copied := t.TempDir()
	testkit.NoError(t, os.CopyFS(copied, os.DirFS(dir)))
	return copied
}

func TestWrapRecordsEachEnding(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "state")
	options := recorded.WithPolicy(dir)
	options.Clear = []string{"booking_id", "seat.row"}
	r := recorded.Open(t, options)
	type args = map[string]any
	ctx, cancel := context.WithCancel(recorder.WithConversation(t.Context(), "chat-1"))
	book := recorder.Wrap(r, "book", func(context.Context, args) (string, error) {
		recorded.Expect(t, dir, "book:intent")
		return "seat taken", nil
	})
	got := testkit.Must(book(ctx,
		args{"booking_id": uint64(1<<63 + 1), "seat": args{"row": 12}, "passport": "X-777 Q"}))
	if got != "seat taken" {
		t.Errorf("the result is %q", got)
	}
	try := func(name string, tool func() error) (err error) {
		defer func() { _ = recover() }()
		_, err = recorder.Wrap(r, name, func(context.Context, args) (int, error) { return 0, tool() })(ctx, args{})
		return err
	}
	testkit.ErrorContains(t, try("fail", func() error { return errors.New("sold out") }), "sold out")
	testkit.ErrorContains(t, try("wipe", func() error { t.Error("a denied call ran"); return nil }), "line 2 forbids")
	_ = try("panic", func() error { panic("oops") })
	_ = try("slow", func() error { cancel(); return ctx.Err() })
	_ = try("late", func() error { t.Error("a cancelled call ran"); return nil })
	records := recorded.Expect(t, dir,
		"book:intent book:ok fail:intent fail:error wipe:deny panic:intent panic:unknown "+
			"slow:intent slow:unknown late:intent late:not_run")

	result := records[1]
	value := recorded.Values(t, dir)
	if result.CallID() != records[0].CallID() || result.CallID() == records[2].CallID() ||
		result.PolicyDigest() != options.Policy.Digest().Prefixed() {
		t.Errorf("the result is %s", result.Object)
	}
	id, _ := result.Field("booking_id")
	row, _ := result.Field("seat.row")
	if got := fmt.Sprint(id, " ", row, value(result, "tool_args.passport"),
		value(result, "result")); got != `9223372036854775809 12"X-777 Q""seat taken"` {
		t.Errorf("got %s", got)
	}
	if got := value(result, "tool_context.conversation"); got != `"chat-1"` {
		t.Errorf("the conversation is %s", got)
	}
	chain := testkit.ReadFile(t, filepath.Join(dir, recorder.ChainFile))
	if bytes.Contains(chain, []byte("X-777 Q")) || bytes.Contains(chain, []byte("passport")) {
		t.Error("the chain holds an argument that is not in the clear")
	}
	testkit.NoError(t, r.Close())
	testkit.NoError(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, _ error) error {
		if mode := testkit.Must(entry.Info()).Mode().Perm(); mode&0o077 != 0 {
			t.Errorf("%s has the mode %o", path, mode)
		}
		return nil
	}))
	testkit.ErrorContains(t, r.Start(recorder.Request{Tool: "book"}).Admitted(), "closed")
}

func TestChainIsGaplessUnderParallelCallsAndRestarts(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	for range 3 {
		r := recorded.Open(t, recorder.Options{Dir: dir})
		var callers sync.WaitGroup
		for i := range 64 {
			callers.Go(func() {
				for range 12 {
					call(t, r, "t", fmt.Sprintf(`{"n":%d}`, i))
				}
			})
		}
		callers.Wait()
		dir = crashed(t, dir)
	}
	if got := len(recorded.Read(t, dir)); got != 3*64*12*2 {
		t.Errorf("there are %d receipts", got)
	}
}

func TestCrashLeavesOutcomeUnknown(t *testing.T) {
	dir := t.TempDir()
	r := recorded.Open(t, recorder.Options{Dir: dir})
	testkit.NoError(t, r.Start(recorder.Request{Tool: "open"}).Admitted())
	call(t, r, "done", "{}")
	dir = crashed(t, dir)
	chain := filepath.Join(dir, recorder.ChainFile)
	testkit.NoError(t, os.WriteFile(chain, append(testkit.ReadFile(t, chain), `{"agent_id":"to`...), 0o600))
	for range 2 {
		testkit.NoError(t, recorded.Open(t, recorder.Options{Dir: dir}).Close())
		recorded.Expect(t, dir, "open:intent done:intent done:ok open:unknown")
	}
}

func TestStartReadsOnlyTheEndOfALongChain(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	r := recorded.Open(t, recorder.Options{Dir: dir})
	testkit.NoError(t, r.Start(recorder.Request{Tool: "early"}).Admitted())
	for range 2100 {
		r.Start(recorder.Request{Tool: "t"}).Record(recorder.OutcomeOK, nil)
	}
	call(t, r, "t", "{}")
	dir = crashed(t, dir)
	// A start that read the first line would stumble over it.
	path := filepath.Join(dir, recorder.ChainFile)
	chain := testkit.ReadFile(t, path)
	testkit.NoError(t, os.WriteFile(path, append([]byte("?"), chain[1:]...), 0o600))
	testkit.NoError(t, recorded.Open(t, recorder.Options{Dir: dir}).Close())
	testkit.NoError(t, os.WriteFile(path, append([]byte("{"), testkit.ReadFile(t, path)[1:]...), 0o600))
	records := recorded.Read(t, dir)
	if records[len(records)-1].Tool() != "early" || records[len(records)-1].Outcome() != recorder.OutcomeUnknown {
		t.Errorf("the last receipt is %s", records[len(records)-1].Object)
	}
}

func TestOpenRefusesWhatWouldForkOrMislead(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	key := testkit.Key(recorded.Agent)
	r := recorded.Open(t, recorder.Options{Dir: dir})
	call(t, r, "t", "{}")
	refused := func(options recorder.Options, want string) {
		t.Helper()
		_, err := recorder.Open(options)
		testkit.ErrorContains(t, err, want)
	}
	testkit.NoError(t, r.Close())
	refused(recorder.Options{Dir: dir, Key: key, Clear: []string{"outcome"}}, "cannot be in the clear")
	refused(recorder.Options{Dir: dir, Key: key, Approvers: []receipts.Key{key.Public()}}, "cannot approve")
	refused(recorder.Options{Dir: dir, Key: key, Policy: recorded.WithPolicy(dir).Policy}, "nobody could approve")
	path := filepath.Join(dir, recorder.ChainFile)
	first, _, _ := bytes.Cut(testkit.ReadFile(t, path), []byte("\n"))
	testkit.NoError(t, os.WriteFile(path, testkit.Lines(first), 0o600))
	refused(recorder.Options{Dir: dir, Key: key}, "would fork the chain")
}

func TestReceiptsWaitForTheLog(t *testing.T) {
	t.Parallel()
	l := rig.NewLog(t, "log.example")
	dir := t.TempDir()
	connect := testkit.Must(recorder.LogAt(l.URL, l.Member(recorded.Agent)))
	logged := func(l *rig.Log) bool {
		for result := range (receipts.Checker{Keys: testkit.Keyring(recorded.Agent)}).
			Check(receipts.ReadBytes("", testkit.ReadFile(t, filepath.Join(dir, recorder.ChainFile)))) {
			_, _, err := l.Owner.Proof(t.Context(), l.Trust(), proofs.NewLeaf(result.Receipt).Hash(), 0)
			if err != nil {
				return false
			}
		}
		return true
	}
	var tries atomic.Int32
	hang := make(chan struct{})
	r := recorded.Open(t, recorder.Options{Dir: dir, Log: func(ctx context.Context) (*client.Log, func() error, error) {
		if tries.Add(1) == 1 { // The start asks about the key.
			return nil, nil, errors.New("the log is down")
		}
		<-hang
		return connect(ctx)
	}})
	call(t, r, "t", "{}")
	rig.Eventually(t, "the log is tried", func() bool { return tries.Load() > 1 })
	call(t, r, "t", "{}") // It would never return if calls waited for the log.
	if logged(l) {
		t.Error("receipts were logged while the log was down")
	}
	close(hang)
	rig.Eventually(t, "the receipts are logged", func() bool { return logged(l) })
	call(t, r, "t", "{}")
	testkit.NoError(t, r.Close())
	rig.Eventually(t, "the last receipts are logged", func() bool { return logged(l) })

	other := rig.NewLog(t, "other.example")
	testkit.NoError(t, recorded.Open(t,
		recorder.Options{Dir: dir, Log: testkit.Must(recorder.LogAt(other.URL, other.Member(recorded.Agent)))}).Close())
	rig.Eventually(t, "another log has all the receipts", func() bool { return logged(other) })
}
