package local

import (
	"context"
	"errors"
	"log/slog"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"rlog/internal/testkit"
	"rlog/storage"
)

// newFailingTable returns a table with one write in it. From then on, its files whose names have
// the given part take no more.
func newFailingTable(t *testing.T, rebuildable bool, part string) *table {
	var full atomic.Bool
	table := newTable(t.TempDir(), slog.New(slog.DiscardHandler))
	table.files.FS = errorfs.Wrap(vfs.Default, errorfs.InjectorFunc(func(op errorfs.Op) error {
		if full.Load() && op.Kind.ReadOrWrite() == errorfs.OpIsWrite && strings.Contains(filepath.Base(op.Path), part) {
			return syscall.ENOSPC
		}
		return nil
	}))
	table.rebuildable = rebuildable
	options := privateOptions()
	options.DisableWAL = rebuildable
	testkit.NoError(t, table.open(options, true))
	testkit.NoError(t, writeOne(table))
	full.Store(true)
	return table
}

func writeOne(t *table) error {
	return t.Write(storage.Synced, func(b storage.Batch) { b.Set([]byte("k"), []byte("v")) })
}

// Pebble's own answer to each of these is to end the process.
func TestAFailedWriteEndsTheTableAndNotTheProcess(t *testing.T) {
	purge := func(table *table) error {
		return table.Purge(t.Context(), []storage.Span{{From: []byte("a"), To: []byte("z")}})
	}
	for name, c := range map[string]struct {
		rebuildable bool
		failing     string
		do          func(*table) error
	}{
		"a commit":                   {false, ".log", writeOne},
		"a flush":                    {true, ".sst", writeOne},
		"the manifest":               {true, "MANIFEST", writeOne},
		"a new log, for a purge":     {false, ".log", purge},
		"a new log, at the closing":  {false, ".log", (*table).close},
		"every file, at the closing": {false, "", (*table).close},
	} {
		t.Run(name, func(t *testing.T) {
			table := newFailingTable(t, c.rebuildable, c.failing)
			testkit.ErrorContains(t, c.do(table), "no space left on device")
			_, readErr := table.Get([]byte("k"))
			for _, err := range []error{writeOne(table), readErr, context.Cause(table.alive)} {
				if !errors.Is(err, errAbandoned) {
					t.Errorf("after the failure, got %v", err)
				}
			}
			testkit.NoError(t, table.close())
		})
	}
}
