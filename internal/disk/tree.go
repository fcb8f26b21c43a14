package disk

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
)

// A WriteFunc does Replace for a slash-separated path below some directory, and makes the
// directories on the way. It is safe for concurrent use.
type WriteFunc func(path string, data []byte) error

// Under returns the WriteFunc for dir.
func Under(dir string, fileMode, dirMode fs.FileMode) WriteFunc {
	var ensure func(dir string) error
	ensure = func(dir string) error {
		if _, err := os.Stat(dir); err == nil {
			return nil
		}
		if err := ensure(filepath.Dir(dir)); err != nil {
			return err
		}
		if err := os.Mkdir(dir, dirMode); err != nil && !errors.Is(err, fs.ErrExist) {
			return err
		}
		return SyncDir(filepath.Dir(dir))
	}
	return func(path string, data []byte) error {
		path = filepath.Join(dir, filepath.FromSlash(path))
		if err := ensure(filepath.Dir(path)); err != nil {
			return err
		}
		return Replace(path, data, fileMode)
	}
}
