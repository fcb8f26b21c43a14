package local

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"sync"
	"time"

	"github.com/transparency-dev/tessera"
	"github.com/transparency-dev/tessera/api/layout"
	"github.com/transparency-dev/tessera/storage/posix"
	"golang.org/x/mod/sumdb/note"

	"rlog/internal/disk"
	"rlog/proofs"
	"rlog/storage/internal/driver"
)

// tree is a Tessera log whose checkpoints rlog signs itself.
type tree struct {
	tessera.LogReader
	dir  string
	add  tessera.AddFn
	stop context.CancelFunc

	mu   sync.Mutex
	size uint64
	// opened is the size that the tree had when it was opened.
	opened uint64
	// swept says that what a crash left beyond the tree is gone. That waits for the first append:
	// until the log may write, it could as well be the state that is old.
	swept bool
}

const (
	// The Store hands over whole groups, so a batch need only stay open while one is being queued.
	batchAge  = time.Millisecond
	batchSize = 8192
	// Each run of Tessera's clean-up removes the partial tiles of up to cleanUpEntries.
	cleanUpInterval = 5 * time.Second
	cleanUpEntries  = 25_600
)

func openTree(ctx context.Context, dir string, signer note.Signer, logger *slog.Logger) (*tree, error) {
	driver.LogTo(logger)
	if err := removeTemporaries(dir); err != nil {
		return nil, err
	}
	if err := checkLockFile(dir); err != nil {
		return nil, cmp.Or(notDamage(err), err)
	}
	files, err := posix.New(ctx, posix.Config{Path: dir})
	if err != nil {
		return nil, err
	}
	options := driver.Options(signer).WithBatching(batchSize, batchAge).WithGarbageCollectionInterval(cleanUpInterval)
	ctx, stop := context.WithCancel(context.WithoutCancel(ctx))
	// tessera.NewAppender would add only per-entry telemetry, and a shutdown that waits for its publisher.
	appender, reader, err := files.(*posix.Storage).Appender(ctx, options)
	if err != nil {
		stop()
		return nil, err
	}
	t := &tree{LogReader: reader, dir: dir, add: appender.Add, stop: stop}
	state, err := readTreeState(dir)
	t.size = state.Size
	t.opened = state.Size
	return t, errors.Join(err, syncTreeState(dir))
}

// close does the clean-up that is due, since a command ends before Tessera's timer runs.
func (t *tree) close() error {
	if t == nil {
		return nil
	}
	t.stop()
	t.mu.Lock()
	defer t.mu.Unlock()
	// The state, unlike t.size, says what is there after a failed write too.
	if state, err := readTreeState(t.dir); err == nil && t.size > t.opened {
		return removePartials(t.dir, max(t.opened, state.Size-min(state.Size, cleanUpEntries)), state.Size)
	}
	return nil
}

func (t *tree) Tree(context.Context) (proofs.Tree, error) { return readTreeState(t.dir) }

func (t *tree) Append(ctx context.Context, leaves []proofs.Leaf) ([]uint64, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	// Tessera goes by the state file afresh for each batch, whatever has happened to it.
	state, err := readTreeState(t.dir)
	if err != nil {
		return nil, err
	}
	if state.Size != t.size {
		return nil, fmt.Errorf("the tree's size went from %d to %d behind the log's back", t.size, state.Size)
	}
	if err := checkLockFile(t.dir); err != nil {
		return nil, err
	}
	if !t.swept {
		if err := removeBeyond(t.dir, t.size); err != nil {
			return nil, err
		}
		t.swept = true
	}
	t.size += uint64(len(leaves))
	return driver.Append(ctx, t.add, leaves)
}

func (t *tree) WriteCheckpoint(_ context.Context, signed []byte) error {
	return disk.Replace(filepath.Join(t.dir, layout.CheckpointPath), signed, disk.PublicFile)
}
