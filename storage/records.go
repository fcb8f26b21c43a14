package storage

import (
	"bytes"
	"context"
	"encoding/binary"

	"rlog/proofs"
)

// A Change is one of the log's own records, with what must be stored along with it.
type Change struct {
	Sequence uint64
	Receipt  []byte
	// SetsPolicy keeps other processes from filing heads until they have seen the record.
	SetsPolicy bool
	// ForgetHeadsFrom, if set, drops the newest head and all heads of that size and up.
	ForgetHeadsFrom *uint64
	// Erase lists kept receipts to delete. Call Purge afterwards.
	Erase []Erasure
}

// An Erasure names a kept receipt, with the field keys that it was stored under.
type Erasure struct {
	Member string
	Index  uint64
	Fields []FieldKey
}

// AddRecord stores a change durably, as a whole. Its leaf is the caller's to append afterwards.
func (tx *WriteTx) AddRecord(change Change) error {
	private := tx.store.backend.Private()
	var forgotten [][]byte
	if change.ForgetHeadsFrom != nil {
		forgotten = append(forgotten, spaceNewestHead.key())
		for pair, err := range private.Scan(spaceHead.numbered(*change.ForgetHeadsFrom), spaceHead.end(), Ascending) {
			if err != nil {
				return err
			}
			forgotten = append(forgotten, bytes.Clone(pair.Key))
		}
	}
	return tx.store.noteWrite(private.Write(Synced, func(b Batch) {
		b.Set(spaceRecord.numbered(change.Sequence), change.Receipt)
		if change.SetsPolicy {
			b.Set(spacePolicy.key(), binary.AppendUvarint(nil, change.Sequence+1))
		}
		for _, erasure := range change.Erase {
			b.Set(spacePurge.key([]byte(erasure.Member)...), nil)
		}
		for _, erasure := range change.Erase {
			b.Delete(keptKey(erasure.Member, erasure.Index))
			for _, field := range erasure.Fields {
				b.Delete(fieldKey(field, erasure.Index))
			}
		}
		for _, key := range forgotten {
			b.Delete(key)
		}
	}))
}

// Records returns the receipts of the log's own records, oldest first, leaving out the first skip.
func (s *Store) Records(skip uint64) ([][]byte, error) {
	var records [][]byte
	for pair, err := range s.backend.Private().Scan(spaceRecord.numbered(skip), spaceRecord.end(), Ascending) {
		if err != nil {
			return nil, err
		}
		records = append(records, bytes.Clone(pair.Value))
	}
	return records, nil
}

// Purge rewrites the files that held erased receipts, so that their bytes leave the disk.
// Recover finishes a purge that a crash cut short.
func (s *Store) Purge(ctx context.Context) error {
	private := s.backend.Private()
	var marks [][]byte
	spans := []Span{{spacePending.key(), spacePending.end()}, {spaceField.key(), spaceField.end()}}
	for pair, err := range private.Scan(spacePurge.key(), spacePurge.end(), Ascending) {
		if err != nil {
			return err
		}
		member := string(pair.Key[1:])
		marks = append(marks, bytes.Clone(pair.Key))
		spans = append(spans, Span{keptKey(member, 0), keptKey(member, proofs.MaxTreeSize)})
	}
	if len(marks) == 0 {
		return nil
	}
	if err := private.Purge(ctx, spans); err != nil {
		return err
	}
	return private.Write(Lazy, func(b Batch) {
		for _, mark := range marks {
			b.Delete(mark)
		}
	})
}
