package main

import (
	"context"
	"crypto/rand"
	"os"
	"time"

	"github.com/transparency-dev/tessera"
	"github.com/transparency-dev/tessera/storage/posix"
	"golang.org/x/mod/sumdb/note"

	"rlog/internal/testkit"
	"rlog/internal/testkit/procs"
	"rlog/proofs"
)

// bareDriverIntake measures Tessera's POSIX driver alone, in this process, on leaves that are ready.
func (b *bench) bareDriverIntake(dir string) (intake, error) {
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	driver, err := posix.New(ctx, posix.Config{Path: b.path(dir)})
	if err != nil {
		return intake{}, err
	}
	secret, _, _ := note.GenerateKey(rand.Reader, "peer.example")
	options := tessera.NewAppendOptions().WithCheckpointSigner(testkit.Must(note.NewSigner(secret))).
		WithBatching(4096, 10*time.Millisecond)
	appender, _, err := driver.(*posix.Storage).Appender(ctx, options)
	if err != nil {
		return intake{}, err
	}
	leaves := make([]proofs.Leaf, *addedReceipts)
	for i := range leaves {
		leaves[i] = madeUpLeaf(i)
	}
	before := procs.ProcessorTime(os.Getpid())
	started := time.Now()
	err = appendAll(ctx, appender, leaves)
	return intake{perSecond(len(leaves), time.Since(started)), procs.ProcessorTime(os.Getpid()) - before}, err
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
