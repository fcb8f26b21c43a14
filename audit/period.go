package audit

import (
	"slices"
	"time"

	"rlog/proofs"
)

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
		if !a.options.From.IsZero() && t.ExistedBy < a.options.From.Unix() {
			first = max(first, t.Size)
		}
		if ends(t) {
			end = min(end, t.Size)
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
		if t.Size <= last {
			before = max(before, t.FreshAsOf)
		} else if t.Size <= next {
			between = max(between, t.FreshAsOf)
		}
	}
	return time.Unix(between-1, 0), between > before
}
