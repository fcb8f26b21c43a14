package main

import (
	"context"
	"crypto/rand"
	"sync/atomic"
	"time"

	"github.com/transparency-dev/tessera"
	"golang.org/x/mod/sumdb/note"
	"golang.org/x/sync/errgroup"

	"rlog/internal/testkit"
	"rlog/internal/testkit/services"
	"rlog/proofs"
	"rlog/storage/backends"
)

// bareDriver returns how long two of Tessera's appenders take to publish the leaves in a new log.
// They connect and batch as front ends do, and never push back.
func bareDriver(ctx context.Context, on *services.Services, batches [][]proofs.Leaf) (time.Duration, error) {
	ctx, stop := context.WithTimeout(ctx, 2*time.Minute)
	defer stop()
	settings, err := on.NewSettings()
	if err != nil {
		return 0, err
	}
	secret, vkey, err := note.GenerateKey(rand.Reader, "bare.example")
	if err != nil {
		return 0, err
	}
	options := tessera.NewAppendOptions().WithCheckpointSigner(testkit.Must(note.NewSigner(secret))).
		WithCheckpointInterval(time.Second)
	var appenders [2]*tessera.Appender
	var reader tessera.LogReader
	for i := range appenders {
		appenders[i], reader, err = backends.BareAppender(ctx, settings, options)
		if err != nil {
			return 0, err
		}
	}

	started := time.Now()
	var next atomic.Int64
	var senders errgroup.Group
	for sender := range len(appenders) * clusterSenders {
		senders.Go(func() error {
			for i := int(next.Add(1)) - 1; i < len(batches); i = int(next.Add(1)) - 1 {
				if err := appendAll(ctx, appenders[sender%len(appenders)], batches[i]); err != nil {
					return err
				}
			}
			return nil
		})
	}
	if err := senders.Wait(); err != nil {
		return 0, err
	}
	for verifier := testkit.Must(note.NewVerifier(vkey)); ctx.Err() == nil; time.Sleep(25 * time.Millisecond) {
		signed, _ := reader.ReadCheckpoint(ctx) // There is none at first.
		published, err := proofs.OpenCheckpoint(signed, verifier)
		if err == nil && published.Size == uint64(len(batches)*clusterBatch) {
			return time.Since(started), nil
		}
	}
	return 0, ctx.Err()
}
