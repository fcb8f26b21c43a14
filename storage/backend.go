// Package storage keeps a log: its tree, the index from leaf hash to position, kept receipts, the
// log's own records and its head history. [Store] holds that logic once, over a small [Backend].
// Package backends opens one.
package storage

import (
	"bytes"
	"context"
	"encoding/binary"
	"iter"

	"rlog/internal/parallel"
	"rlog/internal/tiles"
	"rlog/proofs"
)

// A Backend is where a Store's bytes live. All its methods are safe for concurrent use.
type Backend interface {
	// The tiles and bundles that exist are those of the tree's present size, and all full ones.
	tiles.Source
	// Tree returns the tree as it stands durably, as far as its tiles can be read.
	Tree(ctx context.Context) (proofs.Tree, error)
	// Append returns each leaf's index once the leaves are durable. Their tiles can be read by then or,
	// in a shared back end, soon after. After an error, any of the leaves may be in the tree.
	Append(ctx context.Context, leaves []proofs.Leaf) ([]uint64, error)
	// ReadCheckpoint returns the last checkpoint that WriteCheckpoint made durable.
	ReadCheckpoint(ctx context.Context) ([]byte, error)
	// WriteCheckpoint returns ErrStale if another process has written one that is no smaller.
	WriteCheckpoint(ctx context.Context, signed []byte) error
	// Index holds what can be rebuilt from the tree. Private holds what cannot.
	Index() Table
	Private() Table
	// ClearIndex empties an index that has failed with ErrIndexDamaged. Nothing may be using it.
	ClearIndex(damage error) error
	// Sharing returns nil if no other process can use the back end meanwhile.
	Sharing() Sharing
	Close() error
}

// A Table is an ordered map of bytes.
type Table interface {
	// Get returns nil if the key is absent.
	Get(key []byte) ([]byte, error)
	// GetMany calls found for each of the keys that is present, with its place in keys. The keys
	// ascend, and most are expected to be absent. A value is good only during the call.
	GetMany(keys [][]byte, found func(i int, value []byte)) error
	// Scan yields the pairs from key from up to but not including key to. It sees the table as it was
	// at its first pair. A pair's bytes are good only until the next.
	Scan(from, to []byte, order Order) iter.Seq2[Pair, error]
	// Write applies a batch as a whole. A crash can lose Lazy batches, but only the latest ones.
	Write(durability Durability, fill func(Batch)) error
	// Purge removes from the disk what was deleted or overwritten in the spans.
	Purge(ctx context.Context, spans []Span) error
}

// A Span is the keys from From up to but not including To.
type Span struct{ From, To []byte }

// A Pair is one key with its value.
type Pair struct{ Key, Value []byte }

// A Batch collects changes. It copies its arguments.
type Batch interface {
	Set(key, value []byte)
	Delete(key []byte)
}

// An Order is the direction of a scan.
type Order bool

// The orders.
const (
	Ascending  Order = false
	Descending Order = true
)

// Durability says whether a write must survive a crash once it has returned.
type Durability bool

// The durabilities.
const (
	Lazy   Durability = false
	Synced Durability = true
)

// A space is the first byte of a key. docs/architecture.md lists what follows it.
type space byte

const (
	spaceFormat space = 'v'

	// In the index.
	spaceLeaf      space = 'l'
	spaceOwnLeaf   space = 'o'
	spaceWatermark space = 'w'

	// In the private table.
	spaceKept       space = 'k'
	spaceField      space = 'f'
	spacePending    space = 'p'
	spaceRecord     space = 'r'
	spacePurge      space = 'e'
	spaceHead       space = 'h'
	spaceNewestHead space = 'n'
	spacePolicy     space = 'y'
	spaceBudgets    space = 'b'
)

func (s space) key(rest ...byte) []byte {
	key := make([]byte, 1, 9+len(rest)) // with room for a number
	key[0] = byte(s)
	return append(key, rest...)
}

func (s space) numbered(n uint64) []byte { return appendNumber(s.key(), n) }

func (s space) end() []byte { return (s + 1).key() }

// appendNumber appends n so that keys sort by it.
func appendNumber(key []byte, n uint64) []byte { return binary.BigEndian.AppendUint64(key, n) }

func lastNumber(key []byte) uint64 { return binary.BigEndian.Uint64(key[len(key)-8:]) }

// Batches gathers copies of a scan's pairs, into batches of a size that suits one write.
func Batches(pairs iter.Seq2[Pair, error]) iter.Seq2[[]Pair, error] {
	return func(yield func([]Pair, error) bool) {
		var failure error
		copies := func(yield func(Pair) bool) {
			for pair, err := range pairs {
				failure = err
				if err != nil || !yield(Pair{bytes.Clone(pair.Key), bytes.Clone(pair.Value)}) {
					return
				}
			}
		}
		for batch := range parallel.Batches(copies, 10_000, 4<<20, func(p Pair) int { return len(p.Value) }) {
			if !yield(batch, nil) {
				return
			}
		}
		if failure != nil {
			yield(nil, failure)
		}
	}
}

// first returns a copy of the first value of a scan, or nil.
func first(pairs iter.Seq2[Pair, error]) ([]byte, error) {
	for pair, err := range pairs {
		return bytes.Clone(pair.Value), err
	}
	return nil, nil
}
