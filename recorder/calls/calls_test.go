package calls_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
	_ "time/tzdata"

	"rlog/api"
	"rlog/internal/erasure"
	"rlog/internal/testkit"
	"rlog/internal/testkit/recorded"
	"rlog/internal/testkit/samples"
	"rlog/receipts"
	"rlog/receipts/toolcall"
	"rlog/recorder"
	"rlog/recorder/calls"
	"rlog/recorder/vault"
)

func open(t *testing.T, paths ...string) *calls.History {
	approver := testkit.Key(recorded.Approver).Public()
	approver.Role = receipts.RoleApprover
	keys := testkit.Must(receipts.NewKeyring(testkit.Key(recorded.Agent).Public(), approver))
	h, err := calls.Open(calls.Options{Paths: paths, Checker: receipts.Checker{Keys: keys}})
	testkit.NoError(t, err)
	t.Cleanup(h.Close)
	return h
}

func list(t *testing.T, h *calls.History, query calls.Query) (all []*calls.Call) {
	t.Helper()
	for call, err := range h.List(t.Context(), query) {
		testkit.NoError(t, err)
		all = append(all, call)
	}
	return all
}

func told(all []*calls.Call) (lines []string) {
	for _, c := range all {
		lines = append(lines, fmt.Sprint(c.Tool, " ", c.Outcome, " ", c.Approver, " ", c.Gist(), " ", c.Verified))
	}
	return lines
}

func same(t *testing.T, what string, got, want []string) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Fatalf("%s gives %d calls, want %d:\n%.1500q\n%.1500q", what, len(got), len(want), got, want)
	}
}

// A scene makes calls of every kind through two recorders, and knows what a listing must say.
type scene struct {
	dir       string
	recorders []*recorder.Recorder
	random    *rand.Rand
	want      []string
}

func newScene(t *testing.T) *scene {
	t.Parallel()
	s := &scene{dir: t.TempDir(), random: rand.New(rand.NewPCG(7, 7))}
	options := recorded.WithPolicy(s.dir)
	options.Clear = []string{"booking_id"}
	s.recorders = []*recorder.Recorder{recorded.Open(t, options), recorded.Open(t, options)}
	return s
}

func (s *scene) start(tool, args string) *recorder.Call {
	return s.recorders[s.random.IntN(2)].Start(recorder.Request{Tool: tool, Args: []byte(args)})
}

// refused returns the name of the call's hold, if it has one.
func (s *scene) refused(tool, args string) string {
	refusal, _ := errors.AsType[*recorder.Refusal](s.start(tool, args).Admitted())
	return refusal.Hold
}

func (s *scene) play(t *testing.T, count int) {
	var stored []recorder.Stored
	var slow []*recorder.Call
	for range count {
		n := len(s.want)
		args := fmt.Sprintf(`{"amount":500,"booking_id":"BK-%d","guest":"GUEST-%d"}`, n%50, n)
		expect := func(tool, rest string) { s.want = append(s.want, tool+" "+rest+" "+args+" true") }
		switch s.random.IntN(40) {
		case 0:
			s.refused("wipe", args)
			expect("wipe", "denied ")
		case 1:
			s.refused("refund", args)
			s.refused("refund", args)
			expect("refund", "held ")
		case 2:
			recorded.Approve(s.dir, s.refused("refund", args))
			call := s.start("refund", args)
			testkit.NoError(t, call.Admitted())
			slow = append(slow, call)
			expect("refund", "ok ada")
		case 3:
			stored = append(stored, s.start("book", args).Record(recorder.OutcomeUnknown, nil))
			expect("book", "unknown ")
		case 4, 5, 6:
			slow = append(slow, s.start("book", args))
			expect("book", "ok ")
		case 7, 8, 9:
			at := time.Now().Add(-time.Duration(1+s.random.IntN(100)) * time.Hour)
			request := recorder.Request{Tool: "search", Args: []byte(args)}
			stored = append(stored,
				s.recorders[0].Report(recorder.Finished{Request: request, Outcome: "error", At: at}))
			expect("search", "error ")
		default:
			stored = append(stored, s.start("book", args).Record(recorder.OutcomeOK, []byte(`"booked"`)))
			expect("book", "ok ")
		}
	}
	for _, call := range slow {
		stored = append(stored, call.Record(recorder.OutcomeOK, []byte(`"at last"`)))
	}
	for _, one := range stored {
		testkit.NoError(t, one.Wait())
	}
}

func (s *scene) check(t *testing.T, h *calls.History) {
	t.Helper()
	all := list(t, h, calls.Query{})
	same(t, "the whole", slices.Sorted(slices.Values(told(all))), slices.Sorted(slices.Values(s.want)))
	if !slices.IsSortedFunc(all, func(a, b *calls.Call) int { return a.Time.Compare(b.Time) }) {
		t.Fatal("the calls are not in order of time")
	}
	totals := map[toolcall.Outcome]int{}
	for _, c := range all {
		totals[c.Outcome]++
	}
	if got := testkit.Must(h.Tally()).Totals; !maps.Equal(got, totals) {
		t.Fatalf("the tally is %v, want %v", got, totals)
	}
	dayAgo := time.Now().Add(-24 * time.Hour)
	one := all[len(all)/2]
	booking := api.Where{{Field: "booking_id", Value: "BK-7"}}
	has := func(text string) func(*calls.Call) bool {
		return func(c *calls.Call) bool { return strings.Contains(c.Gist(), text) }
	}
	for _, c := range []struct {
		query calls.Query
		wants func(*calls.Call) bool
	}{
		{calls.Query{Filter: toolcall.Filter{Until: dayAgo}}, func(c *calls.Call) bool { return c.Time.Before(dayAgo) }},
		{calls.Query{Filter: toolcall.Filter{Since: dayAgo}}, func(c *calls.Call) bool { return !c.Time.Before(dayAgo) }},
		{
			calls.Query{Filter: toolcall.Filter{Outcomes: []toolcall.Outcome{"unknown", "held"}}},
			func(c *calls.Call) bool { return c.Outcome == "unknown" || c.Outcome == "held" },
		},
		{calls.Query{Filter: toolcall.Filter{Tools: []string{"refund"}}}, func(c *calls.Call) bool { return c.Tool == "refund" }},
		{calls.Query{ID: one.ID[:calls.ShortID]}, func(c *calls.Call) bool { return c == one }},
		{calls.Query{Clear: booking}, has(`"BK-7"`)},
		{calls.Query{Where: booking}, has(`"BK-7"`)},
		{calls.Query{Where: api.Where{{Field: "guest", Value: "GUEST-12"}}}, has(`"GUEST-12"`)},
		{calls.Query{Text: "guest-12"}, has(`GUEST-12`)},
	} {
		want := slices.DeleteFunc(slices.Clone(all), func(call *calls.Call) bool { return !c.wants(call) })
		if len(want) == 0 {
			t.Fatalf("the scene has nothing for %+v", c.query)
		}
		same(t, fmt.Sprintf("%+v", c.query), told(list(t, h, c.query)), told(want))
	}
	var paged []*calls.Call
	for query := (calls.Query{Newest: true, Limit: 70}); len(paged) < len(all); {
		paged = append(paged, list(t, h, query)...)
		query.After = testkit.Must(calls.ParseCursor(paged[len(paged)-1].Cursor().String()))
	}
	slices.Reverse(paged)
	same(t, "paging", told(paged), told(all))
	same(t, "searching in haste", told(inHaste(t, h)), told(all))
}

// inHaste lists all calls, with a pause after each block.
func inHaste(t *testing.T, h *calls.History) (all []*calls.Call) {
	query := calls.Query{Newest: true, Deadline: time.Now()}
	for pauses, more := 0, true; more; pauses++ {
		more = false
		for call, err := range h.List(t.Context(), query) {
			if paused, isPaused := errors.AsType[*calls.Paused](err); isPaused {
				query.After = paused.After
				more = true
				break
			}
			testkit.NoError(t, err)
			all = append(all, call)
		}
		if !more && pauses == 0 {
			t.Error("the search never paused")
		}
	}
	slices.Reverse(all)
	return all
}

func indexFiles(dir string) []string { return testkit.Must(filepath.Glob(dir + "/.*.index/*")) }

func TestEveryQueryAgreesWithWhatWasDone(t *testing.T) {
	s := newScene(t)
	s.play(t, 250)
	h := open(t, s.dir)
	s.check(t, h)

	s.play(t, 150)
	testkit.NoError(t, h.Refresh())
	s.check(t, h)

	saved := indexFiles(s.dir)
	if len(saved) < 10 {
		t.Fatalf("only %d segments were saved", len(saved))
	}
	kept := testkit.Must(os.Stat(saved[0]))
	testkit.NoError(t, os.Truncate(saved[1], 100))
	testkit.NoError(t, os.WriteFile(saved[2], testkit.ReadFile(t, saved[0]), 0o600))
	s.check(t, open(t, s.dir, filepath.Join(s.dir, recorder.ChainFile)))
	if !os.SameFile(kept, testkit.Must(os.Stat(saved[0]))) {
		t.Error("a good segment was made again")
	}
}

func TestARecountAgreesWithAFreshCount(t *testing.T) {
	s := newScene(t)
	s.play(t, 1)
	h := open(t, s.dir)
	compare := func() {
		t.Helper()
		testkit.NoError(t, h.Refresh())
		got := testkit.Must(h.Tally())
		want := map[toolcall.Outcome]int{}
		for _, c := range list(t, open(t, s.dir), calls.Query{}) {
			want[c.Outcome]++
		}
		if !maps.Equal(got.Totals, want) {
			t.Fatalf("the recount gives %v, want %v", got.Totals, want)
		}
	}
	for round := range 6 { // Each step of a held call comes after a count, and often in another segment.
		args := fmt.Sprintf(`{"amount":%d}`, 200+round)
		hold := s.refused("refund", args)
		s.play(t, 8)
		compare()
		recorded.Approve(s.dir, hold)
		call := s.start("refund", args)
		testkit.NoError(t, call.Admitted())
		s.play(t, 8)
		compare()
		testkit.NoError(t, call.Record(recorder.OutcomeOK, nil).Wait())
		compare()
	}
}

func TestErasingByAgeLeavesNothingInTheIndexOrInAListing(t *testing.T) {
	s := newScene(t)
	s.play(t, 200)
	h := open(t, s.dir)
	old := toolcall.Filter{Until: time.Now().Add(-24 * time.Hour)}
	doomed := list(t, h, calls.Query{Filter: old})
	var chains []byte
	for _, path := range testkit.Must(filepath.Glob(s.dir + "/*.jsonl")) {
		chains = append(chains, testkit.ReadFile(t, path)...)
	}
	options := erasure.Options{Filter: old, Items: receipts.ReadBytes("", chains), Stores: vault.Find(s.dir)}
	if report := testkit.Must(
		erasure.Run(t.Context(), options),
	); !report.Done || report.Values != len(doomed) ||
		len(doomed) == 0 {
		t.Fatalf("%d values were erased, want %d", report.Values, len(doomed))
	}
	if report := testkit.Must(erasure.Run(t.Context(), options)); report.Verdict != receipts.Holds || report.Done {
		t.Errorf("a second run gives %+v", report)
	}
	for _, c := range list(t, h, calls.Query{}) {
		if c.Sealed != old.Matches(c.Call) || c.Sealed != (c.Arguments() == nil) || !c.Verified {
			t.Fatalf("%+v", c.Row(false))
		}
	}
	if list(t, h, calls.Query{Text: "no such guest"}); h.Unsearched() != len(doomed) {
		t.Errorf("%d calls were not searched, want %d", h.Unsearched(), len(doomed))
	}
	testkit.NoError(t, filepath.WalkDir(s.dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		text := testkit.ReadFile(t, path)
		gone := doomed[0].Values.Value("tool_args.guest")
		if bytes.Contains(text, gone) || (strings.Contains(path, ".index") && bytes.Contains(text, []byte("GUEST"))) {
			t.Errorf("%s holds a salted value", path)
		}
		return nil
	}))
}

func TestFollowTellsEachCallOnceItHasEnded(t *testing.T) {
	s := newScene(t)
	h := open(t, s.dir)
	slow := s.start("book", `{"n":1}`)
	testkit.NoError(t, slow.Admitted())
	hold := s.refused("refund", `{"amount":500}`)
	next := []func(){
		func() { slow.Record(recorder.OutcomeError, []byte("1")) },
		func() {
			recorded.Approve(s.dir, hold)
			s.start("refund", `{"amount":500}`).Record(recorder.OutcomeOK, []byte("1"))
		},
	}
	want := []string{
		`refund held  {"amount":500} true`,
		`book error  {"n":1} true`,
		`refund ok ada {"amount":500} true`,
	}
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	var got []string
	for batch, err := range h.Follow(ctx, calls.Query{}) {
		testkit.NoError(t, err)
		got = append(got, told(batch)...)
		if len(got) > len(next) {
			break
		}
		next[len(got)-1]()
	}
	same(t, "following", got, want)
}

func TestEveryFormatIsListedAndVerified(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	write := func(name string, text []byte) {
		testkit.NoError(t, os.WriteFile(filepath.Join(dir, name), text, 0o600))
	}
	for i, format := range samples.All {
		chain := format.Chain(recorded.Agent, 2)
		write(fmt.Sprint(i, ".jsonl"), testkit.Lines(chain...))
		write(fmt.Sprint(i, "-copy.json"), fmt.Appendf(nil, "[\n%s,\n%s\n]", chain[0], chain[1]))
	}
	approval := samples.Approval.Start(recorded.Approver).Next()
	write("approval.json", approval)
	write("action.json", samples.Action.Start(recorded.Agent).Cites(approval).Next())
	h := open(t, dir)
	all := list(t, h, calls.Query{})
	if len(all) != 2*len(samples.All)+1 || len(h.Unreadable()) > 0 {
		t.Fatalf("%q, with %v", told(all), h.Unreadable())
	}
	same(t, "the action", told(all[:1]),
		[]string{`refund ok ada {"tool":"refund","booking_id":"BK-0","amount":12.5} true`})
	for _, c := range all {
		if !c.Verified || c.Tool == "" {
			t.Errorf("%+v", c.Row(false))
		}
		same(t, c.Name(), told(list(t, h, calls.Query{ID: c.Name()})), told([]*calls.Call{c}))
	}
}

func TestTamperingCostsOnlyItsOwnCall(t *testing.T) {
	s := newScene(t)
	s.recorders[1] = s.recorders[0]
	for i := range 4 {
		testkit.NoError(t, s.start("book", fmt.Sprintf(`{"to":"CITY-%d"}`, i)).Record("ok", []byte("1")).Wait())
	}
	dir := t.TempDir()
	chain := testkit.ReadFile(t, filepath.Join(s.dir, recorder.ChainFile))
	values := testkit.ReadFile(t, vault.Beside(filepath.Join(s.dir, recorder.ChainFile)))
	chain = append(samples.Edit(chain, `"outcome":"ok"`, `"outcome":"error"`), "{\"torn\n"...)
	values = bytes.ReplaceAll(values, []byte("CITY-2"), []byte("CITY-9"))
	path := filepath.Join(dir, "r.jsonl")
	testkit.NoError(t, os.WriteFile(path, chain, 0o600))
	testkit.NoError(t, os.WriteFile(vault.Beside(path), values, 0o600))
	h := open(t, dir)
	same(t, "the listing", told(list(t, h, calls.Query{})), []string{
		`book error  {"to":"CITY-0"} false`, `book ok  {"to":"CITY-1"} true`, `book ok   false`,
		`book ok  {"to":"CITY-3"} true`,
	})
	if found := h.Unreadable(); len(found) != 1 || found[0].Line != 9 {
		t.Errorf("unreadable: %v", found)
	}
}

func TestDaysAreThoseOfTheUsersZone(t *testing.T) {
	now := time.Date(2026, 3, 1, 0, 30, 0, 0, time.FixedZone("", 5*3600))
	for text, want := range map[string]string{
		"yesterday": "2026-02-27T19:00:00Z", "Today": "2026-02-28T19:00:00Z", "2026-01-02": "2026-01-01T19:00:00Z",
		"90m": "2026-02-28T18:00:00Z", "2d": "2026-02-26T19:30:00Z", "2026-01-02T03:04:05Z": "2026-01-02T03:04:05Z",
		"-2h": "", "-2d": "", "7": "", "0": "", "2026-01-02T03:04:05": "", "": "",
	} {
		got, err := calls.ParseTime(text, now)
		if (err != nil) != (want == "") || (err == nil && got.UTC().Format(time.RFC3339) != want) {
			t.Errorf("%q gives %v, %v", text, got, err)
		}
	}
}

func TestALocalTimeMustBeOneInstant(t *testing.T) {
	now := time.Now().In(testkit.Must(time.LoadLocation("Europe/Amsterdam")))
	for text, want := range map[string]string{
		"2026-01-02 03:04:05": "2026-01-02T02:04:05Z", "2026-10-25 03:00": "2026-10-25T02:00:00Z",
		"2026-10-25 01:59": "2026-10-24T23:59:00Z", "2026-10-25 02:30": "", "2026-03-29 02:30": "",
	} {
		got, err := calls.ParseTime(text, now)
		if (err != nil) != (want == "") || (err == nil && got.UTC().Format(time.RFC3339) != want) {
			t.Errorf("%q gives %v, %v", text, got, err)
		}
	}
}

func TestACopyThatIsLaidOutOtherwiseIsTheSameCall(t *testing.T) {
	s := newScene(t)
	s.play(t, 100)
	signed := testkit.Bookings(testkit.Signer(recorded.Agent), "BK", 1)[0]
	testkit.NoError(t, os.WriteFile(filepath.Join(s.dir, "signed.jsonl"), testkit.Lines(signed), 0o600))
	copies := t.TempDir()
	for _, path := range testkit.Must(filepath.Glob(filepath.Join(s.dir, "[^.]*.jsonl"))) {
		spaced := bytes.ReplaceAll(testkit.ReadFile(t, path), []byte(`{"`), []byte(`{ "`))
		testkit.NoError(t, os.WriteFile(filepath.Join(copies, filepath.Base(path)), spaced, 0o600))
	}
	named := func(paths ...string) (names []string) {
		for _, call := range list(t, open(t, paths...), calls.Query{}) {
			names = append(names, fmt.Sprint(call.Name(), call.Outcome, len(call.Steps)))
		}
		return names
	}
	same(t, "the copy", named(copies), named(s.dir))
	same(t, "the state with its copy", named(s.dir, copies), named(s.dir))
}
