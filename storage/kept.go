package storage

import (
	"crypto/sha256"
	"encoding/binary"
	"iter"
	"math"

	"rlog/receipts/rawjson"
	"rlog/receipts/sello"
)

// Kept is a whole receipt for the private store.
type Kept struct {
	Member string
	JSON   []byte
	// Fields are the keys under which Lookup finds it.
	Fields []FieldKey
}

// A FieldKey stands for one value of one field in one member's receipts.
type FieldKey [16]byte

// NewFieldKey returns the key for a field's value.
func NewFieldKey(member, field, value string) FieldKey {
	text := binary.AppendUvarint(make([]byte, 0, 128), uint64(len(field)))
	text = append(text, member...)
	text = append(text, 0)
	text = append(text, field...)
	text = append(text, value...)
	hash := sha256.Sum256(text)
	return FieldKey(hash[:])
}

// FieldKeys returns the keys for those of the fields that a member's receipt has.
func FieldKeys(member string, signed rawjson.Object, fields []string) []FieldKey {
	var keys []FieldKey
	for _, field := range fields {
		if value, found := signed.Field(field); found {
			keys = append(keys, NewFieldKey(member, field, value))
		}
	}
	if tokenRef, isSello := sello.TokenRefOf(signed); isSello {
		keys = append(keys, SelloKey(member, tokenRef))
	}
	return keys
}

// SelloKey returns the key of a member's Sello receipts under one token. Every log indexes those. No indexed field
// has the empty name, so no other receipt has such a key.
func SelloKey(member, tokenRef string) FieldKey { return NewFieldKey(member, "", tokenRef) }

// A KeptReceipt is a receipt from the private store, byte for byte as it came.
type KeptReceipt struct {
	Index uint64
	// JSON is good only until the next receipt of the same scan.
	JSON []byte
}

// KeptSpan is where the private table holds kept receipts. They are most of its bytes, and each
// member's arrive in the order of their keys, so a back end does well to store them apart.
func KeptSpan() Span { return Span{spaceKept.key(), spaceKept.end()} }

func keptKey(member string, index uint64) []byte {
	return appendNumber(append(spaceKept.key([]byte(member)...), 0), index)
}

func fieldKey(field FieldKey, index uint64) []byte {
	return appendNumber(spaceField.key(field[:]...), index)
}

// Kept yields a member's kept receipts in the order of the log, starting at index from.
func (s *Store) Kept(member string, from uint64) iter.Seq2[KeptReceipt, error] {
	return func(yield func(KeptReceipt, error) bool) {
		for pair, err := range s.backend.Private().
			Scan(keptKey(member, from), keptKey(member, math.MaxUint64), Ascending) {
			if err != nil {
				yield(KeptReceipt{}, err)
				return
			}
			if !yield(KeptReceipt{lastNumber(pair.Key), pair.Value}, nil) {
				return
			}
		}
	}
}

// Lookup is Kept for the receipts that were stored with the given field key.
func (s *Store) Lookup(member string, field FieldKey, from uint64) iter.Seq2[KeptReceipt, error] {
	return func(yield func(KeptReceipt, error) bool) {
		private := s.backend.Private()
		for pair, err := range private.Scan(fieldKey(field, from), fieldKey(field, math.MaxUint64), Ascending) {
			var receipt KeptReceipt
			if err == nil {
				receipt.Index = lastNumber(pair.Key)
				receipt.JSON, err = s.KeptAt(member, receipt.Index)
			}
			if err == nil && receipt.JSON == nil { // It has been erased since the scan began.
				continue
			}
			if !yield(receipt, err) || err != nil {
				return
			}
		}
	}
}

// KeptAt returns a member's kept receipt at index, or nil.
func (s *Store) KeptAt(member string, index uint64) ([]byte, error) {
	return s.backend.Private().Get(keptKey(member, index))
}

// IsIndexed reports whether Lookup finds the receipt at index under the field key.
func (s *Store) IsIndexed(field FieldKey, index uint64) (bool, error) {
	value, err := s.backend.Private().Get(fieldKey(field, index))
	return value != nil, err
}
