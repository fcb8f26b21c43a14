// Package faults makes a log's storage fail on purpose.
package faults

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"rlog/internal/disk"
	"rlog/proofs"
	"rlog/storage"
)

// A Kind says what a write stores.
type Kind string

// The kinds of write. Any other is named after its table and the first byte of its first key.
const (
	Tree       Kind = "tree"
	Checkpoint Kind = "checkpoint"
	Index      Kind = "index"
	Journal    Kind = "journal"
	Kept       Kind = "kept"
	Record     Kind = "record"
	Head       Kind = "head"
	Purge      Kind = "purge"
	File       Kind = "file"
)

var privateKinds = map[byte]Kind{'p': Journal, 'k': Kept, 'r': Record, 'n': Head, 'e': Purge}

// A Write is the Nth of its kind, counted from 1.
type Write struct {
	Kind Kind
	Nth  int
}

// A Way is how a write fails.
type Way string

// The ways.
const (
	Lost  Way = "lost"
	Saved Way = "saved"
	// PowerCut saves the write and fails all that follow. On Close, the tables lose their lazy batches.
	PowerCut Way = "power cut"
)

// Ways lists every Way.
var Ways = []Way{Lost, Saved, PowerCut}

// A Fault fails one write. The zero value fails none.
type Fault struct {
	Write
	Way Way
}

func (f Fault) String() string { return fmt.Sprintf("%s %d %s", f.Kind, f.Nth, f.Way) }

// ErrInjected is the error of a failed write.
var ErrInjected = errors.New("injected fault")

// An Injector counts the writes to the back ends that it wraps, and fails one. The zero value is ready.
type Injector struct {
	mu       sync.Mutex // held throughout a write, so that a power cut has one place among them
	fault    Fault
	counts   map[Kind]int
	writes   []Write
	struck   bool
	powerOff bool
}

// Arm sets the fault, and starts the count again.
func (in *Injector) Arm(fault Fault) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.fault = fault
	in.counts = nil
	in.writes = nil
	in.struck = false
}

// Writes returns the writes since Arm.
func (in *Injector) Writes() []Write {
	in.mu.Lock()
	defer in.mu.Unlock()
	return slices.Clone(in.writes)
}

// Struck reports whether the fault has happened.
func (in *Injector) Struck() bool {
	in.mu.Lock()
	defer in.mu.Unlock()
	return in.struck
}

// CutPower cuts the power now, between two writes. It is back once the back end is closed.
func (in *Injector) CutPower() {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.powerOff = true
}

func (in *Injector) write(kind Kind, save func() error) error {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.powerOff {
		return ErrInjected
	}
	if in.counts == nil {
		in.counts = map[Kind]int{}
	}
	in.counts[kind]++
	this := Write{kind, in.counts[kind]}
	in.writes = append(in.writes, this)
	if this != in.fault.Write {
		return save()
	}
	in.struck = true
	in.powerOff = in.fault.Way == PowerCut
	if in.fault.Way == Lost {
		return ErrInjected
	}
	return errors.Join(save(), ErrInjected)
}

// WrapFiles counts and fails the writes of whole files.
func (in *Injector) WrapFiles(write disk.WriteFunc) disk.WriteFunc {
	return func(path string, data []byte) error {
		return in.write(File, func() error { return write(path, data) })
	}
}

// Wrap suits log.Options.WrapBackend.
func (in *Injector) Wrap(inner storage.Backend) storage.Backend {
	return &backend{
		inner,
		in,
		&table{Table: inner.Index(), injector: in, kind: Index},
		&table{Table: inner.Private(), injector: in},
	}
}

type backend struct {
	storage.Backend
	injector       *Injector
	index, private *table
}

func (b *backend) Append(ctx context.Context, leaves []proofs.Leaf) (indexes []uint64, err error) {
	err = b.injector.write(Tree, func() (err error) {
		indexes, err = b.Backend.Append(ctx, leaves)
		return err
	})
	return indexes, err
}

func (b *backend) WriteCheckpoint(ctx context.Context, signed []byte) error {
	return b.injector.write(Checkpoint, func() error { return b.Backend.WriteCheckpoint(ctx, signed) })
}

func (b *backend) Index() storage.Table   { return b.index }
func (b *backend) Private() storage.Table { return b.private }

func (b *backend) Close() (err error) {
	b.injector.mu.Lock()
	defer b.injector.mu.Unlock()
	if b.injector.powerOff {
		b.injector.powerOff = false
		err = errors.Join(b.index.loseLazy(), b.private.loseLazy())
	}
	return errors.Join(err, b.Backend.Close())
}

type table struct {
	storage.Table
	injector *Injector
	kind     Kind // empty if it depends on the keys
	// undo holds what the lazy batches since the last synced one have replaced. nil is no value.
	undo []storage.Pair
}

// A keyList is a batch that only notes its keys.
type keyList struct {
	storage.Batch
	set, deleted [][]byte
}

func (k *keyList) Set(key, _ []byte) { k.set = append(k.set, slices.Clone(key)) }
func (k *keyList) Delete(key []byte) { k.deleted = append(k.deleted, slices.Clone(key)) }

func (t *table) Write(durability storage.Durability, fill func(storage.Batch)) error {
	keys := &keyList{}
	fill(keys)
	all := slices.Concat(keys.set, keys.deleted)
	kind := t.kind
	if kind == "" && len(all) > 0 {
		kind = cmp.Or(privateKinds[all[0][0]], Kind(fmt.Sprintf("private %c", all[0][0])))
	}
	return t.injector.write(kind, func() error {
		if durability == storage.Synced {
			t.undo = nil
			return t.Table.Write(durability, fill)
		}
		for _, key := range all {
			value, err := t.Get(key)
			if err != nil {
				return err
			}
			t.undo = append(t.undo, storage.Pair{Key: key, Value: value})
		}
		return t.Table.Write(durability, fill)
	})
}

func (t *table) Purge(ctx context.Context, spans []storage.Span) error {
	return t.injector.write(Purge, func() error { return t.Table.Purge(ctx, spans) })
}

func (t *table) loseLazy() error {
	return t.Table.Write(storage.Synced, func(b storage.Batch) {
		for _, old := range slices.Backward(t.undo) {
			if old.Value == nil {
				b.Delete(old.Key)
			} else {
				b.Set(old.Key, old.Value)
			}
		}
	})
}
