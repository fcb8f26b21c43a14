// Package erasure removes what is stored of a booking: its values and salts, and on request the
// copies of its receipts that a log keeps. Leaves stay, and the log records what was erased, so
// proofs and audits go on working.
package erasure

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"os"
	"slices"
	"strings"

	"rlog/api"
	"rlog/client"
	"rlog/internal/words"
	"rlog/proofs"
	"rlog/receipts"
	"rlog/receipts/findings"
	"rlog/receipts/toolcall"
	"rlog/recorder/vault"
)

// codeBlocked is the finding that a retention period or a legal hold covers a receipt.
const codeBlocked findings.Code = "erasure-blocked"

// Findings that the value stays somewhere. Options.Kept, Mentions and Uncited erase those places.
const (
	CodeStillKept      findings.Code = "still-kept"
	CodeStillMentioned findings.Code = "still-mentioned"
	CodeUncited        findings.Code = "uncited-values"
)

// Options configure Run.
type Options struct {
	// Log has the retention periods and legal holds. It is nil only for receipts that are in no log.
	Log *client.Log
	// Where chooses calls by their signed fields and their stored values, at any depth.
	Where api.Where
	// Filter chooses calls by their time, tool and outcome, with or without Where.
	Filter toolcall.Filter
	// Missing, in place of Where, chooses the receipts whose values none of the stores has, so that
	// the log records them as erased.
	Missing bool
	Member  string
	// Items are the member's own receipts, and Stores the paths of the files that keep their values.
	Items  iter.Seq[receipts.Item]
	Stores []string
	// Kept erases the log's copies of the receipts too.
	Kept bool
	// Mentions erases the calls that hold the value under another name or within a text, too.
	Mentions bool
	// Uncited erases matching values that none of the receipts cites, too. They may be from a failed
	// write, or belong to receipts that are elsewhere and under a legal hold.
	Uncited bool
	DryRun  bool
	// WrapStore, if set, stands between the erasure and each store, to watch or to disturb it.
	WrapStore func(vault.File) vault.File
}

func (o Options) check() error {
	switch {
	case o.Missing && (len(o.Where) > 0 || !o.Filter.IsZero() || o.Kept || o.Log == nil):
		return errors.New("recording missing values needs a log, and takes no conditions and no kept receipts")
	case !o.Missing && len(o.Where) == 0 && o.Filter.IsZero():
		return client.ErrNoConditions
	case o.Uncited && !o.Filter.IsZero():
		return errors.New("values that no receipt cites have no time, tool or outcome to choose them by")
	case len(o.Where) > maxConditions:
		return fmt.Errorf("an erasure takes at most %d conditions", maxConditions)
	case o.Items == nil && o.Log == nil:
		return errors.New("an erasure needs receipts, or a log that keeps them")
	}
	return nil
}

// A Report says what was erased or, in a dry run, what would be.
type Report struct {
	// Verdict is Unproven if the value stays in a store or in the log's copies. A dry run only says so in Remains.
	findings.Outcome
	// Done is false after a dry run, and if nothing was erased.
	Done     bool    `json:"done"`
	Receipts []Match `json:"receipts"`
	Values   int     `json:"values"`
	Kept     int     `json:"kept"`
	// Statements counts those about the booking, which go from the log's store and from their files.
	Statements int `json:"statements"`
	// Recorded counts the receipts whose values the log's records give as erased.
	Recorded int `json:"recorded"`
	// Remains says what is left of the booking.
	Remains []string `json:"remains"`
}

// A Match is one of the booking's receipts.
type Match struct {
	findings.Place
	api.ErasableEntry

	leaf proofs.Leaf
	// hasValues says that its values are, or were, in the stores.
	hasValues bool
}

// Run erases all of a booking or, if anything is blocked or cannot be read, nothing.
// An error says how far it got, and it may then simply be run again.
func Run(ctx context.Context, options Options) (*Report, error) {
	if err := options.check(); err != nil {
		return nil, err
	}
	stores, closeStores, err := openStores(options)
	defer closeStores()
	if err != nil {
		return nil, untouched(err)
	}
	e := &erasure{Options: options, report: &Report{Outcome: findings.Outcome{Verdict: receipts.Holds}}}
	if err := e.plan(ctx, stores); err != nil {
		return nil, untouched(err)
	}
	if e.report.Verdict != receipts.Holds {
		return e.report, nil
	}
	if len(e.report.Receipts)+e.report.Values+e.report.Statements == 0 {
		return e.report, e.concludeEmpty(ctx)
	}
	if !options.DryRun {
		if err := e.carryOut(ctx); err != nil {
			return nil, err
		}
	}
	e.stateRemains()
	return e.report, nil
}

func untouched(err error) error { return fmt.Errorf("%w; nothing was erased", err) }

// openStores opens each store once, and for writing at once, so that one which is read-only stops
// the erasure before the log records it.
func openStores(options Options) (stores []vault.File, closeAll func(), _ error) {
	var files []*os.File
	var seen []os.FileInfo
	closeAll = func() {
		for _, file := range files {
			file.Close() // Every write has been synced.
		}
	}
	mode := os.O_RDWR
	if options.DryRun {
		mode = os.O_RDONLY
	}
	for _, path := range options.Stores {
		file, err := os.OpenFile(path, mode, 0)
		if err != nil {
			return nil, closeAll, err
		}
		files = append(files, file)
		info, err := file.Stat()
		if err != nil {
			return nil, closeAll, err
		}
		if slices.ContainsFunc(seen, func(other os.FileInfo) bool { return os.SameFile(info, other) }) {
			continue
		}
		seen = append(seen, info)
		var store vault.File = file
		if options.WrapStore != nil {
			store = options.WrapStore(store)
		}
		stores = append(stores, store)
	}
	return stores, closeAll, nil
}

// An erasure is one run.
type erasure struct {
	Options
	report *Report
	search *search
	// statements are to be erased, and statementsLeft says why others cannot be.
	statements     []*statement
	statementsLeft []*findings.Finding
}

// plan fills the report with what is to be erased, and with what stands in the way.
func (e *erasure) plan(ctx context.Context, stores []vault.File) (err error) {
	e.search, err = runSearch(ctx, e.Options, stores)
	if err != nil {
		return err
	}
	report := e.report
	report.Add(e.search.unreadable...)
	chosen, err := e.search.choose()
	if err != nil {
		return err
	}
	for _, c := range chosen {
		wereHere := c.inFiles && len(stores) > 0 && c.root != receipts.Hash{}
		match := Match{Place: c.place, leaf: c.leaf, hasValues: wereHere || len(e.search.byRoot[c.root]) > 0}
		report.Receipts = append(report.Receipts, match)
	}
	report.Values = len(slices.Concat(e.search.chosenLines()...))
	if err := e.planStatements(ctx, chosen); err != nil || e.Log == nil {
		return err
	}
	for part := range slices.Chunk(report.Receipts, api.MaxErasure) {
		if err := e.ask(ctx, api.Erasure{DryRun: true}, part); err != nil {
			return err
		}
	}
	report.Recorded = len(e.withValues())
	if e.Kept {
		report.Kept = countKept(report.Receipts)
	}
	return nil
}

func (e *erasure) withValues() []Match {
	return slices.DeleteFunc(slices.Clone(e.report.Receipts), func(m Match) bool { return !m.hasValues })
}

func countKept(matches []Match) (count int) {
	for _, match := range matches {
		if match.Kept {
			count++
		}
	}
	return count
}

// ask sends the log a request about some receipts, and notes how each stands.
func (e *erasure) ask(ctx context.Context, request api.Erasure, matches []Match) error {
	for _, match := range matches {
		request.Leaves = append(request.Leaves, match.leaf)
	}
	outcome, err := e.Log.Erase(ctx, request)
	if err != nil {
		return err
	}
	for i, entry := range outcome.Entries {
		matches[i].ErasableEntry = entry
		if entry.Blocked != "" {
			e.report.Add(findings.Newf(findings.Fails, codeBlocked, "%s", entry.Blocked).At(matches[i].Place))
		}
	}
	return nil
}

// carryOut has the log record an erasure before any value goes, so that none is ever gone
// unrecorded or under a legal hold, and so that the values still lead a second run to their receipts.
func (e *erasure) carryOut(ctx context.Context) error {
	var done []string
	stopped := func(err error, state ...string) error {
		done = append(done, state...)
		return fmt.Errorf("%w; %s; run the same command again to finish", err, strings.Join(done, "; "))
	}
	if err := e.eraseStatements(ctx); err != nil { // They come first, since their receipts lead to them.
		return stopped(err, "nothing but statements was erased")
	}
	if e.Kept {
		all := words.Count(e.report.Kept, "kept receipt")
		count, err := e.change(ctx, api.Erasure{}, e.report.Receipts)
		if err != nil {
			erased := countKept(e.report.Receipts[:count])
			some := fmt.Sprintf("the log has erased %d of %s, and perhaps more", erased, all)
			return stopped(err, some, "no values were erased")
		}
		done = append(done, "the log has erased "+all)
	}
	if e.Log != nil {
		if _, err := e.change(ctx, api.Erasure{Values: true}, e.withValues()); err != nil {
			return stopped(err, "no values were erased, though the log may have recorded that they are")
		}
	}
	if err := vault.Erase(e.search.chosenLines()...); err != nil {
		return stopped(err, "the values may be only partly erased")
	}
	e.report.Done = true
	return nil
}

// change sends a request in as many parts as it needs, and returns for how many receipts it is done.
func (e *erasure) change(ctx context.Context, request api.Erasure, matches []Match) (count int, _ error) {
	for part := range slices.Chunk(matches, api.MaxErasure) {
		if err := e.ask(ctx, request, part); err != nil {
			return count, err
		}
		if len(e.report.Findings) > 0 {
			return count, fmt.Errorf("the erasure has just been blocked: %s", e.report.Findings[0].Message)
		}
		count += len(part)
	}
	return count, nil
}

// concludeEmpty reports on an erasure that has found nothing to erase.
func (e *erasure) concludeEmpty(ctx context.Context) error {
	if e.Kept && !e.DryRun {
		// An earlier run may have failed once the copies were deleted, with their bytes still on the disk.
		if err := e.ask(ctx, api.Erasure{}, nil); err != nil {
			return untouched(err)
		}
	}
	e.report.Add(append(e.search.leftovers(), e.statementsLeft...)...)
	if len(e.report.Findings) > 0 || e.Missing {
		return nil
	}
	finding := findings.Failf(client.CodeNoMatch, "no receipt has %s", strings.Join(e.Where.Strings(), " and "))
	switch {
	case len(e.Where)+len(e.Filter.Tools)+len(e.Filter.Outcomes) == 0: // A period may well hold nothing.
		return nil
	case !e.Filter.IsZero():
		finding.Message = "no call that has anything to erase meets the conditions"
	}
	e.report.Add(finding.WithHint("if it was erased before, nothing is left to find it by"))
	return nil
}

func (e *erasure) stateRemains() {
	remain := func(what string) { e.report.Remains = append(e.report.Remains, what) }
	for _, finding := range append(e.search.leftovers(), e.statementsLeft...) {
		if e.DryRun {
			remain(fmt.Sprintf("%s (%s)", finding.Message, finding.Code))
		} else {
			e.report.Add(finding)
		}
	}
	if e.Missing {
		return
	}
	if count := e.search.damagedLines(); count > 0 {
		remain(words.Count(count, "damaged line") + " of values, which could be searched only as text")
	}
	if count := e.search.uncitedLines(); count > 0 && len(e.Where) == 0 {
		remain(words.Count(count, "line") + " of values that no receipt here cites, and so of no known date")
	}
	if e.search.othersMatch() {
		remain("what other members' receipts hold of it")
	}
	if e.Items != nil {
		remain("the receipts in your files, with any fields that they hold in the clear")
	} else {
		remain("the member's own receipts and values; name its files to erase the values")
	}
	if !e.Kept && countKept(e.report.Receipts) > 0 {
		remain("the log's copies of the receipts; --kept erases those")
	}
	if e.report.Kept > 0 {
		remain("if the log is a cluster, what MySQL's files and binary logs still hold of the deleted rows")
	}
	remain("whatever is in backups, exports, proofs and disclosures made before")
}
