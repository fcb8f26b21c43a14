package client_test

import (
	"log/slog"
	"os"
	"path/filepath"
	"testing"

	"rlog/client"
	"rlog/internal/testkit"
	"rlog/internal/testkit/rig"
	"rlog/receipts"
	"rlog/receipts/findings"
)

// pinnedAdder returns a function that adds one more booking of a new member, under the pins in dir.
func pinnedAdder(t *testing.T, l *rig.Log, dir string) func() *client.AddReport {
	pins := &client.Pins{Dir: dir, Logger: slog.New(slog.DiscardHandler)}
	remote := testkit.Must(client.New(l.URL, client.Options{Token: l.Member("acme"), Pins: pins}))
	t.Cleanup(remote.Close)
	signer := testkit.Signer("acme")
	return func() *client.AddReport {
		items := testkit.Items(testkit.Sign(signer, "BK", ""))
		return testkit.Must(remote.Add(t.Context(), items, client.AddOptions{Wait: rig.Timeout}))
	}
}

func TestNothingIsSentToALogThatHasDroppedItsPinnedWitness(t *testing.T) {
	t.Parallel()
	l := rig.NewLog(t, "log.example", rig.NewWitnesses(t, 2)...)
	add := pinnedAdder(t, l, t.TempDir())
	for range 2 {
		if report := add(); report.Verdict != receipts.Holds || report.Added != 1 {
			t.Fatalf("under the pinned policy: %+v", report)
		}
	}
	testkit.Must(l.Owner.RemoveWitness(t.Context(), "w1.example"))
	report := add()
	if report.Verdict != findings.Unproven || testkit.Codes(report.Findings) != "weaker-policy" || report.Added != 0 {
		t.Errorf("under a weaker policy: %+v", report)
	}
}

func TestReceiptsAreLoggedThoughNoPinCanBeSaved(t *testing.T) {
	t.Parallel()
	file := filepath.Join(t.TempDir(), "file")
	testkit.NoError(t, os.WriteFile(file, nil, 0o600))
	add := pinnedAdder(t, newWitnessedLog(t), filepath.Join(file, "pins"))
	if report := add(); report.Verdict != receipts.Holds || report.Added != 1 {
		t.Errorf("got %+v", report)
	}
}
