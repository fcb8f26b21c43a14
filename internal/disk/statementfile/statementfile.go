// Package statementfile keeps a member's statements beside its receipts. They are logged, so an audit must be
// shown them, but they belong to no chain, and a chain's file has a writer of its own.
package statementfile

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gofrs/flock"

	"rlog/internal/disk"
	"rlog/internal/disk/linefile"
)

const suffix = ".statements.jsonl"

// For returns where the statements about a file or directory of receipts are kept.
func For(receipts string) string {
	if info, err := os.Stat(receipts); err == nil && info.IsDir() {
		return filepath.Join(receipts, "receipts"+suffix)
	}
	if Is(receipts) {
		return receipts
	}
	return strings.TrimSuffix(receipts, ".jsonl") + suffix
}

// Is reports whether a path is that of a file of statements.
func Is(path string) bool { return strings.HasSuffix(path, suffix) }

// With returns the paths of receipts, and those of any statements that lie beside them.
func With(paths []string) []string {
	all := slices.Clone(paths)
	named := map[string]bool{}
	for _, path := range paths {
		named[filepath.Clean(path)] = true
	}
	for _, path := range paths {
		beside := filepath.Clean(For(path))
		if named[beside] || named[filepath.Dir(beside)] {
			continue
		}
		if info, err := os.Stat(beside); err == nil && info.Size() > 0 {
			all = append(all, beside)
			named[beside] = true
		}
	}
	return all
}

// Append returns once a statement is on disk.
func Append(path string, statement []byte) error {
	return locked(path, func() error {
		file, err := linefile.Open(path)
		if err != nil {
			return err
		}
		err = file.Repair(linefile.IsJSON)
		if err == nil {
			err = file.Append(append(slices.Clip(statement), '\n'))
		}
		return errors.Join(err, file.Close())
	})
}

// Remove takes statements out of a file, and removes a file that has no others.
func Remove(path string, statements [][]byte) error {
	return locked(path, func() error {
		text, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		var rest []byte
		for line := range bytes.Lines(text) {
			isLine := func(statement []byte) bool { return bytes.Equal(bytes.TrimSpace(statement), bytes.TrimSpace(line)) }
			if !slices.ContainsFunc(statements, isLine) {
				rest = append(rest, line...)
			}
		}
		if len(rest) > 0 {
			return disk.Replace(path, rest, disk.PrivateFile)
		}
		if err := os.Remove(path); err != nil {
			return err
		}
		return disk.SyncDir(filepath.Dir(path))
	})
}

// locked takes its lock on another file, since Remove replaces this one.
func locked(path string, work func() error) error {
	name := filepath.Join(filepath.Dir(path), "."+filepath.Base(path)+".lock")
	lock := flock.New(name, flock.SetPermissions(disk.PrivateFile))
	if err := lock.Lock(); err != nil {
		return err
	}
	return errors.Join(work(), lock.Close())
}
