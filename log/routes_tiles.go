package log

import (
	"cmp"
	"errors"
	"io/fs"
	"net/http"

	"github.com/transparency-dev/tessera/api/layout"

	"rlog/api"
	"rlog/log/internal/httpapi"
	"rlog/log/internal/refusal"
	"rlog/tiles"
)

// A tileRequest names a tile or bundle that the newest signed checkpoint covers. Any beyond could
// still change in a crash.
type tileRequest struct {
	level, index uint64
	partial      uint8
}

var errNoTile = refusal.Errorf(api.CodeNotFound, "the log has signed no such tile")

func (l *Log) parseTile(level, index string) (t tileRequest, err error) {
	t.level, t.index, t.partial, err = layout.ParseTileLevelIndexPartial(level, index)
	if err != nil || t.width() > tiles.Covered(t.level, t.index, l.signed().Size) {
		return t, errNoTile
	}
	return t, nil
}

func (t tileRequest) width() int { return cmp.Or(int(t.partial), tiles.Width) }

func sendTile(r *httpapi.Request, caching string, data []byte, err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return errNoTile
	} else if err == nil {
		r.Respond(http.StatusOK, httpapi.BinaryType, caching, data)
	}
	return err
}

func (l *Log) getTile(r *httpapi.Request) error {
	t, err := l.parseTile(r.PathValue("level"), r.PathValue("index"))
	if err != nil {
		return err
	}
	tile, err := l.store.ReadTile(r.Context(), t.level, t.index, t.partial)
	if t.partial > 0 {
		tile = tiles.TrimTile(tile, t.width())
	}
	return sendTile(r, httpapi.Immutable, tile, err)
}

func (l *Log) getBundle(r *httpapi.Request) error {
	t, err := l.parseTile("0", r.PathValue("index"))
	if err != nil {
		return err
	}
	bundle, err := l.store.ReadEntryBundle(r.Context(), t.index, t.partial)
	caching := httpapi.PrivateImmutable
	if l.options.PublicEntries {
		caching = httpapi.Immutable
	}
	return sendTile(r, caching, tiles.TrimBundle(bundle, t.width()), err)
}
