package log_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"rlog/client"
	"rlog/internal/disk"
	"rlog/internal/fsck"
	"rlog/internal/testkit"
	"rlog/internal/testkit/faults"
	"rlog/internal/testkit/ledger"
	"rlog/log"
	"rlog/receipts"
)

// inspect checks the log in dir, and returns all that it holds in words.
func inspect(ctx context.Context, dir string) (string, error) {
	conn, err := log.Dial(ctx, dir, log.Options{Inspect: true})
	if err != nil {
		return "", err
	}
	defer conn.Close()
	report, err := fsck.Run(ctx, conn.Log, nil)
	if err != nil {
		return "", err
	}
	if report.Verdict != receipts.Holds {
		return "", report.Findings[0]
	}
	keys, err := conn.Keys(ctx)
	if err != nil {
		return "", err
	}
	return fmt.Sprintf("%d entries, %d heads, %d kept, %v", report.Entries, report.Heads, report.Kept,
		keys.Members), nil
}

func TestEveryWriteOfABackupFailsEachWay(t *testing.T) {
	t.Parallel()
	x := newTrial(t, 1)
	testkit.NoError(t, x.add(300, true))
	backup := func(dir string, wrap func(disk.WriteFunc) disk.WriteFunc) error {
		return x.engine.BackupThrough(t.Context(), dir, wrap)
	}
	faults.FailEveryFile(t, backup, "no backup was made", func(dir string) error {
		held, err := inspect(t.Context(), dir)
		if err == nil && !strings.Contains(held, "300 kept") {
			return errors.New(held)
		}
		return err
	})
	testkit.NoError(t, x.Check(t.Context()))
}

func TestEveryWriteOfARestoreFailsEachWay(t *testing.T) {
	t.Parallel()
	ctx := t.Context()
	x := newTrial(t, 2)
	backup := t.TempDir()
	exported := t.TempDir()
	owner := testkit.Must(x.engine.Connect())
	testkit.NoError(t, x.add(3, true))
	testkit.Must(owner.Backup(ctx, backup))
	testkit.NoError(t, errors.Join(x.Erase(ctx), x.toggle(x.witnesses[1]), x.ReplaceToken(ctx), x.add(5, true)))
	testkit.Must(owner.ExportTo(ctx, exported, true))
	testkit.NoError(t, errors.Join(owner.Close(), x.stop()))

	// restore returns a fresh copy of the backup as the fault leaves it.
	restore := func(t *testing.T, injector *faults.Injector) (dir string, _ *fsck.Export, _ error) {
		dir = filepath.Join(t.TempDir(), "copy")
		testkit.NoError(t, os.CopyFS(dir, os.DirFS(backup)))
		export := testkit.Must(fsck.CheckExport(ctx, testkit.Must(client.OpenStatic(os.DirFS(exported))), nil))
		return dir, export, log.CatchUpThrough(ctx, dir, export, log.Options{WrapBackend: injector.Wrap},
			injector.WrapFiles)
	}
	var rehearsal faults.Injector
	whole, _, err := restore(t, &rehearsal)
	testkit.NoError(t, err)
	want := testkit.Must(inspect(ctx, whole))
	untouched := filepath.Join(t.TempDir(), "copy")
	testkit.NoError(t, os.CopyFS(untouched, os.DirFS(backup)))
	before := testkit.Must(inspect(ctx, untouched))
	writes := rehearsal.Writes()
	kinds := []faults.Kind{
		faults.File,
		faults.Record,
		faults.Index,
		faults.Head,
		faults.Journal,
		faults.Kept,
		faults.Purge,
	}
	for _, kind := range kinds {
		if !slices.Contains(writes, faults.Write{Kind: kind, Nth: 1}) {
			t.Fatalf("the restore has no write of the kind %q: %v", kind, writes)
		}
	}
	for _, write := range writes {
		for _, way := range faults.Ways {
			fault := faults.Fault{Write: write, Way: way}
			t.Run(fault.String(), func(t *testing.T) {
				var injector faults.Injector
				injector.Arm(fault)
				dir, export, failure := restore(t, &injector)
				if !injector.Struck() || failure == nil {
					t.Fatalf("the fault struck: %v; the restore said: %v", injector.Struck(), failure)
				}
				held, err := inspect(ctx, dir)
				if strings.Contains(failure.Error(), "nothing was restored") {
					if held != before {
						t.Fatalf("it said %q, and the copy has %q (%v)", failure, held, err)
					}
				} else {
					testkit.ErrorContains(t, failure, "partly restored")
					testkit.ErrorContains(t, err, "run rlog restore again")
				}
				testkit.Must(log.CatchUp(ctx, dir, export))
				if held, err := inspect(ctx, dir); held != want {
					t.Fatalf("the copy has %q (%v), want %q", held, err, want)
				}
			})
		}
	}
	// The copy keeps every promise of the log that it replaces.
	x.dir = whole
	testkit.NoError(t, x.start())
	conn := testkit.Must(x.engine.Connect())
	testkit.Must(conn.Status(ctx, ledger.Timeout))
	testkit.NoError(t, errors.Join(conn.Close(), x.Check(ctx)))
}
