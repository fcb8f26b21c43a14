package audit_test

import (
	"bytes"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"rlog/internal/textfile"

	fnote "github.com/transparency-dev/formats/note"
	"golang.org/x/mod/sumdb/note"

	"rlog/api"
	"rlog/api/registry"
	"rlog/audit"
	"rlog/client"
	"rlog/internal/testkit"
	"rlog/internal/testkit/rig"
	"rlog/internal/tiles"
	"rlog/internal/web/httpclient"
	"rlog/proofs"
	"rlog/receipts"
	"rlog/receipts/findings"
	"rlog/storage/backends"
)

// A scene is a log with four witnesses, the member acme and an auditor. Its first free index is 7.
type scene struct {
	*rig.Log
	t         *testing.T
	witnesses []*rig.Witness
	token     string
	trust     *proofs.Trust
	acme      *receipts.Signer
}

func newScene(t *testing.T) *scene {
	t.Parallel()
	s := &scene{t: t, witnesses: rig.NewWitnesses(t, 4), acme: testkit.Signer("acme")}
	s.Log = rig.NewLog(t, "log.example", s.witnesses...)
	s.Member("acme")
	s.token, s.trust = s.Token(api.NewMember{Name: "auditor", Kind: registry.KindAuditor}), s.Trust()
	return s
}

// log signs and logs count more bookings.
func (s *scene) log(count int) [][]byte {
	chain := testkit.Bookings(s.acme, "BK", count)
	s.Add(chain...)
	return chain
}

func (s *scene) scope(files ...[]byte) audit.Scope {
	scope := audit.Scope{Trust: s.trust, Logs: []*client.Log{s.Client(s.token)}}
	for i, text := range files {
		scope.Sources = append(scope.Sources, proofs.BytesSource(fmt.Sprint("f", i+1), text))
	}
	return scope
}

func summary(outcome audit.Outcome) string {
	parts := []string{string(outcome.Verdict)}
	for _, f := range outcome.Findings {
		parts = append(parts, strings.Join(strings.Fields(fmt.Sprint(f.Code, " ", f.Place, " ", f.Indexes)), " "))
		if len(f.Consequences) > 0 {
			parts[len(parts)-1] += " (" + f.ConsequenceList() + ")"
		}
	}
	return strings.Join(parts, "; ")
}

func (s *scene) expect(want string, options audit.Options) *audit.Report {
	s.t.Helper()
	report := testkit.Must(audit.Run(s.t.Context(), options))
	if got := summary(report.Outcome); got != want {
		s.t.Fatalf("\n got %s\nwant %s\n%v", got, want, report.Findings)
	}
	if (len(report.Proved) > 0) != (report.Verdict == receipts.Holds) {
		s.t.Errorf("the verdict is %s, and proved is %q", report.Verdict, report.Proved)
	}
	testkit.NoError(s.t, report.WriteHTML(io.Discard))
	return report
}

// lie puts a server before the log that edits the answers to some paths.
func (s *scene) lie(scope *audit.Scope, path string, edit func([]byte) []byte) {
	proxy := httputil.NewSingleHostReverseProxy(testkit.Must(httpclient.ParseURL(s.URL)))
	proxy.ModifyResponse = func(r *http.Response) error {
		if regexp.MustCompile(path).MatchString(r.Request.URL.Path) {
			r.Body = io.NopCloser(bytes.NewReader(edit(testkit.Must(io.ReadAll(r.Body)))))
			r.StatusCode = http.StatusOK
			r.Header.Del("Content-Length")
		}
		return nil
	}
	server := httptest.NewServer(proxy)
	s.t.Cleanup(server.Close)
	scope.Logs = []*client.Log{testkit.Must(client.New(server.URL, client.Options{Token: s.token, RetryTimeout: -1}))}
}

// settle waits until every witness holds the log's newest head.
func (s *scene) settle() {
	rig.Eventually(s.t, "all witnesses have cosigned", func() bool {
		return len(testkit.Must(s.Owner.Head(s.t.Context(), s.trust, rig.Timeout)).Cosignatures) == 4
	})
}

func TestALogThatShowsAnOldHeadIsCaughtByItsWitnesses(t *testing.T) {
	s := newScene(t)
	shown := testkit.Bookings(s.acme, "BK", 3)
	old := s.Add(shown...).Head
	s.log(2)
	s.settle()
	scope := s.scope(testkit.Lines(shown...))
	// The log owns up to the entries, so the cosignatures may just not have reached it.
	s.lie(&scope, `^/checkpoint|^/v1/heads/`, func([]byte) []byte { return []byte(old.Note) })
	s.expect("unproven; not-witnessed", audit.Options{Scope: scope})
	overdue := audit.Options{Scope: scope, MaxDelay: time.Minute}
	overdue.Now = time.Now().Add(10 * time.Minute)
	s.expect("fails; head-withheld", overdue)

	info := testkit.Must(s.Owner.Info(t.Context()))
	info.Signed = old.Note
	s.lie(&scope, `^/checkpoint|^/v1/heads/|^/v1/log`, func(answer []byte) []byte {
		if bytes.HasPrefix(answer, []byte("{")) {
			return testkit.Must(textfile.MarshalIndented(info))
		}
		return []byte(old.Note)
	})
	s.expect("fails; head-withheld", audit.Options{Scope: scope})
	s.witnesses[0].Answer(rig.Down)
	s.expect("fails; head-withheld", audit.Options{Scope: scope})
	s.witnesses[1].Answer(rig.Down)
	s.expect("unproven; head-withheld", audit.Options{Scope: scope})
}

func TestWhatLeavesAnAuditUnproven(t *testing.T) {
	s := newScene(t)
	s.expect("unproven; nothing-audited", audit.Options{Scope: s.scope()})
	file := testkit.Lines(s.log(3)...)
	s.settle()
	s.expect("holds", audit.Options{Scope: s.scope(file)})
	s.expect("fails; not-shown 7 to 9", audit.Options{Scope: s.scope()})
	s.expect("fails; not-shown 7 to 9", audit.Options{Scope: s.scope([]byte("[]"))})

	stale := s.scope(file)
	stale.Now = time.Now().Add(61 * time.Minute)
	s.expect("unproven; stale-head", audit.Options{Scope: stale})

	noToken := s.scope(file)
	noToken.Logs = []*client.Log{s.Client("")}
	report := s.expect("unproven; log-unreadable", audit.Options{Scope: noToken})
	if report.Members[0].Verdict != findings.Unproven ||
		!strings.Contains(fmt.Sprint(report.NotChecked), "whether a log holds 3 receipts shown") {
		t.Errorf("with no token, the member is %s, and not checked is %q", report.Members[0].Verdict, report.NotChecked)
	}

	s.witnesses[0].Answer(rig.Down)
	s.expect("holds", audit.Options{Scope: s.scope(file)})
	s.witnesses[1].Answer(func(out http.ResponseWriter, r *http.Request) { s.witnesses[2].Handler().ServeHTTP(out, r) })
	s.expect("holds", audit.Options{Scope: s.scope(file)})
	// Once their cosignatures are old, two silent witnesses and one liar could hide a newer head.
	s.expect("unproven; silent-witnesses; stale-head", audit.Options{Scope: stale})

	late := testkit.Sign(s.acme, "late", "")
	testkit.Must(s.Owner.Add(t.Context(), testkit.Items(late), client.AddOptions{}))
	report = testkit.Must(audit.Run(t.Context(), audit.Options{Scope: s.scope(file, late)}))
	got := summary(report.Outcome)
	if report.Verdict != findings.Unproven || !strings.Contains(got, "not-witnessed f2:1") {
		t.Errorf("a receipt that waits for witnesses gives %s", got)
	}
}

func TestALogWithNoWitnessIsUnproven(t *testing.T) {
	t.Parallel()
	s := &scene{t: t, Log: rig.NewLog(t, "log.example"), acme: testkit.Signer("acme")}
	s.Member("acme")
	s.token, s.trust = s.Token(api.NewMember{Name: "auditor", Kind: registry.KindAuditor}), s.Trust()
	s.expect("unproven; no-witness", audit.Options{Scope: s.scope(testkit.Lines(s.log(2)...))})
}

func TestALogCannotHideOrMoveItsRecords(t *testing.T) {
	s := newScene(t)
	file := testkit.Lines(s.log(1)...)
	testkit.Must(s.Owner.AddKeys(t.Context(), "acme", []receipts.Key{testkit.Key("secret").Public()}))
	s.Add(testkit.Sign(testkit.Signer("secret"), "hidden", ""))
	s.expect("fails; unpinned-key; not-shown 9", audit.Options{Scope: s.scope(file)})

	scope := s.scope(file)
	s.lie(&scope, "^/v1/records",
		func(page []byte) []byte { return append(page[:bytes.LastIndex(page, []byte(",\n"))], "]}"...) })
	s.expect("fails; bad-records 8", audit.Options{Scope: scope})
	s.lie(&scope, "^/v1/records",
		func(page []byte) []byte { return bytes.Replace(page, []byte(`"index":8`), []byte(`"index":9`), 1) })
	s.expect("fails; bad-records 9; unpinned-key", audit.Options{Scope: scope})
	s.lie(&scope, "^/v1/records",
		func(page []byte) []byte { return bytes.ReplaceAll(page, []byte(`"acme"`), []byte(`"acne"`)) })
	s.expect("fails; bad-records", audit.Options{Scope: scope})
}

// logSigner returns the log's own key, with which a dishonest operator can sign anything.
func (s *scene) logSigner() note.Signer {
	return testkit.Must(note.NewSigner(strings.TrimSpace(string(testkit.ReadFile(s.t,
		filepath.Join(s.Dir, "log.key"))))))
}

// forge has three witnesses cosign a checkpoint behind the log's back, as if they were its own.
func (s *scene) forge(tree proofs.Tree) []byte {
	checkpoint := testkit.Must(proofs.SignCheckpoint(tree, s.logSigner()))
	opened := testkit.Must(note.Open([]byte(checkpoint.Note), note.VerifierList(testkit.Must(s.VKey.LogVerifier()))))
	var cosigners []note.Signer
	for _, w := range s.witnesses[:3] {
		secret := strings.TrimSpace(string(testkit.ReadFile(s.t, filepath.Join(w.Dir, "witness.key"))))
		cosigners = append(cosigners, testkit.Must(fnote.NewSignerForCosignatureV1(secret)))
	}
	return testkit.Must(note.Sign(opened, cosigners...))
}

func TestForksAreReportedWithEvidence(t *testing.T) {
	s := newScene(t)
	file := testkit.Lines(s.log(3)...)
	s.settle()
	other := s.forge(proofs.Tree{Size: 8, Root: proofs.Hash{1}})
	report := s.expect("fails; log-forked", audit.Options{Scope: s.scope(file, other)})
	evidence := testkit.Must(textfile.MarshalIndented(report.Logs[0].Evidence))
	testkit.Must(s.trust.Policy.VerifyEvidence(evidence))

	serveEvidence := func(text []byte) {
		s.witnesses[3].Answer(func(out http.ResponseWriter, r *http.Request) {
			if strings.HasPrefix(r.URL.Path, "/evidence/") {
				_, _ = out.Write(text)
			} else {
				s.witnesses[3].Handler().ServeHTTP(out, r)
			}
		})
	}
	serveEvidence(evidence)
	s.expect("fails; log-forked", audit.Options{Scope: s.scope(file)})
	got := summary(testkit.Must(audit.Monitor(t.Context(), s.scope(file), audit.Position{})).Outcome)
	if got != "fails; log-forked" {
		t.Errorf("the monitor says %s", got)
	}

	// A witness cannot frame the log with two checkpoints that are consistent.
	head := *report.Logs[0].Head
	earlier := testkit.Must(proofs.SignCheckpoint(testkit.Must(tiles.NewProver(s.Owner).Tree(t.Context(), 8)),
		s.logSigner()))
	serveEvidence(testkit.Must(textfile.MarshalIndented(proofs.NewEvidence(earlier, head.Checkpoint, proofs.Hash{1},
		report.Logs[0].Evidence.Path))))
	s.expect("holds", audit.Options{Scope: s.scope(file)})
}

func TestPeriods(t *testing.T) {
	s := newScene(t)
	chain := testkit.Bookings(s.acme, "BK", 6)
	parts := [][][]byte{chain[:2], chain[2:4]}
	var times []time.Time
	for _, batch := range [][][]byte{chain[:2], chain[2:3], chain[3:4], chain[4:]} {
		rig.NextSecond()
		times = append(times, s.Add(batch...).Head.ExistedBy)
	}
	first := testkit.Lines(parts[0]...)
	second := testkit.Lines(parts[1]...)

	// The hint's time leaves out just what is newer than the files.
	report := s.expect("fails; not-shown 11 to 12", audit.Options{Scope: s.scope(first, second)})
	_, hinted, _ := strings.Cut(report.Findings[0].Hint, "--to ")
	to := testkit.Must(time.Parse(time.RFC3339, hinted))
	if report = s.expect("holds", audit.Options{Scope: s.scope(second, first), To: to}); report.Members[0].Shown != 4 {
		t.Errorf("%d receipts were in the period, want 4", report.Members[0].Shown)
	}
	report = s.expect("fails; not-shown 7 to 8 (broken-link at f1:1, sequence-gap at f1:1); not-shown 11 to 12",
		audit.Options{Scope: s.scope(second)})
	if strings.Contains(report.Findings[1].Hint, "--to") {
		t.Errorf("a gap in the middle gets the hint %q", report.Findings[1].Hint)
	}

	// A chain enters the period midway only with its predecessor.
	middle := audit.Options{Scope: s.scope(second), From: times[1], To: to}
	s.expect("fails; broken-link f1:1 9 (sequence-gap at f1:1)", middle)
	proof := testkit.Must(testkit.Must(s.Owner.Prove(t.Context(),
		client.ProveOptions{Items: testkit.Items(parts[0][1])})).File())
	middle.Scope = s.scope(proof, second)
	report = s.expect("holds", middle)
	if !strings.Contains(strings.Join(report.NotChecked, "\n"), "entries before the period") {
		t.Errorf("not checked: %q", report.NotChecked)
	}

	// A log that withholds its history only widens the period.
	s.lie(&middle.Scope, "^/v1/heads$", func([]byte) []byte { return []byte(`{"heads":[]}`) })
	s.expect("fails; not-shown 7 (broken-link at f1 (item 1), sequence-gap at f1 (item 1)); not-shown 11 to 12", middle)
}

func TestAMembersOwnHeadBeatsAWithheldOne(t *testing.T) {
	s := newScene(t)
	dated := time.Now().Add(-time.Hour).UTC().Truncate(time.Second)
	receipt := testkit.Sign(s.acme, "BK", fmt.Sprintf(`,"timestamp":%q`, dated.Format(time.RFC3339)))
	kept := s.Add(receipt).Head
	rig.NextSecond()
	file := testkit.Lines(append([][]byte{receipt}, s.log(1)...)...)
	for want, files := range map[string][][]byte{"fails; witnessed-late f1:1 7": {file}, "holds": {file, []byte(kept.Note)}} {
		options := audit.Options{Scope: s.scope(files...), MaxDelay: kept.ExistedBy.Sub(dated)}
		s.lie(&options.Scope, "^/v1/heads$", func([]byte) []byte { return []byte(`{"heads":[]}`) })
		s.expect(want, options)
	}
}

// secondLog returns another log of acme's, with the same witnesses.
func (s *scene) secondLog() *rig.Log {
	second := rig.NewLog(s.t, "second.example", s.witnesses...)
	second.Member("acme")
	return second
}

func (s *scene) trustToo(second *rig.Log) {
	s.trust.Policy = testkit.Must(s.trust.Policy.WithLogs(proofs.Log{VKey: s.VKey}, proofs.Log{VKey: second.VKey}))
	s.trust.AdminKeys["second.example"] = second.Trust().AdminKeys["second.example"]
}

func TestACompromiseCountsInEveryLog(t *testing.T) {
	s := newScene(t)
	second := s.secondLog()
	s.trustToo(second)
	scope := s.scope(testkit.Lines(s.log(1)...))
	scope.Logs = append(scope.Logs, second.Owner)
	testkit.Must(second.Owner.RetireKeys(t.Context(), "acme", api.Retirement{
		Keys: []receipts.Key{testkit.Key("acme").Public()}, Compromised: time.Now().Add(-time.Hour),
	}))
	s.expect("fails; key-ended f1:1 7", audit.Options{Scope: scope})
}

func TestARecordNamesOnlyTheAcceptancesThatItUsed(t *testing.T) {
	s := newScene(t)
	chain := s.log(2)
	options := audit.Options{Scope: s.scope(testkit.Lines(chain[0])), Record: true}
	for _, text := range []string{"8=lost", "99=lost", "0123456789abcdef=lost"} {
		options.Accept = append(options.Accept, testkit.Must(audit.ParseAcceptance(text)))
	}
	record := s.expect("holds", options).Record
	if got := fmt.Sprint(record.Terms.Accept); got != "[8-8=lost]" {
		t.Errorf("the record names %s", got)
	}
	s.expect("holds", audit.Options{Scope: options.Scope, Repeat: record})
	later := *record
	later.AsOf = record.AsOf.Add(time.Hour)
	s.expect("unproven; record-differs", audit.Options{Scope: options.Scope, Repeat: &later})
	unaccepted := *record
	unaccepted.Accepted = nil
	s.expect("unproven; record-differs", audit.Options{Scope: options.Scope, Repeat: &unaccepted})
}

func TestOneAuditCoversEveryLogOfThePolicy(t *testing.T) {
	s := newScene(t)
	second := s.secondLog()
	here := s.log(2)
	there := testkit.Bookings(s.acme, "there", 2)
	second.Add(append(there, here[1])...)
	s.trustToo(second)

	s.expect("unproven; log-unreadable", audit.Options{Scope: s.scope(testkit.Lines(here...))})
	s.expect("unproven; log-unreadable", audit.Options{Scope: s.scope(testkit.Lines(here...), testkit.Lines(there...))})
	scope := s.scope(testkit.Lines(here...))
	scope.Logs = append(scope.Logs, second.Owner)
	report := s.expect("fails; not-shown 6 to 7", audit.Options{Scope: scope})
	if report.Findings[0].Log != "second.example" {
		t.Errorf("the finding is about %q", report.Findings[0].Log)
	}
	scope.Accept = []audit.Acceptance{testkit.Must(audit.ParseAcceptance("log.example:6-7=the wrong log"))}
	s.expect("fails; not-shown 6 to 7", audit.Options{Scope: scope})
	scope.Sources = append(scope.Sources, proofs.BytesSource("f2", testkit.Lines(there...)))
	s.expect("holds", audit.Options{Scope: scope})
}

func TestAnUnknownLeafLeavesTheAuditUnproven(t *testing.T) {
	s := newScene(t)
	file := testkit.Lines(s.log(1)...)
	testkit.NoError(t, s.Stop())
	config := backends.Config{Dir: s.Dir, Signer: s.logSigner(), Logger: slog.New(slog.DiscardHandler)}
	backend := testkit.Must(backends.Open(t.Context(), config))
	repeated := proofs.NewLeaf(testkit.Must(receipts.Checker{Keys: testkit.Keyring("acme")}.CheckOne(file)))
	testkit.Must(backend.Append(t.Context(), []proofs.Leaf{{2}, repeated}))
	testkit.NoError(t, backend.Close())
	testkit.NoError(t, s.Start())
	scope := s.scope(file)
	s.expect("unproven; unknown-leaf 8", audit.Options{Scope: scope})
	scope.Accept = []audit.Acceptance{testkit.Must(audit.ParseAcceptance("8=a trial of version 2"))}
	report := s.expect("holds", audit.Options{Scope: scope})
	if report.Members[0].Logged != 1 || report.Accepted[0].Reason != "a trial of version 2" {
		t.Errorf("got %d logged, and the acceptances %v", report.Members[0].Logged, report.Accepted)
	}
}

func TestABackdatedReceiptAnswersForThePeriodThatItClaims(t *testing.T) {
	s := newScene(t)
	first := testkit.Sign(s.acme, "honest", "")
	to := s.Add(first).Head.FreshAsOf.Add(-time.Second)
	rig.NextSecond()
	for _, dated := range []string{"2020-03-03T00:00:00Z", "0001-01-01T00:00:00Z"} {
		signer := *s.acme
		backdated := testkit.Sign(&signer, "backdated", fmt.Sprintf(`,"timestamp":%q`, dated))
		index := s.Add(backdated).Indexes[0].First
		s.expect(fmt.Sprint("fails; witnessed-late f1:2 ", index),
			audit.Options{Scope: s.scope(testkit.Lines(first, backdated)), To: to})
	}
}

func TestWhatCouldNotBeReadBlamesNoMember(t *testing.T) {
	s := newScene(t)
	old := testkit.Sign(s.acme, "BK", fmt.Sprintf(`,"timestamp":%q`, time.Now().Add(-time.Hour).Format(time.RFC3339)))
	s.Keep(old)
	testkit.Must(s.Owner.SetGrant(t.Context(), "acme", "auditor", true))
	answer := func(text string) func([]byte) []byte { return func([]byte) []byte { return []byte(text) } }
	for _, c := range []struct {
		path string
		edit func([]byte) []byte
		want string
	}{
		{"^/v1/receipts", answer("down"), "unproven; log-unreadable kept for acme by log.example; not-shown 7"},
		{"^/v1/receipts", answer(`{"receipts":[],"next":1}`), "unproven; log-unreadable " +
			"kept for acme by log.example; not-shown 7"},
		{"^/v1/receipts", func(page []byte) []byte { return bytes.ReplaceAll(page, []byte(`"BK"`), []byte(`"XX"`)) },
			"fails; bad-signature kept for acme by log.example (item 1); not-shown 7"},
		{"^/v1/heads$", answer("down"), "unproven; log-unreadable; " +
			"witnessed-late kept for acme by log.example (item 1) 7"},
	} {
		options := audit.Options{Scope: s.scope(), MaxDelay: time.Minute}
		s.lie(&options.Scope, c.path, c.edit)
		if report := s.expect(c.want, options); report.Members[0].Verdict != findings.Unproven {
			t.Errorf("%s: the member's verdict is %s", c.want, report.Members[0].Verdict)
		}
	}
}
