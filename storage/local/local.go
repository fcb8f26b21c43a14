// Package local is the embedded back end: Tessera's POSIX driver for the tree, and Pebble for the
// tables, all in one directory. The caller must make sure that one process uses it at a time.
package local

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"syscall"

	"golang.org/x/mod/sumdb/note"

	"rlog/internal/durable"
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
		if err := os.Mkdir(filepath.Join(dir, part), durable.PrivateDir); err != nil {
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

func open(ctx context.Context, dir string, signer note.Signer, logger *slog.Logger, create bool) (_ *Backend, err error) {
	b := &Backend{}
	defer func() {
		if err != nil {
			err = errors.Join(err, b.Close())
		}
	}()
	if b.private, err = openTable(filepath.Join(dir, PrivateDir), create, privateOptions(), logger); err != nil {
		return nil, cmp.Or(notDamage(err), fmt.Errorf("the private store is missing or damaged (%w); restore %s from a backup", err, filepath.Join(dir, PrivateDir)))
	}
	if b.index, err = openTable(filepath.Join(dir, IndexDir), true, indexOptions(), logger); err != nil {
		return nil, cmp.Or(notDamage(err), fmt.Errorf("the index is damaged (%w); remove %s, and it will be rebuilt", err, filepath.Join(dir, IndexDir)))
	}
	if b.tree, err = openTree(ctx, filepath.Join(dir, TreeDir), signer, logger); err != nil {
		return nil, err
	}
	return b, nil
}

// notDamage explains an error that is the machine's and not the files', or returns nil. Advice to
// restore a backup would then cost receipts for nothing.
func notDamage(err error) error {
	switch errno, _ := errors.AsType[syscall.Errno](err); errno {
	case syscall.ENOSPC, syscall.EDQUOT, syscall.EFBIG, syscall.EROFS, syscall.EACCES, syscall.EPERM, syscall.EMFILE, syscall.ENFILE, syscall.ENOMEM:
		return fmt.Errorf("the log's storage cannot be used (%w); nothing acknowledged is lost, so mend the cause and start again", err)
	}
	return nil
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
