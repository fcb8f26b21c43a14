// Package linefile appends whole lines to an owner-only file, durably or not at all.
package linefile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sync/atomic"

	"github.com/go-json-experiment/json/jsontext"

	"rlog/internal/disk"
)

// A File has one writer at a time. Size and Section may be used beside it.
type File struct {
	file      *os.File
	opened    fs.FileInfo
	lock      io.Closer
	size      atomic.Int64
	intercept Interceptor
	// broken is set once bytes that were never acknowledged could not be taken back.
	broken error
}

// ErrChanged says that a file's name no longer leads to the lines that were written.
var ErrChanged = errors.New("another program has removed, replaced, cut or added to it")

// ErrBusy says that another writer has a file.
var ErrBusy = errors.New("another process is writing to it")

// An Interceptor lets a test fail writes. It is told the kind of each, and may leave it undone.
type Interceptor func(kind string, write func() error) error

// Do makes a write. A nil Interceptor stands in no write's way.
func (i Interceptor) Do(kind string, write func() error) error {
	if i == nil {
		return write()
	}
	return i(kind, write)
}

// Open opens or creates the file, and changes nothing in it.
func Open(path string) (*File, error) {
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|appendFlag, disk.PrivateFile)
	if err != nil {
		return nil, err
	}
	opened, statErr := file.Stat()
	size, seekErr := file.Seek(0, io.SeekEnd)
	// A killed writer may have left lines that are not on disk yet, and readers are about to rely on them.
	if err := errors.Join(statErr, seekErr, file.Sync(), disk.SyncDir(filepath.Dir(path))); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	f := &File{file: file, opened: opened}
	f.size.Store(size)
	return f, nil
}

// OpenLocked waits until no other writer has the file, opens it, and has prepare check it.
func OpenLocked(path string, prepare func(*File) error) (*File, error) {
	return openLocked(path, true, prepare)
}

// OpenIfFree is OpenLocked, but returns ErrBusy in place of waiting.
func OpenIfFree(path string, prepare func(*File) error) (*File, error) {
	return openLocked(path, false, prepare)
}

func openLocked(path string, wait bool, prepare func(*File) error) (*File, error) {
	lock, err := takeLock(path, wait)
	if err != nil {
		return nil, err
	}
	f, err := Open(path)
	if err != nil {
		return nil, errors.Join(err, lock.Close())
	}
	f.lock = lock
	if err := prepare(f); err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return f, nil
}

// Intercept passes the file's writes through i from now on.
func (f *File) Intercept(i Interceptor) { f.intercept = i }

// Size counts the bytes that are durable.
func (f *File) Size() int64 { return f.size.Load() }

// Section reads what is durable now, from an offset on.
func (f *File) Section(from int64) *io.SectionReader {
	return io.NewSectionReader(f.file, from, f.Size()-from)
}

// LineStart returns the offset that follows the last newline before end, or 0.
func (f *File) LineStart(end int64) (int64, error) {
	block := make([]byte, min(end, 64<<10))
	for end > 0 {
		part := block[:min(end, int64(len(block)))]
		end -= int64(len(part))
		if _, err := f.file.ReadAt(part, end); err != nil {
			return 0, err
		}
		if i := bytes.LastIndexByte(part, '\n'); i >= 0 {
			return end + int64(i) + 1, nil
		}
	}
	return 0, nil
}

// LastLine returns the line that stops at end, with its newline if it has one.
func (f *File) LastLine(end int64) ([]byte, error) {
	start, err := f.LineStart(max(end-1, 0))
	if err != nil {
		return nil, err
	}
	line := make([]byte, end-start)
	_, err = f.file.ReadAt(line, start)
	return line, err
}

// Repair deals with a last line that lacks its newline: it is ended if whole says so, and otherwise
// dropped, as the remains of a write that was never acknowledged.
func (f *File) Repair(whole func(line []byte) bool) error {
	start, err := f.LineStart(f.Size())
	if err != nil || start == f.Size() {
		return err
	}
	line, err := f.LastLine(f.Size())
	if err != nil {
		return err
	}
	if whole(line) {
		return f.Append([]byte{'\n'})
	}
	return f.truncate(start)
}

// Append returns nil once lines are on disk. After an error the file is as it was.
func (f *File) Append(lines []byte) error {
	if f.broken != nil || len(lines) == 0 {
		return f.broken
	}
	if err := f.Check(); err != nil {
		return err
	}
	err := f.write(lines)
	if err == nil {
		f.size.Add(int64(len(lines)))
		return nil
	}
	if undo := f.truncate(f.Size()); undo != nil {
		f.broken = fmt.Errorf("%w, and the write could not be undone (%w); check the disk and start again", err, undo)
		return f.broken
	}
	return err
}

// Check returns ErrChanged unless the file is under its name, and as long as it was left. Writes
// to a file that has been removed succeed, and nobody could read them.
func (f *File) Check() error {
	now, err := os.Stat(f.file.Name())
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err != nil || !os.SameFile(f.opened, now) || now.Size() != f.Size() {
		return fmt.Errorf("%s: %w; put it back whole and start again, or start anew elsewhere", f.file.Name(),
			ErrChanged)
	}
	return nil
}

func (f *File) write(lines []byte) error {
	err := f.do("write", func() error {
		_, err := f.file.Write(lines)
		return err
	})
	if err != nil {
		return err
	}
	return f.do("sync", f.file.Sync)
}

func (f *File) truncate(size int64) error {
	f.size.Store(size)
	return f.do("truncate", func() error {
		_, err := f.file.Seek(size, io.SeekStart)
		return errors.Join(err, f.file.Truncate(size), f.file.Sync())
	})
}

func (f *File) do(step string, write func() error) error {
	if f.intercept == nil {
		return write()
	}
	return f.intercept(step+" "+filepath.Base(f.file.Name()), write)
}

// Close closes the file, and gives up any lock.
func (f *File) Close() error {
	if f.lock == nil {
		return f.file.Close()
	}
	return errors.Join(f.file.Close(), f.lock.Close())
}

// IsJSON tells Repair which lines of a JSON Lines file are whole.
func IsJSON(line []byte) bool { return jsontext.Value(line).IsValid() }
