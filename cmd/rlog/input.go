package main

import (
	"fmt"
	"io"
	"os"

	"github.com/urfave/cli/v2"

	"rlog/internal/cmdline"
	"rlog/internal/disk"
	"rlog/proofs"
	"rlog/recorder/toolpolicy"
)

// sources returns the named files, and those in named directories. "-" is stdin. Reading them
// moves progress.
func sources(c *cli.Context, paths []string, progress *cmdline.Progress) []proofs.Source {
	meter := &meter{progress: progress}
	var all []proofs.Source
	for _, path := range paths {
		if path == "-" {
			all = append(
				all,
				proofs.Source{
					Name: "stdin",
					Open: func() (io.ReadCloser, error) { return meter.wrap(io.NopCloser(c.App.Reader)), nil },
				},
			)
			continue
		}
		for _, file := range disk.ListFiles(path) {
			meter.total += file.Size
			all = append(all, proofs.Source{Name: file.Path, Open: func() (io.ReadCloser, error) {
				opened, err := file.Open()
				return meter.wrap(opened), err
			}})
		}
	}
	return all
}

// A meter counts the bytes read from a command's files.
type meter struct {
	progress    *cmdline.Progress
	done, total uint64
}

func (m *meter) wrap(file io.ReadCloser) io.ReadCloser { return meteredFile{file, m} }

type meteredFile struct {
	io.ReadCloser
	meter *meter
}

func (f meteredFile) Read(p []byte) (int, error) {
	n, err := f.ReadCloser.Read(p)
	f.meter.done += uint64(n)
	f.meter.progress.Show("reading", f.meter.done, f.meter.total)
	return n, err
}

// readWhole reads a file, or stdin for "-".
func readWhole(c *cli.Context, path string, limit int64) ([]byte, error) {
	if path == "-" {
		return readUpTo("stdin", c.App.Reader, limit)
	}
	return readFileUpTo(path, limit)
}

func readFileUpTo(path string, limit int64) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return readUpTo(path, file, limit)
}

func readUpTo(name string, source io.Reader, limit int64) ([]byte, error) {
	text, err := io.ReadAll(io.LimitReader(source, limit+1))
	if int64(len(text)) > limit {
		return nil, fmt.Errorf("%s is larger than the limit of %d MiB", name, limit>>20)
	}
	return text, err
}

func readToolPolicy(path string) (*toolpolicy.Policy, error) {
	text, err := readFileUpTo(path, toolpolicy.MaxSize)
	if err != nil {
		return nil, err
	}
	return toolpolicy.Parse(path, text)
}
