package storage_test

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"rlog/internal/testkit"
	"rlog/internal/testkit/faults"
	"rlog/proofs"
	"rlog/storage"
	"rlog/storage/internal/local"
)

func TestTheTreeDoesNotGrowOverWhatACrashLeft(t *testing.T) {
	p := newEmbedded(t)
	tree := filepath.Join(p.dir, local.TreeDir)
	state := filepath.Join(tree, ".state/treeState")
	var before []byte
	p.use(t, faults.Fault{}, func(store *storage.Store) {
		testkit.Must(store.Append(t.Context(), entries(0, 256)))
		before = testkit.ReadFile(t, state)
		testkit.Must(store.Append(t.Context(), entries(1000, 300)))
	})
	// As if that append had died just before it wrote the state.
	testkit.NoError(t,
		errors.Join(os.WriteFile(state, before, 0o600), os.RemoveAll(filepath.Join(p.dir, local.IndexDir))))
	for _, temporary := range []string{".tmp-123", ".state/treeState123"} {
		testkit.NoError(t, os.WriteFile(filepath.Join(tree, temporary), nil, 0o600))
	}
	exists := func(name string) bool { _, err := os.Stat(filepath.Join(tree, name)); return err == nil }
	p.use(t, faults.Fault{}, func(store *storage.Store) {
		// It may be the state that is wrong, which only the witnesses can tell.
		if !exists("tile/entries/001") {
			t.Error("opening the tree has removed entries")
		}
		testkit.Must(store.Append(t.Context(), entries(256, 10)))
	})
	for _, name := range []string{".tmp-123", ".state/treeState123", "tile/0/001", "tile/0/002.p", "tile/1/000.p/2", "tile/entries/001", "tile/entries/002.p"} {
		if exists(name) {
			t.Errorf("%s is still there", name)
		}
	}
	if tile := testkit.ReadFile(t, filepath.Join(tree, "tile/0/001.p/10")); len(tile) != 10*len(proofs.Hash{}) {
		t.Errorf("a tile of 10 hashes has %d bytes", len(tile))
	}
}

func TestTesseraSignsNothingOfItsOwnAccord(t *testing.T) {
	p := newEmbedded(t)
	checkpoint := filepath.Join(p.dir, local.TreeDir, "checkpoint")
	before := testkit.ReadFile(t, checkpoint)
	// The bubble also fails if any goroutine is left once the store is closed.
	synctest.Test(t, func(t *testing.T) {
		time.Sleep(200 * 365 * 24 * time.Hour) // Tessera goes by the checkpoint's age.
		p.use(t, faults.Fault{}, func(store *storage.Store) {
			testkit.Must(store.Append(t.Context(), entries(0, 1)))
			synctest.Wait()
		})
	})
	if after := testkit.ReadFile(t, checkpoint); string(after) != string(before) {
		t.Errorf("the checkpoint has become %s", after)
	}
}
