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
)

// Scope says what is looked at, and on whose word. Run and Monitor both take one.
type Scope struct {
	Trust *proofs.Trust
	// Logs reach the policy's logs, in any order. Any other is tried at its URL in the policy,
	// with no token.
	Logs []*client.Log
	// Members are those covered. If empty, all in Trust are.
	Members []string
	// Sources hold the receipts shown, and any proofs and heads that members kept.
	Sources     []proofs.Source
	AdmitLegacy bool
	// Accept lists entries whose findings the auditor accepts.
	Accept []Acceptance
	// MaxAge is how old the newest head may be. It is DefaultMaxAge if 0.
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
	// Kept reads the logs' private stores too. With no Sources, they are read anyway.
	Kept bool
	// From and To bound the audit by witnessed time. Either may be zero.
	From, To time.Time
	// MaxDelay is how long after its own timestamp a receipt may first be witnessed. It is
	// DefaultMaxDelay if 0.
	MaxDelay time.Duration
	// AcceptBefore excuses that delay for receipts witnessed before it: a one-time import.
	AcceptBefore time.Time
	// AcceptErasures takes the log's records of erased receipts in place of those receipts.
	AcceptErasures bool
	// PolicyVersion, if set, is the one that approvals must name.
	PolicyVersion string
	Inspectors    []Inspector
	// Command is put in the report, as the way to repeat the audit.
	Command string
}

// An Inspector judges what receipts say.
type Inspector interface {
	// Inspect sees each verified receipt of the covered members once. Keeping a Result keeps its
	// neighbours in memory too.
	Inspect(*receipts.Result)
	// Finish returns what it found. The audit adds log index and witnessed time to each finding
	// that has a Leaf, and drops those outside the period.
	Finish() Inspection
}

// An Inspection is an Inspector's result. A finding whose verdict is Holds is only listed.
type Inspection struct {
	Findings           []*Finding
	Proved, NotChecked []string
}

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
	e := &examination{Scope: scope, covered: map[string]bool{}, outcome: outcome}
	for _, member := range scope.Members {
		if _, pinned := scope.Trust.Members[member]; !pinned {
			return nil, fmt.Errorf("the trust directory has no member %q; rlog trust --update adds new members", member)
		}
		e.covered[member] = true
	}
	if len(e.covered) == 0 || len(scope.Trust.Policy.Logs()) == 0 {
		return nil, errors.New("the trust directory must name at least one log and one member; write it with rlog trust")
	}
	if err := e.checkAcceptances(); err != nil {
		return nil, err
	}
	*outcome = Outcome{Verdict: receipts.Holds, Time: scope.Now.UTC().Truncate(time.Second)}
	var err error
	e.keyring, err = scope.Trust.Keyring()
	return e, err
}

// auditRun is the state of one call to Run.
type auditRun struct {
	*examination
	options Options
	report  *Report
	members map[string]*MemberReport
	chains  *receipts.Chains

	takenHeads map[string]bool
	places     receipts.Places
	unlogged   []unloggedReceipt
	// unread says that some receipts could not be read, so that what is missing blames nobody.
	unread  bool
	outside int // receipts shown of members that are not covered
}

// Run audits. An error means that it could not start; all else is in the report.
func Run(ctx context.Context, options Options) (*Report, error) {
	if !options.From.IsZero() && !options.To.IsZero() && options.To.Before(options.From) {
		return nil, errors.New("the period ends before it starts")
	}
	options.MaxDelay = cmp.Or(options.MaxDelay, DefaultMaxDelay)
	report := &Report{From: options.From, To: options.To, Command: options.Command}
	e, err := newExamination(options.Scope, &report.Outcome)
	if err != nil {
		return nil, err
	}
	a := &auditRun{examination: e, options: options, report: report, members: map[string]*MemberReport{}, chains: receipts.NewChains(), takenHeads: map[string]bool{}}
	a.chains.PolicyVersion = options.PolicyVersion
	for _, name := range e.Members {
		a.members[name] = &MemberReport{Name: name, Keys: len(e.Trust.Members[name])}
		report.Members = append(report.Members, a.members[name])
	}
	if err := e.connect(ctx); err != nil {
		return nil, err
	}
	for _, l := range e.logs {
		if e.read(ctx, l, proofs.Checkpoint{Tree: proofs.EmptyTree()}) {
			a.readHistory(ctx, l)
		}
	}
	a.readReceipts(ctx)
	a.judgeUnlogged(ctx)
	for _, l := range e.logs {
		l.sortTimes()
		a.judgeEntries(l)
	}
	a.judgeChains()
	a.summarise()
	return report, ctx.Err()
}
