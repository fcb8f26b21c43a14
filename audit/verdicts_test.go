package audit_test

import (
	"bytes"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/go-json-experiment/json"

	"rlog/api"
	"rlog/audit"
	"rlog/client"
	"rlog/internal/testkit"
	"rlog/internal/testkit/rig"
	"rlog/proofs"
	"rlog/receipts"
	"rlog/receipts/findings"
)

func (s *scene) export() *client.Log {
	files := fstest.MapFS{}
	testkit.Must(s.Owner.ExportStatic(s.t.Context(), false, func(path string, data []byte) error {
		files[path] = &fstest.MapFile{Data: bytes.Clone(data)}
		return nil
	}))
	return testkit.Must(client.OpenStatic(files))
}

func (s *scene) signDated(id string, ago time.Duration) []byte {
	return testkit.Sign(s.acme, id, fmt.Sprintf(`,"timestamp":%q`, time.Now().Add(-ago).Format(time.RFC3339)))
}

func accept(texts ...string) (all []audit.Acceptance) {
	for _, text := range texts {
		all = append(all, testkit.Must(audit.ParseAcceptance(text)))
	}
	return all
}

func pageOf(t *testing.T, report *audit.Report) string {
	var page strings.Builder
	testkit.NoError(t, report.WriteHTML(&page))
	return page.String()
}

func TestAPeriodThatHasNotEndedIsUnproven(t *testing.T) {
	s := newScene(t)
	scope := s.scope(testkit.Lines(s.log(2)...))
	scope.Now = time.Now()
	for _, to := range []time.Time{scope.Now, scope.Now.AddDate(0, 3, 0)} {
		s.expect("unproven; period-open", audit.Options{Scope: scope, To: to})
	}
	report := s.expect("holds", audit.Options{Scope: scope})
	if report.AsOf.IsZero() || !report.AsOf.Equal(report.Logs[0].Head.FreshAsOf) {
		t.Errorf("the verdict is as of %v", report.AsOf)
	}
	if !strings.Contains(pageOf(t, report), "The verdict is as of") {
		t.Error("the page does not say as of when it holds")
	}
}

func TestAFilesNameChangesNoVerdict(t *testing.T) {
	s := newScene(t)
	chain := s.log(3)
	for _, name := range []string{"other.jsonl", "kept for audit.jsonl", "kept for acme by log.example", "f1"} {
		scope := s.scope(testkit.Lines(chain[:2]...))
		scope.Sources = append(scope.Sources, proofs.BytesSource(name, nil))
		s.expect("fails; not-shown 9", audit.Options{Scope: scope})

		scope = s.scope(testkit.Lines(chain[1:]...))
		scope.Sources = append(scope.Sources, proofs.BytesSource(name, append([]byte("\n\n\n"), chain[0]...)))
		s.expect("holds", audit.Options{Scope: scope})
	}
}

func TestABrokenArchiveExcusesNoMissingReceipt(t *testing.T) {
	s := newScene(t)
	cut := s.log(2)[0]
	report := s.expect("fails; unreadable f2; not-shown 8", audit.Options{Scope: s.scope(cut, []byte("\x1f\x8b"))})
	if verdict := report.Members[0].Verdict; verdict != findings.Fails {
		t.Errorf("the member's verdict is %s", verdict)
	}
}

func TestAClosedPeriodHoldsFromAnExportForEver(t *testing.T) {
	s := newScene(t)
	chain := testkit.Bookings(s.acme, "BK", 2)
	to := s.Add(chain...).Head.FreshAsOf
	rig.NextSecond()
	s.Token(api.NewMember{Name: "newcomer"})
	export := s.export()

	later := testkit.Sign(s.acme, "later", "")
	laterHead := s.Add(later).Head
	s.settle()
	options := audit.Options{Scope: s.scope(testkit.Lines(append(chain, later)...), []byte(laterHead.Note)), To: to}
	options.Logs = []*client.Log{export}
	s.expect("holds", options)
	options.Now = time.Now().AddDate(5, 0, 0)
	if report := s.expect("holds", options); !report.AsOf.Equal(to) {
		t.Errorf("the verdict is as of %v, want %v", report.AsOf, to)
	}

	// What came after the export is unproven by it, however long ago that was.
	open := options
	open.To = time.Time{}
	s.expect("unproven; head-withheld; stale-head; head-withheld; not-logged-yet f1:3", open)

	for _, witness := range s.witnesses {
		witness.Answer(rig.Down)
	}
	s.expect("holds", options)
	options.Sources = s.scope(testkit.Lines(chain[0])).Sources
	s.expect("fails; not-shown 8", options)
}

func TestOneWitnessOfAWeakQuorumCannotCloseAPeriod(t *testing.T) {
	s := newScene(t)
	shown := s.log(1)
	to := time.Now()
	rig.NextSecond()
	s.Token(api.NewMember{Name: "newcomer"})
	s.settle()
	head := testkit.Must(s.Owner.Head(t.Context(), s.trust, 0))
	s.log(1)
	s.settle()

	policy := strings.Replace(s.trust.Policy.String(), "witnesses 3 ", "witnesses 1 ", 1)
	s.trust.Policy = testkit.Must(proofs.ParsePolicy([]byte(policy)))
	lines := slices.Collect(strings.Lines(head.Note))
	options := audit.Options{Scope: s.scope(testkit.Lines(shown...)), To: to}
	for want, note := range map[string]string{
		"holds":                   head.Note,
		"unproven; not-witnessed": strings.Join(lines[:len(lines)-3], ""),
	} {
		s.lie(&options.Scope, "^/checkpoint", func([]byte) []byte { return []byte(note) })
		s.expect(want, options)
	}
}

func TestWithheldHeadsCannotNarrowAPeriod(t *testing.T) {
	s := newScene(t)
	chain := testkit.Bookings(s.acme, "BK", 2)
	first := s.Add(chain[0]).Head
	rig.NextSecond()
	to := s.Add(chain[1]).Head.FreshAsOf
	rig.NextSecond()
	s.Token(api.NewMember{Name: "newcomer"})

	options := audit.Options{Scope: s.scope(testkit.Lines(chain[0])), To: to}
	s.expect("fails; not-shown 8", options)
	history := testkit.Must(json.Marshal(api.Heads{Heads: []string{first.Note}}))
	s.lie(&options.Scope, "^/v1/heads$", func([]byte) []byte { return history })
	s.expect("unproven; not-shown 8", options)
	options.Sources = s.scope(testkit.Lines(chain...)).Sources
	s.expect("holds", options)
}

func TestSourcesAreListedOnceTheHeadIsFixed(t *testing.T) {
	s := newScene(t)
	written := s.log(1)
	scope := s.scope()
	scope.ListSources = func() []proofs.Source {
		listed := s.scope(written...).Sources
		written = append(written, s.log(1)...)
		return listed
	}
	s.expect("holds", audit.Options{Scope: scope})
	if got := summary(testkit.Must(audit.Monitor(t.Context(), scope, audit.Position{})).Outcome); got != "holds" {
		t.Errorf("the monitor says %s", got)
	}
}

func TestALineThatIsStillBeingWrittenIsNoFault(t *testing.T) {
	s := newScene(t)
	chain := s.log(2)
	whole := testkit.Lines(chain...)
	next := testkit.Sign(s.acme, "BK-é", "")
	for _, cut := range []int{1, 2, 9, bytes.Index(next, []byte("é")) + 1, len(next) / 2, len(next) - 1} {
		s.expect("holds", audit.Options{Scope: s.scope(slices.Concat(whole, next[:cut]), next[:cut])})
	}
	s.expect("fails; not-shown 8", audit.Options{Scope: s.scope(whole[:len(whole)-10])})
	s.expect("fails; bad-json f1:3", audit.Options{Scope: s.scope(slices.Concat(whole, next[:9], []byte("\n")))})
	s.expect("fails; bad-json f1:3", audit.Options{Scope: s.scope(slices.Concat(whole, []byte(`{"a"]`)))})
}

func TestAReceiptHasTimeToBeLogged(t *testing.T) {
	s := newScene(t)
	logged := s.log(1)[0]
	file := testkit.Lines(logged, s.signDated("old", 25*time.Hour), s.signDated("new", 23*time.Hour))
	s.expect("fails; never-logged f1:2; not-logged-yet f1:3", audit.Options{Scope: s.scope(file)})
	s.expect("unproven; not-logged-yet f1:2", audit.Options{Scope: s.scope(file), MaxDelay: 26 * time.Hour})
}

func TestWhatHasNoIndexCanBeAcceptedByItsID(t *testing.T) {
	s := newScene(t)
	lines := s.log(1)
	for _, id := range []string{"A", "B", "C"} {
		lines = append(lines, s.signDated(id, 48*time.Hour))
	}
	lines = append(lines, testkit.Sign(testkit.Signer("stranger"), "X", ""),
		[]byte(`{"torn`), s.signDated("D", 48*time.Hour))
	options := audit.Options{Scope: s.scope(testkit.Lines(lines...))}
	report := s.expect("fails; unknown-key f1:5; bad-json f1:6; never-logged f1:2; never-logged f1:7", options)
	var all []string
	for _, finding := range report.Findings {
		all = append(all, finding.IDs.String()+"=stranded")
		if !strings.Contains(finding.Hint, "--accept ID=REASON") {
			t.Errorf("the hint for %s is %q", finding.Code, finding.Hint)
		}
	}

	options.Accept = accept(string(report.Findings[2].IDs.First)+"=only this", "0-99=every index")
	s.expect("fails; unknown-key f1:5; bad-json f1:6; never-logged f1:3; never-logged f1:7", options)
	options.Accept = accept(all...)
	options.Sources[0].Name = "renamed"
	if report := s.expect("holds", options); len(report.Accepted) != 4 || report.Accepted[2].Count != 3 {
		t.Errorf("accepted: %v", report.Accepted)
	}
	// No acceptance by ID reaches an entry.
	lines[0] = nil
	options.Sources = s.scope(testkit.Lines(lines...)).Sources
	if report := testkit.Must(audit.Run(t.Context(), options)); summary(report.Outcome) != "fails; not-shown 7" {
		t.Errorf("with the logged receipt left out: %s", summary(report.Outcome))
	}
}

func TestAForkedLogBlamesNoMember(t *testing.T) {
	s := newScene(t)
	s.log(1)
	otherBranch := testkit.Sign(testkit.Signer("acme"), "BK", `,"timestamp":"2020-01-01T00:00:00Z"`)
	scope := s.scope(otherBranch, s.forge(proofs.Tree{Size: 8, Root: proofs.Hash{1}}))
	report := s.expect("fails; log-forked; never-logged f1:1; not-shown 7", audit.Options{Scope: scope})
	page := pageOf(t, report)
	if report.Members[0].Verdict != findings.Unproven || strings.Contains(page, "Failed: 1 of") ||
		!strings.Contains(page, "has signed two histories") {
		t.Errorf("the member is %s, and the page says %s", report.Members[0].Verdict, page)
	}
}

func TestAnOutageOfWitnessesIsNotTheLogHidingEntries(t *testing.T) {
	s := newScene(t)
	file := testkit.Lines(s.log(1)...)
	s.settle()
	s.witnesses[0].Answer(rig.Down)
	s.witnesses[1].Answer(rig.Down)
	waiting := testkit.Sign(s.acme, "waiting", "")
	testkit.Must(s.Owner.Add(t.Context(), testkit.Items(waiting), client.AddOptions{}))
	testkit.Must(s.Owner.Head(t.Context(), s.trust, rig.Timeout)) // The other two have been asked by then.
	report := s.expect("unproven; not-witnessed; not-witnessed f2:1", audit.Options{Scope: s.scope(file, waiting)})
	if page := pageOf(t, report); strings.Contains(page, "hiding") || !strings.Contains(page, "not witnessed yet") {
		t.Errorf("the page says %s", page)
	}
}

func TestWhatCouldNotBeCountedIsNotZero(t *testing.T) {
	s := newScene(t)
	file := testkit.Lines(s.log(2)...)
	noToken := s.scope(file)
	noToken.Logs = []*client.Log{s.Client("")}
	noFile := s.scope()
	noFile.Sources = []proofs.Source{{Name: "gone", Open: func() (io.ReadCloser, error) { return nil, fs.ErrNotExist }}}
	for want, scope := range map[string]audit.Scope{`"logged":null`: noToken, `"logged":2`: noFile} {
		report := testkit.Must(audit.Run(t.Context(), audit.Options{Scope: scope}))
		want += `,"shown":null,"erased":null,"not_shown":null,"never_logged":null,"pending":null`
		if text := string(testkit.Must(json.Marshal(report))); !strings.Contains(text, want) {
			t.Errorf("want %s in %s", want, text)
		}
		if page := pageOf(t, report); strings.Contains(page, ">0<") ||
			!strings.Contains(page, `<dt>Shown</dt><dd>unknown<`) {
			t.Errorf("the page has a count of 0: %s", page)
		}
		var sheet strings.Builder
		testkit.NoError(t, report.WriteCSV(&sheet))
		if strings.Contains(sheet.String(), ",0,") {
			t.Errorf("the CSV has a count of 0: %s", &sheet)
		}
	}
}

func TestAPlainMemberCanMonitorButNotAuditASharedLog(t *testing.T) {
	s := newScene(t)
	s.token = s.Member("hotel")
	testkit.Must(s.Owner.SetGrant(t.Context(), "hotel", "auditor", true))
	s.trust = testkit.Must(s.Trust().Only("hotel"))
	own := testkit.Sign(testkit.Signer("hotel"), "BK", "")
	s.Add(own)
	s.expect("unproven; bad-records", audit.Options{Scope: s.scope(own)})
	report := testkit.Must(audit.Monitor(t.Context(), s.scope(own), audit.Position{}))
	if report.Verdict != receipts.Holds || report.Issued != 1 ||
		!strings.Contains(fmt.Sprint(report.NotChecked), "no other key") {
		t.Errorf("got %s, %v issued, and not checked %q", summary(report.Outcome), report.Issued, report.NotChecked)
	}

	// An entry cannot be passed off as a record that is withheld.
	s.Add(testkit.Sign(testkit.Signer("hotel"), "stolen", ""))
	scope := s.scope(own)
	nextPass := func() string {
		return summary(testkit.Must(audit.Monitor(t.Context(), scope, report.Position)).Outcome)
	}
	if got := nextPass(); got != "fails; not-issued 11" {
		t.Errorf("after a theft, the monitor says %s", got)
	}
	s.lie(&scope, "^/v1/records", func(page []byte) []byte {
		return slices.Concat(page[:bytes.LastIndex(page, []byte("]"))], []byte(`,{"index":11,"withheld":true}]}`))
	})
	if got := nextPass(); got != "fails; bad-records 11" {
		t.Errorf("with the entry called a record, the monitor says %s", got)
	}
}
