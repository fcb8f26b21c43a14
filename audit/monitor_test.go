package audit_test

import (
	"bytes"
	"io"
	"os"
	"testing"

	"rlog/internal/textfile"

	"rlog/audit"
	"rlog/internal/testkit"
	"rlog/proofs"
	"rlog/receipts"
	"rlog/receipts/findings"
)

func TestMonitorFetchesOnlyWhatIsNewAndMovesOnlyWhenSure(t *testing.T) {
	s := newScene(t)
	issued := s.log(600)
	var position audit.Position
	pass := func(want string, scope audit.Scope) *audit.MonitorReport {
		t.Helper()
		report := testkit.Must(audit.Monitor(t.Context(), scope, position))
		if got := summary(report.Outcome); got != want {
			t.Fatalf("got %s, want %s", got, want)
		}
		position = testkit.Must(audit.ParsePosition(testkit.Must(textfile.MarshalIndented(report.Position))))
		return report
	}
	pass("holds", s.scope(testkit.Lines(issued...)))

	stolen := testkit.Sign(testkit.Signer("acme"), "stolen", "")
	s.Add(stolen)
	issued = append(issued, s.log(1)...)
	scope := s.scope(testkit.Lines(issued...))
	s.lie(&scope, "^/tile/entries/002", func(bundle []byte) []byte { return bundle[:len(bundle)-2*67] })
	pass("fails; missing-entries 607 to 608", scope)
	missing := s.scope()
	missing.Sources = []proofs.Source{
		{Name: "gone", Open: func() (io.ReadCloser, error) { return nil, os.ErrNotExist }},
	}
	pass("cannot-run; unreadable gone; not-issued 607 to 608", missing)

	s.lie(&scope, "^/tile/entries/00[01]$", func([]byte) []byte {
		t.Error("the monitor fetched entries that it had judged before")
		return nil
	})
	if report := pass("fails; not-issued 607", scope); report.Issued != 1 {
		t.Errorf("%d entries were accounted for, want 1", report.Issued)
	}
	pass("fails; not-issued 607", scope)
	scope.Accept = []audit.Acceptance{{Range: audit.Range{First: 607, Last: 607}, Reason: "the key is retired"}}
	pass("holds", scope)
	pass("holds", s.scope())

	position.Logs["log.example"].Checkpoint = string(s.forge(proofs.Tree{Size: 600, Root: proofs.Hash{1}}))
	pass("fails; log-forked", s.scope())
	pass("fails; log-forked", s.scope())
}

func TestMonitorDoesNotMovePastAHiddenRecord(t *testing.T) {
	s := newScene(t)
	testkit.Must(s.Owner.AddKeys(t.Context(), "acme", []receipts.Key{testkit.Key("side door").Public()}))
	s.Add(testkit.Sign(testkit.Signer("side door"), "BK", ""))
	hiding := s.scope()
	s.lie(&hiding, "^/v1/records",
		func(page []byte) []byte { return append(page[:bytes.LastIndex(page, []byte(",\n"))], "]}"...) })
	var position audit.Position
	for _, scope := range []audit.Scope{s.scope(), hiding, hiding} {
		report := testkit.Must(audit.Monitor(t.Context(), scope, position))
		position = report.Position
		if report.Verdict != findings.Fails {
			t.Fatalf("got %s", summary(report.Outcome))
		}
	}
}
