package storage

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"iter"
	"time"

	"rlog/proofs"
)

// A StoredHead is a cosigned checkpoint as the log filed it.
type StoredHead struct {
	Size      uint64
	ExistedBy time.Time
	Note      []byte
}

// After reports whether the head is larger, later or more fully cosigned than other, which may be nil.
func (h *StoredHead) After(other *StoredHead) bool {
	if other == nil {
		return true
	}
	order := cmp.Or(cmp.Compare(h.Size, other.Size), h.ExistedBy.Compare(other.ExistedBy), len(h.Note)-len(other.Note))
	return order > 0
}

// A stored head has its size and time, and then its note.
const noteOffset = 16

func encodeHead(head proofs.Head) []byte {
	value := appendNumber(nil, head.Size)
	value = appendNumber(value, uint64(head.ExistedBy.Unix()))
	return append(value, head.Note...)
}

// decodeHead returns nil for a missing value.
func decodeHead(value []byte) *StoredHead {
	if len(value) < noteOffset {
		return nil
	}
	seconds := int64(binary.BigEndian.Uint64(value[8:]))
	return &StoredHead{binary.BigEndian.Uint64(value), time.Unix(seconds, 0).UTC(), bytes.Clone(value[noteOffset:])}
}

// maxSkew is how far working clocks may differ.
const maxSkew = time.Minute

// AddHead makes head the newest, durably, and files it in the history.
//
// The history holds one head for each second of witness time at most, beside the last of a size
// that stood still: a head takes the place of those that are dated no earlier.
// Of the heads of one size, it keeps the first, which dates the
// entries, and the last two, which show how long the log then stood still. Heads up to size pastUntil
// belong to past policies, and are left alone. A head from witnesses whose clocks have jumped back
// is not filed, since it would replace the true dates of all entries since the time that it claims.
//
// It returns ErrStale if another process has changed the policy, and does nothing if one has filed a larger head.
func (s *Store) AddHead(ctx context.Context, head proofs.Head, pastUntil uint64) error {
	return s.coordinator.exclusive(ctx, func(now state) error {
		if now.newPolicy {
			return ErrStale
		}
		if newest := decodeHead(now.head); newest != nil && newest.Size > head.Size {
			return nil
		}
		return s.noteWrite(s.addHead(head, pastUntil))
	})
}

func (s *Store) addHead(head proofs.Head, pastUntil uint64) error {
	private := s.backend.Private()
	var replaced, sameSize [][]byte
	var earliest *StoredHead // of those that are replaced
	for pair, err := range private.Scan(spaceHead.numbered(pastUntil+1), spaceHead.numbered(head.Size+1), Descending) {
		if err != nil {
			return err
		}
		last := decodeHead(pair.Value)
		if last.ExistedBy.Sub(head.ExistedBy) > maxSkew && time.Until(last.ExistedBy) <= maxSkew {
			return private.Write(Synced, func(b Batch) { b.Set(spaceNewestHead.key(), encodeHead(head)) })
		}
		if !last.ExistedBy.Before(head.ExistedBy) {
			replaced = append(replaced, bytes.Clone(pair.Key))
			earliest = last
			continue
		}
		if last.Size == head.Size {
			sameSize = append(sameSize, bytes.Clone(pair.Key))
			continue
		}
		// A size that was cosigned again shows that the log stood still until then.
		if earliest != nil && earliest.Size == last.Size && earliest.ExistedBy.Equal(head.ExistedBy) {
			replaced = replaced[:len(replaced)-1]
		}
		break
	}
	if len(sameSize) > 2 {
		replaced = append(replaced, sameSize[1:len(sameSize)-1]...)
	}
	return private.Write(Synced, func(b Batch) {
		for _, key := range replaced {
			b.Delete(key)
		}
		b.Set(spaceNewestHead.key(), encodeHead(head))
		if head.Size > pastUntil {
			b.Set(appendNumber(spaceHead.numbered(head.Size), uint64(head.ExistedBy.Unix())), encodeHead(head))
		}
	})
}

// NewestHead returns the head that was added last, or else the last of the history, or nil.
func (s *Store) NewestHead() (*StoredHead, error) {
	value, err := s.backend.Private().Get(spaceNewestHead.key())
	if value == nil && err == nil {
		return s.LastHead()
	}
	return decodeHead(value), err
}

// LastHead returns the largest head of the history, or nil.
func (s *Store) LastHead() (*StoredHead, error) {
	value, err := first(s.backend.Private().Scan(spaceHead.key(), spaceHead.end(), Descending))
	return decodeHead(value), err
}

// HeadCovering returns the earliest head that holds the entry at index, or nil.
func (s *Store) HeadCovering(index uint64) (*StoredHead, error) {
	value, err := first(s.backend.Private().Scan(spaceHead.numbered(index+1), spaceHead.end(), Ascending))
	return decodeHead(value), err
}

// HeadTimes is Heads without the notes.
func (s *Store) HeadTimes(fromSize uint64) iter.Seq2[StoredHead, error] {
	return func(yield func(StoredHead, error) bool) {
		for pair, err := range s.backend.Private().Scan(spaceHead.numbered(fromSize), spaceHead.end(), Ascending) {
			var head StoredHead
			if len(pair.Value) >= noteOffset {
				head = *decodeHead(pair.Value[:noteOffset])
			}
			if !yield(head, err) || err != nil {
				return
			}
		}
	}
}

// Heads yields the history, from the first head of at least the given size.
func (s *Store) Heads(fromSize uint64) iter.Seq2[*StoredHead, error] {
	return func(yield func(*StoredHead, error) bool) {
		for pair, err := range s.backend.Private().Scan(spaceHead.numbered(fromSize), spaceHead.end(), Ascending) {
			if !yield(decodeHead(pair.Value), err) || err != nil {
				return
			}
		}
	}
}
