package local

import (
	"strings"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// walFS keeps Pebble from seeing a write-ahead log fail, and abandons the table first. If that
// happens in a flush, Pebble unlocks a mutex twice, which no process survives.
type walFS struct {
	vfs.FS
	abandon func(cause any)
}

// stopAt returns only if err is nil.
func (w walFS) stopAt(err error) {
	if err != nil {
		w.abandon(err)
		select {}
	}
}

func (w walFS) watch(file vfs.File, err error) (vfs.File, error) {
	w.stopAt(err)
	return walFile{file, w}, nil
}

func (w walFS) Create(name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	if !strings.HasSuffix(name, ".log") {
		return w.FS.Create(name, category)
	}
	return w.watch(w.FS.Create(name, category))
}

func (w walFS) ReuseForWrite(old, name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	return w.watch(w.FS.ReuseForWrite(old, name, category))
}

// OpenDir watches the directory too, since each new log's name is synced in it.
func (w walFS) OpenDir(name string) (vfs.File, error) {
	dir, err := w.FS.OpenDir(name)
	if err != nil {
		return nil, err
	}
	return walFile{dir, w}, nil
}

func (w walFS) Unwrap() vfs.FS { return w.FS }

type walFile struct {
	vfs.File
	fs walFS
}

func (f walFile) Write(p []byte) (int, error) {
	n, err := f.File.Write(p)
	f.fs.stopAt(err)
	return n, nil
}

func (f walFile) Stat() (vfs.FileInfo, error) {
	info, err := f.File.Stat()
	f.fs.stopAt(err)
	return info, nil
}

func (f walFile) Sync() error {
	f.fs.stopAt(f.File.Sync())
	return nil
}

func (f walFile) SyncData() error {
	f.fs.stopAt(f.File.SyncData())
	return nil
}

func (f walFile) SyncTo(length int64) (fullSync bool, _ error) {
	fullSync, err := f.File.SyncTo(length)
	f.fs.stopAt(err)
	return fullSync, nil
}

func (f walFile) Close() error {
	f.fs.stopAt(f.File.Close())
	return nil
}
