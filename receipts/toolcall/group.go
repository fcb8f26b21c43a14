package toolcall

import (
	"cmp"
	"slices"
)

// Group returns the calls that receipts record, in the order of their first steps. The receipts may
// come in any order, and some of a call's may be missing, but none should come twice. Each is a step
// of exactly one call. Two tries that may both have run are two calls, whatever approval they cite.
func Group(receipts []Receipt) []*Call {
	g := grouping{receipts: receipts}
	tries, verdicts, actions := g.sort()
	calls := g.joinHeld(tries)
	calls = g.addActions(calls, actions)
	calls = g.addVerdicts(calls, verdicts)
	told := make([]*Call, len(calls))
	for i, c := range calls {
		told[i] = g.tell(c)
	}
	slices.SortFunc(told, func(a, b *Call) int {
		return cmp.Or(a.Time.Compare(b.Time), a.Steps[0].Index-b.Steps[0].Index)
	})
	return told
}

type grouping struct{ receipts []Receipt }

// A draft is a call whose steps are still being gathered.
type draft struct {
	Call
	member string
	held   string // see Receipt.heldAs
	cites  string // the approval of the try that counts
	lastID string // the call_id of that try
}

// tryTerms are what all the receipts of one try repeat.
type tryTerms struct{ member, id, tool, args string }

type memberText struct{ member, text string }

// sort makes a draft of each try and each report, and sets the other receipts aside.
func (g grouping) sort() (tries []*draft, verdicts, actions []Step) {
	known := map[tryTerms]*draft{}
	for i := range g.receipts {
		r := &g.receipts[i]
		step := r.step(i)
		switch step.Kind {
		case Verdict:
			verdicts = append(verdicts, step)
		case Action:
			actions = append(actions, step)
		case Report:
			tries = append(tries, &draft{Call: Call{Steps: []Step{step}}})
		default:
			terms := tryTerms{r.Member, r.text("call_id"), r.text("tool_name"), r.text("tool_args_hash")}
			try := known[terms]
			if try == nil {
				try = &draft{member: r.Member, lastID: terms.id, cites: r.text("approval_ref")}
				known[terms] = try
				tries = append(tries, try)
			}
			try.held = cmp.Or(try.held, r.heldAs())
			try.Steps = append(try.Steps, step)
		}
	}
	return tries, verdicts, actions
}

// mayHaveRun reports whether a tool may have been reached.
func (d *draft) mayHaveRun() bool {
	open := 0
	for _, step := range d.Steps {
		switch {
		case step.Kind == Intent:
			open++
		case step.Kind == Result && step.Outcome == NotRun:
			open--
		case step.Kind == Result, step.Kind == Action:
			return true
		}
	}
	return open > 0
}

// joinHeld adds to each held call its later tries, up to one that may have run.
func (g grouping) joinHeld(tries []*draft) (calls []*draft) {
	slices.SortStableFunc(tries, func(a, b *draft) int { return a.Steps[0].Time.Compare(b.Steps[0].Time) })
	firsts := map[memberText]*draft{}
	for _, try := range tries {
		key := memberText{try.member, try.held}
		first := firsts[key]
		if first == nil && try.held != "" {
			firsts[key] = try
		}
		if first == nil || (try.mayHaveRun() && first.mayHaveRun()) {
			calls = append(calls, try)
			continue
		}
		if try.cites != "" && !first.mayHaveRun() {
			first.cites = try.cites
			first.lastID = try.lastID
		}
		first.Steps = append(first.Steps, try.Steps...)
	}
	return calls
}

// addActions gives each action to the recorded call that it names, or else makes a call of it.
func (g grouping) addActions(calls []*draft, actions []Step) []*draft {
	if len(actions) == 0 {
		return calls
	}
	byID := map[memberText]*draft{}
	for _, c := range calls {
		if c.cites != "" {
			byID[memberText{c.member, c.lastID}] = c
		}
	}
	for _, step := range actions {
		r := &g.receipts[step.Index]
		cites := r.text("parent_approval_ref")
		c := byID[memberText{r.Member, r.text("run_id")}]
		if c == nil || c.cites != cites {
			c = &draft{member: r.Member, held: r.heldAs(), cites: cites}
			calls = append(calls, c)
		}
		c.Steps = append(c.Steps, step)
	}
	return calls
}

// addVerdicts gives each verdict to the call that cites it, or else to the held call that it is about.
func (g grouping) addVerdicts(calls []*draft, verdicts []Step) []*draft {
	if len(verdicts) == 0 {
		return calls
	}
	byCited := map[string]*draft{}
	byHeld := map[string]*draft{}
	for _, c := range slices.Backward(calls) {
		byCited[c.cites] = c
		if c.lastID != "" {
			byHeld[c.held] = c
		}
	}
	delete(byCited, "")
	delete(byHeld, "")
	for _, step := range verdicts {
		r := &g.receipts[step.Index]
		c := cmp.Or(byCited[r.Ref], byHeld[r.heldAs()])
		if c == nil {
			c = new(draft)
			calls = append(calls, c)
		}
		c.Steps = append(c.Steps, step)
	}
	return calls
}

// rank orders steps of one second, since most receipts tell no finer time.
func (s Step) rank() int {
	if s.Kind == Result && s.Outcome == NotRun {
		s.Kind = Intent // The next try follows it.
	}
	if s.Kind == Refusal && s.Outcome == Rejected {
		s.Kind = Result
	}
	return slices.Index([]Kind{Report, Refusal, Verdict, Intent, Result, Action}, s.Kind)
}

// tell completes a draft from its steps.
func (g grouping) tell(d *draft) *Call {
	c := &d.Call
	slices.SortFunc(c.Steps, func(a, b Step) int {
		return cmp.Or(a.Time.Compare(b.Time), a.rank()-b.rank(), a.Index-b.Index)
	})
	// A clock that was set back does not put a call's end before its start.
	opens := func(s Step) bool { return s.Kind == Intent || s.Kind == Refusal }
	if i := slices.IndexFunc(c.Steps, opens); i > 0 {
		opening := c.Steps[i]
		copy(c.Steps[1:], c.Steps[:i])
		c.Steps[0] = opening
	}
	first := &g.receipts[c.Steps[0].Index]
	c.Time = first.Time
	c.Tool = first.Tool()
	c.Decision = first.decision()
	c.Agent = g.receipts[c.Steps[len(c.Steps)-1].Index].first(agentFields)
	if first.Recorded() {
		c.ID = first.text("call_id")
		c.Via = first.text("recorded_by")
		c.Agent = first.text("agent_id")
	}
	c.Outcome = d.outcome()
	c.Approver = g.approver(d)
	return c
}

func (d *draft) outcome() Outcome {
	if d.Steps[0].Kind == Report {
		return d.Steps[0].Outcome
	}
	if !d.mayHaveRun() {
		for _, outcome := range []Outcome{Rejected, NotRun, Approved, Held} {
			if d.has(outcome) {
				return outcome
			}
		}
		return Denied
	}
	// The latest result counts, but one that settles the call is not undone. An action says only
	// that the call was made, so it counts where there is nothing else.
	var outcome Outcome
	for _, step := range d.Steps {
		switch {
		case step.Kind == Action && d.lastID == "":
			outcome = step.Outcome
		case step.Kind != Result, step.Outcome == NotRun:
		case step.Outcome.Settles() || !outcome.Settles():
			outcome = step.Outcome
		}
	}
	return cmp.Or(outcome, Unknown)
}

func (g grouping) approver(d *draft) (name string) {
	for _, step := range d.Steps {
		switch {
		case step.Kind != Verdict:
		case d.cites != "" && d.Outcome != Rejected:
			if g.receipts[step.Index].Ref == d.cites {
				name = step.Person
			}
		case step.Outcome == d.Outcome:
			name = step.Person
		}
	}
	return name
}
