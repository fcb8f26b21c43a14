package cluster

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strconv"
	"strings"
	"time"

	"github.com/transparency-dev/tessera/api/layout"

	"rlog/internal/tiles"
	"rlog/proofs"
	"rlog/storage"
)

// A checkpoint is stored in the bucket, and then in the database, before anyone sees it. The bucket
// thus shows when an older database was put back, and the database's root does so for the bucket.

// agreementInterval is how soon an idle front end notices either.
const agreementInterval = 2 * time.Second

const olderDatabase = "an older copy of the database was put back; " + advice

// A filedCheckpoint is the bucket's.
type filedCheckpoint struct {
	size uint64
	tag  string
}

// checkAgreement checks that the bucket has the newest tiles of the database's tree, and that this
// tree extends the bucket's checkpoint and the given trees.
func (b *Backend) checkAgreement(ctx context.Context, prefixes ...proofs.Tree) (filed filedCheckpoint, err error) {
	stored, err := b.get(ctx, layout.CheckpointPath)
	if errors.Is(err, fs.ErrNotExist) {
		return filed, errors.New("the bucket holds no log: it is the wrong one, or it was wiped; " + advice)
	}
	if err != nil {
		return filed, err
	}
	signed, err := proofs.OpenCheckpoint(stored.content, b.verifier)
	if err != nil {
		return filed, fmt.Errorf("the bucket's checkpoint is damaged or another log's (%w); %s", err, advice)
	}
	tree, err := b.Tree(ctx)
	if err != nil {
		return filed, err
	}
	reader, err := tiles.NewReader(ctx, b, tree)
	if err != nil {
		return filed, err
	}
	for _, prefix := range append(prefixes, signed.Tree) {
		if prefix.Size > tree.Size {
			return filed, fmt.Errorf("the log has signed a tree of %d entries, but its database knows only %d: %s",
				prefix.Size, tree.Size, olderDatabase)
		}
		switch own, err := reader.Prefix(ctx, prefix.Size); {
		case errors.Is(err, storage.ErrUnavailable):
			return filed, err
		case len(reader.Damage()) > 0:
			return filed, fmt.Errorf(
				"the bucket lacks the newest tiles of the database's tree (%w): "+
					"it is damaged, or an older copy of it was put back; %s",
				reader.Damage()[0].Finding(),
				advice,
			)
		case err != nil:
			return filed, err
		case own != prefix:
			return filed, fmt.Errorf(
				"the database's tree does not extend the one of %d entries that the log has signed: %s", prefix.Size,
				olderDatabase)
		}
	}
	return filedCheckpoint{signed.Size, stored.tag}, nil
}

// checkNothingBeyond checks that the bucket holds no entry that the database has not sequenced. That
// shows an older database also where no checkpoint was signed since.
func (b *Backend) checkNothingBeyond(ctx context.Context) error {
	snapshot, err := b.Snapshot(ctx, nil, nil)
	if err != nil {
		return err
	}
	edge := snapshot.Appended / tiles.Width
	endings, err := b.list(ctx, layout.EntriesPath(edge, 0))
	if err != nil {
		return err
	}
	var stored uint64
	for _, ending := range endings {
		width, _ := strconv.ParseUint(strings.TrimPrefix(ending, ".p/"), 10, 8)
		if ending == "" {
			width = tiles.Width
		}
		stored = max(stored, edge*tiles.Width+width)
	}
	// Other front ends may have gone on meanwhile.
	if snapshot, err = b.Snapshot(ctx, nil, nil); err == nil && stored > snapshot.Appended {
		err = fmt.Errorf("the bucket holds at least %d entries, but the database knows only %d: %s", stored,
			snapshot.Appended, olderDatabase)
	}
	return err
}

func (b *Backend) watchAgreement(ctx context.Context) {
	for {
		select {
		case <-time.After(agreementInterval):
		case <-ctx.Done():
			return
		}
		if _, err := b.checkAgreement(ctx); err != nil && !errors.Is(err, storage.ErrUnavailable) {
			b.disagreement.Store(&err)
			return
		}
	}
}

// ReadCheckpoint implements storage.Backend.
func (b *Backend) ReadCheckpoint(ctx context.Context) ([]byte, error) {
	snapshot, err := b.Snapshot(ctx, nil, nil)
	return snapshot.Checkpoint, err
}

// WriteCheckpoint implements storage.Backend. It needs no lock: both copies only ever move forward.
func (b *Backend) WriteCheckpoint(ctx context.Context, signed []byte) error {
	checkpoint, err := proofs.OpenCheckpoint(signed, b.verifier)
	if err != nil {
		return err
	}
	for err = errConditionFailed; errors.Is(err, errConditionFailed); {
		var filed filedCheckpoint
		if filed, err = b.checkAgreement(ctx, checkpoint.Tree); err == nil && filed.size < checkpoint.Size {
			err = b.put(ctx, layout.CheckpointPath, signed, ifTagged(filed.tag))
		}
	}
	if err != nil {
		return err
	}
	result, err := b.db.pool.ExecContext(ctx,
		"UPDATE rlog_log SET size = ?, checkpoint = ? WHERE size < ?", checkpoint.Size, signed, checkpoint.Size)
	if err != nil {
		return fromMySQL(err)
	}
	if changed, _ := result.RowsAffected(); changed == 0 { // This driver always knows.
		return storage.ErrStale
	}
	return nil
}
