package storage

import (
	"bytes"
	"errors"
	"slices"

	"golang.org/x/crypto/cryptobyte"

	"rlog/internal/parallel"
	"rlog/proofs"
)

// A pendingReceipt waits in the journal for its leaf's index.
type pendingReceipt struct {
	leafHash proofs.Hash
	Kept
}

func (p pendingReceipt) weight() int { return len(p.JSON) + 128 }

// The journal is cut into parts of about partBytes, since a back end may bound the size of a value.
const partBytes = 2 << 20

func journalKey(part int) []byte {
	if part == 0 {
		return spacePending.key()
	}
	return spacePending.numbered(uint64(part))
}

// journal stores receipts durably, and returns into how many parts.
func (s *Store) journal(pending []pendingReceipt) (int, error) {
	if len(pending) == 0 {
		return 0, nil
	}
	var parts [][]byte
	for part := range parallel.Batches(slices.Values(pending), len(pending), partBytes, pendingReceipt.weight) {
		parts = append(parts, encodePending(part))
	}
	return len(parts), s.backend.Private().Write(Synced, func(b Batch) {
		for i, part := range parts {
			b.Set(journalKey(i), part)
		}
	})
}

func encodePending(pending []pendingReceipt) []byte {
	size := 0
	for _, p := range pending {
		size += p.weight()
	}
	b := cryptobyte.NewBuilder(make([]byte, 0, size))
	for _, p := range pending {
		b.AddBytes(p.leafHash[:])
		b.AddUint8(uint8(len(p.Member)))
		b.AddBytes([]byte(p.Member))
		b.AddUint24(uint32(len(p.JSON)))
		b.AddBytes(p.JSON)
		b.AddUint8(uint8(len(p.Fields)))
		for _, field := range p.Fields {
			b.AddBytes(field[:])
		}
	}
	return b.BytesOrPanic()
}

func appendDecoded(pending []pendingReceipt, part []byte) ([]pendingReceipt, error) {
	for text := cryptobyte.String(part); !text.Empty(); {
		var p pendingReceipt
		var member, receipt cryptobyte.String
		var count uint8
		ok := text.CopyBytes(p.leafHash[:]) && text.ReadUint8LengthPrefixed(&member) &&
			text.ReadUint24LengthPrefixed(&receipt) && text.ReadUint8(&count)
		p.Kept = Kept{string(member), receipt, make([]FieldKey, count)}
		for i := range p.Fields {
			ok = ok && text.CopyBytes(p.Fields[i][:])
		}
		if !ok {
			return nil, errors.New("the private store's journal is damaged; restore the log from a backup")
		}
		pending = append(pending, p)
	}
	return pending, nil
}

// settleJournal settles whatever the journal holds. The index must be complete.
func (s *Store) settleJournal() error {
	var pending []pendingReceipt
	parts := 0
	for pair, err := range s.backend.Private().Scan(spacePending.key(), spacePending.end(), Ascending) {
		parts++
		if err == nil {
			pending, err = appendDecoded(pending, bytes.Clone(pair.Value))
		}
		if err != nil {
			return err
		}
	}
	hashes := make([]proofs.Hash, len(pending))
	for i, p := range pending {
		hashes[i] = p.leafHash
	}
	indexed, err := s.Positions(hashes)
	if err != nil {
		return err
	}
	return s.settle(pending, parts, s.Size(), func(hash proofs.Hash) (uint64, bool) {
		index, logged := indexed[hash]
		return index, logged
	})
}

// settle files journalled receipts under their indexes, and empties the journal. It need not be
// durable: the journal stays until the next one replaces it, and that write syncs this one.
//
// A receipt whose leaf is not in the tree was never acknowledged, and is dropped. A leaf below
// index newFrom may have a kept copy already, and the first copy stays.
func (s *Store) settle(
	pending []pendingReceipt, parts int, newFrom uint64, position func(proofs.Hash) (uint64, bool),
) error {
	if parts == 0 {
		return nil
	}
	private := s.backend.Private()
	var indexes []uint64
	var receipts []*pendingReceipt
	var older [][]byte
	wanted := make(map[uint64]bool, len(pending))
	for i, p := range pending {
		if index, logged := position(p.leafHash); logged && !wanted[index] {
			indexes = append(indexes, index)
			receipts = append(receipts, &pending[i])
			wanted[index] = true
			if index < newFrom {
				older = append(older, keptKey(p.Member, index))
			}
		}
	}
	var filed map[uint64]bool
	if len(older) > 0 {
		filed = make(map[uint64]bool, len(older))
		slices.SortFunc(older, bytes.Compare)
		if err := private.GetMany(older, func(i int, _ []byte) { filed[lastNumber(older[i])] = true }); err != nil {
			return err
		}
	}
	return private.Write(Lazy, func(b Batch) {
		for i, p := range receipts {
			if !filed[indexes[i]] {
				b.Set(keptKey(p.Member, indexes[i]), p.JSON)
			}
		}
		for i, p := range receipts {
			for _, field := range p.Fields {
				if !filed[indexes[i]] {
					b.Set(fieldKey(field, indexes[i]), nil)
				}
			}
		}
		for part := range parts {
			b.Delete(journalKey(part))
		}
	})
}
