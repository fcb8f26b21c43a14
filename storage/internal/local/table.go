package local

import (
	"bytes"
	"context"
	"errors"
	"iter"
	"log/slog"
	"os"
	"sync/atomic"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/bloom"
	"github.com/cockroachdb/pebble/v2/sstable"
	"github.com/cockroachdb/pebble/v2/vfs"

	"rlog/internal/disk"
	"rlog/storage"
)

// table implements storage.Table on Pebble.
type table struct {
	db     *pebble.DB // nil unless the table is open
	dir    string
	files  *ownerOnlyFS
	logger *slog.Logger
	// rebuildable marks the index, which has no write-ahead log.
	rebuildable bool
	// damage is what Pebble has found in the index while nobody was reading it.
	damage atomic.Pointer[error]
	// alive ends with the reason why the table was abandoned.
	alive context.Context
	fail  context.CancelCauseFunc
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
	options := &pebble.Options{CacheSize: 64 << 20}
	kept := storage.KeptSpan()
	options.Levels[0].Compression = func() *sstable.CompressionProfile { return sstable.FastestCompression }
	options.Experimental.SpanPolicyFunc = pebble.MakeStaticSpanPolicyFunc(bytes.Compare,
		pebble.KeyRange{Start: kept.From, End: kept.To}, pebble.SpanPolicy{})
	return options
}

// tableFormat is named, so that a newer Pebble cannot move stored files to another format unasked.
const tableFormat = pebble.FormatValueSeparation

func newTable(dir string, logger *slog.Logger) *table {
	t := &table{dir: dir, files: &ownerOnlyFS{FS: vfs.Default}, logger: logger}
	t.alive, t.fail = context.WithCancelCause(context.Background())
	return t
}

func (t *table) open(options *pebble.Options, create bool) error {
	if create {
		if err := os.MkdirAll(t.dir, disk.PrivateDir); err != nil {
			return t.explain(err)
		}
	}
	options.ErrorIfNotExists = !create
	options.FS = walFS{t.files, t.abandon}
	options.MemTableSize = memTableSize
	options.FormatMajorVersion = tableFormat
	options.Logger = pebbleLogger{t.logger, t.abandon}
	options.EventListener = t.events()
	var db *pebble.DB
	err := t.guard(func() (err error) {
		db, err = pebble.Open(t.dir, options)
		return err
	})
	if err != nil {
		return t.explain(err)
	}
	t.db = db
	return nil
}

// close leaves an abandoned table as it is. The cause has been reported.
func (t *table) close() error {
	db := t.db
	if db == nil || t.alive.Err() != nil {
		return nil
	}
	// The next start would otherwise have to redo the latest writes.
	return t.guard(func() error { return errors.Join(db.Flush(), db.Close()) })
}

// discard closes the table and removes its files. The directory stays, as it may be a link or a mount.
func (t *table) discard() error {
	_ = t.close() // What it could not save is about to go.
	if err := context.Cause(t.alive); err != nil {
		return err
	}
	t.db = nil
	t.damage.Store(nil)
	return removeIf(t.dir, func(name string) bool { return name != "lost+found" })
}

func (t *table) Get(key []byte) ([]byte, error) {
	if err := t.usable(); err != nil {
		return nil, err
	}
	value, closer, err := t.db.Get(key)
	if errors.Is(err, pebble.ErrNotFound) {
		return nil, nil
	}
	if err != nil {
		return nil, t.explain(err)
	}
	defer closer.Close()
	return append([]byte{}, value...), nil
}

func (t *table) newCursor(options *pebble.IterOptions) (*pebble.Iterator, error) {
	if err := t.usable(); err != nil {
		return nil, err
	}
	cursor, err := t.db.NewIter(options)
	return cursor, t.explain(err)
}

// closeCursor does not wait for a lock that an abandoned table may hold for ever.
func (t *table) closeCursor(cursor *pebble.Iterator) {
	if t.alive.Err() == nil {
		cursor.Close()
	}
}

func (t *table) GetMany(keys [][]byte, found func(int, []byte)) error {
	// Unlike Get, an iterator keeps its files open from key to key, and can use the last level's filters.
	cursor, err := t.newCursor(&pebble.IterOptions{UseL6Filters: true})
	if err != nil {
		return err
	}
	defer t.closeCursor(cursor)
	for i, key := range keys {
		if cursor.SeekPrefixGE(key) {
			value, err := cursor.ValueAndErr()
			if err != nil {
				return t.explain(err)
			}
			found(i, value)
		} else if err := cursor.Error(); err != nil {
			return t.explain(err)
		}
	}
	return nil
}

func (t *table) Scan(from, to []byte, order storage.Order) iter.Seq2[storage.Pair, error] {
	return func(yield func(storage.Pair, error) bool) {
		cursor, err := t.newCursor(&pebble.IterOptions{LowerBound: from, UpperBound: to})
		if err != nil {
			yield(storage.Pair{}, err)
			return
		}
		defer t.closeCursor(cursor)
		start := cursor.First
		step := cursor.Next
		if order == storage.Descending {
			start = cursor.Last
			step = cursor.Prev
		}
		for valid := start(); valid; valid = step() {
			value, err := cursor.ValueAndErr()
			if !yield(storage.Pair{Key: cursor.Key(), Value: value}, t.explain(err)) || err != nil {
				return
			}
		}
		if err := cursor.Error(); err != nil {
			yield(storage.Pair{}, t.explain(err))
		}
	}
}

func (t *table) Write(durability storage.Durability, fill func(storage.Batch)) error {
	if err := t.usable(); err != nil {
		return err
	}
	b := &batch{Batch: t.db.NewBatch(pebble.WithMaxRetainedSizeBytes(memTableSize))}
	fill(b)
	if b.err != nil {
		return errors.Join(b.err, b.Close())
	}
	return t.guard(func() error { return t.commit(b.Batch, durability) })
}

func (t *table) commit(b *pebble.Batch, durability storage.Durability) error {
	synced := durability == storage.Synced
	err := b.Commit(&pebble.WriteOptions{Sync: synced && !t.rebuildable})
	b.Close()
	if err == nil && synced && t.rebuildable {
		return t.db.Flush()
	}
	return err
}

type batch struct {
	*pebble.Batch
	err error
}

func (b *batch) Set(key, value []byte) { b.err = errors.Join(b.err, b.Batch.Set(key, value, nil)) }

func (b *batch) Delete(key []byte) { b.err = errors.Join(b.err, b.Batch.Delete(key, nil)) }
