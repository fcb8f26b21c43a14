package local

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"rlog/internal/testkit"
)

func TestOnlyWhatLiesBeyondTheTreeIsRemoved(t *testing.T) {
	for size, files := range map[uint64]struct{ stay, leave string }{
		0: {"", "0/000 0/000.p/1 1/000.p/1 entries/000 entries/001.p/9"},
		256: {"0/000 0/000.p/255 1/000.p/1 entries/000", "0/001 0/001.p/1 1/000.p/2 " +
			"entries/001 entries/00112345"},
		999*256 + 20: {"0/998 0/998.p/30 0/999.p/3 0/999.p/20 1/002 1/003.p/231 " +
			"2/000.p/3", "0/999 0/999.p/21 0/999.p/2012345 0/x001/000 0/x001/007.p/1 1/003.p/232"},
		1001 * 256: {"0/999 0/x001/000 entries/999 entries/x001/000", "0/x001/001 entries/x001/002.p/5"},
	} {
		dir := t.TempDir()
		stay := strings.Fields(files.stay)
		for _, name := range append(strings.Fields(files.leave), stay...) {
			path := filepath.Join(dir, "tile", name)
			testkit.NoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
			testkit.NoError(t, os.WriteFile(path, nil, 0o600))
		}
		testkit.NoError(t, removeBeyond(dir, size))
		var left []string
		testkit.NoError(t, fs.WalkDir(os.DirFS(filepath.Join(dir, "tile")), ".",
			func(name string, entry fs.DirEntry, err error) error {
				if err == nil && !entry.IsDir() {
					left = append(left, name)
				}
				return err
			}))
		slices.Sort(stay)
		if !slices.Equal(left, stay) {
			t.Errorf("a tree of %d entries is left with %q, want %q", size, left, stay)
		}
	}
}
