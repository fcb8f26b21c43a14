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

	"rlog/audit/internal/facts"
	"rlog/client"
	"rlog/internal/words"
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
	// AcceptErasures takes the log's records of erased receipts and values in place of those.
	AcceptErasures bool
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
	// PolicyVersion, if set, is the one that approvals must name.
	PolicyVersion string
	// ToolPolicies, if there are any, decide each recorded call again: the one whose digest the
	// receipt names, or else the first.
	ToolPolicies []*toolpolicy.Policy
	// OpenValues opens the calls' values, for that and for Sample. It is called once the logs' heads are
	// fixed, and Run closes the store.
	OpenValues func() (*vault.Store, error)

	// State, if set, is a directory in which the audit keeps its facts. The next audit with it fetches
	// only newer entries, and needs only newer receipts.
	State string

	// Draw, if set, is how many of each member's calls to draw for Report.Sample. Seed is random if empty.
	Draw int
	Seed string
	// Sample, if set, was drawn earlier, and must now be opened. Openings hold its receipts, if Sources do not.
	Sample   *Sample
	Openings []proofs.Source

	// Record asks for Report.Record.
	Record bool
	// Repeat, if set, is an audit to make again as of its heads, with no witness asked. It sets the members,
	// the period, the limits and what is accepted.
	Repeat *proofs.AuditRecord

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

	// repeats is the record of the audit that is made again, if any.
	repeats *proofs.AuditRecord
	// remembersRecords says that the logs' memories have all of their own records' entries.
	remembersRecords bool

	covered map[string]bool
	logs    []*auditedLog
	outcome *Outcome

	facts  *facts.Store
	owners map[*facts.List]listOwner

	// keyring and trusted, which is by hash, hold the keys that sign good receipts. keysOf has their hashes by member.
	keyring *receipts.Keyring
	trusted map[proofs.Hash]*receipts.Key
	keysOf  map[string][]proofs.Hash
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
	e := &examination{
		Scope:    scope,
		maxDelay: DefaultMaxDelay,
		covered:  map[string]bool{},
		outcome:  outcome,
		owners:   map[*facts.List]listOwner{},
	}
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
	return e, e.checkAcceptances()
}

// trustKeys settles which keys sign good receipts, once the logs have shown what identity keys have granted.
func (e *examination) trustKeys() (err error) {
	e.shareEnds()
	trust := *e.Trust
	trust.Members = maps.Clone(trust.Members)
	for _, l := range e.logs {
		for _, key := range l.granted {
			keys := trust.Members[key.Member]
			if !slices.ContainsFunc(keys, func(known receipts.Key) bool { return known.Public == key.Public }) {
				trust.Members[key.Member] = append(slices.Clip(keys), key)
			}
		}
	}
	e.keyring, err = trust.Keyring()
	if err != nil {
		return err
	}
	e.trusted = map[proofs.Hash]*receipts.Key{}
	e.keysOf = map[string][]proofs.Hash{}
	for member, keys := range trust.Members {
		for _, key := range keys {
			e.trusted[key.Public.Hash()] = e.keyring.Find(key.Public)
			e.keysOf[member] = append(e.keysOf[member], key.Public.Hash())
		}
	}
	return nil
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

// auditRun is one call to Run.
type auditRun struct {
	*examination
	options Options
	report  *Report
	members map[string]*MemberReport

	state  state
	chains *chain.Checker
	calls  *callFacts
	places findings.Places
	values *vault.Store

	approvers  chain.Approvers
	takenHeads map[string]bool
	// inputs holds the digests of the files that were read.
	inputs []proofs.Hash
	// refused holds the findings about items that are no good receipts.
	refused []*Finding
	// unlogged says why each receipt that is in no log is not, by its leaf's hash.
	unlogged map[proofs.Hash]unloggedVerdict
	excuses  excuses
	// closed holds the leaves of the sample that are not opened, and badValues those whose values are wrong.
	closed    map[proofs.Hash]bool
	badValues map[proofs.Hash]callFault
	// unread says that some receipts could not be read, so that what is missing blames nobody.
	unread    bool
	readsKept bool
	outside   int // receipts shown of members that are not covered

	// scratch and prints are buffers for fingerprints.
	scratch []byte
	prints  []uint64
}

// Run audits. An error means that it could not start, or not keep its facts; all else is in the report.
func Run(ctx context.Context, options Options) (*Report, error) {
	a, err := newAuditRun(options)
	if err != nil {
		return nil, err
	}
	if err := a.connect(ctx); err != nil {
		return nil, err
	}
	if err := a.openState(); err != nil {
		return nil, err
	}
	defer a.facts.Close()
	if err := a.gather(ctx); err != nil {
		return nil, err
	}
	a.judge(ctx)
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	if err := a.conclude(); err != nil {
		return nil, err
	}
	return a.report, nil
}

// gather adds what is new in the logs, and then what is shown, to the facts.
func (a *auditRun) gather(ctx context.Context) (err error) {
	for _, l := range a.logs {
		if a.read(ctx, l) {
			a.readHistory(ctx, l)
		}
	}
	if err := a.trustKeys(); err != nil {
		return err
	}
	a.chains, err = a.resumeChains()
	if err != nil {
		return err
	}
	if a.options.OpenValues != nil {
		a.values, err = a.options.OpenValues()
		if err != nil {
			return err
		}
	}
	defer a.values.Close()
	a.retakeHeads(ctx)
	a.matchUnlogged()
	a.readReceipts(ctx)
	if a.options.State != "" {
		a.state.Chains, err = a.chains.Save()
	}
	return cmp.Or(ctx.Err(), err)
}

// judge turns the facts into findings. It is the same whichever audit gathered them.
func (a *auditRun) judge(ctx context.Context) {
	a.judgeState()
	a.judgeRefused()
	a.judgeUnlogged(ctx)
	for _, l := range a.logs {
		l.sortTimes()
		a.judgeEntries(l)
		a.judgeUnopened(l)
	}
	a.judgeChains()
	a.judgeCalls()
	a.judgeDecisions()
	a.judgeStatements(ctx)
	a.judgeSample(ctx)
	a.draw()
	a.summarise()
}

// conclude makes the record, and keeps the facts.
func (a *auditRun) conclude() error {
	record, err := a.record()
	if err != nil {
		return err
	}
	if a.repeats != nil {
		a.compareWithRecord(record)
		record.Verdict = a.report.Verdict
	}
	if a.options.Record {
		a.report.Record = record
	}
	return a.saveState()
}

func (o Options) check() error {
	if !o.From.IsZero() && !o.To.IsZero() && o.To.Before(o.From) {
		return errors.New("the period ends before it starts")
	}
	if o.Draw < 0 || o.Draw > MaxSample {
		return fmt.Errorf("a sample has from 1 to %s calls of each member", words.Number(MaxSample))
	}
	return nil
}

func newAuditRun(options Options) (_ *auditRun, err error) {
	if options.Repeat != nil {
		options, err = options.asRecorded()
	}
	if err := cmp.Or(err, options.check()); err != nil {
		return nil, err
	}
	report := &Report{From: options.From, To: options.To, Command: options.Command}
	e, err := newExamination(options.Scope, &report.Outcome)
	if err != nil {
		return nil, err
	}
	e.maxDelay = cmp.Or(options.MaxDelay, DefaultMaxDelay)
	e.repeats = options.Repeat
	e.remembersRecords = true
	if !options.To.IsZero() {
		e.periodEnd = options.To.Truncate(time.Second).Add(time.Second)
	}
	a := &auditRun{
		examination: e,
		options:     options,
		report:      report,
		members:     map[string]*MemberReport{},
		values:      new(vault.Store),
		takenHeads:  map[string]bool{},
		unlogged:    map[proofs.Hash]unloggedVerdict{},
		excuses:     newExcuses(e.Accept),
		badValues:   map[proofs.Hash]callFault{},
	}
	a.calls = &a.state.Calls
	if options.Sample != nil {
		a.closed = options.Sample.leaves()
	}
	for _, name := range e.Members {
		a.members[name] = &MemberReport{Name: name, Keys: len(e.Trust.Members[name])}
		report.Members = append(report.Members, a.members[name])
	}
	return a, nil
}
