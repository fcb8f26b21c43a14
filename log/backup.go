package log

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"strings"
	"time"

	"rlog/api"
	"rlog/internal/durable"
	"rlog/internal/jsonfile"
	"rlog/proofs"
	"rlog/storage"
	"rlog/storage/local"
	"rlog/tiles"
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

func isBackup(dir string) bool {
	_, err := os.Stat(filepath.Join(dir, backupFile))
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
	return durable.SyncDir(l.dir)
}

// backup copies the log, as it is at one instant, into a new directory. Writes pause only to fix
// that instant. The copy is an embedded log, whose index is rebuilt when it is opened.
func (l *Log) backup(ctx context.Context, dir string) (tree proofs.Tree, err error) {
	own, err := filepath.Abs(l.dir)
	if err != nil {
		return tree, err
	}
	if !filepath.IsAbs(dir) || strings.HasPrefix(filepath.Clean(dir)+string(filepath.Separator), own+string(filepath.Separator)) {
		return tree, refusef(api.CodeBadRequest, "a backup needs the absolute path of a directory outside the log's own")
	}
	if err := durable.NewDir(dir, durable.PrivateDir); err != nil {
		return tree, refusef(api.CodeBadRequest, "%v", err)
	}
	l.erasing.Lock()
	defer l.erasing.Unlock()
	var size uint64
	var signed *proofs.Checkpoint
	next, stop := iter.Pull2(l.store.Private())
	defer stop()
	var pair storage.Pair
	var more bool
	if err := l.inTurn(ctx, func(*storage.Turn) (err error) {
		pair, err, more = next() // The first pair fixes the instant.
		size, signed = l.store.Size(), l.heads.signed.Load()
		return err
	}); err != nil {
		return tree, err
	}
	pairs := func(yield func(storage.Pair, error) bool) {
		for err := error(nil); more && yield(pair, cmp.Or(err, ctx.Err())); {
			pair, err, more = next()
		}
	}
	if err := local.PlantPrivate(dir, pairs, l.options.Logger); err != nil {
		return tree, err
	} else if err := l.store.AwaitTiles(ctx, size); err != nil {
		return tree, err
	}
	if tree, err = l.prover.Tree(ctx, size); err != nil {
		return tree, err
	}
	reader, err := tiles.NewReader(ctx, l.store, tree)
	if err != nil {
		return tree, err
	}
	if prefix, err := reader.Prefix(ctx, signed.Size); err != nil || prefix != signed.Tree {
		return tree, errors.Join(errors.New("the tree does not agree with its checkpoint; run rlog fsck"), err)
	}
	if err := local.Plant(ctx, dir, reader, 0, tree, []byte(signed.Note)); err != nil {
		return tree, err
	}
	if err := jsonfile.Write(filepath.Join(dir, backupFile), backupMark{backupFormat, time.Now().UTC().Truncate(time.Second), tree}); err != nil {
		return tree, err
	}
	embedded := *l.config
	embedded.Cluster = false
	return tree, l.copyIdentity(dir, &embedded)
}
