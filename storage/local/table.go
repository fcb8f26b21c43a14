package local

import (
	"bytes"
	"errors"
	"fmt"
	"iter"
	"log/slog"
	"os"
	"syscall"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/bloom"
	"github.com/cockroachdb/pebble/v2/sstable"
	"github.com/cockroachdb/pebble/v2/vfs"

	"rlog/internal/durable"
	"rlog/storage"
)

// table implements storage.Table on Pebble.
type table struct {
	db     *pebble.DB
	dir    string
	files  *ownerOnlyFS
	logger pebbleLogger
	hasWAL bool
}

const memTableSize = 16 << 20

// indexOptions suit hashes, which do not compress, and which are read from the tree again if a crash
// loses the latest.
func indexOptions() *pebble.Options {
	options := &pebble.Options{DisableWAL: true, CacheSize: 80 << 20}
	options.Levels[0].FilterPolicy = bloom.FilterPolicy(10) // Nearly every lookup is for a leaf that is absent.
	options.Levels[0].Compression = func() *sstable.CompressionProfile { return sstable.NoCompression }
	return options
}

// privateOptions give kept receipts files of their own, apart from the keys that every flush overlaps.
func privateOptions() *pebble.Options {
	options, kept := &pebble.Options{CacheSize: 64 << 20}, storage.KeptSpan()
	options.Levels[0].Compression = func() *sstable.CompressionProfile { return sstable.FastestCompression }
	options.Experimental.SpanPolicyFunc = pebble.MakeStaticSpanPolicyFunc(bytes.Compare, pebble.KeyRange{Start: kept.From, End: kept.To}, pebble.SpanPolicy{})
	return options
}

func openTable(dir string, create bool, options *pebble.Options, logger *slog.Logger) (*table, error) {
	if create {
		if err := os.MkdirAll(dir, durable.PrivateDir); err != nil {
			return nil, err
		}
	}
	files := &ownerOnlyFS{FS: vfs.Default}
	options.ErrorIfNotExists, options.FS, options.MemTableSize = !create, files, memTableSize
	// Named, so that a newer Pebble cannot move stored files to another format unasked.
	options.FormatMajorVersion = pebble.FormatValueSeparation
	options.Logger = pebbleLogger{logger}
	options.EventListener = &pebble.EventListener{BackgroundError: pebbleLogger{logger}.backgroundError}
	db, err := pebble.Open(dir, options)
	if err != nil {
		return nil, err
	}
	return &table{db, dir, files, pebbleLogger{logger}, !options.DisableWAL}, nil
}

func (t *table) close() error {
	if t == nil {
		return nil
	}
	// The next start would otherwise have to redo the latest writes.
	return errors.Join(t.db.Flush(), t.db.Close())
}

func (t *table) Get(key []byte) ([]byte, error) {
	value, closer, err := t.db.Get(key)
	if errors.Is(err, pebble.ErrNotFound) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	defer closer.Close()
	return append([]byte{}, value...), nil
}

func (t *table) GetMany(keys [][]byte, found func(int, []byte)) error {
	// Unlike Get, an iterator keeps its files open from key to key, and can use the last level's filters.
	cursor, err := t.db.NewIter(&pebble.IterOptions{UseL6Filters: true})
	if err != nil {
		return err
	}
	defer cursor.Close()
	for i, key := range keys {
		if cursor.SeekPrefixGE(key) {
			value, err := cursor.ValueAndErr()
			if err != nil {
				return err
			}
			found(i, value)
		} else if err := cursor.Error(); err != nil {
			return err
		}
	}
	return nil
}

func (t *table) Scan(from, to []byte, order storage.Order) iter.Seq2[storage.Pair, error] {
	return func(yield func(storage.Pair, error) bool) {
		cursor, err := t.db.NewIter(&pebble.IterOptions{LowerBound: from, UpperBound: to})
		if err != nil {
			yield(storage.Pair{}, err)
			return
		}
		defer cursor.Close()
		start, step := cursor.First, cursor.Next
		if order == storage.Descending {
			start, step = cursor.Last, cursor.Prev
		}
		for valid := start(); valid; valid = step() {
			value, err := cursor.ValueAndErr()
			if !yield(storage.Pair{Key: cursor.Key(), Value: value}, err) || err != nil {
				return
			}
		}
		if err := cursor.Error(); err != nil {
			yield(storage.Pair{}, err)
		}
	}
}

func (t *table) Write(durability storage.Durability, fill func(storage.Batch)) error {
	b := &batch{Batch: t.db.NewBatch(pebble.WithMaxRetainedSizeBytes(memTableSize))}
	defer b.Close()
	if fill(b); b.err != nil {
		return b.err
	}
	// Pebble panics with its locks held once a lazy batch has failed to reach the disk. An HTTP
	// handler would swallow that, and leave all writers waiting.
	defer func() {
		if cause := recover(); cause != nil {
			t.logger.Fatalf("%v", cause)
		}
	}()
	synced := durability == storage.Synced
	if err := b.Commit(&pebble.WriteOptions{Sync: synced && t.hasWAL}); err != nil || !synced || t.hasWAL {
		return err
	}
	return t.db.Flush()
}

type batch struct {
	*pebble.Batch
	err error
}

func (b *batch) Set(key, value []byte) { b.err = errors.Join(b.err, b.Batch.Set(key, value, nil)) }

func (b *batch) Delete(key []byte) { b.err = errors.Join(b.err, b.Batch.Delete(key, nil)) }

type pebbleLogger struct{ *slog.Logger }

func (l pebbleLogger) Infof(format string, args ...any) { l.Debug(fmt.Sprintf(format, args...)) }

func (l pebbleLogger) Errorf(format string, args ...any) { l.Error(fmt.Sprintf(format, args...)) }

// backgroundError stops at an error of the system, which Pebble would retry without pause or end
// while Open and all writers wait.
func (l pebbleLogger) backgroundError(err error) {
	if _, ofSystem := errors.AsType[syscall.Errno](err); ofSystem {
		l.Fatalf("%v", err)
	}
	l.Errorf("background error: %v", err)
}

// Fatalf must not return: Pebble calls it when it cannot tell what is on the disk.
func (l pebbleLogger) Fatalf(format string, args ...any) {
	l.Error("the log's storage failed; nothing acknowledged is lost, so mend the cause and start again", "cause", fmt.Sprintf(format, args...))
	os.Exit(2)
}
