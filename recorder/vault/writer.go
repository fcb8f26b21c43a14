package vault

import (
	"errors"
	"fmt"
	"io"
	"os"

	"rlog/internal/disk"
	"rlog/internal/disk/linefile"
)

// A Writer appends to a store. It is not safe for concurrent use.
type Writer struct{ lines *linefile.File }

// OpenWriter opens or creates a store, and waits until no other Writer has it.
func OpenWriter(path string) (*Writer, error) {
	lines, err := linefile.OpenLocked(path, func(lines *linefile.File) error { return adopt(lines, path) })
	if err != nil {
		return nil, fmt.Errorf("cannot keep values in %s: %w", path, err)
	}
	return &Writer{lines}, nil
}

// adopt makes sure that the file is a store, so that a slip cannot damage a key or receipts.
func adopt(lines *linefile.File, path string) error {
	start, err := io.ReadAll(io.LimitReader(lines.Section(0), int64(len(linePrefix))))
	if err != nil {
		return err
	}
	if !couldStart(linePrefix, start) && !couldStart(listedPrefix, start) {
		return errors.New("it holds something other than values in this rlog's format, and is left as it is")
	}
	if err := lines.Repair(linefile.IsJSON); err != nil {
		return err
	}
	return os.Chmod(path, disk.PrivateFile)
}

// Append returns nil once lines from AppendLine are on disk.
func (w *Writer) Append(lines []byte) error { return w.lines.Append(lines) }

// Size is the offset of the next line.
func (w *Writer) Size() int64 { return w.lines.Size() }

// Close lets the next Writer in.
func (w *Writer) Close() error { return w.lines.Close() }
