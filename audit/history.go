package audit

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"rlog/audit/internal/facts"
	"rlog/internal/tiles"
	"rlog/proofs"
	"rlog/receipts/findings"
)

// A history is the heads of a log that an audit has checked, with what it said of them.
type history struct {
	// Terms stands for the policies that gave the heads their times.
	Terms      proofs.Hash `json:"terms"`
	Times      timeline    `json:"times"`
	PastTimes  timeline    `json:"past_times"`
	NotChecked []string    `json:"not_checked"`
	// Sparse says that some heads were passed over.
	Sparse bool `json:"sparse,omitzero"`
}

// datingTerms returns a digest of all in the trust that bears on the times of a log's heads.
func (a *auditRun) datingTerms(l *auditedLog) proofs.Hash {
	terms := fmt.Append(nil, l.policy)
	for _, past := range a.Trust.Past {
		if past.Origin == l.Origin {
			terms = fmt.Appendln(terms, past.Name(), past.First, past.NotBefore.Unix(), past.NotAfter.Unix(),
				past.Accepted)
		}
	}
	return proofs.HashEntry(terms)
}

// recallHistory takes the heads that an earlier audit checked, and returns the size from which to fetch.
// Whether a head closes the period depends on its cosignatures, so those after the period are fetched again.
func (a *auditRun) recallHistory(l *auditedLog) uint64 {
	earlier := l.memory.History
	if earlier.Terms != a.datingTerms(l) || len(earlier.Times) == 0 {
		return 0
	}
	from := earlier.Times[len(earlier.Times)-1].Size
	for _, head := range earlier.Times {
		if a.isAfterPeriod(time.Unix(head.FreshAsOf, 0)) {
			from = min(from, head.Size)
		}
	}
	isFetched := func(head witnessedTime) bool { return head.Size >= from }
	l.times = slices.DeleteFunc(slices.Clone(earlier.Times), isFetched)
	l.pastTimes = slices.DeleteFunc(slices.Clone(earlier.PastTimes), isFetched)
	l.sparse = earlier.Sparse
	for _, what := range earlier.NotChecked {
		a.doubtHistory(l, "%s", what)
	}
	return from
}

// readHistory checks the log's past heads against the tree, and sets the period by them.
func (a *auditRun) readHistory(ctx context.Context, l *auditedLog) {
	from := a.recallHistory(l)
	l.outline = a.readOutline(ctx, l, from)
	if l.outline == nil {
		a.checkHeads(ctx, l, from, func(proofs.Head) bool { return false })
	} else {
		l.sparse = true
		a.checkSomeHeads(ctx, l)
	}
	l.sortTimes()
	if !l.gaps {
		l.memory.History = history{
			Terms:      a.datingTerms(l),
			Times:      slices.Clone(l.times),
			PastTimes:  slices.Clone(l.pastTimes),
			NotChecked: l.doubts,
			Sparse:     l.sparse,
		}
	}
	if l.sparse {
		a.checkPeriodsHeads(ctx, l)
		l.pinpoint = func(index uint64) { a.pinpoint(ctx, l, index) }
	}
	l.addTime(*l.Head, false)
	l.sortTimes()
	l.First, l.End = a.narrow(l.First, l.End, l.times, func(t witnessedTime) bool { return t.closes })
	isAfter := func(t witnessedTime) bool { return a.isAfterPeriod(time.Unix(t.FreshAsOf, 0)) }
	l.datedFirst, l.datedEnd = a.narrow(l.First, l.End, l.pastTimes, isAfter)
}

// checkHeads checks the log's heads from a size on, until one is enough.
func (a *auditRun) checkHeads(ctx context.Context, l *auditedLog, from uint64, isEnough func(proofs.Head) bool) {
	checked := facts.Span{First: max(from, 1) - 1, End: l.Head.Size}
	for head, err := range l.remote.Heads(ctx, a.Trust, from, l.Head.Size) {
		if !a.takeFromHistory(ctx, l, l.lookUp(ctx, head, err)) {
			break
		}
		if err == nil && isEnough(head) {
			checked.End = max(head.Size, from)
			break
		}
	}
	l.noteExact(checked)
}

// A pastHead is one from the log's history, and the part of the audit's tree that has its size.
type pastHead struct {
	proofs.Head
	err       error
	prefix    proofs.Tree
	prefixErr error
}

// lookUp may be called from several goroutines.
func (l *auditedLog) lookUp(ctx context.Context, head proofs.Head, err error) pastHead {
	past := pastHead{Head: head, err: err}
	if err == nil && head.Size <= l.Head.Size {
		past.prefix, past.prefixErr = l.reader.Prefix(ctx, head.Size)
	}
	return past
}

// takeFromHistory dates entries by a head, and reports whether to go on to the next.
func (a *auditRun) takeFromHistory(ctx context.Context, l *auditedLog, head pastHead) bool {
	_, isFinding := errors.AsType[*findings.Finding](head.err)
	switch {
	case isFinding || (head.err == nil && head.Origin != l.Origin):
		a.leaveOutHead(l)
		return true
	case head.err != nil:
		a.unreadable(l, head.err)
		l.gaps = true
		return false
	case head.Size > l.Head.Size:
		return false
	}
	a.Progress("checking the heads of "+l.Origin, head.Size, l.Head.Size)
	if head.prefixErr != nil || head.prefix != head.Tree {
		l.gaps = true
		return errors.Is(a.extends(ctx, l, head.Checkpoint, "one in its own history"), tiles.ErrHidden)
	}
	a.dateBy(l, head.Head)
	return true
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
		a.doubtHistory(l, "today's witnesses, for the heads of the past policy %s: it was accepted in their place",
			head.Past.Name())
	default:
		a.doubtHistory(l, "the dates of entries %d to %d of %s, by today's witnesses: they rest on the past policy %s",
			head.Past.First, head.Past.Last.Size-1, l.Origin, head.Past.Name())
	}
}

// doubtHistory says what a log's heads leave unchecked, here and in the audits that build on them.
func (a *auditRun) doubtHistory(l *auditedLog, format string, args ...any) {
	if what := fmt.Sprintf(format, args...); !slices.Contains(l.doubts, what) {
		l.doubts = append(l.doubts, what)
		a.report.notChecked("%s", what)
	}
}

// A shownHead is a checkpoint that a member kept.
type shownHead struct {
	Note  string         `json:"note"`
	Place findings.Place `json:"place"`
}

// retakeHeads uses the heads that earlier audits were shown.
func (a *auditRun) retakeHeads(ctx context.Context) {
	earlier := a.state.Heads
	a.state.Heads = nil
	for _, head := range earlier {
		_ = a.takeHead(ctx, []byte(head.Note), head.Place) // It fails only if its log has left the trust.
	}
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
	a.state.Heads = append(a.state.Heads, shownHead{string(signed), place})
	// One that meets no pinned policy dates nothing, but the log has signed it all the same.
	head, err := a.Trust.OpenAnyHead(signed)
	isCurrent := err == nil && head.Current()
	switch l := a.logNamed(checkpoint.Origin); {
	case l.Head == nil:
	case checkpoint.Size > l.Head.Size && a.repeats != nil:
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
