package audit

import (
	"cmp"

	"rlog/receipts/findings"
)

// runs joins findings of one kind about a member's successive entries into one.
type runs struct {
	*examination
	log    *auditedLog
	member string
	open   *Finding
}

func (e *examination) newRuns(l *auditedLog, member string) runs {
	return runs{examination: e, log: l, member: member}
}

// add notes a finding about the next entry, or ends the run if kind is nil.
func (r *runs) add(index uint64, place findings.Place, kind *findings.Finding) {
	if kind == nil {
		r.endAt(index)
		return
	}
	reason := r.reasonFor(r.log, index)
	if r.AcceptErasures && (kind.Code == codeErased || kind.Code == codeValuesErased) {
		reason = cmp.Or(reason, "the auditor accepts erasures")
	}
	f := r.open
	if f == nil || f.Code != kind.Code || f.Verdict != kind.Verdict || f.File != place.File || f.Reason != reason {
		r.endAt(index)
		r.open = &Finding{Finding: *kind, Witnessed: r.log.witnessedForFinding(index), Reason: reason}
		r.open.Member = r.member
		r.open.Place = place
		r.open.offer(acceptByIndex)
	}
	r.open.Count++
	r.open.Indexes = r.open.Indexes.with(index)
}

// endAt ends the run before the member's entry at index.
func (r *runs) endAt(index uint64) {
	if r.open != nil {
		r.open.followedBy = index
	}
	r.flush()
}

func (r *runs) flush() {
	if r.open != nil {
		r.findAbout(r.log, r.open)
		r.open = nil
	}
}
