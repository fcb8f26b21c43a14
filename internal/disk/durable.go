// Package disk lists, locks and writes files. A crash leaves the old content or the new, never a mixture.
package disk

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
)

// Modes of files and directories that only their owner may read, and of those that anyone may.
const (
	PrivateFile fs.FileMode = 0o600
	PrivateDir  fs.FileMode = 0o700
	PublicFile  fs.FileMode = 0o644
	PublicDir   fs.FileMode = 0o755
)

// Replace writes data to path, over any file that is there.
func Replace(path string, data []byte, mode fs.FileMode) error {
	return install(path, mode, writeAll(data), os.Rename)
}

// Stream is Replace for content that write produces. If write fails, path is left as it was.
func Stream(path string, mode fs.FileMode, write func(io.Writer) error) error {
	return install(path, mode, write, os.Rename)
}

// Create writes data to path, and fails with fs.ErrExist if a file is there.
func Create(path string, data []byte, mode fs.FileMode) error {
	err := install(path, mode, writeAll(data), os.Link)
	if errors.Is(err, fs.ErrExist) {
		return &fs.PathError{Op: "create", Path: path, Err: fs.ErrExist}
	}
	return err
}

func writeAll(data []byte) func(io.Writer) error {
	return func(w io.Writer) error {
		_, err := w.Write(data)
		return err
	}
}

const temporaryPrefix = ".tmp-"

// IsTemporary reports whether a file's name is one that a write uses until it is complete.
func IsTemporary(name string) bool { return strings.HasPrefix(name, temporaryPrefix) }

// IsLeftover reports whether a directory with no other files than this counts as empty.
func IsLeftover(name string) bool {
	return IsTemporary(name) || name == lockName || name == lostAndFound
}

func install(path string, mode fs.FileMode, write func(io.Writer) error, move func(from, to string) error) error {
	dir := filepath.Dir(path)
	temp, err := os.CreateTemp(dir, temporaryPrefix+"*")
	if err != nil {
		return fmt.Errorf("cannot write %s: %w", path, errors.Unwrap(err))
	}
	defer os.Remove(temp.Name())
	defer temp.Close()
	if err := write(temp); err != nil {
		return err
	}
	if err := errors.Join(temp.Chmod(mode), temp.Sync(), temp.Close()); err != nil {
		return err
	}
	if err := move(temp.Name(), path); err != nil {
		return err
	}
	return SyncDir(dir)
}

// SyncDir makes the names in dir durable.
func SyncDir(dir string) error {
	if runtime.GOOS == "windows" { // Windows cannot sync a directory.
		return nil
	}
	f, err := os.Open(dir)
	if err != nil {
		return err
	}
	return errors.Join(f.Sync(), f.Close())
}

// The root of a fresh volume holds this, and counts as empty.
const lostAndFound = "lost+found"

// NewDir makes dir, or takes it over if it is empty.
func NewDir(dir string, mode fs.FileMode) error {
	if err := os.MkdirAll(dir, mode); err != nil {
		return err
	}
	entries, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if entry.Name() != lostAndFound {
			return notEmpty(dir)
		}
	}
	if err := os.Chmod(dir, mode); err != nil {
		return err
	}
	return SyncDir(filepath.Dir(filepath.Clean(dir)))
}

func notEmpty(dir string) error {
	return fmt.Errorf("%s is not empty; name a new or empty directory", dir)
}
