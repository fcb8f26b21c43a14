// Package driver holds what both back ends need to run a Tessera driver.
package driver

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"sync"
	"time"

	"github.com/transparency-dev/tessera"
	"golang.org/x/mod/sumdb/note"
	"k8s.io/klog/v2"

	"rlog/proofs"
)

// A Mute signer keeps Tessera's publisher from signing, whatever the clock says, and also after Close.
type Mute struct{ note.Signer }

// Sign always fails.
func (Mute) Sign([]byte) ([]byte, error) { return nil, errors.New("rlog signs its checkpoints itself") }

// Options leave the checkpoints to rlog. Tessera's own publisher waits on a timer, and stops when
// the clock is set back.
func Options(signer note.Signer) *tessera.AppendOptions {
	const never = 100 * 365 * 24 * time.Hour
	return tessera.NewAppendOptions().WithCheckpointSigner(signer).WithCheckpointInterval(never).
		WithCheckpointRepublishInterval(0)
}

// Append adds the leaves, and waits for every one of them, also after a failure.
func Append(ctx context.Context, add tessera.AddFn, leaves []proofs.Leaf) ([]uint64, error) {
	entries := make([]*tessera.Entry, len(leaves))
	for i := range leaves {
		entries[i] = tessera.NewEntry(leaves[i][:])
	}
	futures := make([]tessera.IndexFuture, len(leaves))
	for i, entry := range entries {
		futures[i] = add(ctx, entry)
	}
	indexes := make([]uint64, len(leaves))
	var failure error
	for i, future := range futures {
		index, err := future()
		indexes[i] = index.Index
		if failure == nil {
			failure = err
		}
	}
	return indexes, failure
}

var redirect sync.Once

// LogTo sends Tessera's log lines to the first logger that it is given.
func LogTo(logger *slog.Logger) {
	redirect.Do(func() { klog.SetSlogLogger(slog.New(withoutBanner{logger.Handler()})) })
}

// withoutBanner drops the drawing that the AWS driver prints whenever it is handed an S3 client's settings.
type withoutBanner struct{ slog.Handler }

func (h withoutBanner) Handle(ctx context.Context, record slog.Record) error {
	if strings.HasPrefix(record.Message, "Running in non-AWS mode") ||
		strings.HasPrefix(record.Message, "Here be dragons") {
		return nil
	}
	return h.Handler.Handle(ctx, record)
}
