package audit

import (
	"cmp"
	"slices"
	"time"

	"rlog/proofs"
)

// A witnessedTime is a head that has been checked against the tree, with its times in Unix seconds.
type witnessedTime struct {
	// It dates the entries from First up to Size.
	First     uint64 `json:"first,omitzero"`
	Size      uint64 `json:"size"`
	ExistedBy int64  `json:"existed_by"`
	FreshAsOf int64  `json:"fresh_as_of"`
	// closes says that no quorum can have cosigned a larger tree in the period.
	closes bool
}

// A timeline holds the heads that date a log's entries.
type timeline []witnessedTime

// sort orders the heads by size, and dates each no later than any of its term that extends it.
func (t timeline) sort() {
	slices.SortStableFunc(t, func(a, b witnessedTime) int { return cmp.Compare(a.Size, b.Size) })
	for i := len(t) - 2; i >= 0; i-- {
		if t[i].First == t[i+1].First {
			t[i].ExistedBy = min(t[i].ExistedBy, t[i+1].ExistedBy)
		}
	}
}

// of returns both times of the earliest head that dates the entry at index, or zero.
func (t timeline) of(index uint64) (existedBy, freshAsOf time.Time) {
	i := t.search(index)
	if i == len(t) || index < t[i].First {
		return existedBy, freshAsOf
	}
	return time.Unix(t[i].ExistedBy, 0).UTC(), time.Unix(t[i].FreshAsOf, 0).UTC()
}

// before returns the time of the last head that does not hold the entry at index, in Unix seconds, or 0.
func (t timeline) before(index uint64) int64 {
	i := t.search(index)
	if i == 0 {
		return 0
	}
	return t[i-1].ExistedBy
}

// search returns the position of the first head that holds the entry at index.
func (t timeline) search(index uint64) int {
	i, _ := slices.BinarySearchFunc(t, index+1,
		func(head witnessedTime, size uint64) int { return cmp.Compare(head.Size, size) })
	return i
}

// addTime takes a head that the log's head extends, and reports whether it dates any entry.
func (l *auditedLog) addTime(head proofs.Head, closes bool) bool {
	if head.Size == 0 || !head.Dates(head.Size-1) {
		return false
	}
	dated := witnessedTime{Size: head.Size, ExistedBy: head.ExistedBy.Unix(), FreshAsOf: head.FreshAsOf.Unix()}
	dated.closes = closes
	if head.Current() {
		l.times = append(l.times, dated)
	} else {
		dated.First = head.Past.First
		l.pastTimes = append(l.pastTimes, dated)
	}
	return true
}

func (l *auditedLog) sortTimes() {
	l.times.sort()
	l.pastTimes.sort()
}

// witnessed returns by when the entry at index existed, or zero.
func (l *auditedLog) witnessed(index uint64) time.Time {
	existedBy, _ := l.timesOf(index)
	return existedBy
}

// timesOf returns both times of the head that dates the entry at index earliest, under any policy.
func (l *auditedLog) timesOf(index uint64) (existedBy, freshAsOf time.Time) {
	existedBy, freshAsOf = l.times.of(index)
	if past, pastFresh := l.pastTimes.of(index); !past.IsZero() && past.Before(existedBy) {
		return past, pastFresh
	}
	return existedBy, freshAsOf
}
