package storage

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"rlog/internal/parallel"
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
	if len(entries) <= loneEntries {
		if len(entries) > 0 {
			s.lastLone.Store(new(time.Now()))
		}
		return s.appendAtOnce(ctx, entries)
	}
	var all []Placed
	for len(entries) > 0 {
		size := s.turnSize(len(entries))
		placed, err := s.appendAtOnce(ctx, entries[:size])
		if err != nil {
			return nil, err
		}
		all = append(all, placed...)
		entries = entries[size:]
	}
	return all, nil
}

func (s *Store) appendAtOnce(ctx context.Context, entries []Entry) ([]Placed, error) {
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
	var next []*request
	for {
		group := next
		next = nil
		if len(group) == 0 {
			select {
			case r := <-s.requests:
				group = []*request{r}
			case <-s.open.Done():
				return
			}
		}
		ctx := context.Background()
		err := s.AwaitTiles(ctx, s.Size()-min(s.Size(), maxUntiled))
		if err == nil {
			err = s.Update(ctx, func(tx *WriteTx) error {
				group = s.gather(group)
				if s.paysByTheTile() {
					group, next = endWithTile(group, s.Size())
				}
				if tx.NewRecords {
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

// gather adds the requests that are waiting, or ready to run, to a group.
func (s *Store) gather(group []*request) []*request {
	entries := countEntries(group)
	parallel.Gather(func() (size int, full bool) {
		for entries < groupSize {
			select {
			case r := <-s.requests:
				group = append(group, r)
				entries += len(r.entries)
			default:
				return len(group), false
			}
		}
		return len(group), true
	})
	return group
}

func countEntries(group []*request) (count int) {
	for _, r := range group {
		count += len(r.entries)
	}
	return count
}

// A plan is one group's leaves, each of them once, and what becomes of them.
type plan struct {
	leaves  []proofs.Leaf
	hashes  []proofs.Hash
	slots   map[proofs.Hash]int // position in leaves
	indexes []uint64
	pending []pendingReceipt
}

func newPlan(group []*request) *plan {
	count := countEntries(group)
	p := &plan{
		leaves: make([]proofs.Leaf, 0, count),
		hashes: make([]proofs.Hash, 0, count),
		slots:  make(map[proofs.Hash]int, count),
	}
	for _, r := range group {
		for i, hash := range r.hashes {
			_, repeated := p.slots[hash]
			r.placed[i].Repeated = repeated
			if !repeated {
				p.slots[hash] = len(p.leaves)
				p.leaves = append(p.leaves, r.entries[i].Leaf)
				p.hashes = append(p.hashes, hash)
			}
			if kept := r.entries[i].Kept; kept != nil {
				p.pending = append(p.pending, pendingReceipt{hash, *kept})
			}
		}
	}
	p.indexes = make([]uint64, len(p.leaves))
	return p
}

func (s *Store) commit(ctx context.Context, group []*request) error {
	p := newPlan(group)
	before := s.Size()
	// Receipts go first, so that no crash leaves a leaf whose receipt the log was to keep and lacks.
	parts, err := s.journal(p.pending)
	if err != nil {
		return err
	}
	done, err := s.coordinator.placeWhileNew(ctx, p)
	if err != nil {
		return err
	}
	if err := s.place(ctx, p, done); err != nil {
		return err
	}
	for _, r := range group {
		for i, hash := range r.hashes {
			index := p.indexes[p.slots[hash]]
			r.placed[i] = Placed{index, r.placed[i].Repeated || index < before}
		}
	}
	return s.settle(p.pending, parts, before,
		func(hash proofs.Hash) (uint64, bool) { return p.indexes[p.slots[hash]], true })
}

// place looks up the plan's leaves from the given one on, and appends and indexes those that are new.
func (s *Store) place(ctx context.Context, p *plan, from int) error {
	indexed, err := s.Positions(p.hashes[from:])
	if err != nil {
		return err
	}
	count := len(p.leaves) - from - len(indexed)
	slots := make([]int, 0, count)
	leaves := make([]proofs.Leaf, 0, count)
	for slot := from; slot < len(p.leaves); slot++ {
		var logged bool
		if p.indexes[slot], logged = indexed[p.hashes[slot]]; !logged {
			slots = append(slots, slot)
			leaves = append(leaves, p.leaves[slot])
		}
	}
	if len(leaves) == 0 {
		return nil
	}
	size := s.Size() + uint64(len(leaves))
	indexes, err := s.appendUpTo(ctx, leaves, size)
	if err != nil {
		return err
	}
	entries := make([]indexEntry, len(slots))
	for i, slot := range slots {
		p.indexes[slot] = indexes[i]
		entries[i] = s.indexEntry(p, slot)
	}
	if err := s.withIndex(func(x index) error { return x.add(entries, size) }); err != nil {
		return err
	}
	raise(&s.size, size)
	return nil
}

// appendUpTo appends leaves that bring the tree to the given size.
func (s *Store) appendUpTo(ctx context.Context, leaves []proofs.Leaf, size uint64) ([]uint64, error) {
	// This is the commit point. All that follows can be redone from the tree and the journal.
	indexes, err := s.backend.Append(ctx, leaves)
	if err == nil && slices.Max(indexes) >= size { // The next transaction indexes both from the tiles.
		err = fmt.Errorf("%w: a front end that had lost the lock has appended meanwhile", ErrUnavailable)
	}
	return indexes, err
}

func (s *Store) indexEntry(p *plan, slot int) indexEntry {
	return indexEntry{p.hashes[slot], p.indexes[slot], p.leaves[slot].KeyHash() == s.identity.OwnKey}
}
