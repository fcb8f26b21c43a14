package local

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"rlog/internal/testkit"
	"rlog/storage"
)

// Pebble's own answer to each of these is to end the process.
func TestAFailedWriteEndsTheTableAndNotTheProcess(t *testing.T) {
	for name, rebuildable := range map[string]bool{".log": false, ".sst": true, "MANIFEST": true} {
		t.Run(name, func(t *testing.T) {
			var full atomic.Bool
			table := newTable(t.TempDir(), slog.New(slog.DiscardHandler))
			table.files.FS = errorfs.Wrap(vfs.Default, errorfs.InjectorFunc(func(op errorfs.Op) error {
				if full.Load() && op.Kind.ReadOrWrite() == errorfs.OpIsWrite && strings.Contains(op.Path, name) {
					return syscall.ENOSPC
				}
				return nil
			}))
			table.rebuildable = rebuildable
			options := privateOptions()
			options.DisableWAL = rebuildable
			testkit.NoError(t, table.open(options, true))
			write := func() error {
				return table.Write(storage.Synced, func(b storage.Batch) { b.Set([]byte("k"), []byte("v")) })
			}
			testkit.NoError(t, write())
			full.Store(true)
			testkit.ErrorContains(t, write(), "no space left on device")
			_, readErr := table.Get([]byte("k"))
			for _, err := range []error{write(), readErr, context.Cause(table.alive)} {
				if !errors.Is(err, errAbandoned) {
					t.Errorf("after the failure, got %v", err)
				}
			}
			testkit.NoError(t, table.close())
		})
	}
}
