package storage_test

import (
	"bytes"
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"

	"rlog/internal/disk"
	"rlog/internal/testkit"
	"rlog/internal/testkit/faults"
	"rlog/storage"
	"rlog/storage/internal/local"
)

// copyOf returns an embedded place with the same files.
func (p place) copyOf(t *testing.T) place {
	from := p.dir
	p.dir = t.TempDir()
	testkit.NoError(t, os.CopyFS(p.dir, os.DirFS(from)))
	p.open = func(ctx context.Context) (storage.Backend, error) { return local.Open(ctx, p.dir, p.signer, quiet) }
	return p
}

func flipBit(t *testing.T, path string, offset int) {
	content := testkit.ReadFile(t, path)
	content[offset] ^= 1
	testkit.NoError(t, os.WriteFile(path, content, 0o600))
}

// A miss in the index would log a receipt twice. The damage is met at the start, or by any of
// several writers.
func TestAnIndexWithAFlippedBitIsRebuilt(t *testing.T) {
	t.Parallel()
	const old, writers, each = 600, 4, 10
	sound := newEmbedded(t)
	sound.use(t, faults.Fault{},
		func(store *storage.Store) { testkit.Must(store.Append(t.Context(), entries(0, old))) })
	random := rand.New(rand.NewPCG(1, 2))
	for _, file := range testkit.Must(os.ReadDir(filepath.Join(sound.dir, local.IndexDir))) {
		size := int(testkit.Must(file.Info()).Size())
		flips := min(size, 3)
		if strings.HasSuffix(file.Name(), ".sst") {
			flips = 16
		}
		for i := range flips {
			offset := size - 1 - random.IntN(max(1, size>>(i%2*5))) // Half of them near the footer.
			t.Run(fmt.Sprint(file.Name(), " at ", offset), func(t *testing.T) {
				p := sound.copyOf(t)
				flipBit(t, filepath.Join(p.dir, local.IndexDir, file.Name()), offset)
				p.use(t, faults.Fault{}, func(store *storage.Store) {
					var group errgroup.Group
					for w := range writers {
						group.Go(func() error {
							_, err := store.Append(t.Context(),
								append(entries(old+w*each, each), entries(w*old/writers, old/writers)...))
							return err
						})
					}
					testkit.NoError(t, group.Wait())
					checkWhole(t, store, entries(0, old+writers*each))
				})
			})
		}
	}
}

func TestABackupsPrivateTableOfManyFilesIsWhole(t *testing.T) {
	t.Parallel()
	const count = 40
	value := make([]byte, 1<<20)                   // It does not compress.
	_, _ = rand.NewChaCha8([32]byte{}).Read(value) // It never fails.
	pairs := func(yield func(storage.Pair, error) bool) {
		for i := 0; i < count && yield(storage.Pair{Key: []byte{'k', byte(i)}, Value: value}, nil); i++ {
		}
	}
	p := newEmbedded(t)
	testkit.NoError(t, os.RemoveAll(filepath.Join(p.dir, local.PrivateDir)))
	testkit.NoError(t, local.ImportPrivate(disk.Under(p.dir, disk.PrivateFile, disk.PrivateDir), pairs, quiet))
	if files := testkit.Must(filepath.Glob(filepath.Join(p.dir, local.PrivateDir, "*.sst"))); len(files) < 3 {
		t.Fatalf("the table has only the files %v", files)
	}
	backend := testkit.Must(p.open(t.Context()))
	defer func() { testkit.NoError(t, backend.Close()) }()
	for want, err := range pairs {
		testkit.NoError(t, err)
		if !bytes.Equal(testkit.Must(backend.Private().Get(want.Key)), value) {
			t.Errorf("the value of %q differs", want.Key)
		}
	}
}
