package client

import (
	"context"
	"net/http"
	"net/url"

	"github.com/transparency-dev/tessera/api/layout"
)

// Room for a checkpoint with a hundred ML-DSA cosignatures.
const maxPublishedCheckpoint = 512 << 10

// FetchCheckpoint returns the checkpoint that any tlog-tiles log publishes, unverified. It asks once.
// transport may be nil.
func FetchCheckpoint(ctx context.Context, logURL *url.URL, transport http.RoundTripper) ([]byte, error) {
	return getOnce(ctx, newHTTPClient(transport), logURL.JoinPath(layout.CheckpointPath), maxPublishedCheckpoint)
}
