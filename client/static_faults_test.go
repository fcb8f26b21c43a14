package client_test

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"rlog/client"
	"rlog/internal/disk"
	"rlog/internal/fsck"
	"rlog/internal/testkit"
	"rlog/internal/testkit/faults"
	"rlog/internal/testkit/rig"
	"rlog/receipts"
)

func checkExportHolds(t *testing.T, dir string, kept uint64) error {
	export, err := client.OpenStatic(os.DirFS(dir))
	if err != nil {
		return err
	}
	report, err := fsck.Run(t.Context(), export, nil)
	if err == nil && (report.Verdict != receipts.Holds || report.Kept != kept) {
		return fmt.Errorf("%d kept receipts, and %v", report.Kept, report.Findings)
	}
	return err
}

func TestEveryWriteOfAnExportFailsEachWay(t *testing.T) {
	t.Parallel()
	l := rig.NewLog(t, "log.example", rig.NewWitnesses(t, 1)...)
	l.Member("acme")
	l.Keep(testkit.Bookings(testkit.Signer("acme"), "BK", 300)...)
	export := func(dir string, wrap func(disk.WriteFunc) disk.WriteFunc) error {
		return l.Owner.ExportThrough(t.Context(), dir, wrap)
	}
	faults.FailEveryFile(t, export,
		"no export was made", func(dir string) error { return checkExportHolds(t, dir, 300) })
}

func TestAnExportHoldsThoughTheLogGoesOnMeanwhile(t *testing.T) {
	t.Parallel()
	l := rig.NewLog(t, "log.example", rig.NewWitnesses(t, 1)...)
	l.Member("acme")
	l.Keep(testkit.Bookings(testkit.Signer("acme"), "BK", 3)...)
	dir := t.TempDir()
	testkit.NoError(t, l.Owner.ExportThrough(t.Context(), dir, func(write disk.WriteFunc) disk.WriteFunc {
		return func(path string, data []byte) error {
			if path == "v1/heads/0" {
				l.Member("late")
				l.Keep(testkit.Sign(testkit.Signer("late"), "BK", ""), testkit.Sign(testkit.Signer("acme"), "BK", ""))
				// Nor may another export take the directory over.
				_, err := l.Owner.ExportTo(t.Context(), dir, true)
				testkit.ErrorContains(t, err, "another process is writing")
			}
			return write(path, data)
		}
	}))
	testkit.NoError(t, checkExportHolds(t, dir, 3))
}

func TestAnExportRemovesNothingButWhatAnUnfinishedOneLeft(t *testing.T) {
	t.Parallel()
	l := rig.NewLog(t, "log.example")
	finished := t.TempDir()
	testkit.Must(l.Owner.ExportTo(t.Context(), finished, true))
	_, err := l.Owner.ExportTo(t.Context(), finished, true)
	testkit.ErrorContains(t, err, "is not empty")
	testkit.NoError(t, checkExportHolds(t, finished, 0))

	reused := t.TempDir()
	for _, name := range []string{".rlog-unfinished", "checkpoint", "notes.txt"} {
		testkit.NoError(t, os.WriteFile(filepath.Join(reused, name), nil, 0o600))
	}
	_, err = l.Owner.ExportTo(t.Context(), reused, true)
	testkit.ErrorContains(t, err, "is not empty")
	if left := testkit.Must(os.ReadDir(reused)); len(left) != 3 {
		t.Errorf("what is left is %v", left)
	}
}
