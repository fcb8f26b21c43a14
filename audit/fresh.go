package audit

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"rlog/api"
	"rlog/proofs"
	"rlog/receipts/findings"
)

// A witness that cosigns a size at some time has seen nothing larger by then. This file judges, from
// that and from the witnesses' answers, whether entries that matter could lie beyond a log's head.

// freshFrom returns from when a cosignature on the head says all that its witness needs to.
func (e *examination) freshFrom() time.Time {
	if !e.periodEnd.IsZero() {
		return e.periodEnd
	}
	return e.Now.Add(-e.MaxAge)
}

func (e *examination) isAfterPeriod(t time.Time) bool {
	return !e.periodEnd.IsZero() && !t.Before(e.periodEnd)
}

// periodIsOpen reports whether the period's end is still to come.
func (e *examination) periodIsOpen() bool { return e.periodEnd.After(e.Now) }

// hearCosignatures takes the head's fresh cosignatures as their witnesses' answers, and notes
// whether the head closes the period.
func (e *examination) hearCosignatures(l *auditedLog) {
	vouches := map[string]bool{}
	for _, answer := range l.Witnesses {
		i := slices.IndexFunc(l.Head.Cosignatures, func(c proofs.Cosignature) bool { return c.Label == answer.label })
		if i < 0 || l.Head.Cosignatures[i].Time.Before(e.freshFrom()) {
			continue
		}
		vouches[answer.label] = true
		if answer.Silent != "" {
			answer.Silent = ""
			answer.OnHead = true
			answer.Size = l.Head.Size
			answer.Time = l.Head.Cosignatures[i].Time
			answer.checkpoint = l.Head.Checkpoint
		}
	}
	// A witness that holds a larger checkpoint does not say since when.
	unknown := l.witnessesThat(func(w *WitnessReport) bool {
		return !vouches[w.label] && (w.Silent != "" || w.Size > l.Head.Size)
	})
	l.closesPeriod = l.sealPinned || (e.isAfterPeriod(l.Head.FreshAsOf) && !l.couldHideHead(unknown))
}

// witnessesThat returns the witnesses that count towards a quorum and meet a condition.
func (l *auditedLog) witnessesThat(meets func(*WitnessReport) bool) []*WitnessReport {
	return slices.DeleteFunc(slices.Clone(l.Witnesses), func(w *WitnessReport) bool { return w.optional || !meets(w) })
}

func (l *auditedLog) isQuorum(witnesses []*WitnessReport) bool {
	return l.policy.NeedsWitnesses() && l.policy.Quorum(func(label string) bool {
		return slices.ContainsFunc(witnesses, func(w *WitnessReport) bool { return w.label == label })
	})
}

// couldHideHead reports whether some witnesses, with one other that lies, make a quorum.
func (l *auditedLog) couldHideHead(witnesses []*WitnessReport) bool {
	return len(witnesses) > 0 && slices.ContainsFunc(l.Witnesses, func(liar *WitnessReport) bool {
		return l.isQuorum(append(slices.Clip(witnesses), liar))
	})
}

func (e *examination) judgeSilence(l *auditedLog) {
	silent := l.witnessesThat(func(w *WitnessReport) bool { return w.Silent != "" })
	if l.sealPinned || !l.couldHideHead(silent) {
		return
	}
	var names []string
	for _, witness := range silent {
		names = append(names, witness.Name)
	}
	finding := findingf(findings.Unproven, codeSilentWitnesses,
		"no answer came from %s, and the head has no cosignature of theirs from %s or later; "+
			"with one lying witness, they could have cosigned a head that this audit was not shown",
		strings.Join(names, ", "), instant(e.freshFrom()))
	e.findAbout(l, finding.withHint("audit again when they cosign or answer, or check their URLs in the policy"))
}

// freshInItsTerm returns as of when a head of the current policy is fresh for the witnesses that the log
// had at its size, or zero. New witnesses would cosign any old tree, since they have seen nothing larger.
func (e *examination) freshInItsTerm(l *auditedLog, head proofs.Head) time.Time {
	for _, past := range e.Trust.Past { // They are in the order of their terms.
		if past.Origin != l.Origin || past.Last.Size < head.Size {
			continue
		}
		then, err := past.Policy.OpenHead([]byte(head.Note))
		if err != nil {
			return time.Time{}
		}
		return slices.MinFunc([]time.Time{then.FreshAsOf, head.FreshAsOf}, time.Time.Compare)
	}
	if head.Size < l.termStart {
		return time.Time{}
	}
	return head.FreshAsOf
}

func (e *examination) judgeHead(l *auditedLog) {
	switch {
	case l.Head.FreshAsOf.IsZero():
		finding := findingf(findings.Unproven, proofs.CodeNoWitness,
			"the policy requires no witnesses, so the log could be showing this audit a history of its own")
		e.findAbout(l, finding.withHint("add witnesses to the log, and update the trust directory"))
	case l.Head.Past == nil && e.freshInItsTerm(l, *l.Head).IsZero():
		finding := findingf(findings.Unproven, codeStaleHead,
			"the newest head is from before the log's last change of witnesses, so later entries may be hidden")
		e.findAbout(l, finding.withHint("audit the live log, or a newer export"))
	case l.sealPinned:
	case l.sealed: // Nothing follows a seal, and the witnesses have been asked if anything does.
	case e.isAfterPeriod(l.Head.FreshAsOf):
	case e.Now.Sub(l.Head.FreshAsOf) > e.MaxAge:
		finding := findingf(findings.Unproven, codeStaleHead,
			"the newest head is fresh only as of %s, so later entries may be hidden", instant(l.Head.FreshAsOf))
		e.findAbout(l, finding.withHint("the log's witnesses must cosign again, or --to must be before that time"))
	}
}

// judgeAhead deals with witnesses that hold more entries than the log's head has.
func (e *examination) judgeAhead(ctx context.Context, l *auditedLog) {
	ahead := slices.DeleteFunc(slices.Clone(l.Witnesses), func(w *WitnessReport) bool { return w.Size <= l.Head.Size })
	if len(ahead) == 0 {
		return
	}
	largest := slices.MaxFunc(ahead, func(a, b *WitnessReport) int { return cmp.Compare(a.Size, b.Size) })
	larger := largerCheckpoint{
		Checkpoint:  largest.checkpoint,
		holder:      "a witness",
		reached:     l.Head.Size,
		afterPeriod: l.closesPeriod,
	}
	if l.isQuorum(ahead) {
		larger.witnessed = true
		// The cosignatures may not have reached the log.
		larger.overdue = l.isQuorum(l.witnessesThat(func(w *WitnessReport) bool {
			return w.Size > l.Head.Size && e.Now.Sub(w.Time) > e.maxDelay
		}))
	}
	e.judgeLarger(ctx, l, larger)
}

// A largerCheckpoint is one that the log has signed, with more entries than its head.
type largerCheckpoint struct {
	proofs.Checkpoint
	holder string
	// reached is an index beyond the head. witnessed says that a quorum has cosigned that entry,
	// and overdue that the log must know so.
	reached            uint64
	witnessed, overdue bool
	// afterPeriod says that the period closed before it.
	afterPeriod bool
}

func (e *examination) judgeLarger(ctx context.Context, l *auditedLog, larger largerCheckpoint) {
	if l.evidenceOf(ctx, l.Head.Checkpoint, larger.Checkpoint) != nil {
		e.reportFork(ctx, l, l.Head.Checkpoint, larger.Checkpoint, "the one that "+larger.holder+" holds")
		return
	}
	if larger.afterPeriod {
		e.outcome.notChecked("what %s has gained since the head that closes the period", l.Origin)
		return
	}
	withheld := findingf(findings.Unproven, codeHeadWithheld,
		"%s holds the log's signature on %d entries, but the log shows a head of only %d",
		larger.holder, larger.Size, l.Head.Size)
	if l.remote.IsStatic() {
		withheld.Hint = "the log has grown since this export; audit a newer one, or give --to a time before this one"
		e.findAbout(l, withheld)
		return
	}
	// An honest log can be this far behind for a moment, until it has filed the cosignatures.
	_, err := l.remote.HeadCovering(ctx, e.Trust, larger.reached, time.Second)
	hasNoHead := api.HasCode(err, proofs.CodeNotWitnessed) || api.HasCode(err, api.CodeNotLogged) ||
		(err != nil && findings.From(err).Verdict == findings.Fails)
	signed, signedErr := l.signed(ctx)
	denies := signedErr == nil && signed.Size < larger.Size
	switch {
	case err == nil && !denies:
		finding := findingf(findings.Unproven, proofs.CodeNotWitnessed,
			"%s holds a head of %d entries, which is newer than this audit's of %d",
			larger.holder, larger.Size, l.Head.Size)
		e.findAbout(l, finding.withHint("audit again or, while receipts keep coming, give --to a time that has passed"))
	case denies || (larger.overdue && hasNoHead):
		l.disputed = true
		if larger.witnessed {
			withheld.Verdict = findings.Fails
		}
		e.findAbout(l, withheld.withHint("audit again; if this lasts, the log is hiding entries or has lost them"))
	default:
		finding := findingf(findings.Unproven, proofs.CodeNotWitnessed,
			"the log has signed %d entries, but has its witnesses' quorum for only %d", larger.Size, l.Head.Size)
		e.findAbout(l, finding.withHint("witnesses may be down, as rlog status shows; audit again when they are back"))
	}
}

// stateAsOf notes the time that the verdict speaks for. A period that has not ended is unproven.
func (e *examination) stateAsOf() {
	if e.periodIsOpen() {
		finding := findingf(findings.Unproven, codePeriodOpen,
			"the period has not ended: more can be logged in it until %s",
			instant(e.periodEnd))
		e.outcome.find(finding.withHint("audit again after that, or give --to a time that has passed"))
	}
	// A sealed log gains nothing, so it sets the time only if no other does.
	growing := slices.DeleteFunc(slices.Clone(e.logs), func(l *auditedLog) bool { return l.sealed || l.sealPinned })
	if len(growing) == 0 {
		growing = e.logs
	}
	var times []time.Time
	for _, l := range growing {
		if l.Head == nil {
			return
		}
		times = append(times, l.Head.FreshAsOf)
	}
	e.outcome.AsOf = slices.MinFunc(times, time.Time.Compare)
	if e.isAfterPeriod(e.outcome.AsOf) {
		e.outcome.AsOf = e.periodEnd.Add(-time.Second).UTC()
	}
}
