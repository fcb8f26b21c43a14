package local

import (
	"context"
	"errors"
	"iter"
	"log/slog"
	"path/filepath"

	"github.com/go-json-experiment/json"
	"github.com/transparency-dev/tessera/api/layout"

	"rlog/internal/durable"
	"rlog/proofs"
	"rlog/storage"
	"rlog/tiles"
)

// Plant makes the tree in dir the one that reader reads, given that it holds the first from entries
// already. Nothing may append to it meanwhile, and a Backend that is open must be opened again.
// checkpoint is signed, and covers no more than the tree.
//
// Appending the entries would not do: Tessera does not promise to keep their order.
func Plant(ctx context.Context, dir string, reader *tiles.Reader, from uint64, tree proofs.Tree, checkpoint []byte) error {
	write := durable.Under(filepath.Join(dir, TreeDir), durable.PublicFile, durable.PrivateDir)
	if err := reader.Copy(ctx, from, write); err != nil {
		return err
	}
	state, err := json.Marshal(struct {
		Size uint64 `json:"size"`
		Root []byte `json:"root"`
	}{tree.Size, tree.Root[:]})
	if err == nil {
		err = write(stateDir+"/treeState", state) // This is the commit point.
	}
	if err == nil {
		err = write(layout.CheckpointPath, checkpoint)
	}
	return err
}

// PlantPrivate makes the private table in dir, with the given content.
func PlantPrivate(dir string, pairs iter.Seq2[storage.Pair, error], logger *slog.Logger) (err error) {
	private, err := openTable(filepath.Join(dir, PrivateDir), true, privateOptions(), logger)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, private.close()) }()
	for batch, err := range storage.Batches(pairs) {
		if err == nil {
			err = private.Write(storage.Synced, func(b storage.Batch) {
				for _, pair := range batch {
					b.Set(pair.Key, pair.Value)
				}
			})
		}
		if err != nil {
			return err
		}
	}
	return nil
}
