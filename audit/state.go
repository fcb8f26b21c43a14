package audit

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"rlog/audit/internal/facts"
	"rlog/proofs"
	"rlog/receipts"
	"rlog/receipts/chain"
	"rlog/receipts/findings"
	"rlog/receipts/shapes"
)

// A state is all that an audit knows beside the index, before it judges. It holds facts and no
// verdicts, so that the next audit can judge them by its own trust, period and limits. An audit with
// no directory starts from the zero state, and drops it at the end.
type state struct {
	// Audit numbers the audits, and Time is when the last one ran.
	Audit uint16    `json:"audit"`
	Time  time.Time `json:"time"`

	Logs map[string]*logMemory `json:"logs"`
	// Heads are those that members have shown.
	Heads []shownHead `json:"heads"`
	// Keys holds the terms under which each key's receipts were taken.
	Keys map[proofs.Hash]keyTerms `json:"keys"`
	// Legacy lists the older signing rules that were admitted.
	Legacy []shapes.Shape `json:"legacy"`
	// Policies are the digests of the tool policies that decided calls again.
	Policies []receipts.Hash `json:"policies"`

	// Files names the files of the packed places, and Items counts all that was read from them.
	Files      []string          `json:"files"`
	Items      int               `json:"items"`
	Unlogged   []unloggedReceipt `json:"unlogged"`
	Chains     jsontext.Value    `json:"chains"`
	Calls      callFacts         `json:"calls"`
	Statements []statement       `json:"statements"`
	// Settled stands for the statements that were found true and dropped, by member.
	Settled map[string]settledStatements `json:"settled"`
}

// keyTerms are the parts of a pinned key on which it depends whether a receipt is good.
type keyTerms struct {
	Member     string        `json:"member"`
	Role       receipts.Role `json:"role"`
	Site       receipts.Site `json:"site,omitzero"`
	ValidFrom  time.Time     `json:"valid_from,omitzero"`
	ValidUntil time.Time     `json:"valid_until,omitzero"`
}

func termsOf(key *receipts.Key) keyTerms {
	return keyTerms{key.Member, key.RoleOrAgent(), key.Site, key.ValidFrom.UTC(), key.ValidUntil.UTC()}
}

// openState opens the index, and takes up what earlier audits have left.
func (a *auditRun) openState() (err error) {
	a.state = state{
		Logs:    map[string]*logMemory{},
		Keys:    map[proofs.Hash]keyTerms{},
		Calls:   newCallFacts(),
		Settled: map[string]settledStatements{},
	}
	if a.options.State == "" {
		a.facts = facts.Temporary()
		return nil
	}
	a.facts, err = facts.Open(a.options.State)
	if err != nil {
		return err
	}
	if err := a.resume(); err != nil {
		a.facts.Close()
		return fmt.Errorf("%s: %w", a.options.State, err)
	}
	return nil
}

func (a *auditRun) resume() error {
	if a.facts.Notes == nil {
		return nil
	}
	if err := json.Unmarshal(a.facts.Notes, &a.state, json.RejectUnknownMembers(true)); err != nil {
		return fmt.Errorf("not a state that this rlog reads; a newer one may: %w", err)
	}
	a.report.Earlier = a.state.Time
	a.state.Audit++
	for _, file := range a.state.Files {
		a.places.Pack(findings.Place{File: file})
	}
	resumed := 0
	for _, l := range a.logs {
		if memory := a.state.Logs[l.Origin]; memory != nil {
			resumed++
			if err := l.resume(memory); err != nil {
				return err
			}
		}
	}
	if resumed == 0 {
		return errors.New("this is the state of other logs than the trust's; give each trust a state of its own")
	}
	return nil
}

// resume makes the log go on from an earlier pass.
func (l *auditedLog) resume(memory *logMemory) error {
	known, _, err := l.policy.OpenCheckpoint([]byte(memory.Checkpoint))
	if err != nil || known.Origin != l.Origin {
		return fmt.Errorf(
			"the saved position is not a checkpoint of the log %q in the trust directory; give each log its own state",
			l.Origin)
	}
	l.known = known
	l.memory = memory
	return nil
}

// resumeChains returns the checker of chains, with its memory in the index.
func (a *auditRun) resumeChains() (*chain.Checker, error) {
	memory := chain.Memory{Successors: &a.facts.Indexes.Successors, Seen: &a.facts.Indexes.Seen}
	checker, err := chain.Resume(a.state.Chains, memory, a.trusted)
	if err == nil {
		checker.PolicyVersion = a.options.PolicyVersion
	}
	return checker, err
}

const auditAfresh = "audit all the receipts with a new state"

// judgeState reports the facts that were taken on other terms than this audit's.
func (a *auditRun) judgeState() {
	changed := map[string]bool{}
	for hash, terms := range a.state.Keys {
		key := a.trusted[hash]
		if a.covered[terms.Member] && (key == nil || termsOf(key) != terms) && a.entriesRead() {
			changed[terms.Member] = true
		}
	}
	for _, member := range slices.Sorted(maps.Keys(changed)) {
		finding := findingf(findings.Unproven, codeNotInState,
			"the state holds receipts under a key that the trust no longer gives the member on the same terms")
		finding.Member = member
		a.report.find(finding.withHint(auditAfresh))
	}
	for _, shape := range a.state.Legacy {
		if a.AdmitLegacy {
			a.report.notChecked("the current signing rule: --legacy admitted receipts of the shape %s", shape)
			continue
		}
		finding := findingf(findings.Unproven, codeNotInState,
			"the state holds receipts of the shape %s, an older signing rule that an earlier audit admitted", shape)
		a.report.find(finding.withHint("give --legacy, or " + auditAfresh))
	}
	if !a.report.Earlier.IsZero() {
		a.report.notChecked("that the receipts shown to earlier audits, the last on %s, still exist",
			instant(a.report.Earlier))
	}
}

// canMoveOn reports whether all that was read of the logs can be built on. An entry that damage hid,
// or one of a history that may not last, could not be put right later.
func (a *auditRun) canMoveOn() bool {
	return !slices.ContainsFunc(a.logs, func(l *auditedLog) bool { return l.inDoubt() || !l.rehashed || !l.recorded })
}

// saveState commits the facts, if there is a directory for them.
func (a *auditRun) saveState() error {
	if a.options.State == "" {
		return a.facts.Err()
	}
	if !a.canMoveOn() {
		a.report.notChecked("anything of this audit for the next: a log could not be read whole, " +
			"so the state stays as it was, and these receipts must be shown again")
		return a.facts.Err()
	}
	for _, l := range a.logs {
		l.memory.Checkpoint = l.Head.Note
		a.state.Logs[l.Origin] = l.memory
	}
	a.state.Time = a.report.Time
	a.state.Files = a.places.Files()
	notes, err := json.Marshal(a.state, jsontext.AllowInvalidUTF8(true))
	if err != nil {
		return err
	}
	return a.facts.Commit(notes)
}
