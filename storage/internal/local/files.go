package local

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"rlog/internal/disk"
	"rlog/storage"
)

// ownerOnlyFS keeps Pebble's files private whatever the umask, and wherever they are copied to.
type ownerOnlyFS struct {
	vfs.FS
	mu      sync.Mutex // keeps a log from being reused while it is emptied
	purging atomic.Int32
}

func (fs *ownerOnlyFS) Create(name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	file, err := fs.FS.Create(name, category)
	if err == nil {
		err = os.Chmod(name, disk.PrivateFile)
	}
	return file, err
}

func (fs *ownerOnlyFS) Lock(name string) (io.Closer, error) {
	lock, err := fs.FS.Lock(name)
	if err == nil {
		err = os.Chmod(name, disk.PrivateFile)
	}
	return lock, err
}

func (fs *ownerOnlyFS) Unwrap() vfs.FS { return fs.FS }

// ReuseForWrite starts the new write-ahead log empty during a purge: a reused one keeps old bytes
// beyond its end.
func (fs *ownerOnlyFS) ReuseForWrite(old, name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	if fs.purging.Load() > 0 {
		if err := os.Truncate(old, 0); err != nil {
			return nil, err
		}
	}
	return fs.FS.ReuseForWrite(old, name, category)
}

func (t *table) Purge(ctx context.Context, spans []storage.Span) error {
	return t.guard(func() error { return t.purge(ctx, spans) })
}

func (t *table) purge(ctx context.Context, spans []storage.Span) error {
	if err := t.emptyLogs(); err != nil {
		return err
	}
	for _, span := range spans {
		if err := t.db.Compact(ctx, span.From, span.To, false); err != nil {
			return err
		}
	}
	// Pebble deletes the old files in the background, once no scan is reading them.
	for {
		if tables := t.db.Metrics().Table; tables.ObsoleteCount+tables.ZombieCount == 0 {
			return nil
		}
		select {
		case <-time.After(5 * time.Millisecond):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// emptyLogs moves everything out of the write-ahead logs, and empties those that Pebble keeps for reuse.
func (t *table) emptyLogs() error {
	t.files.purging.Add(1)
	defer t.files.purging.Add(-1)
	t.files.mu.Lock()
	names, err := t.files.List(t.dir)
	t.files.mu.Unlock()
	if err == nil {
		err = t.db.Flush()
	}
	t.files.mu.Lock()
	defer t.files.mu.Unlock()
	for _, name := range names {
		if err == nil && strings.HasSuffix(name, ".log") {
			if err = os.Truncate(filepath.Join(t.dir, name), 0); errors.Is(err, os.ErrNotExist) {
				err = nil
			}
		}
	}
	return err
}
