package storage

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"fmt"
	"slices"

	"rlog/internal/tiles"
	"rlog/proofs"
)

type indexEntry struct {
	hash  proofs.Hash
	index uint64
	own   bool // under the log's administrative key
}

// An index is the table from leaf hash to position. Get at it through Store.withIndex.
type index struct{ Table }

// Position returns the first index of the entry with the given leaf hash.
func (s *Store) Position(leafHash proofs.Hash) (position uint64, found bool, err error) {
	err = s.withIndex(func(x index) (err error) {
		position, found, err = x.number(spaceLeaf.key(leafHash[:]...))
		return err
	})
	return position, found, err
}

// Positions is Position for many hashes, at a fraction of the cost. It leaves out those not found.
func (s *Store) Positions(hashes []proofs.Hash) (found map[proofs.Hash]uint64, err error) {
	err = s.withIndex(func(x index) (err error) {
		found, err = x.positions(hashes)
		return err
	})
	return found, err
}

func (x index) positions(hashes []proofs.Hash) (map[proofs.Hash]uint64, error) {
	const keySize = 1 + len(proofs.Hash{})
	hashes = slices.Clone(hashes)
	slices.SortFunc(hashes, func(a, b proofs.Hash) int { return compareHashes(&a, &b) })
	keys := make([][]byte, len(hashes))
	memory := make([]byte, 0, len(hashes)*keySize)
	for i := range hashes {
		memory = append(memory, byte(spaceLeaf))
		memory = append(memory, hashes[i][:]...)
		keys[i] = memory[i*keySize:]
	}
	found := map[proofs.Hash]uint64{}
	return found, x.GetMany(keys, func(i int, value []byte) { found[hashes[i]], _ = binary.Uvarint(value) })
}

// compareHashes is bytes.Compare, which a sort would spend most of its time calling.
func compareHashes(a, b *proofs.Hash) int {
	if order := cmp.Compare(binary.BigEndian.Uint64(a[:]), binary.BigEndian.Uint64(b[:])); order != 0 {
		return order
	}
	return bytes.Compare(a[:], b[:])
}

func (x index) number(key []byte) (n uint64, found bool, err error) {
	value, err := x.Get(key)
	n, _ = binary.Uvarint(value)
	return n, value != nil, err
}

// add adds entries that the index lacks, and notes that it is complete up to size.
// It need not be durable: after a crash, Recover goes on from the last size noted.
func (x index) add(entries []indexEntry, size uint64) error {
	return x.Write(Lazy, func(b Batch) {
		setEntries(b, entries)
		setWatermark(b, size)
	})
}

func setEntries(b Batch, entries []indexEntry) {
	// Sorted keys are inserted several times faster.
	slices.SortFunc(entries, func(a, b indexEntry) int { return compareHashes(&a.hash, &b.hash) })
	key := spaceLeaf.key()
	value := []byte(nil)
	for _, entry := range entries {
		key = append(key[:1], entry.hash[:]...)
		value = binary.AppendUvarint(value[:0], entry.index)
		b.Set(key, value)
		if entry.own {
			b.Set(spaceOwnLeaf.numbered(entry.index), entry.hash[:])
		}
	}
}

func setWatermark(b Batch, size uint64) { b.Set(spaceWatermark.key(), binary.AppendUvarint(nil, size)) }

// OwnLeaves returns the index of each entry under the log's administrative key, by leaf hash,
// starting at index from.
func (s *Store) OwnLeaves(from uint64) (map[proofs.Hash]uint64, error) {
	own := map[proofs.Hash]uint64{}
	err := s.withIndex(func(x index) error {
		for pair, err := range x.Scan(spaceOwnLeaf.numbered(from), spaceOwnLeaf.end(), Ascending) {
			if err != nil {
				return err
			}
			own[proofs.Hash(pair.Value)] = lastNumber(pair.Key)
		}
		return nil
	})
	return own, err
}

// catchUp indexes the entries that the index lacks, up to the size of the reader's tree.
func (s *Store) catchUp(ctx context.Context, x index, reader *tiles.Reader, size uint64) error {
	done, _, err := x.number(spaceWatermark.key())
	if err != nil {
		return err
	}
	if done > max(size, s.Size()) {
		return fmt.Errorf("the index knows %d entries, but the tree has only %d: %s", done, size, olderCopy)
	}
	entries := []indexEntry{}
	batched := map[proofs.Hash]bool{}
	for block, err := range reader.Blocks(ctx, done) {
		if err != nil {
			return err
		}
		indexed, err := x.positions(block.Hashes)
		if err != nil {
			return err
		}
		for i, entry := range block.Entries {
			if entry == nil {
				return firstDamage(reader)
			}
			index := block.First + uint64(i)
			hash := block.Hashes[i]
			if _, found := indexed[hash]; !found && !batched[hash] {
				leaf, err := proofs.ParseLeaf(entry)
				own := err == nil && leaf.KeyHash() == s.identity.OwnKey
				entries = append(entries, indexEntry{hash, index, own})
				batched[hash] = true
			}
		}
		if end := block.First + uint64(len(block.Entries)); len(entries) >= groupSize || end == size {
			if err := x.add(entries, end); err != nil {
				return err
			}
			entries = entries[:0]
			clear(batched)
		}
	}
	return firstDamage(reader)
}

func firstDamage(reader *tiles.Reader) error {
	if damage := reader.Damage(); len(damage) > 0 {
		return damage[0].Finding()
	}
	return nil
}
