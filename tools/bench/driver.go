package main

import (
	"context"
	"crypto/rand"
	"fmt"
	"time"

	"github.com/transparency-dev/tessera"
	"github.com/transparency-dev/tessera/storage/posix"
	"golang.org/x/mod/sumdb/note"

	"rlog/internal/testkit"
	"rlog/proofs"
)

// driverRate measures Tessera's POSIX driver alone, in this process, on leaves that are ready.
func (b *bench) driverRate(dir string) (float64, error) {
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	driver, err := posix.New(ctx, posix.Config{Path: b.path(dir)})
	if err != nil {
		return 0, err
	}
	secret, _, _ := note.GenerateKey(rand.Reader, "peer.example")
	options := tessera.NewAppendOptions().WithCheckpointSigner(testkit.Must(note.NewSigner(secret))).
		WithBatching(4096, 10*time.Millisecond)
	appender, _, err := driver.(*posix.Storage).Appender(ctx, options)
	if err != nil {
		return 0, err
	}
	leaves := make([]proofs.Leaf, batchReceipts)
	for i := range leaves {
		leaves[i] = proofs.MakeLeaf(proofs.Hash{}, proofs.HashEntry(fmt.Append(nil, i)))
	}
	started := time.Now()
	err = appendAll(ctx, appender, leaves)
	return perSecond(len(leaves), time.Since(started)), err
}

// appendAll hands a bare driver the leaves, and waits until each has its index.
func appendAll(ctx context.Context, appender *tessera.Appender, leaves []proofs.Leaf) error {
	futures := make([]tessera.IndexFuture, len(leaves))
	for i := range leaves {
		futures[i] = appender.Add(ctx, tessera.NewEntry(leaves[i][:]))
	}
	for _, future := range futures {
		if _, err := future(); err != nil {
			return err
		}
	}
	return nil
}
