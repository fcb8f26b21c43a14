package log

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"rlog/api"
	"rlog/internal/disk"
	"rlog/internal/tiles"
	"rlog/log/internal/refusal"
	"rlog/proofs"
	"rlog/storage"
	"rlog/storage/backends"
)

// The mark of a copy made by a backup.
const (
	backupFile   = "backup.json"
	backupFormat = "rlog/backup/v1"
)

type backupMark struct {
	Format string      `json:"format"`
	Made   time.Time   `json:"made"`
	Tree   proofs.Tree `json:"tree"`
}

func isBackup(dir string) bool { return exists(filepath.Join(dir, backupFile)) }

// exists takes a mark that cannot be looked at to be there.
func exists(mark string) bool {
	_, err := os.Stat(mark)
	return !errors.Is(err, fs.ErrNotExist)
}

// unmark makes a restored copy the log.
func (l *Log) unmark() error {
	if !l.restored.Load() {
		return nil
	}
	if err := os.Remove(filepath.Join(l.dir, backupFile)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	l.restored.Store(false)
	return disk.SyncDir(l.dir)
}

// backupNames are all that a backup's directory holds.
var backupNames = append(backends.CopyNames(), backupFile, adminKeyFile, logKeyFile, configFile)

// backup copies the log, as it is at one instant, into a new directory. Writes pause only to fix
// that instant. The copy is an embedded log, whose index is rebuilt when it is opened.
func (l *Log) backup(ctx context.Context, dir string) (tree proofs.Tree, err error) {
	own, err := filepath.Abs(l.dir)
	if err != nil {
		return tree, err
	}
	const separator = string(filepath.Separator)
	if !filepath.IsAbs(dir) || strings.HasPrefix(filepath.Clean(dir)+separator, own+separator) {
		return tree, refusal.Errorf(api.CodeBadRequest,
			"a backup needs the absolute path of a directory outside the log's own")
	}
	l.erasing.Lock()
	defer l.erasing.Unlock()
	err = disk.Fill(dir, backupNames, func() (err error) {
		tree, err = l.copyTo(ctx, l.filesUnder(dir))
		return err
	})
	if errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) { // The caller gets only the words.
		err = fmt.Errorf("%w; free some space, and run this again", err)
	}
	if err != nil {
		return tree, fmt.Errorf("no backup was made, and the log is unchanged: %w", err)
	}
	return tree, nil
}

// filesUnder returns the function through which a backup or a restore writes its files.
func (l *Log) filesUnder(dir string) disk.WriteFunc {
	write := disk.Under(dir, disk.PrivateFile, disk.PrivateDir)
	if l.options.wrapFiles != nil {
		return l.options.wrapFiles(write)
	}
	return write
}

func (l *Log) copyTo(ctx context.Context, write disk.WriteFunc) (tree proofs.Tree, err error) {
	files := backends.Copy{Write: write, Logger: l.options.Logger}
	size, signed, err := l.copyPrivate(ctx, files)
	if err != nil {
		return tree, err
	}
	if err := l.store.AwaitTiles(ctx, size); err != nil {
		return tree, err
	}
	tree, err = l.prover.Tree(ctx, size)
	if err != nil {
		return tree, err
	}
	reader, err := tiles.NewReader(ctx, l.store, tree)
	if err != nil {
		return tree, err
	}
	if prefix, err := reader.Prefix(ctx, signed.Size); err != nil || prefix != signed.Tree {
		return tree, errors.Join(errors.New("the tree does not agree with its checkpoint; run rlog fsck"), err)
	}
	if err := files.ImportTree(ctx, reader, 0, tree, *signed); err != nil {
		return tree, err
	}
	mark := backupMark{backupFormat, time.Now().UTC().Truncate(time.Second), tree}
	if err := disk.WriteJSONTo(write, backupFile, mark); err != nil {
		return tree, err
	}
	embedded := *l.config
	embedded.Cluster = false
	return tree, l.writeIdentity(write, &embedded)
}

// copyPrivate returns the tree's size and the checkpoint as of the instant that it has copied.
func (l *Log) copyPrivate(
	ctx context.Context, files backends.Copy,
) (size uint64, signed *proofs.Checkpoint, _ error) {
	next, stop := iter.Pull2(l.store.Private())
	defer stop()
	var pair storage.Pair
	var more bool
	err := l.update(ctx, func(*storage.WriteTx) (err error) {
		pair, err, more = next() // The first pair fixes the instant.
		size = l.store.Size()
		signed = l.signed()
		return err
	})
	if err != nil {
		return 0, nil, err
	}
	pairs := func(yield func(storage.Pair, error) bool) {
		var err error
		for more && yield(pair, cmp.Or(err, ctx.Err())) {
			pair, err, more = next()
		}
	}
	return size, signed, files.ImportPrivate(pairs)
}
