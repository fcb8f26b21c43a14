package main

import (
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/tools/go/packages"
)

// A target is what one archive is for.
type target struct {
	name, os, arch string
	programs       []string
}

var (
	bothPrograms = []string{"./cmd/rlog", "./cmd/rlog-witness"}

	targets = []target{
		{"darwin-amd64", "darwin", "amd64", bothPrograms},
		{"darwin-arm64", "darwin", "arm64", bothPrograms},
		{"linux-amd64", "linux", "amd64", bothPrograms},
		{"linux-arm64", "linux", "arm64", bothPrograms},
		{"module", "js", "wasm", []string{"./page/wasm"}},
		{"page", "js", "wasm", []string{"./page/wasm"}},
		{"windows-amd64", "windows", "amd64", []string{"./cmd/rlog"}},
	}

	// pinned overrides the builder's own settings that would change the result.
	pinned = []string{"GOFLAGS=-mod=readonly", "GOWORK=off", "GOAMD64=v1", "GOARM64=v8.0", "GOFIPS140=off"}
)

func (t target) settings() []string {
	return slices.Concat(pinned, []string{"CGO_ENABLED=0", "GOOS=" + t.os, "GOARCH=" + t.arch})
}

// archive builds the target, and packs it with its licences.
func (t target) archive(s source) (file, error) {
	files, err := t.build(s.version)
	if err != nil {
		return file{}, err
	}
	notices, err := t.notices()
	if err != nil {
		return file{}, err
	}
	files = append(files, file{"NOTICES.txt", plain, notices})
	texts := []string{"LICENSE"}
	if t.os != "js" {
		texts = append(texts, s.manual...)
	}
	for _, name := range texts {
		content, err := os.ReadFile(name)
		if err != nil {
			return file{}, err
		}
		files = append(files, file{name, plain, content})
	}
	if t.name == "module" {
		tarball, err := packTar("package", s.time, files) // npm wants that name for the directory.
		tarball.name = "rlog-verify-" + npmVersion(s.version) + ".tgz"
		return tarball, err
	}
	pack := packTar
	if t.os == "windows" || t.os == "js" {
		pack = packZip
	}
	return pack("rlog-"+s.version+"-"+t.name, s.time, files)
}

var semanticVersion = regexp.MustCompile(`^v\d+\.\d+\.\d+(-|$)`)

// npmVersion returns a version that npm takes, also for a commit that follows no tag.
func npmVersion(version string) string {
	if semanticVersion.MatchString(version) {
		return version[1:]
	}
	return "0.0.0-g" + strings.NewReplacer("_", "-", "+", "-", ".", "-").Replace(version)
}

func (t target) build(version string) (files []file, _ error) {
	dir, err := os.MkdirTemp("", "rlog-release")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	mode := executable
	if t.os == "js" {
		mode = plain
	}
	switch t.name {
	case "module":
		_, err = output(pinned, "go", "run", "./page", "--module", dir, "--version", npmVersion(version))
	case "page":
		_, err = output(pinned, "go", "run", "./page", "--out", filepath.Join(dir, "verify.html"))
	default:
		_, err = output(t.settings(), "go", slices.Concat([]string{
			"build", "-trimpath", "-buildvcs=false", "-ldflags=-s -w -X rlog/internal/cmdline.release=" + version, "-o",
			dir,
		}, t.programs)...)
	}
	if err != nil {
		return nil, err
	}
	built, err := os.ReadDir(dir)
	for _, entry := range built {
		content, unreadable := os.ReadFile(filepath.Join(dir, entry.Name()))
		files = append(files, file{entry.Name(), mode, content})
		err = errors.Join(err, unreadable)
	}
	return files, err
}

// load returns every package of the target's programs.
func (t target) load(mode packages.LoadMode) (all []*packages.Package, err error) {
	config := &packages.Config{
		Mode: mode | packages.NeedImports | packages.NeedDeps,
		Env:  append(os.Environ(), t.settings()...),
	}
	programs, err := packages.Load(config, t.programs...)
	for p := range packages.Postorder(programs) {
		all = append(all, p)
		for _, problem := range p.Errors {
			err = errors.Join(err, problem)
		}
	}
	return all, err
}

// typeCheck finds what would not compile, in dependencies too, in a fraction of a build's time.
func (t target) typeCheck() error {
	_, err := t.load(packages.NeedTypes | packages.NeedTypesSizes)
	return err
}
