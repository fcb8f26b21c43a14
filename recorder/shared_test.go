package recorder_test

import (
	"bytes"
	"errors"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"rlog/internal/disk"
	"rlog/internal/testkit"
	"rlog/internal/testkit/recorded"
	"rlog/internal/testkit/rig"
	"rlog/recorder"
)

func TestRecordersTakeAFreeChain(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	for range 3 {
		var all []*recorder.Recorder
		for range 3 {
			r := recorded.Open(t, recorder.Options{Dir: dir})
			call(t, r, "t", "{}")
			all = append(all, r)
		}
		for _, r := range all {
			testkit.NoError(t, r.Close())
		}
	}
	if chains := testkit.Must(recorder.Chains(dir)); !slices.Equal(chains, []recorder.Chain{1, 2, 3}) {
		t.Fatalf("the chains are %v", chains)
	}
	if got := len(recorded.ReadChain(t, dir, 3)); got != 6 {
		t.Errorf("the third chain has %d receipts", got)
	}
	defer testkit.Must(disk.LockDir(dir)).Close()
	_, err := recorder.Open(recorder.Options{Dir: dir, Key: testkit.Key(recorded.Agent)})
	testkit.ErrorContains(t, err, "older rlog")
}

func TestAChainWithNoWriterIsFinishedAndSent(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	recorded.Open(t, recorder.Options{Dir: dir})
	second := recorded.Open(t, recorder.Options{Dir: dir})
	testkit.NoError(t, second.Start(recorder.Request{Tool: "cut"}).Admitted())
	dir = crashed(t, dir)

	stranger := recorder.Options{Dir: dir, Key: testkit.Key("stranger")}
	testkit.NoError(t, recorded.Open(t, stranger).Close())
	if got := len(recorded.ReadChain(t, dir, 2)); got != 1 {
		t.Fatalf("under another's key, the chain has grown to %d", got)
	}
	l := rig.NewLog(t, "log.example")
	connect := testkit.Must(recorder.LogAt(l.URL, l.Member(recorded.Agent)))
	testkit.NoError(t, recorded.Open(t, recorder.Options{Dir: dir, Log: connect}).Close())
	records := recorded.ReadChain(t, dir, 2)
	if len(records) != 2 || records[1].Outcome() != recorder.OutcomeUnknown {
		t.Fatalf("the chain holds %v", records)
	}
	if missing := unloggedIn(t, l, filepath.Join(dir, recorder.Chain(2).File())); missing > 0 {
		t.Errorf("%d receipts are not logged", missing)
	}
}

func TestAnApprovalServesOnceAmongRecorders(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	var all []*recorder.Recorder
	for range 4 {
		all = append(all, recorded.Open(t, recorded.WithPolicy(dir)))
	}
	id := heldAs(t, refund(all[0], largeRefund))
	if again := heldAs(t, refund(all[1], largeRefund)); again != id {
		t.Fatalf("one call is held as %s and %s", id, again)
	}
	recorded.Approve(dir, id)
	approved := crashed(t, dir)
	turnedAway := all[1].Start(recorder.Request{Tool: "refund", Args: []byte(largeRefund)})
	testkit.NoError(t, turnedAway.Admitted())
	testkit.NoError(t, turnedAway.Record(recorder.OutcomeNotRun, nil).Wait())
	var ran atomic.Int32
	var callers sync.WaitGroup
	for i := range 8 {
		callers.Go(func() {
			if refund(all[2+i%2], largeRefund) == nil {
				ran.Add(1)
			}
		})
	}
	callers.Wait()
	if ran.Load() != 1 {
		t.Fatalf("the call ran %d times", ran.Load())
	}
	// The first two chains still say that the call waits, whether or not the others have been saved.
	for _, other := range all[2:] {
		testkit.NoError(t, os.RemoveAll(filepath.Join(dir, ".held")))
		testkit.NoError(t, os.CopyFS(filepath.Join(dir, ".held"), os.DirFS(filepath.Join(approved, ".held"))))
		if heldAs(t, refund(all[0], largeRefund)) == id {
			t.Error("a call that has run waits again")
		}
		testkit.NoError(t, other.Close())
	}
}

func TestAnApprovalIsForOneServerAndAnyConversation(t *testing.T) {
	dir := t.TempDir()
	r := recorded.Open(t, recorded.WithPolicy(dir))
	start := func(server, conversation string) *recorder.Call {
		return r.Start(recorder.Request{
			Tool: "refund", Args: []byte(largeRefund), Server: server, Conversation: conversation,
		})
	}
	held := testkit.Must(recorder.ReadHeld(dir, heldAs(t, start("test", "one").Admitted())))
	recorded.Approve(dir, held.ID())
	heldAs(t, start("live", "one").Admitted())
	approved := start("test", "two")
	testkit.NoError(t, approved.Admitted())
	testkit.NoError(t, approved.Record(recorder.OutcomeOK, []byte("1")).Wait())
	testkit.ErrorContains(t, r.Start(recorder.Request{Tool: "wipe"}).Admitted(), "denied")

	records := recorded.Expect(t, dir, "refund:hold refund:hold refund:intent refund:ok wipe:deny")
	value := recorded.Values(t, dir)
	got := value(records[2], "tool_context.conversation") + value(records[3], "tool_context.conversation") +
		value(records[3], "tool_context.server") + value(records[4], "tool_context.rule")
	if got != `"one""two""test""line 2"` || records[2].ArgsHash() != records[3].ArgsHash() {
		t.Errorf("got %s", got)
	}
	if err := held.Deliver(dir, []byte("{}")); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a call that has run was approved again: %v", err)
	}
}

func TestClearTakesValuesFromEachPartOfACall(t *testing.T) {
	dir := t.TempDir()
	var logged bytes.Buffer
	r := testkit.Must(recorder.Open(recorder.Options{
		Dir:    dir,
		Key:    testkit.Key(recorded.Agent),
		Server: "airline",
		Logger: slog.New(slog.NewTextHandler(&logged, nil)),
		Clear: []string{
			"booking_id", "booking_id=book:result.trip.ids.0", "tool_context.server", "book:result.typo", "never",
		},
	}))
	for _, c := range []struct{ tool, args, result, want string }{
		{"book", `{}`, `{"trip":{"ids":["BK-1"]}}`, "BK-1"},
		{"book", `{}`, `{"content":[],"structuredContent":{"trip":{"ids":[2]}}}`, "2"},
		{"book", `{}`, `{"content":[{"text":"Done"},{"text":" {\"trip\":{\"ids\":[\"BK-3\"]}}"}]}`, "BK-3"},
		{"book", `{"booking_id":"BK-3"}`, `"{\"trip\":{\"ids\":[\"BK-4\"]}}"`, "BK-4"},
		{"book", `{"booking_id":"BK-4"}`, `{"trip":{"ids":[null]}}`, "BK-4"},
		{"book", `{}`, `no JSON`, ""},
		{"search", `{}`, `{"trip":{"ids":["BK-5"]}}`, ""},
		{"pay", `{"booking_id":"BK-6"}`, `{}`, "BK-6"},
	} {
		request := recorder.Request{Tool: c.tool, Args: []byte(c.args), Conversation: "private"}
		testkit.NoError(t, r.Start(request).Record(recorder.OutcomeOK, []byte(c.result)).Wait())
		finished := recorder.Finished{Request: request, Outcome: recorder.OutcomeOK, Result: []byte(c.result)}
		testkit.NoError(t, r.Report(finished).Wait())
		records := recorded.Read(t, dir)
		for i, way := range []recorder.Way{recorder.WayLibrary, recorder.WaySpan} {
			record := records[len(records)-2+i]
			id, _ := record.Field("booking_id")
			if id != c.want || !record.Is("server", "airline") || record.Way() != way {
				t.Errorf("%s gives %s", c.result, record.Object)
			}
		}
	}
	if !strings.Contains(logged.String(), "book:result.typo") || strings.Contains(logged.String(), "clear=never") {
		t.Errorf("before the end, the warnings are %s", &logged)
	}
	testkit.NoError(t, r.Close())
	if strings.Count(logged.String(), "no call has had") != 2 || !strings.Contains(logged.String(), "clear=never") {
		t.Errorf("the warnings are %s", &logged)
	}
	if bytes.Contains(testkit.ReadFile(t, filepath.Join(dir, recorder.ChainFile)), []byte("private")) {
		t.Error("the conversation is in the clear")
	}
}
