// Package spool keeps more items than memory should hold, in numbered buckets. A little of each bucket
// stays in memory, and the rest goes to one temporary file that has no name.
package spool

import (
	"encoding/binary"
	"fmt"
	"iter"
	"os"
	"slices"
	"sync"
)

const blockSize = 16 << 10

// A Spool is filled by one goroutine, and may then be read by many. It keeps the first thing that went
// wrong, for Err.
type Spool struct {
	buckets []bucket
	file    *os.File
	written int64

	mutex sync.Mutex
	err   error
}

type bucket struct {
	blocks []block
	tail   []byte
	count  int
}

// A block is a run of whole items in the file.
type block struct {
	offset int64
	size   int
}

// New returns a Spool with so many empty buckets.
func New(buckets int) *Spool { return &Spool{buckets: make([]bucket, buckets)} }

// Append adds a copy of an item to a bucket.
func (s *Spool) Append(number int, item []byte) {
	b := &s.buckets[number]
	if len(b.tail) > 0 && len(b.tail)+binary.MaxVarintLen32+len(item) > blockSize {
		s.flush(b)
	}
	b.tail = append(AppendNumber(b.tail, len(item)), item...)
	b.count++
	if len(b.tail) > blockSize {
		s.flush(b)
		b.tail = nil
	}
}

func (s *Spool) flush(b *bucket) {
	text := b.tail
	b.tail = text[:0]
	if s.file == nil && s.Err() == nil {
		s.create()
	}
	if s.Err() != nil {
		return
	}
	_, err := s.file.Write(text)
	s.fail(err)
	b.blocks = append(b.blocks, block{s.written, len(text)})
	s.written += int64(len(text))
}

func (s *Spool) create() {
	file, err := os.CreateTemp("", "rlog-spool")
	if err != nil {
		s.fail(err)
		return
	}
	s.file = file
	_ = os.Remove(file.Name()) // Then not even a kill leaves it behind. Windows refuses, and Close tries again.
}

func (s *Spool) fail(err error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.err == nil && err != nil {
		s.err = fmt.Errorf("cannot use a temporary file: %w; set TMPDIR to a directory with room", err)
	}
}

// Err returns why items may be missing.
func (s *Spool) Err() error {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return s.err
}

// Count returns how many items a bucket has.
func (s *Spool) Count(number int) int { return s.buckets[number].count }

// A Cursor reads one bucket's items in the order in which they came.
type Cursor struct {
	spool  *Spool
	blocks []block
	tail   []byte
	rest   Item
}

// Open returns a Cursor at the start of a bucket.
func (s *Spool) Open(number int) *Cursor {
	return &Cursor{spool: s, blocks: s.buckets[number].blocks, tail: s.buckets[number].tail}
}

// Next returns the next item, if there is one.
func (c *Cursor) Next() (_ Item, more bool) {
	if c.rest == "" {
		c.rest = c.nextBlock()
	}
	if c.rest == "" {
		return "", false
	}
	return Item(c.rest.Text()), true
}

func (c *Cursor) nextBlock() Item {
	if len(c.blocks) == 0 {
		last := Item(c.tail)
		c.tail = nil
		return last
	}
	next := c.blocks[0]
	c.blocks = c.blocks[1:]
	buffer := readBuffers.Get().(*[]byte)
	defer readBuffers.Put(buffer)
	*buffer = slices.Grow((*buffer)[:0], next.size)[:next.size]
	if _, err := c.spool.file.ReadAt(*buffer, next.offset); err != nil {
		c.spool.fail(err)
		return ""
	}
	return Item(*buffer)
}

var readBuffers = sync.Pool{New: func() any { return new([]byte) }}

// Items yields a bucket's items in the order in which they came.
func (s *Spool) Items(number int) iter.Seq[Item] {
	return func(yield func(Item) bool) {
		cursor := s.Open(number)
		for {
			item, more := cursor.Next()
			if !more || !yield(item) {
				return
			}
		}
	}
}

// Close gives up the file.
func (s *Spool) Close() {
	if s.file != nil {
		s.file.Close()
		os.Remove(s.file.Name())
	}
}
