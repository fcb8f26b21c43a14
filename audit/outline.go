package audit

import (
	"cmp"
	"context"
	"slices"
	"time"

	"rlog/api"
	"rlog/audit/internal/facts"
	"rlog/internal/parallel"
	"rlog/proofs"
)

// A log can have a head for each entry, and a head costs as much to check as twenty receipts. But any head
// that covers an entry soon enough shows that it was not late, and leaving heads out can only make entries
// look later. So an audit checks a few, chosen by the log's unsigned outline of its history, and fetches the
// exact head of an entry before it finds fault with that. A false outline gains a log nothing that it could
// not have by withholding heads.

const (
	// Up to fewHeads are all checked.
	fewHeads = 500
	// chartHeads is how many are checked at least, so that a chart has its shape.
	chartHeads = 250
	// maxSkewOfWitnesses is how far before a period's end the head that closes it is looked for.
	maxSkewOfWitnesses = time.Minute
	// exactFindings is how often an exact head is fetched only to give a finding its time.
	exactFindings = 64
	// lookUpsAtOnce hides the round trips to a log that is far away.
	lookUpsAtOnce = 64
)

// readOutline returns the outline from a size on, or nil if all the heads are to be checked.
func (a *auditRun) readOutline(ctx context.Context, l *auditedLog, from uint64) []api.HeadTime {
	if l.Head.Size-min(from, l.Head.Size) <= fewHeads || l.remote.IsStatic() {
		return nil
	}
	var since, until time.Time
	if a.options.State == "" { // No later audit needs the heads outside the period.
		since = a.options.From
		until = a.periodEnd
	}
	var outline []api.HeadTime
	for head, err := range l.remote.HeadTimes(ctx, from, since, until) {
		if err != nil {
			return nil
		}
		if head.Size > l.Head.Size {
			break
		}
		outline = append(outline, head)
	}
	if len(outline) <= fewHeads && since.IsZero() && until.IsZero() {
		return nil
	}
	return outline
}

// checkSomeHeads checks heads that lie close enough together to show that honest receipts were in time.
func (a *auditRun) checkSomeHeads(ctx context.Context, l *auditedLog) {
	span := l.outline[len(l.outline)-1].ExistedBy - l.outline[0].ExistedBy
	spacing := max(1, min(int64(a.maxDelay/time.Second/4), span/chartHeads))
	chosen := func(yield func(uint64) bool) {
		for i, head := range l.outline {
			isLast := i+1 == len(l.outline) || l.outline[i+1].ExistedBy/spacing != head.ExistedBy/spacing
			if (isLast || len(l.outline) <= fewHeads) && !yield(head.Size-1) {
				return
			}
		}
	}
	fetch := func(index uint64) pastHead {
		head, err := l.remote.EarliestHead(ctx, a.Trust, index)
		return l.lookUp(ctx, head, err)
	}
	for head := range parallel.Map(chosen, lookUpsAtOnce, fetch) {
		if !a.takeFromHistory(ctx, l, head) {
			return
		}
	}
}

// checkPeriodsHeads checks the heads about each end of the period, which set it.
func (a *auditRun) checkPeriodsHeads(ctx context.Context, l *auditedLog) {
	from := a.options.From
	if !from.IsZero() {
		a.checkHeads(ctx, l, a.sizeBefore(ctx, l, from), func(head proofs.Head) bool {
			return !head.ExistedBy.Before(from)
		})
	}
	if !a.periodEnd.IsZero() && a.isAfterPeriod(l.Head.FreshAsOf) {
		a.checkHeads(ctx, l, a.sizeBefore(ctx, l, a.periodEnd.Add(-maxSkewOfWitnesses)), func(head proofs.Head) bool {
			return a.closes(l, head)
		})
	}
}

// sizeBefore returns the size that the log says it had before a time, or 0.
func (a *auditRun) sizeBefore(ctx context.Context, l *auditedLog, t time.Time) uint64 {
	for head, err := range l.remote.HeadTimes(ctx, 0, t, t) {
		if err == nil {
			return head.Size
		}
	}
	return 0
}

// pinpoint checks the head that first held an entry. It checks more of those that follow each time that
// it is needed, so that many findings cost little more than the whole history.
func (a *auditRun) pinpoint(ctx context.Context, l *auditedLog, index uint64) {
	l.pinpoints++
	left := l.pinpoints
	a.checkHeads(ctx, l, index+1, func(proofs.Head) bool {
		left--
		return left == 0
	})
	l.sortTimes()
}

// noteExact notes that the entries of a span have their earliest heads checked, as far as the log shows them.
func (l *auditedLog) noteExact(span facts.Span) {
	l.exact = slices.Insert(l.exact, l.exactAfter(span.First), span)
}

func (l *auditedLog) exactAfter(index uint64) int {
	i, _ := slices.BinarySearchFunc(l.exact, index+1,
		func(s facts.Span, first uint64) int { return cmp.Compare(s.First, first) })
	return i
}

func (l *auditedLog) isExact(index uint64) bool {
	if l.pinpoint == nil {
		return true
	}
	i := l.exactAfter(index)
	return i > 0 && index < l.exact[i-1].End
}

// makeExact gives an entry its earliest head, and reports whether it lacked that.
func (l *auditedLog) makeExact(index uint64) bool {
	if l.isExact(index) {
		return false
	}
	l.pinpoint(index)
	return true
}

// witnessedForFinding is witnessed, and exact unless there have been many findings.
func (l *auditedLog) witnessedForFinding(index uint64) time.Time {
	if l.pinpoints < exactFindings {
		l.makeExact(index)
	}
	return l.witnessed(index)
}

// mayBeFutureDated reports whether an entry's earliest head may be from well before the time that it claims.
func (l *auditedLog) mayBeFutureDated(index uint64, claimed int64) bool {
	earliest := l.witnessed(index).Unix()
	if !l.isExact(index) {
		earliest = min(earliest, l.outlined(index))
	}
	return claimed > earliest+int64(maxClockSkew/time.Second)
}

// outlined returns the outline's time for an entry or, outside that, the time of the last head before it.
func (l *auditedLog) outlined(index uint64) int64 {
	bySize := func(head api.HeadTime, size uint64) int { return cmp.Compare(head.Size, size) }
	if i, _ := slices.BinarySearchFunc(l.outline, index+1, bySize); 0 < i && i < len(l.outline) {
		return l.outline[i].ExistedBy
	}
	return max(l.times.before(index), l.pastTimes.before(index))
}
