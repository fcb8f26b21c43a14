package audit

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"time"

	"rlog/internal/web/webpage"
	"rlog/internal/words"
	"rlog/proofs"
	"rlog/receipts"
	"rlog/receipts/chain"
	"rlog/receipts/findings"
)

// A Report is the outcome of an audit.
type Report struct {
	Outcome
	From        time.Time       `json:"from,omitzero"`
	To          time.Time       `json:"to,omitzero"`
	Members     []*MemberReport `json:"members"`
	StepSeconds int64           `json:"step_seconds,omitzero"`
	// Proved says what the audit showed. It is empty unless the verdict is Holds.
	Proved  []string `json:"proved"`
	Command string   `json:"command,omitzero"`
	// Approvers sums up the approvals and rejections that no earlier audit was shown.
	Approvers []chain.Approver `json:"approvers,omitempty"`
	// Earlier, if set, is when the audit ran whose state this one builds on.
	Earlier time.Time `json:"earlier,omitzero"`
	// SameAsRecord says that an audit that was repeated has come to the recorded result.
	SameAsRecord bool `json:"same_as_record,omitzero"`
	// Record and Sample are set if they were asked for. A sample needs all the entries read.
	Record *proofs.AuditRecord `json:"-"`
	Sample *Sample             `json:"-"`
}

// A MemberReport sums up one organisation.
type MemberReport struct {
	Name    string           `json:"name"`
	Verdict findings.Verdict `json:"verdict"`
	Keys    int              `json:"keys"`
	// Logged counts its entries in the period, each of which is Shown, Erased or NotShown.
	Logged   Count `json:"logged"`
	Shown    Count `json:"shown"`
	Erased   Count `json:"erased"`
	NotShown Count `json:"not_shown"`
	// NeverLogged and Pending count the receipts shown that are under no head: those that are
	// overdue, and those that are not.
	NeverLogged Count `json:"never_logged"`
	Pending     Count `json:"pending"`
	// Imported counts the receipts whose delay was excused by date.
	Imported int `json:"imported,omitzero"`
	// Chains lists the chains that start in the period. A new chain is no fault.
	Chains []Chain `json:"chains"`
	// Activity counts its entries by witnessed time, in steps of the report's StepSeconds.
	Activity   []Activity    `json:"activity"`
	Statements Statements    `json:"statements,omitzero"`
	Sample     *SampleResult `json:"sample,omitzero"`

	order order
	// spanning holds the pages whose entries were witnessed at several times, and are not in Activity yet.
	spanning []memberPage
}

// A Chain is the first receipt of one chain.
type Chain struct {
	findings.Place
	Log       string    `json:"log,omitzero"`
	Index     *uint64   `json:"index,omitzero"`
	Witnessed time.Time `json:"witnessed,omitzero"`
}

// Activity counts the entries first witnessed in the step that starts at Witnessed.
type Activity struct {
	Witnessed time.Time `json:"witnessed"`
	Shown     int       `json:"shown"`
	NotShown  int       `json:"not_shown"`
}

// activityAt returns the count for a time, which is mostly that of the entry before.
func (m *MemberReport) activityAt(witnessed time.Time) *Activity {
	if n := len(m.Activity); n == 0 || !m.Activity[n-1].Witnessed.Equal(witnessed) {
		m.Activity = append(m.Activity, Activity{Witnessed: witnessed})
	}
	return &m.Activity[len(m.Activity)-1]
}

func (m *MemberReport) count(witnessed time.Time, shown, erased bool) {
	activity := m.activityAt(witnessed)
	m.Logged++
	m.order.add(1, shown)
	switch {
	case shown:
		m.Shown++
		activity.Shown++
	case erased:
		m.Erased++
		activity.NotShown++
	default:
		m.NotShown++
		activity.NotShown++
	}
}

// countPage counts entries that are all shown.
func (m *MemberReport) countPage(p memberPage) {
	m.Logged += Count(p.Count)
	m.Shown += Count(p.Count)
	m.order.add(p.Count, true)
	first := m.activityAt(p.log.witnessed(p.First))
	if last := p.log.witnessed(p.Last); !last.Equal(first.Witnessed) {
		m.activityAt(last) // The chart's step depends on it.
		m.spanning = append(m.spanning, p)
		return
	}
	first.Shown += p.Count
}

// chartActivity sums the members' activity in steps, and reads only the pages that lie in several.
func (a *auditRun) chartActivity() {
	first, last, _ := a.report.span()
	step := webpage.StepFor(last - first)
	for _, m := range a.report.Members {
		for _, p := range m.spanning {
			start := p.log.witnessed(p.First)
			if start.Unix()/step == p.log.witnessed(p.Last).Unix()/step {
				m.activityAt(start).Shown += p.Count
				continue
			}
			for _, entry := range a.facts.Entries(p.Page) {
				m.activityAt(p.log.witnessed(entry.Index)).Shown++
			}
		}
		m.spanning = nil
	}
	a.report.groupActivity()
}

func (a *auditRun) summarise() {
	r := a.report
	a.stateAsOf()
	r.Approvers = a.approvers.List()
	imported := 0
	for _, member := range r.Members {
		imported += member.Imported
	}
	anyLogged := slices.ContainsFunc(r.Members, func(m *MemberReport) bool { return m.Logged > 0 })
	if !anyLogged && r.Verdict == receipts.Holds {
		finding := findingf(findings.Unproven, codeNothingAudited,
			"these members logged nothing in the period, so there is nothing to audit")
		r.find(finding.withHint("check --member, --from and --to"))
	}
	a.forgetPartialCounts()
	a.chartActivity()
	a.doubtForkedLogs()
	r.fold()
	slices.SortStableFunc(r.Findings, func(a, b *Finding) int { return cmp.Compare(a.Member, b.Member) })
	a.judgeMembers()
	a.statePositives(imported)
	a.stateLimits(imported)
}

// forgetPartialCounts marks the counts that rest on something which could not be read.
func (a *auditRun) forgetPartialCounts() {
	entriesRead := a.entriesRead()
	inDoubt := slices.ContainsFunc(a.logs, (*auditedLog).inDoubt)
	for _, m := range a.report.Members {
		if !entriesRead {
			m.Logged = Unknown
		}
		if !entriesRead || a.unread {
			m.Shown = Unknown
			m.Erased = Unknown
			m.NotShown = Unknown
			m.Activity = nil
			m.spanning = nil
		}
		if !entriesRead || a.unread || (inDoubt && len(a.unlogged) > 0) {
			m.NeverLogged = Unknown
			m.Pending = Unknown
		}
	}
}

func (e *examination) entriesRead() bool {
	return !slices.ContainsFunc(e.logs, func(l *auditedLog) bool { return !l.EntriesRead })
}

// restsOnLog lists the findings against a member for which a log's history is the only evidence.
var restsOnLog = []findings.Code{codeNotShown, codeLate, codeFutureDated, codeUnpinnedKey, proofs.CodeKeyEnded}

// doubtForkedLogs takes a log that has signed two histories for no witness against anyone.
func (a *auditRun) doubtForkedLogs() {
	for _, finding := range a.report.Findings {
		if finding.Member != "" && slices.Contains(restsOnLog, finding.Code) && a.logNamed(finding.Log).forked {
			finding.Verdict = findings.Unproven
		}
	}
}

func (a *auditRun) judgeMembers() {
	r := a.report
	// A finding that is no one member's leaves none of them proved, and blames none.
	shared := receipts.Holds
	if slices.ContainsFunc(r.Findings, func(f *Finding) bool { return f.Member == "" && f.Verdict != receipts.Holds }) {
		shared = findings.Unproven
	}
	for _, member := range r.Members {
		member.Verdict = shared
	}
	for _, finding := range r.Findings {
		member := a.members[finding.Member]
		if member == nil {
			continue
		}
		member.Verdict = member.Verdict.And(finding.Verdict)
	}
}

func (r *Report) exceptAsAccepted() string {
	if len(r.Accepted) > 0 {
		return ", except as accepted"
	}
	return ""
}

func (a *auditRun) statePositives(imported int) {
	r := a.report
	if r.Verdict != receipts.Holds {
		r.Proved = nil
		return
	}
	except := r.exceptAsAccepted()
	late := ""
	if imported > 0 {
		late = ", imported ones aside"
	}
	r.Proved = append([]string{
		"every entry that these members logged in the period was shown, unchanged and signed by the member's own key" +
			except,
		"every receipt shown is in the log, and no chain has a gap or a fork" + except,
		fmt.Sprintf("each that shows a timestamp was witnessed within %s of it%s%s", roughly(a.maxDelay), late, except),
		"the witnesses that answered have cosigned the history that this audit saw",
	}, r.Proved...)
}

// lacksEarlierReceipts reports whether some entry before the period was never shown.
func (l *auditedLog) lacksEarlierReceipts() bool {
	for member := range l.unseen {
		if l.unseen.hasBelow(member, l.First) {
			return true
		}
	}
	return false
}

func (a *auditRun) stateLimits(imported int) {
	r := a.report
	if slices.ContainsFunc(a.logs, (*auditedLog).lacksEarlierReceipts) {
		r.notChecked(
			"entries before the period, and what needs their receipts: forks from them, and approvals that they used",
		)
	}
	if slices.ContainsFunc(a.logs, func(l *auditedLog) bool { return l.First > 0 && !l.lacksEarlierReceipts() }) {
		r.notChecked("entries before the period, but for forks from them and approvals that they used")
	}
	if slices.ContainsFunc(a.logs, func(l *auditedLog) bool { return l.Head != nil && l.End < l.Head.Size }) {
		r.notChecked("entries after the period")
	}
	if a.outside > 0 {
		r.notChecked("%d receipts shown of members that this audit does not cover", a.outside)
	}
	if imported > 0 {
		r.notChecked("the timestamps of %d old receipts, accepted as an import because they were witnessed before %s",
			imported, instant(a.options.AcceptBefore))
	}
	r.notChecked("that the actions were right: a receipt is its signer's own account")
	r.notChecked(
		"calls that never got a receipt, and last receipts that were never logged (rlog reconcile narrows this)",
	)
	if slices.ContainsFunc(r.Members, func(m *MemberReport) bool { return m.NotShown > 0 }) {
		r.notChecked(
			"whether an entry that nobody shows came from the member, a thief of its key or the log's operator",
		)
	}
	r.notChecked("that there is only one history, if enough witnesses are dishonest to cosign two")
}

// WriteCSV writes the findings, accepted ones too, for a spreadsheet. Each has one row, whose last cell names
// its consequences.
func (r *Report) WriteCSV(w io.Writer) error {
	out := words.NewCSV(w)
	out.Write([]string{
		"code", "verdict", "member", "place", "log", "indexes", "count", "witnessed",
		"message", "accepted because", "ids", "consequences",
	})
	for _, f := range slices.Concat(r.Findings, r.Accepted) {
		var count, witnessed string
		if f.Count > 0 {
			count = fmt.Sprint(f.Count)
		}
		if !f.Witnessed.IsZero() {
			witnessed = instant(f.Witnessed)
		}
		out.Write([]string{
			string(f.Code), string(f.Verdict), f.Member, f.String(), f.Log, f.Indexes.String(),
			count, witnessed, f.Message, f.Reason, f.IDs.String(), f.ConsequenceList(),
		})
	}
	return out.Flush()
}
