package audit

import (
	"context"
	"errors"
	"slices"
	"time"

	"rlog/internal/tiles"
	"rlog/proofs"
	"rlog/receipts/findings"
)

// readHistory checks the log's past heads against the tree, and sets the period by them.
func (a *auditRun) readHistory(ctx context.Context, l *auditedLog) {
	l.addTime(*l.Head, false)
	for head, err := range l.remote.Heads(ctx, a.Trust, l.Head.Size) {
		_, isFinding := errors.AsType[*findings.Finding](err)
		if isFinding || (err == nil && head.Origin != l.Origin) {
			a.leaveOutHead(l)
			continue
		}
		if err != nil {
			a.unreadable(l, err)
			l.gaps = true
			break
		}
		if head.Size > l.Head.Size {
			break
		}
		err = a.extends(ctx, l, head.Checkpoint, "one in its own history")
		if err != nil {
			l.gaps = true
		} else {
			a.dateBy(l, head)
		}
		if err != nil && !errors.Is(err, tiles.ErrHidden) {
			break
		}
		a.Progress("checking the heads of "+l.Origin, head.Size, l.Head.Size)
	}
	l.sortTimes()
	l.First, l.End = a.narrow(l.First, l.End, l.times, func(t witnessedTime) bool { return t.closes })
	isAfter := func(t witnessedTime) bool { return a.isAfterPeriod(time.Unix(t.freshAsOf, 0)) }
	l.datedFirst, l.datedEnd = a.narrow(l.First, l.End, l.pastTimes, isAfter)
}

// leaveOutHead notes a head that dates nothing. That can only make entries look later and a period longer.
func (a *auditRun) leaveOutHead(l *auditedLog) {
	l.gaps = true
	a.report.notChecked("some past heads of %s, whose witnesses are not pinned for dating; "+
		"their entries count as witnessed later", l.Origin)
}

func (a *auditRun) dateBy(l *auditedLog, head proofs.Head) {
	switch dates := l.addTime(head, a.closes(l, head)); {
	case head.Past == nil:
	case !dates:
		a.leaveOutHead(l)
	case head.Past.Accepted:
		a.report.notChecked("today's witnesses, for the heads of the past policy %s: it was accepted in their place",
			head.Past.Name())
	default:
		a.report.notChecked(
			"the dates of entries %d to %d of %s, by today's witnesses: they rest on the past policy %s",
			head.Past.First, head.Past.Last.Size-1, l.Origin, head.Past.Name())
	}
}

// closes reports whether a head shows that nothing larger was witnessed in the period.
func (a *auditRun) closes(l *auditedLog, head proofs.Head) bool {
	if !head.Current() || !a.isAfterPeriod(head.FreshAsOf) {
		return false
	}
	if head.Past != nil { // The auditor has accepted that policy.
		return true
	}
	unknown := l.witnessesThat(func(w *WitnessReport) bool {
		return !slices.ContainsFunc(head.Cosignatures, func(c proofs.Cosignature) bool {
			return c.Label == w.label && a.isAfterPeriod(c.Time)
		})
	})
	return !l.couldHideHead(unknown) && a.isAfterPeriod(a.freshInItsTerm(l, head))
}

// narrow returns the part of a range of entries that heads put in the period. Both ends are rounded
// outward, so a log that withholds heads only widens it.
func (a *auditRun) narrow(first, end uint64, heads timeline, ends func(witnessedTime) bool) (uint64, uint64) {
	for _, t := range heads {
		if !a.options.From.IsZero() && t.existedBy < a.options.From.Unix() {
			first = max(first, t.size)
		}
		if ends(t) {
			end = min(end, t.size)
		}
	}
	return min(first, end), end
}

// inMargin reports whether only a past policy puts an entry outside the period. Former witnesses must
// not be able to take an entry out of an audit, so it is judged if it is shown, and unproven if not.
func (l *auditedLog) inMargin(index uint64) bool {
	return l.inPeriod(index) && (index < l.datedFirst || index >= l.datedEnd)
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
func (a *auditRun) takeHead(ctx context.Context, signed []byte, place findings.Place) error {
	if a.takenHeads[string(signed)] {
		return nil
	}
	a.takenHeads[string(signed)] = true
	checkpoint, _, err := a.Trust.OpenCheckpoint(signed)
	if err != nil {
		return err
	}
	// One that meets no pinned policy dates nothing, but the log has signed it all the same.
	head, err := a.Trust.OpenAnyHead(signed)
	isCurrent := err == nil && head.Current()
	switch l := a.logNamed(checkpoint.Origin); {
	case l.Head == nil:
	case checkpoint.Size > l.Head.Size:
		a.judgeLarger(ctx, l, largerCheckpoint{
			Checkpoint:  checkpoint,
			holder:      place.String(),
			reached:     checkpoint.Size - 1,
			witnessed:   isCurrent,
			overdue:     isCurrent,
			afterPeriod: l.closesPeriod && (l.sealPinned || !isCurrent || a.isAfterPeriod(head.ExistedBy)),
		})
	case a.extends(ctx, l, checkpoint, "the one in "+place.String()) == nil && err == nil:
		a.dateBy(l, head)
	}
	return nil
}
