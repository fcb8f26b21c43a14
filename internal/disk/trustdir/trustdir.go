// Package trustdir reads and writes trust directories and trust files on disk.
package trustdir

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"rlog/proofs"
)

// Load reads the trust directory or trust file at path.
func Load(path string) (trust *proofs.Trust, err error) {
	if !isFile(path) {
		trust, err = proofs.LoadTrust(os.DirFS(path))
	} else if file, openErr := os.Open(path); openErr != nil {
		return nil, fmt.Errorf("%w; rlog trust writes a trust file", openErr)
	} else {
		defer file.Close()
		trust, err = proofs.ReadTrustFile(file)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return trust, nil
}

// Exists is false where there is nothing at path, or an empty directory.
func Exists(path string) bool {
	entries, err := os.ReadDir(path)
	return !errors.Is(err, fs.ErrNotExist) && (err != nil || len(entries) > 0)
}

// IsTrustFile reports whether path is a plain file that calls itself a trust file.
func IsTrustFile(path string) bool {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return false
	}
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	return proofs.SniffTrustFile(file)
}

// isFile tells a trust file from a directory: by what is there, or else by its name.
func isFile(path string) bool {
	if info, err := os.Stat(path); err == nil {
		return !info.IsDir()
	}
	return strings.EqualFold(filepath.Ext(path), ".json")
}
