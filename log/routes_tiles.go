package log

import (
	"cmp"
	"errors"
	"io/fs"
	"net/http"

	"github.com/transparency-dev/tessera/api/layout"

	"rlog/api"
	"rlog/internal/tiles"
	"rlog/log/internal/httpapi"
	"rlog/log/internal/refusal"
)

// A tileRequest names a tile or bundle that the newest signed checkpoint covers. Any beyond could
// still change in a crash.
type tileRequest struct {
	level, index uint64
	partial      uint8
}

var errNoTile = refusal.Errorf(api.CodeNotFound, "the log has signed no such tile")

func (s *server) parseTile(level, index string) (t tileRequest, err error) {
	t.level, t.index, t.partial, err = layout.ParseTileLevelIndexPartial(level, index)
	if err != nil || t.width() > tiles.Covered(t.level, t.index, s.signed().Size) {
		return t, errNoTile
	}
	return t, nil
}

func (t tileRequest) width() int { return cmp.Or(int(t.partial), tiles.Width) }

func sendTile(r *httpapi.Request, caching string, data []byte, err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return errNoTile
	}
	if err == nil {
		r.Respond(http.StatusOK, httpapi.BinaryType, caching, data)
	}
	return err
}

func (s *server) getTile(r *httpapi.Request) error {
	t, err := s.parseTile(r.PathValue("level"), r.PathValue("index"))
	if err != nil {
		return err
	}
	tile, err := s.store.ReadTile(r.Context(), t.level, t.index, t.partial)
	if t.partial > 0 {
		tile = tiles.TrimTile(tile, t.width())
	}
	return sendTile(r, httpapi.Immutable, tile, err)
}

func (s *server) getBundle(r *httpapi.Request) error {
	t, err := s.parseTile("0", r.PathValue("index"))
	if err != nil {
		return err
	}
	bundle, err := s.store.ReadEntryBundle(r.Context(), t.index, t.partial)
	caching := httpapi.PrivateImmutable
	if s.options.PublicEntries {
		caching = httpapi.Immutable
	}
	if err == nil { // Half of each leaf is a key's hash, which its neighbours repeat.
		bundle = r.Compressed(tiles.TrimBundle(bundle, t.width()))
	}
	return sendTile(r, caching, bundle, err)
}

// getBundles answers with many bundles at once, for a reader that is far away.
func (s *server) getBundles(r *httpapi.Request) error {
	from, fromErr := r.Number("from", 0)
	to, toErr := r.Number("to", 0)
	if err := cmp.Or(fromErr, toErr); err != nil {
		return err
	}
	if from >= to || to-from > tiles.BatchEntries {
		return refusal.Errorf(api.CodeBadRequest,
			"the parameter to must be larger than from, by at most %d", tiles.BatchEntries)
	}
	if to > s.signed().Size {
		return errNoTile
	}
	// No cache may keep it, since it tells of the files' present state.
	return r.Send(httpapi.BinaryType, tiles.PackBatch(r.Context(), s.store, from, to), nil)
}
