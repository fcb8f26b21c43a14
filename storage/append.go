package storage

import (
	"context"
	"errors"
	"fmt"
	"runtime"

	"rlog/proofs"
)

// An Entry is a leaf to be logged, with its receipt if the log is to keep that.
type Entry struct {
	Leaf proofs.Leaf
	Kept *Kept
}

// Placed says where a leaf stands.
type Placed struct {
	Index uint64
	// Repeated says that the leaf was there before.
	Repeated bool
}

// ErrWriteFailed marks a write whose outcome is unknown. The Store takes no more; opening it
// again finds out what was saved.
var ErrWriteFailed = errors.New("a write to the log's storage failed")

type request struct {
	entries []Entry
	hashes  []proofs.Hash
	placed  []Placed
	done    chan error
}

// Append logs the leaves that are new, and returns the first index of every leaf.
// When it returns without error, the leaves and kept receipts are durable and indexed.
func (s *Store) Append(ctx context.Context, entries []Entry) ([]Placed, error) {
	r := &request{entries, make([]proofs.Hash, len(entries)), make([]Placed, len(entries)), make(chan error, 1)}
	for i, entry := range entries {
		r.hashes[i] = entry.Leaf.Hash()
	}
	select {
	case s.requests <- r:
		return r.placed, <-r.done
	case <-s.stop:
		return nil, ErrClosed
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// A group stops growing at this many entries.
const groupSize = 16384

// sequence is the one writer. Tessera has no group commit, so requests gather here while a write
// is under way, and go in together.
func (s *Store) sequence() {
	for {
		var group []*request
		select {
		case r := <-s.requests:
			group = s.gather(r)
		case <-s.stop:
			return
		}
		if s.failure == nil {
			if err := s.commit(context.Background(), group); err != nil {
				s.failure = fmt.Errorf("%w: %w", ErrWriteFailed, err)
			}
		}
		for _, r := range group {
			r.done <- s.failure
		}
	}
}

func (s *Store) gather(first *request) []*request {
	group, yieldedAt := []*request{first}, 0
	for count := len(first.entries); count < groupSize; {
		select {
		case r := <-s.requests:
			group, count = append(group, r), count+len(r.entries)
		default:
			if yieldedAt == len(group) {
				return group
			}
			// Requests that are ready to run may join. On an idle log this costs no time.
			yieldedAt = len(group)
			runtime.Gosched()
		}
	}
	return group
}

// A plan is what one group adds to the log.
type plan struct {
	leaves  []proofs.Leaf
	hashes  []proofs.Hash
	slots   map[proofs.Hash]int // position in leaves
	pending []pendingReceipt
}

func (s *Store) plan(group []*request) (*plan, error) {
	var hashes []proofs.Hash
	for _, r := range group {
		hashes = append(hashes, r.hashes...)
	}
	indexed, err := s.positions(hashes)
	if err != nil {
		return nil, err
	}
	p := &plan{leaves: make([]proofs.Leaf, 0, len(hashes)), hashes: hashes[:0], slots: make(map[proofs.Hash]int, len(hashes))}
	for _, r := range group {
		for i, hash := range r.hashes {
			index, logged := indexed[hash]
			_, planned := p.slots[hash]
			if r.placed[i] = (Placed{index, logged || planned}); !logged && !planned {
				p.slots[hash] = len(p.leaves)
				p.leaves, p.hashes = append(p.leaves, r.entries[i].Leaf), append(p.hashes, hash)
			}
			if kept := r.entries[i].Kept; kept != nil {
				p.pending = append(p.pending, pendingReceipt{hash, *kept})
			}
		}
	}
	return p, nil
}

func (s *Store) commit(ctx context.Context, group []*request) error {
	p, err := s.plan(group)
	if err != nil {
		return err
	}
	// Receipts go first, so that no crash leaves a leaf whose receipt the log was to keep and lacks.
	if err := s.journal(p.pending); err != nil {
		return err
	}
	before := s.Size()
	indexes, err := s.appendNew(ctx, p)
	if err != nil {
		return err
	}
	for _, r := range group {
		for i, hash := range r.hashes {
			if slot, planned := p.slots[hash]; planned {
				r.placed[i].Index = indexes[slot]
			}
		}
	}
	return s.settle(p.pending, before, func(hash proofs.Hash) (uint64, bool, error) {
		if slot, planned := p.slots[hash]; planned {
			return indexes[slot], true, nil
		}
		return s.Position(hash)
	})
}

func (s *Store) appendNew(ctx context.Context, p *plan) ([]uint64, error) {
	if len(p.leaves) == 0 {
		return nil, nil
	}
	// This is the commit point. All that follows can be redone from the tree and the journal.
	indexes, err := s.backend.Append(ctx, p.leaves)
	if err != nil {
		return nil, err
	}
	entries := make([]indexEntry, len(indexes))
	for i, index := range indexes {
		entries[i] = indexEntry{p.hashes[i], index, p.leaves[i].KeyHash() == s.identity.OwnKey}
	}
	size := s.Size() + uint64(len(indexes))
	if err := s.writeIndex(entries, size); err != nil {
		return nil, err
	}
	s.size.Store(size)
	return indexes, nil
}
