package audit_test

import (
	"regexp"
	"strings"
	"testing"

	"rlog/audit"
	"rlog/internal/testkit"
)

func TestTheReportTellsAHistoryThatWasReplacedToday(t *testing.T) {
	s := newScene(t)
	s.log(50)
	replaced := testkit.Bookings(testkit.Signer("acme"), "other", 49)
	page := pageOf(t, testkit.Must(audit.Run(t.Context(), audit.Options{Scope: s.scope(testkit.Lines(replaced...))})))
	if !strings.Contains(page,
		"replaced its history: 50 logged receipts are not shown, and 49 shown are not in the log") {
		t.Error(page)
	}
}

func TestTheStripShowsWhereReceiptsAreMissing(t *testing.T) {
	s := newScene(t)
	chain := s.log(1000)
	shown := s.scope(testkit.Lines(chain[:500]...), testkit.Lines(chain[600:999]...))
	page := pageOf(t, testkit.Must(audit.Run(t.Context(), audit.Options{Scope: shown})))
	gaps := regexp.MustCompile(`<rect class="missing" x="(\d+)\.\d+%" width="(\d+)\.`).FindAllStringSubmatch(page, 2)
	if len(gaps) != 2 || gaps[0][1] != "50" || gaps[0][2] != "10" || gaps[1][1] != "99" {
		t.Errorf("the gaps are %q", gaps)
	}
}
