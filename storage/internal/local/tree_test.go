package local

import (
	"crypto/rand"
	"fmt"
	"log/slog"
	"path/filepath"
	"slices"
	"testing"

	"golang.org/x/mod/sumdb/note"

	"rlog/internal/testkit"
	"rlog/proofs"
)

func TestShortCommandsLeavePartialTilesOnlyAtTheEdge(t *testing.T) {
	secret, _, err := note.GenerateKey(rand.Reader, "log.example")
	testkit.NoError(t, err)
	dir := t.TempDir()
	signer := testkit.Must(note.NewSigner(secret))
	quiet := slog.New(slog.DiscardHandler)
	testkit.NoError(t, testkit.Must(Create(t.Context(), dir, signer, quiet)).Close())
	for command := range 6 {
		backend := testkit.Must(Open(t.Context(), dir, signer, quiet))
		leaves := make([]proofs.Leaf, 100)
		for i := range leaves {
			leaves[i] = proofs.MakeLeaf(proofs.Hash{}, proofs.HashEntry(fmt.Append(nil, command, i)))
		}
		testkit.Must(backend.Append(t.Context(), leaves))
		testkit.NoError(t, backend.Close())
	}
	tiles := filepath.Join(dir, TreeDir, "tile")
	want := []string{
		filepath.Join(tiles, "0/002.p"),
		filepath.Join(tiles, "1/000.p"),
		filepath.Join(tiles, "entries/002.p"),
	}
	if got := testkit.Must(filepath.Glob(filepath.Join(tiles, "*", "*.p"))); !slices.Equal(got, want) {
		t.Errorf("600 entries have partial tiles in %q, want %q", got, want)
	}
}
