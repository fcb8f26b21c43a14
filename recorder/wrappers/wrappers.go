// Package wrappers holds the clients of package httpapi for other languages.
package wrappers

import (
	"embed"
	"fmt"
	"path/filepath"

	"rlog/internal/disk"
)

//go:embed rlog.mjs rlog.d.mts rlog.py
var sources embed.FS

var files = map[string][]string{
	"typescript": {"rlog.mjs", "rlog.d.mts"},
	"javascript": {"rlog.mjs"},
	"python":     {"rlog.py"},
}

// Write puts a language's wrapper into a directory, and returns the files' paths. It replaces no file.
func Write(language, dir string) (paths []string, _ error) {
	if files[language] == nil {
		return nil, fmt.Errorf("there are wrappers for typescript, javascript and python, and none for %q", language)
	}
	for _, name := range files[language] {
		source, err := sources.ReadFile(name)
		if err != nil {
			return paths, err
		}
		path := filepath.Join(dir, name)
		if err := disk.Create(path, source, disk.PublicFile); err != nil {
			return paths, err
		}
		paths = append(paths, path)
	}
	return paths, nil
}
