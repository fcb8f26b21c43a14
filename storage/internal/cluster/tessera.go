package cluster

import (
	"context"
	"crypto/rand"
	"database/sql"
	"slices"
	"strings"

	"rlog/proofs"
	"rlog/storage"
)

// This file holds all that reads or writes Tessera's private tables, version 1. SeqCoord counts the
// entries that have an index, and IntCoord is the tree of those that have tiles.

// Snapshot implements storage.Sharing. Tessera's API does not give these at one instant.
func (b *Backend) Snapshot(ctx context.Context, index, private [][]byte) (storage.Snapshot, error) {
	if disagreement := b.disagreement.Load(); disagreement != nil {
		return storage.Snapshot{}, *disagreement
	}
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	var root []byte
	var readOnly bool
	now := storage.Snapshot{Index: make([][]byte, len(index)), Private: make([][]byte, len(private))}
	columns := []any{&readOnly, &now.Appended, &now.Tiled.Size, &root, &now.Checkpoint}
	for _, values := range [][][]byte{now.Index, now.Private} {
		for i := range values {
			columns = append(columns, &values[i])
		}
	}
	query := "SELECT " + isReadOnly + ", s.next, i.seq, i.rootHash, l.checkpoint" +
		strings.Repeat(", (SELECT v FROM rlog_index WHERE k = ?)", len(index)) +
		strings.Repeat(", (SELECT v FROM rlog_private WHERE k = ?)", len(private)) +
		" FROM SeqCoord s, IntCoord i, rlog_log l WHERE s.id = 0 AND i.id = 0 AND l.cluster = ?"
	args := slices.Concat(arguments(index), arguments(private), []any{b.id})
	err := b.db.pool.QueryRowContext(ctx, query, args...).Scan(columns...)
	if err == nil && readOnly { // What it says may be out of date: a revoked token would still work.
		b.db.sockets.drop()
		return storage.Snapshot{}, fromMySQL(errReadOnly)
	}
	copy(now.Tiled.Root[:], root)
	return now, fromMySQL(err)
}

// awaitSequencer waits for Tessera's own connections, on which a holder of the lock that died may
// still be committing.
func awaitSequencer(ctx context.Context, conn *sql.Conn) error {
	return conn.QueryRowContext(ctx, "SELECT next FROM SeqCoord WHERE id = 0 FOR UPDATE").Scan(new(uint64))
}

// recordOwner makes the database this log's, unless it has an owner or Tessera has entries in it.
func (b *Backend) recordOwner(ctx context.Context) error {
	const insert = "INSERT IGNORE INTO rlog_log SELECT 0, ?, ?, ?, FALSE, 0, '' FROM SeqCoord WHERE next = 0"
	return b.db.commit(ctx, statement{insert, []any{clusterFormat, string(b.vkey), rand.Text()}})
}

// setTree makes Tessera go on from a tree whose tiles are in the bucket. Its own migration would
// leave SeqCoord at 0.
func (b *Backend) setTree(ctx context.Context, tree proofs.Tree) error {
	return b.db.commit(ctx,
		statement{"UPDATE SeqCoord SET next = ?", []any{tree.Size}},
		statement{"UPDATE IntCoord SET seq = ?, rootHash = ?", []any{tree.Size, tree.Root[:]}})
}
