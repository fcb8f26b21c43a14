package cluster

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"iter"
	"log/slog"

	"github.com/transparency-dev/tessera"
	"github.com/transparency-dev/tessera/api/layout"

	"rlog/internal/tiles"
	"rlog/proofs"
	"rlog/storage"
)

// Claim takes an empty database and bucket for a log, or returns to those that it took before.
// ImportTree and ImportPrivate fill them, and no front end opens them before Launch. The Backend cannot append.
func Claim(ctx context.Context, settings *storage.Settings, vkey proofs.VKey, logger *slog.Logger) (*Backend, error) {
	b, err := connect(ctx, settings, vkey, logger)
	if err != nil {
		return nil, err
	}
	if err := b.claim(ctx); err != nil {
		return nil, errors.Join(err, b.Close())
	}
	return b, nil
}

func (b *Backend) claim(ctx context.Context) error {
	if err := b.readOwner(ctx); !errors.Is(err, errNoLog) {
		return err
	}
	for _, start := range []string{layout.CheckpointPath, "tile/0/"} {
		names, err := b.list(ctx, start)
		if err != nil {
			return err
		}
		if len(names) > 0 {
			return fmt.Errorf("the bucket %q holds a log already; give this one a bucket or s3.prefix of its own",
				b.name)
		}
	}
	store, err := newDriver(ctx, b.settings, b.aws, b.bucket, b.db.config(b.settings))
	if err != nil {
		return err
	}
	// This makes Tessera's tables, and starts nothing.
	if _, _, err := store.MigrationWriter(ctx, tessera.NewMigrationOptions()); err != nil {
		return err
	}
	for _, schema := range []string{
		b.index.schema(), b.private.schema(),
		"CREATE TABLE IF NOT EXISTS rlog_log (id TINYINT NOT NULL PRIMARY KEY, format TINYBLOB NOT NULL, " +
			"vkey BLOB NOT NULL, cluster TINYBLOB NOT NULL, " +
			"launched BOOL NOT NULL, size BIGINT UNSIGNED NOT NULL, checkpoint BLOB NOT NULL) ENGINE=InnoDB",
	} {
		if err := b.db.commit(ctx, statement{text: schema}); err != nil {
			return err
		}
	}
	if err := b.recordOwner(ctx); err != nil {
		return err
	}
	if err = b.readOwner(ctx); errors.Is(err, errNoLog) {
		return errors.New("the database holds another Tessera log; each log needs a database of its own")
	}
	return err
}

// ID tells this cluster from any other that was made for the same log.
func (b *Backend) ID() string { return b.id }

// Launched reports whether front ends may open the log.
func (b *Backend) Launched() bool { return b.launched }

// Launch lets front ends open the log.
func (b *Backend) Launch(ctx context.Context) error {
	return b.db.commit(ctx, statement{text: "UPDATE rlog_log SET launched = TRUE"})
}

// importStep is how many entries are copied before that is noted.
const importStep = 256 * tiles.Width

// ImportTree copies the tree of a checkpoint from source, going on from where it was last interrupted.
// It calls progress with the number of entries that are there.
//
// Appending the entries would not do: Tessera does not promise to keep their order.
func (b *Backend) ImportTree(
	ctx context.Context, source tiles.Source, signed proofs.Checkpoint, progress func(uint64),
) error {
	reader, err := tiles.NewReader(ctx, source, signed.Tree)
	if err != nil {
		return err
	}
	imported, err := b.Tree(ctx)
	if err != nil {
		return err
	}
	if prefix, err := reader.Prefix(ctx, imported.Size); err != nil || prefix != imported {
		return errors.Join(errors.New(
			"the cluster holds a part of another copy of this log; use an empty database and bucket"), err)
	}
	for imported.Size < signed.Size {
		progress(imported.Size)
		next, err := reader.Prefix(ctx, min(signed.Size, (imported.Size/importStep+1)*importStep))
		if err == nil {
			err = b.importUpTo(ctx, source, imported.Size, next)
		}
		if err != nil {
			return err
		}
		imported = next
	}
	progress(imported.Size)
	if err := b.put(ctx, layout.CheckpointPath, []byte(signed.Note), always); err != nil {
		return err
	}
	return b.db.commit(ctx, statement{"UPDATE rlog_log SET size = ?, checkpoint = ?", []any{signed.Size, signed.Note}})
}

func (b *Backend) importUpTo(ctx context.Context, source tiles.Source, from uint64, tree proofs.Tree) error {
	reader, err := tiles.NewReader(ctx, source, tree)
	if err == nil {
		err = reader.Copy(ctx, from,
			func(name string, content []byte) error { return b.put(ctx, name, content, always) })
	}
	if err != nil {
		return err
	}
	return b.setTree(ctx, tree)
}

// ImportPrivate makes the private table hold just the given pairs, which ascend. It writes only what
// differs, so that it can be run again, also after the source has changed.
func (b *Backend) ImportPrivate(ctx context.Context, pairs iter.Seq2[storage.Pair, error]) error {
	from := []byte{0}
	for batch, err := range storage.Batches(pairs) {
		if err != nil {
			return errors.Join(err, ctx.Err())
		}
		to := successor(batch[len(batch)-1].Key)
		err = b.replaceSpan(storage.Span{From: from, To: to}, batch)
		if err := errors.Join(err, ctx.Err()); err != nil {
			return err
		}
		from = to
	}
	return b.replaceSpan(storage.Span{From: from, To: []byte{0xff}}, nil)
}

func (b *Backend) replaceSpan(span storage.Span, wanted []storage.Pair) error {
	missing := make(map[string][]byte, len(wanted))
	for _, pair := range wanted {
		missing[string(pair.Key)] = pair.Value
	}
	var surplus [][]byte
	for pair, err := range b.private.Scan(span.From, span.To, storage.Ascending) {
		value, isWanted := missing[string(pair.Key)]
		if err != nil {
			return err
		}
		if !isWanted {
			surplus = append(surplus, bytes.Clone(pair.Key))
		} else if bytes.Equal(value, pair.Value) {
			delete(missing, string(pair.Key))
		}
	}
	return b.private.Write(storage.Synced, func(batch storage.Batch) {
		for _, key := range surplus {
			batch.Delete(key)
		}
		for _, pair := range wanted {
			if _, absent := missing[string(pair.Key)]; absent {
				batch.Set(pair.Key, pair.Value)
			}
		}
	})
}
