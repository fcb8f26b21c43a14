// Package local is the embedded back end: Tessera's POSIX driver for the tree, and Pebble for the
// tables, all in one directory. The caller must make sure that one process uses it at a time.
package local

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"path/filepath"

	"golang.org/x/mod/sumdb/note"

	"rlog/internal/disk"
	"rlog/storage"
	"rlog/storage/internal/driver"
)

// The parts of a log's directory that this package owns.
const (
	TreeDir    = "tree"
	IndexDir   = "index"
	PrivateDir = "private"
)

// Backend implements storage.Backend.
type Backend struct {
	*tree
	index, private *table
}

// Create makes an empty back end in dir. signer signs its first checkpoint, of size 0.
func Create(ctx context.Context, dir string, signer note.Signer, logger *slog.Logger) (*Backend, error) {
	for _, part := range []string{TreeDir, PrivateDir} {
		if err := os.Mkdir(filepath.Join(dir, part), disk.PrivateDir); err != nil {
			return nil, err
		}
	}
	return open(ctx, dir, signer, logger, true)
}

// Open opens the back end in dir. It never starts a new tree or private store.
func Open(ctx context.Context, dir string, signer note.Signer, logger *slog.Logger) (*Backend, error) {
	// Tessera would take a missing state for a new log, overwrite the tiles and sign a fork.
	if _, err := readTreeState(filepath.Join(dir, TreeDir)); err != nil {
		return nil, err
	}
	return open(ctx, dir, driver.Mute{Signer: signer}, logger, false)
}

func open(
	ctx context.Context, dir string, signer note.Signer, logger *slog.Logger, create bool,
) (_ *Backend, err error) {
	b := &Backend{
		index:   newTable(filepath.Join(dir, IndexDir), logger),
		private: newTable(filepath.Join(dir, PrivateDir), logger),
	}
	b.index.rebuildable = true
	defer func() {
		if err != nil {
			err = errors.Join(err, b.Close())
		}
	}()
	if err := b.private.open(privateOptions(), create); err != nil {
		return nil, err
	}
	err = b.index.open(indexOptions(), true)
	if errors.Is(err, storage.ErrIndexDamaged) {
		err = b.ClearIndex(err)
	}
	if err != nil {
		return nil, err
	}
	b.tree, err = openTree(ctx, filepath.Join(dir, TreeDir), signer, logger)
	if err != nil {
		return nil, err
	}
	return b, nil
}

// OnFailure has stop called if a table fails for good, which can happen while nobody is using it.
func (b *Backend) OnFailure(stop func(error)) {
	for _, t := range []*table{b.index, b.private} {
		context.AfterFunc(t.alive, func() { stop(context.Cause(t.alive)) })
	}
}

// ClearIndex implements storage.Backend.
func (b *Backend) ClearIndex(damage error) error {
	b.index.logger.Warn("rebuilding the index from the tree; have the disk checked", "cause", damage)
	if err := b.index.discard(); err != nil {
		return err
	}
	return b.index.open(indexOptions(), true)
}

// Index implements storage.Backend.
func (b *Backend) Index() storage.Table { return b.index }

// Private implements storage.Backend.
func (b *Backend) Private() storage.Table { return b.private }

// Sharing implements storage.Backend.
func (*Backend) Sharing() storage.Sharing { return nil }

// Close implements storage.Backend.
func (b *Backend) Close() error {
	return errors.Join(b.close(), b.index.close(), b.private.close())
}
