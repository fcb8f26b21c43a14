package audit_test

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"rlog/api"
	"rlog/audit"
	"rlog/internal/testkit"
	"rlog/proofs"
	"rlog/receipts"
)

// withState returns the options of an audit that is shown only some files, and keeps its facts in dir.
func (s *scene) withState(dir string, files ...[]byte) audit.Options {
	return audit.Options{Scope: s.scope(append(files, []byte("[]"))...), State: dir}
}

func TestTheNextAuditNeedsOnlyWhatIsNew(t *testing.T) {
	s := newScene(t)
	dir := t.TempDir()
	first := s.log(600)
	s.expect("holds", s.withState(dir, testkit.Lines(first...)))
	second := s.log(3)

	next := s.withState(dir, testkit.Lines(second...))
	var mu sync.Mutex
	var bundles int
	s.lie(&next.Scope, "^/tile/entries", func(bundle []byte) []byte {
		mu.Lock()
		defer mu.Unlock()
		bundles++
		return bundle
	})
	report := s.expect("holds", next)
	if report.Members[0].Shown != 603 || bundles != 1 ||
		!strings.Contains(fmt.Sprint(report.NotChecked), "still exist") {
		t.Errorf("%d were shown, %d bundles fetched, and not checked are %q",
			report.Members[0].Shown, bundles, report.NotChecked)
	}
	// A file that has grown may be shown whole.
	s.expect("holds", s.withState(dir, testkit.Lines(slices.Concat(first, second, s.log(1))...)))

	for _, file := range testkit.Must(filepath.Glob(filepath.Join(dir, "*"))) {
		if bytes.Contains(testkit.ReadFile(t, file), []byte("BK-")) {
			t.Errorf("%s holds a booking's id", file)
		}
	}
}

func TestOldFactsAreJudgedAgain(t *testing.T) {
	s := newScene(t)
	dir := t.TempDir()
	old := s.log(2)
	twin := *s.acme
	old = append(old, s.log(1)...)
	waiting := testkit.Sign(s.acme, "waiting", "")
	s.expect("fails; not-logged-yet f1:3; not-shown 9; broken-link f1:3 (sequence-gap at f1:3)",
		s.withState(dir, testkit.Lines(old[0], old[1], waiting)))
	s.Add(waiting)
	s.expect("fails; not-shown 9 (broken-link at f1:3, sequence-gap at f1:3)", s.withState(dir))
	s.expect("holds", s.withState(dir, testkit.Lines(old[2])))

	fork := testkit.Sign(&twin, "other", "")
	s.Add(fork)
	s.expect("fails; fork f1:1 11", s.withState(dir, testkit.Lines(fork)))

	key := testkit.Key("acme").Public()
	testkit.Must(s.Owner.RetireKeys(t.Context(), "acme", api.Retirement{
		Keys: []receipts.Key{key}, Compromised: time.Now().Add(-time.Hour),
	}))
	s.expect("fails; key-ended f1:1 7 to 11; fork f1:1 11", s.withState(dir))
}

func TestWhatAStateDoesNotCoverIsUnproven(t *testing.T) {
	s := newScene(t)
	dir := t.TempDir()
	s.Member("hotel")
	s.trust = s.Trust()
	hotel := testkit.Signer("hotel")
	stays := testkit.Bookings(hotel, "HT", 2)
	s.Add(stays...)
	onlyAcme := s.withState(dir, testkit.Lines(s.log(1)...))
	onlyAcme.Members = []string{"acme"}
	s.expect("holds", onlyAcme)

	// A member that joins later needs nothing earlier.
	s.Member("taxi")
	s.trust = s.Trust()
	rides := testkit.Bookings(testkit.Signer("taxi"), "TX", 1)
	s.Add(rides...)
	s.expect("unproven; not-in-state 9 (broken-link at f2:1, sequence-gap at f2:1)",
		s.withState(dir, testkit.Lines(rides...), testkit.Lines(stays[1])))
	s.expect("holds", s.withState(dir, testkit.Lines(stays[0])))

	s.trust.Members["taxi"][0].ValidUntil = time.Unix(1, 0)
	s.expect("unproven; not-in-state", s.withState(dir))
}

func TestAStateDoesNotMovePastDamage(t *testing.T) {
	s := newScene(t)
	dir := t.TempDir()
	s.expect("holds", s.withState(dir, testkit.Lines(s.log(2)...)))
	before := testkit.ReadFile(t, filepath.Join(dir, "state.json"))
	hidden := s.log(2)
	damaged := s.withState(dir)
	s.lie(&damaged.Scope, "^/tile/entries", func(bundle []byte) []byte { return bundle[:len(bundle)-2*67] })
	s.expect("fails; missing-entries 9 to 10", damaged)
	if !bytes.Equal(before, testkit.ReadFile(t, filepath.Join(dir, "state.json"))) {
		t.Error("the state has moved")
	}
	s.expect("fails; not-shown 9 to 10", s.withState(dir))
	s.expect("holds", s.withState(dir, testkit.Lines(hidden...)))

	// An old record is as hard to hide as a new one.
	hiding := s.withState(dir)
	s.lie(&hiding.Scope, "^/v1/records",
		func(page []byte) []byte { return append(page[:bytes.LastIndex(page, []byte(",\n"))], "]}"...) })
	s.expect("fails; bad-records 6", hiding)

	testkit.NoError(t, os.WriteFile(filepath.Join(dir, "entries"), nil, 0o600))
	_, err := audit.Run(t.Context(), s.withState(dir))
	testkit.ErrorContains(t, err, "it is damaged")
}

func TestAnAcceptanceDoesNotReachALaterFileOfTheSameName(t *testing.T) {
	s := newScene(t)
	dir := t.TempDir()
	logged := testkit.Lines(s.log(1)...)
	trial := testkit.Bookings(testkit.Signer("acme"), "trial", 2)
	report := s.expect("unproven; not-logged-yet f1:1", s.withState(dir, testkit.Lines(trial...), logged))
	next := s.withState(dir, testkit.Lines(testkit.Bookings(testkit.Signer("acme"), "real", 1)...))
	next.Accept = []audit.Acceptance{{IDs: report.Findings[0].IDs, Reason: "a trial"}}
	if report = s.expect("unproven; not-logged-yet f1:1", next); report.Accepted[0].Count != 2 {
		t.Errorf("accepted are %v", report.Accepted)
	}
}

func TestOneCauseIsOneFinding(t *testing.T) {
	s := newScene(t)
	chain := s.log(9)
	options := audit.Options{Scope: s.scope(testkit.Lines(slices.Concat(chain[:2], chain[3:])...))}
	s.expect("fails; not-shown 9 (broken-link at f1:3, sequence-gap at f1:3)", options)
	options.Accept = []audit.Acceptance{testkit.Must(audit.ParseAcceptance("9=lost in a crash"))}
	s.expect("holds", options)

	// A receipt that was never logged, and is missing further on, is no consequence of that one.
	testkit.Sign(s.acme, "secret", "")
	options.Scope = s.scope(testkit.Lines(slices.Concat(chain[:2], chain[3:], s.log(1))...))
	options.Accept = []audit.Acceptance{testkit.Must(audit.ParseAcceptance("9=lost in a crash"))}
	s.expect("fails; broken-link f1:9 16 (sequence-gap at f1:9)", options)
}

func leafOf(text []byte) proofs.Leaf {
	return proofs.NewLeaf(testkit.Must(receipts.Checker{Keys: testkit.Keyring("acme")}.CheckOne(text)))
}

func (s *scene) erase(text []byte) {
	testkit.Must(s.Owner.Erase(s.t.Context(), api.Erasure{Leaves: []proofs.Leaf{leafOf(text)}}))
}

func TestAnErasureIsBridgedInEveryLaterAudit(t *testing.T) {
	s := newScene(t)
	dir := t.TempDir()
	chain := testkit.Bookings(s.acme, "BK", 5)
	s.Keep(chain...)
	s.erase(chain[0])
	s.erase(chain[2])
	for _, shown := range [][]byte{testkit.Lines(chain[1], chain[3], chain[4]), []byte("[]"), []byte("[]")} {
		options := s.withState(dir, shown)
		options.AcceptErasures = true
		s.expect("holds", options)
	}
}
