package main

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/urfave/cli/v2"

	"rlog/internal/disk"
	"rlog/proofs"
)

// An outputKind is a kind of file that a command writes, and may write over.
type outputKind struct {
	name string
	// recognise says whether a file is of the kind, from its first sample bytes.
	sample    int64
	recognise func(start []byte) bool
}

var (
	proofOutput = outputKind{"a proof or head", 4096, func(start []byte) bool {
		_, isDocument := proofs.Sniff(start)
		return isDocument
	}}
	htmlOutput = reportOutput(`content="rlog audit"`)
	csvOutput  = reportOutput("code,verdict,")
)

func reportOutput(marker string) outputKind {
	return outputKind{
		"an earlier report",
		64 << 10,
		func(start []byte) bool { return bytes.Contains(start, []byte(marker)) },
	}
}

// checkReplaceable refuses to write over a file of any other kind, so that a slip after a flag
// cannot destroy receipts or a key.
func (k outputKind) checkReplaceable(path string) error {
	info, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) {
		return checkDirOf(path)
	}
	if err != nil {
		return err
	}
	if !info.Mode().IsRegular() {
		return fmt.Errorf("%s is not a plain file; name one", path)
	}
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	start, err := io.ReadAll(io.LimitReader(file, k.sample))
	if err == nil && len(start) > 0 && !k.recognise(start) {
		return fmt.Errorf("%s exists and is not %s, so it is left as it is; name another file", path, k.name)
	}
	return err
}

// checkDirOf notices a missing directory before the work is done, and not when its result is written.
func checkDirOf(path string) error {
	if _, err := os.Stat(filepath.Dir(path)); errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("cannot write %s: there is no directory %s; make it first", path, filepath.Dir(path))
	}
	return nil
}

func writeIfNamed(path string, write func(io.Writer) error) error {
	if path == "" {
		return nil
	}
	return disk.Stream(path, disk.PrivateFile, func(file io.Writer) error {
		buffered := bufio.NewWriterSize(file, 64<<10)
		return errors.Join(write(buffered), buffered.Flush())
	})
}

func writeProof(c *cli.Context, path string, text []byte) error {
	if path == "-" {
		_, err := c.App.Writer.Write(text)
		return err
	}
	if err := proofOutput.checkReplaceable(path); err != nil {
		return err
	}
	return disk.Replace(path, text, disk.PrivateFile)
}
