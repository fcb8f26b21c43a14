package audit

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"rlog/proofs"
	"rlog/receipts"
	"rlog/tiles"
)

// A witnessedTime is a head that has been checked against the tree, with its times in Unix seconds.
type witnessedTime struct {
	size                 uint64
	existedBy, freshAsOf int64
}

func (l *auditedLog) addTime(head proofs.Head) {
	if !head.ExistedBy.IsZero() {
		l.times = append(l.times, witnessedTime{head.Size, head.ExistedBy.Unix(), head.FreshAsOf.Unix()})
	}
}

// sortTimes orders the heads by size, and dates each no later than any that extends it.
func (l *auditedLog) sortTimes() {
	slices.SortStableFunc(l.times, func(a, b witnessedTime) int { return cmp.Compare(a.size, b.size) })
	for i := len(l.times) - 2; i >= 0; i-- {
		l.times[i].existedBy = min(l.times[i].existedBy, l.times[i+1].existedBy)
	}
}

// witnessed returns by when the entry at index existed, or zero.
func (l *auditedLog) witnessed(index uint64) time.Time {
	existedBy, _ := l.timesOf(index)
	return existedBy
}

// timesOf returns both times of the earliest head that holds the entry at index.
func (l *auditedLog) timesOf(index uint64) (existedBy, freshAsOf time.Time) {
	i, _ := slices.BinarySearchFunc(l.times, index+1, func(t witnessedTime, size uint64) int { return cmp.Compare(t.size, size) })
	if i == len(l.times) {
		return existedBy, freshAsOf
	}
	return time.Unix(l.times[i].existedBy, 0).UTC(), time.Unix(l.times[i].freshAsOf, 0).UTC()
}

// readHistory checks the log's past heads against the tree, and sets the period by them.
func (a *auditRun) readHistory(ctx context.Context, l *auditedLog) {
	l.addTime(*l.Head)
	for head, err := range l.remote.Heads(ctx, a.Trust, l.Head.Size) {
		if _, isFinding := errors.AsType[*receipts.Finding](err); isFinding || (err == nil && head.Origin != l.Origin) {
			// Leaving a head out can only make entries look later and a period longer.
			a.report.notChecked("some past heads of %s, which the trust directory does not accept; their entries count as witnessed later", l.Origin)
			l.gaps = true
			continue
		} else if err != nil {
			a.unreadable(l, err)
			l.gaps = true
			break
		} else if head.Size > l.Head.Size {
			break
		}
		if err := a.extends(ctx, l, head.Checkpoint, "one in its own history"); err == nil {
			l.addTime(head)
		} else if l.gaps = true; !errors.Is(err, tiles.ErrHidden) {
			break
		}
		a.Progress("checking the heads of "+l.Origin, head.Size, l.Head.Size)
	}
	l.sortTimes()
	// Both ends are rounded outward, so a log that withholds heads only widens the period.
	for _, t := range l.times {
		if !a.options.From.IsZero() && t.existedBy < a.options.From.Unix() {
			l.First = max(l.First, t.size)
		}
		if a.isAfterPeriod(time.Unix(t.freshAsOf, 0)) {
			l.End = min(l.End, t.size)
		}
	}
	l.First = min(l.First, l.End)
}

func (l *auditedLog) inPeriod(index uint64) bool { return l.First <= index && index < l.End }

// timeBetween returns a value for --to that takes in the entry at index last, and leaves out that
// at index next.
func (l *auditedLog) timeBetween(last, next uint64) (time.Time, bool) {
	var before, between int64
	for _, t := range l.times {
		if t.size <= last {
			before = max(before, t.freshAsOf)
		} else if t.size <= next {
			between = max(between, t.freshAsOf)
		}
	}
	return time.Unix(between-1, 0), between > before
}

// takeHead uses a head that a member kept: it may date entries earlier than the log's history does.
func (a *auditRun) takeHead(ctx context.Context, signed []byte, place receipts.Place) error {
	if a.takenHeads[string(signed)] {
		return nil
	}
	a.takenHeads[string(signed)] = true
	head, err := a.Trust.OpenHead(signed)
	if err != nil {
		return err
	}
	switch l := a.logNamed(head.Origin); {
	case l.Head == nil:
	case head.Size > l.Head.Size:
		a.judgeLarger(ctx, l, largerCheckpoint{
			Checkpoint:  head.Checkpoint,
			holder:      place.String(),
			reached:     head.Size - 1,
			witnessed:   true,
			overdue:     true,
			afterPeriod: l.closesPeriod && a.isAfterPeriod(head.ExistedBy),
		})
	case a.extends(ctx, l, head.Checkpoint, "the one in "+place.String()) == nil:
		l.addTime(head)
	}
	return nil
}
