package trustdir

import (
	"bytes"
	"os"
	"path/filepath"

	"golang.org/x/sync/errgroup"

	"rlog/internal/disk"
	"rlog/proofs"
)

// Save writes a trust directory or file.
func Save(path string, trust *proofs.Trust) error {
	if isFile(path) {
		text, err := trust.File()
		if err != nil {
			return err
		}
		return disk.Under(filepath.Dir(path), disk.PublicFile, disk.PublicDir)(filepath.Base(path), text)
	}
	files, err := trust.Files()
	if err != nil {
		return err
	}
	replace := disk.Under(path, disk.PublicFile, disk.PublicDir)
	write := func(name string) error {
		present, err := os.ReadFile(filepath.Join(path, filepath.FromSlash(name)))
		if err == nil && bytes.Equal(present, files[name]) {
			return nil
		}
		return replace(name, files[name])
	}
	var writes errgroup.Group
	writes.SetLimit(concurrentWrites)
	for name := range files {
		if name != proofs.PolicyFile {
			writes.Go(func() error { return write(name) })
		}
	}
	if err := writes.Wait(); err != nil {
		return err
	}
	return write(proofs.PolicyFile) // It comes last, so that a directory that lacks members cannot be loaded.
}

// concurrentWrites lets the syncs of many members' files overlap.
const concurrentWrites = 16
