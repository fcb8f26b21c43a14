package storage

import (
	"context"
	"errors"

	"rlog/proofs"
)

// Sharing is what a back end adds when several processes write to it. They write under one lock, so
// that each can work as the only writer would.
type Sharing interface {
	// Lock waits until no other process holds the lock, and all that the last holder wrote can be seen.
	// It is lost if its holder vanishes. From then until unlock, that holder's writes to the tables fail.
	Lock(ctx context.Context) (unlock func(), err error)
	// Snapshot returns the state of the tree, and the values of the given keys, all at one instant.
	Snapshot(ctx context.Context, index, private [][]byte) (Snapshot, error)
	// Reserve changes the index as a whole, if work succeeds: first by what work reserves, then by
	// final. reserve takes up to MaxReserved keys, or none of them, with ErrTaken, if one is there already.
	// work must write to no table.
	Reserve(ctx context.Context, work func(reserve func(func(Batch)) error, final Batch) error) error
}

// A Snapshot is a shared back end at one instant.
type Snapshot struct {
	// Appended counts the durable entries. Tiled is the part of them whose tiles can be read.
	Appended   uint64
	Tiled      proofs.Tree
	Checkpoint []byte
	// Index and Private hold a value, or nil, for each key that was asked for.
	Index, Private [][]byte
}

var (
	// ErrUnavailable marks a transient failure. A write may have been saved all the
	// same; the next transaction finds out.
	ErrUnavailable = errors.New("the log cannot reach its storage")
	// ErrStale refuses a write that overlooks what another process has done. Sync, and try again.
	ErrStale = errors.New("another front end has moved the log on")
	// ErrTaken is for Sharing.Reserve.
	ErrTaken = errors.New("a key is in the index already")
)

// IsTransient reports whether an error is one that the Store outlives.
func IsTransient(err error) bool {
	return errors.Is(err, ErrUnavailable) || errors.Is(err, ErrStale)
}
