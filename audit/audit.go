// Package audit proves that organisations have shown all their receipts, and watches a log for
// entries that a member did not issue. It believes nothing that a log says.
package audit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"time"

	"rlog/client"
	"rlog/proofs"
	"rlog/receipts"
	"rlog/receipts/chain"
	"rlog/receipts/findings"
	"rlog/recorder/toolpolicy"
	"rlog/recorder/vault"
)

// Scope says what is looked at, and on whose word. Run and Monitor both take one.
type Scope struct {
	Trust *proofs.Trust
	// Logs reach the policy's logs, in any order. Any other is tried at its URL in the policy,
	// with no token.
	Logs []*client.Log
	// Members are those covered. If empty, all in Trust are.
	Members []string
	// Sources hold the receipts shown, and any proofs and heads that members kept. They are opened
	// once the logs' heads are fixed.
	Sources []proofs.Source
	// ListSources, if set, is called at that point for more. Use it for a directory that is being
	// written to: a list made earlier could lack a file whose receipts are under the heads.
	ListSources func() []proofs.Source
	AdmitLegacy bool
	// Accept lists what the auditor excuses.
	Accept []Acceptance
	// MaxAge is how old the newest head may be, unless it closes the period. It is DefaultMaxAge if 0.
	MaxAge time.Duration

	// Transport, if set, replaces the network to witnesses and to logs that are not in Logs.
	Transport http.RoundTripper
	// Now, if set, replaces the clock.
	Now time.Time
	// Progress may be nil.
	Progress func(what string, done, total uint64)
}

// Options configure an audit.
type Options struct {
	Scope
	// Kept reads the logs' private stores too. With no sources, they are read anyway.
	Kept bool
	// From and To bound the audit by witnessed time, in whole seconds. Either may be zero.
	From, To time.Time
	// MaxDelay is how long after its own timestamp a receipt may first be witnessed. It is
	// DefaultMaxDelay if 0.
	MaxDelay time.Duration
	// AcceptBefore excuses that delay for receipts witnessed before it: a one-time import.
	AcceptBefore time.Time
	// AcceptErasures takes the log's records of erased receipts and values in place of those.
	AcceptErasures bool
	// PolicyVersion, if set, is the one that approvals must name.
	PolicyVersion string
	// ToolPolicies, if there are any, decide each recorded call again: the one whose digest the
	// receipt names, or else the first.
	ToolPolicies []*toolpolicy.Policy
	// OpenValues opens the calls' arguments for that. It is called once the logs' heads are fixed,
	// and Run closes the store.
	OpenValues func() (*vault.Store, error)
	// Command is put in the report, as the way to repeat the audit.
	Command string
}

// Why an audit or a monitor's pass cannot start.
var (
	ErrUnknownMember = errors.New("the trust directory has no member")
	ErrUnknownLog    = errors.New("not in the trust directory's policy")
	ErrUnreachable   = errors.New("no log answered")
)

// The default limits.
const (
	DefaultMaxAge   = time.Hour
	DefaultMaxDelay = 24 * time.Hour
	// maxClockSkew is how far a receipt's timestamp may lie after its witnessed time.
	maxClockSkew = 5 * time.Minute
)

// An examination is what an audit and a monitor's pass have in common.
type examination struct {
	Scope
	// periodEnd is the first second after the period, or zero if the period runs up to the heads.
	periodEnd time.Time
	maxDelay  time.Duration

	covered map[string]bool
	keyring *receipts.Keyring
	logs    []*auditedLog
	outcome *Outcome
}

func newExamination(scope Scope, outcome *Outcome) (*examination, error) {
	if scope.Now.IsZero() {
		scope.Now = time.Now()
	}
	if scope.Progress == nil {
		scope.Progress = func(string, uint64, uint64) {}
	}
	scope.MaxAge = cmp.Or(scope.MaxAge, DefaultMaxAge)
	if len(scope.Members) == 0 {
		scope.Members = slices.Collect(maps.Keys(scope.Trust.Members))
	}
	scope.Members = slices.Compact(slices.Sorted(slices.Values(scope.Members)))
	e := &examination{Scope: scope, maxDelay: DefaultMaxDelay, covered: map[string]bool{}, outcome: outcome}
	for _, member := range scope.Members {
		if _, pinned := scope.Trust.Members[member]; !pinned {
			return nil, fmt.Errorf("%w %q", ErrUnknownMember, member)
		}
		e.covered[member] = true
	}
	*outcome = Outcome{Verdict: receipts.Holds, Time: scope.Now.UTC().Truncate(time.Second)}
	e.listLogs()
	if len(e.covered) == 0 || len(e.logs) == 0 {
		return nil, errors.New(
			"the trust directory must name at least one log and one member; write it with rlog trust")
	}
	if err := e.checkAcceptances(); err != nil {
		return nil, err
	}
	var err error
	e.keyring, err = scope.Trust.Keyring()
	return e, err
}

// sources lists what is shown. The heads must be fixed first, so that an entry under them which is
// in none of the sources is really missing.
func (e *examination) sources() []proofs.Source {
	all := slices.Clone(e.Sources)
	if e.ListSources != nil {
		all = append(all, e.ListSources()...)
	}
	// Order counts within a source, so two must not pass for one.
	uses := map[string]int{}
	for i, source := range all {
		uses[source.Name]++
		if n := uses[source.Name]; n > 1 {
			all[i].Name = fmt.Sprintf("%s (%d)", source.Name, n)
		}
	}
	return all
}

// auditRun is the state of one call to Run.
type auditRun struct {
	*examination
	options Options
	report  *Report
	members map[string]*MemberReport
	chains  *chain.Checker
	calls   *callJudge

	takenHeads map[string]bool
	places     findings.Places
	// ordinal counts the items that have been read.
	ordinal int
	// refused holds the findings about items that are no good receipts.
	refused  []*Finding
	unlogged []unloggedReceipt
	// standings says why each of the unlogged is in no log, by its leaf's hash.
	standings map[proofs.Hash]standing
	excuses   excuses
	// unread says that some receipts could not be read, so that what is missing blames nobody.
	unread  bool
	outside int // receipts shown of members that are not covered
}

// Run audits. An error means that it could not start; all else is in the report.
func Run(ctx context.Context, options Options) (*Report, error) {
	a, err := newAuditRun(options)
	if err != nil {
		return nil, err
	}
	if err := a.connect(ctx); err != nil {
		return nil, err
	}
	for _, l := range a.logs {
		if a.read(ctx, l, proofs.Checkpoint{Tree: proofs.EmptyTree()}) {
			a.readHistory(ctx, l)
		}
	}
	values := new(vault.Store)
	if options.OpenValues != nil {
		values, err = options.OpenValues()
		if err != nil {
			return nil, err
		}
	}
	defer values.Close()
	a.calls = newCallJudge(options.ToolPolicies, values)
	a.readReceipts(ctx)
	a.judgeRefused()
	a.judgeUnlogged(ctx)
	for _, l := range a.logs {
		l.sortTimes()
		a.judgeEntries(l)
	}
	a.judgeChains()
	a.judgeCalls()
	a.summarise()
	return a.report, ctx.Err()
}

func newAuditRun(options Options) (*auditRun, error) {
	if !options.From.IsZero() && !options.To.IsZero() && options.To.Before(options.From) {
		return nil, errors.New("the period ends before it starts")
	}
	report := &Report{From: options.From, To: options.To, Command: options.Command}
	e, err := newExamination(options.Scope, &report.Outcome)
	if err != nil {
		return nil, err
	}
	e.maxDelay = cmp.Or(options.MaxDelay, DefaultMaxDelay)
	if !options.To.IsZero() {
		e.periodEnd = options.To.Truncate(time.Second).Add(time.Second)
	}
	a := &auditRun{
		examination: e,
		options:     options,
		report:      report,
		members:     map[string]*MemberReport{},
		chains:      chain.NewChecker(),
		takenHeads:  map[string]bool{},
		standings:   map[proofs.Hash]standing{},
		excuses:     newExcuses(e.Accept),
	}
	a.chains.PolicyVersion = options.PolicyVersion
	for _, name := range e.Members {
		a.members[name] = &MemberReport{Name: name, Keys: len(e.Trust.Members[name])}
		report.Members = append(report.Members, a.members[name])
	}
	return a, nil
}
