package backends

import (
	"context"
	"iter"
	"log/slog"

	"rlog/internal/disk"
	"rlog/internal/tiles"
	"rlog/proofs"
	"rlog/storage"
	"rlog/storage/internal/local"
)

// A Copy writes the files of an embedded log, as a backup and a restore do whatever the log's own back end.
type Copy struct {
	// Write takes paths within the copy's directory.
	Write  disk.WriteFunc
	Logger *slog.Logger
}

// CopyNames returns the names that a Copy makes in its directory.
func CopyNames() []string { return []string{local.TreeDir, local.PrivateDir} }

// ImportTree makes the copy's tree the one that reader reads, given that it holds the first from entries
// already. A back end that is open on it must be opened again. signed covers no more than the tree.
func (c Copy) ImportTree(
	ctx context.Context, reader *tiles.Reader, from uint64, tree proofs.Tree, signed proofs.Checkpoint,
) error {
	return local.ImportTree(ctx, c.Write, reader, from, tree, []byte(signed.Note))
}

// ImportPrivate makes the copy's private table, from pairs that ascend.
func (c Copy) ImportPrivate(pairs iter.Seq2[storage.Pair, error]) error {
	return local.ImportPrivate(c.Write, pairs, c.Logger)
}
