package witness

import (
	"context"
	"errors"
	"io/fs"
	"net/http"
	"net/url"

	"github.com/transparency-dev/tessera/api/layout"

	"rlog/internal/tiles"
	"rlog/internal/web/httpclient"
	"rlog/proofs"
)

// This file reads what any tlog-tiles log publishes.

// Room for a checkpoint with a hundred ML-DSA cosignatures.
const maxPublishedCheckpoint = 512 << 10

// fetchCheckpoint returns the checkpoint at a log's URL, unverified.
func (w *Witness) fetchCheckpoint(ctx context.Context, logURL *url.URL) ([]byte, error) {
	client := httpclient.New(w.options.Transport)
	return httpclient.Get(ctx, client, logURL.JoinPath(layout.CheckpointPath), maxPublishedCheckpoint)
}

var (
	errNoTiles     = errors.New("no URL is known for the log's tiles")
	errMissingTile = errors.New("a tile is not found at its URL")
)

// findFork is tiles.FindFork with the tiles at logURL. If that is nil and tiles are needed, it fails
// with errNoTiles.
func (w *Witness) findFork(ctx context.Context, logURL *url.URL, a, b proofs.Checkpoint) (*proofs.Evidence, error) {
	source := hashTiles{client: httpclient.New(w.options.Transport), base: logURL, size: max(a.Size, b.Size)}
	evidence, err := tiles.FindFork(ctx, source, a, b)
	if err != nil && logURL == nil {
		return nil, errNoTiles
	}
	return evidence, err
}

// hashTiles reads the tiles of the tree of one size. A narrower tile may never have existed in
// that tree's history, so it is not asked for.
type hashTiles struct {
	client *http.Client
	base   *url.URL
	size   uint64
}

func (h hashTiles) ReadTile(ctx context.Context, level, index uint64, _ uint8) ([]byte, error) {
	if h.base == nil {
		return nil, errNoTiles
	}
	partial := uint8(tiles.Covered(level, index, h.size))
	tile, err := h.get(ctx, layout.TilePath(level, index, partial))
	if partial > 0 && errors.Is(err, fs.ErrNotExist) { // A log may drop a partial tile once the full one exists.
		tile, err = h.get(ctx, layout.TilePath(level, index, 0))
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil, errMissingTile
	}
	return tile, err
}

func (h hashTiles) get(ctx context.Context, path string) ([]byte, error) {
	return httpclient.Get(ctx, h.client, h.base.JoinPath(path), int64(tiles.Width*len(proofs.Hash{})))
}

func (hashTiles) ReadEntryBundle(context.Context, uint64, uint8) ([]byte, error) {
	return nil, errors.ErrUnsupported
}
