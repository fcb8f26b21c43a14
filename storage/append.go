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

func newRequest(entries []Entry) *request {
	r := &request{entries, make([]proofs.Hash, len(entries)), make([]Placed, len(entries)), make(chan error, 1)}
	for i, entry := range entries {
		r.hashes[i] = entry.Leaf.Hash()
	}
	return r
}

// Append logs the leaves that are new, and returns the first index of every leaf.
// When it returns without error, the leaves and kept receipts are durable and indexed.
func (s *Store) Append(ctx context.Context, entries []Entry) ([]Placed, error) {
	r := newRequest(entries)
	select {
	case s.requests <- r:
		return r.placed, <-r.done
	case <-s.open.Done():
		return nil, ErrClosed
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// A group stops growing at this many entries.
const groupSize = 16384

// sequence writes for all of this process's requests. Tessera has no group commit, so they gather
// here while a write is under way, and go in together.
func (s *Store) sequence() {
	for {
		var group []*request
		select {
		case r := <-s.requests:
			group = []*request{r}
		case <-s.open.Done():
			return
		}
		ctx := context.Background()
		err := s.AwaitTiles(ctx, s.Size()-min(s.Size(), maxUntiled))
		if err == nil {
			err = s.InTurn(ctx, func(turn *Turn) error {
				if group = s.gather(group[0]); turn.NewRecords {
					return ErrStale
				}
				return s.noteWrite(s.commit(ctx, group))
			})
		}
		if errors.Is(err, ErrUnavailable) { // Those who have waited meanwhile need not each wait again.
			group = append(group, drain(s.requests)...)
		}
		for _, r := range group {
			r.done <- err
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
	// indexed has the leaves that were there before.
	indexed map[proofs.Hash]uint64
}

func (s *Store) plan(group []*request) (*plan, error) {
	var hashes []proofs.Hash
	for _, r := range group {
		hashes = append(hashes, r.hashes...)
	}
	indexed, err := s.Positions(hashes)
	if err != nil {
		return nil, err
	}
	p := &plan{indexed: indexed, leaves: make([]proofs.Leaf, 0, len(hashes)), hashes: hashes[:0], slots: make(map[proofs.Hash]int, len(hashes))}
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
	parts, err := s.journal(p.pending)
	if err != nil {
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
	return s.settle(p.pending, parts, before, func(hash proofs.Hash) (uint64, bool) {
		if slot, planned := p.slots[hash]; planned {
			return indexes[slot], true
		}
		index, logged := p.indexed[hash]
		return index, logged
	})
}

func (s *Store) appendNew(ctx context.Context, p *plan) ([]uint64, error) {
	if len(p.leaves) == 0 {
		return nil, nil
	}
	size := s.Size() + uint64(len(p.leaves))
	// This is the commit point. All that follows can be redone from the tree and the journal.
	indexes, err := s.backend.Append(ctx, p.leaves)
	if err != nil {
		return nil, err
	}
	entries := make([]indexEntry, len(indexes))
	for i, index := range indexes {
		if index >= size { // The next turn indexes both from the tiles.
			return nil, fmt.Errorf("%w: a front end that had lost the lock has appended meanwhile", ErrUnavailable)
		}
		entries[i] = indexEntry{p.hashes[i], index, p.leaves[i].KeyHash() == s.identity.OwnKey}
	}
	if err := s.writeIndex(entries, size); err != nil {
		return nil, err
	}
	raise(&s.size, size)
	return indexes, nil
}
