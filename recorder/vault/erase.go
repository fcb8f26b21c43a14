package vault

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"strings"

	"rlog/receipts"
)

// A File is an open store, such as an *os.File.
type File interface {
	io.ReaderAt
	io.WriterAt
	Name() string
	Sync() error
}

// A Line is the place of one receipt's values in a store.
type Line struct {
	File File
	// Root is zero if the line is too damaged to tell.
	Root receipts.Hash
	// Marked says that an erasure began on the line, and was interrupted.
	Marked bool

	offset int64
	size   int
}

// markOffset is the place of the quote that ends a line's root. A space there is the mark.
const markOffset = len(linePrefix) + 2*len(receipts.Hash{})

// Scan visits each line of a store that is not blank, with its text. It refuses any other kind of file.
func Scan(file File, visit func(line Line, text []byte)) error {
	reader := bufio.NewReaderSize(io.NewSectionReader(file, 0, math.MaxInt64), 256<<10)
	start, _ := reader.Peek(len(formatPrefix)) // The loop meets any error again.
	if !couldStart(formatPrefix, start) {
		return fmt.Errorf("%s is not a store of values, whose name ends in %s", file.Name(), suffix)
	}
	var offset int64
	for number := 1; ; number++ {
		whole, err := reader.ReadBytes('\n')
		if err != nil && !errors.Is(err, io.EOF) {
			return err
		}
		if isLaterFormat(whole) {
			return laterFormat(file.Name(), number)
		}
		text := bytes.TrimSuffix(whole, []byte("\n"))
		line := Line{File: file, offset: offset, size: len(text)}
		if root, found := rootOf(text); found {
			line.Root = root
			line.Marked = len(text) > markOffset && text[markOffset] == ' '
		}
		if len(bytes.Trim(text, " \x00")) > 0 {
			visit(line, text)
		}
		if err != nil {
			return nil
		}
		offset += int64(len(whole))
	}
}

// Erase overwrites lines with spaces, in place and durably.
//
// Whatever a crash leaves, a second run can find: a line is marked before it is touched, and loses its
// root last. The groups are marked in order, so lines that are found through others belong in an earlier one.
func Erase(groups ...[]Line) error {
	var all []Line
	for _, group := range groups {
		if err := blank(group, markOffset, markOffset+1); err != nil {
			return err
		}
		all = append(all, group...)
	}
	if err := blank(all, markOffset, math.MaxInt); err != nil {
		return err
	}
	return blank(all, 0, markOffset)
}

// blank overwrites each line from one of its offsets up to another, and syncs the files.
func blank(lines []Line, from, to int) error {
	written := map[File]bool{}
	for _, line := range lines {
		spaces := bytes.Repeat([]byte(" "), max(min(to, line.size)-from, 0))
		if _, err := line.File.WriteAt(spaces, line.offset+int64(from)); err != nil {
			return err
		}
		written[line.File] = true
	}
	for file := range written {
		if err := file.Sync(); err != nil {
			return err
		}
	}
	return nil
}

// Find returns the stores that go with a file of receipts, or that lie anywhere in a directory, whether
// or not their receipts still do.
func Find(path string) (stores []string) {
	if _, err := os.Stat(Beside(path)); !errors.Is(err, fs.ErrNotExist) && !isDir(path) {
		return []string{Beside(path)}
	}
	// Whoever reads the receipts reports a directory that cannot be read.
	_ = fs.WalkDir(os.DirFS(path), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && strings.HasPrefix(entry.Name(), ".") && strings.HasSuffix(name, suffix) {
			stores = append(stores, filepath.Join(path, name))
		}
		return nil
	})
	return stores
}

func isDir(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}
