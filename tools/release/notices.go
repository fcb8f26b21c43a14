package main

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/tools/go/packages"
)

var noticeName = regexp.MustCompile(`(?i)^(licen[sc]e|copying|notice|patents|unlicense)([-_][\w-]+)?(\.(md|txt))?$`)

// notices returns the licences of all that is linked into the target's programs.
func (t target) notices() ([]byte, error) {
	linked, err := t.load(packages.NeedModule | packages.NeedFiles)
	if err != nil {
		return nil, err
	}
	goSettings, err := output(nil, "go", "env", "GOROOT", "GOVERSION")
	if err != nil {
		return nil, err
	}
	goRoot, goVersion, _ := strings.Cut(goSettings, "\n")
	paths := map[string]string{}
	for _, p := range linked {
		work := goVersion
		root := goRoot
		if p.Module != nil && p.Module.Main {
			continue
		}
		if p.Module != nil {
			work = p.Module.Path + " " + p.Module.Version
			root = p.Module.Dir
		}
		found, err := noticesAbove(p.Dir, root)
		if err != nil {
			return nil, err
		}
		if len(found) == 0 {
			return nil, fmt.Errorf("%s has no licence file, so it cannot be shipped", work)
		}
		for _, name := range found {
			paths[work+": "+filepath.ToSlash(name)] = filepath.Join(root, name)
		}
	}
	text := []byte(
		"rlog includes the following works. Their source is in Go's own release, and at their module paths.\n")
	for _, title := range slices.Sorted(maps.Keys(paths)) {
		notice, err := os.ReadFile(paths[title])
		if err != nil {
			return nil, err
		}
		text = fmt.Appendf(text, "\n======== %s\n\n%s", title, notice)
	}
	return text, nil
}

// noticesAbove returns the notices in dir and in each directory up to root, relative to root. A
// package that was copied into a module has its own.
func noticesAbove(dir, root string) (found []string, _ error) {
	below, err := filepath.Rel(root, dir)
	for ; err == nil && filepath.IsLocal(below); below = filepath.Dir(below) {
		var entries []os.DirEntry
		entries, err = os.ReadDir(filepath.Join(root, below))
		for _, entry := range entries {
			if !entry.IsDir() && noticeName.MatchString(entry.Name()) {
				found = append(found, filepath.Join(below, entry.Name()))
			}
		}
		if below == "." {
			break
		}
	}
	return found, err
}
