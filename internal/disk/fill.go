package disk

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/gofrs/flock"
)

// unfinishedMark lies in a directory for as long as Fill has not finished with it.
const unfinishedMark = ".rlog-unfinished"

// IsUnfinished reports whether Fill is at work in a directory, or died there.
func IsUnfinished(dir fs.FS) bool {
	_, err := fs.Stat(dir, unfinishedMark)
	return err == nil
}

// Fill runs fill, which writes nothing but the given names into the new or empty, private
// directory dir. If fill fails, dir is left empty. If the process dies, dir is left unfinished, and
// the next Fill takes it over.
func Fill(dir string, names []string, fill func() error) error {
	mark, err := markUnfinished(dir)
	if err != nil {
		return err
	}
	defer mark.Close()
	if err := removeOwn(dir, names); err != nil {
		return err
	}
	failure := fill()
	if failure != nil {
		if err := removeOwn(dir, names); err != nil {
			return errors.Join(failure, err)
		}
	}
	if runtime.GOOS == "windows" { // Windows cannot remove an open file.
		mark.Close()
	}
	// This is the commit point.
	return errors.Join(failure, os.Remove(mark.Path()), SyncDir(dir))
}

// markUnfinished returns dir's mark, durable and locked.
func markUnfinished(dir string) (*flock.Flock, error) {
	path := filepath.Join(dir, unfinishedMark)
	flag := os.O_RDWR
	if !IsUnfinished(os.DirFS(dir)) {
		if err := NewDir(dir, PrivateDir); err != nil {
			return nil, err
		}
		flag |= os.O_CREATE
	}
	mark := flock.New(path, flock.SetFlag(flag))
	taken, err := mark.TryLock()
	if err != nil {
		return nil, err
	}
	// The mark is gone if its holder has finished just now.
	if !taken || !IsUnfinished(os.DirFS(dir)) {
		mark.Close()
		return nil, fmt.Errorf("another process is writing to %s; wait for it, or name another directory", dir)
	}
	if err := SyncDir(dir); err != nil {
		mark.Close()
		return nil, err
	}
	return mark, nil
}

// removeOwn removes what a Fill has written, and nothing at all if dir holds anything else.
func removeOwn(dir string, names []string) error {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	var own []string
	for _, entry := range entries {
		name := entry.Name()
		if slices.Contains(names, name) || strings.HasPrefix(name, temporaryPrefix) {
			own = append(own, name)
		} else if name != unfinishedMark && name != lostAndFound {
			return notEmpty(dir)
		}
	}
	for _, name := range own {
		if err := os.RemoveAll(filepath.Join(dir, name)); err != nil {
			return err
		}
	}
	return SyncDir(dir)
}
