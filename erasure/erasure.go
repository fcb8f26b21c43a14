// Package erasure removes what is stored of a booking: its values and salts, and on request the
// copies of its receipts that a log keeps. Leaves stay, so proofs and audits go on working.
package erasure

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"

	"rlog/api"
	"rlog/client"
	"rlog/internal/words"
	"rlog/proofs"
	"rlog/receipts"
	"rlog/vault"
)

// CodeBlocked is the finding that a retention period or a legal hold covers a receipt.
const CodeBlocked receipts.Code = "erasure-blocked"

// Options configure Run.
type Options struct {
	// Log has the retention periods and holds. It is nil only for receipts that are in no log.
	Log *client.Log
	// Where chooses receipts by their signed fields, or else by their stored arguments.
	Where  api.Where
	Member string
	// Items are the member's own receipts, and Stores the paths of the files that keep their values.
	Items  iter.Seq[receipts.Item]
	Stores []string
	// Kept erases the log's copies of the receipts too.
	Kept bool
	// Uncited erases matching values that none of the receipts cites, too. They may be from a failed
	// write, or belong to receipts that are elsewhere and under a hold.
	Uncited bool
	DryRun  bool
}

// A Report says what was erased or, in a dry run, what would be.
type Report struct {
	Verdict receipts.Verdict `json:"verdict"`
	// Done is false after a dry run, and after any finding.
	Done     bool                `json:"done"`
	Receipts []Match             `json:"receipts"`
	Values   int                 `json:"values"`
	Kept     int                 `json:"kept"`
	Findings []*receipts.Finding `json:"findings"`
	// Remains says what is left of the booking.
	Remains []string `json:"remains"`
}

// A Match is one of the booking's receipts.
type Match struct {
	receipts.Place
	api.ErasableEntry

	leaf   proofs.Leaf
	member string
}

func (r *Report) find(finding *receipts.Finding) {
	r.Findings, r.Verdict = append(r.Findings, finding), r.Verdict.And(finding.Verdict)
}

// Run erases all of a booking or, if anything is blocked or cannot be read, nothing.
// After an error it may simply be run again.
func Run(ctx context.Context, options Options) (*Report, error) {
	if len(options.Where) == 0 {
		return nil, errors.New("say which booking to erase, with --where FIELD=VALUE")
	}
	report := &Report{Verdict: receipts.Holds}
	roots, err := choose(ctx, options, report)
	if err != nil {
		return nil, err
	}
	if err := askLog(ctx, options, report, true); err != nil {
		return nil, err
	}
	report.Done = !options.DryRun && report.Verdict == receipts.Holds
	if report.Done && options.Kept {
		if err := askLog(ctx, options, report, false); err != nil {
			return nil, err
		}
		report.Done = report.Verdict == receipts.Holds
	}
	for _, path := range options.Stores {
		count, err := vault.Erase(path, roots, !report.Done)
		if report.Values += count; err != nil {
			return nil, err
		}
	}
	report.stateRemains(options)
	return report, nil
}

// askLog learns how each receipt stands and, unless dryRun, erases the kept ones.
func askLog(ctx context.Context, options Options, report *Report, dryRun bool) error {
	if options.Log == nil {
		return nil
	}
	report.Kept = 0
	for part := range slices.Chunk(report.Receipts, api.MaxErasure) {
		request := api.Erasure{DryRun: dryRun}
		for _, match := range part {
			request.Leaves = append(request.Leaves, match.leaf)
		}
		outcome, err := options.Log.Erase(ctx, request)
		if err != nil {
			return err
		}
		for i, entry := range outcome.Entries {
			if part[i].ErasableEntry = entry; entry.Blocked != "" {
				report.find(receipts.Findingf(receipts.Fails, CodeBlocked, "%s", entry.Blocked).At(part[i].Place))
			} else if entry.Kept && options.Kept {
				report.Kept++
			}
		}
	}
	return nil
}

func (r *Report) stateRemains(options Options) {
	if options.Items != nil {
		r.Remains = append(r.Remains, "the receipts in your files, with any fields that they hold in the clear")
	} else {
		r.Remains = append(r.Remains, "the member's own receipts and values; name its files to erase the values")
	}
	if !options.Kept && slices.ContainsFunc(r.Receipts, func(m Match) bool { return m.Kept }) {
		r.Remains = append(r.Remains, "the log's copies of the receipts; --kept erases those")
	}
	if r.Kept > 0 {
		r.Remains = append(r.Remains, "if the log is a cluster, what MySQL's files and binary logs still hold of the deleted rows")
	}
	r.Remains = append(r.Remains, "whatever is in backups, exports, proofs and disclosures made before")
}

// choose lists the booking's receipts in the report, and returns the roots of their values.
func choose(ctx context.Context, options Options, report *Report) (map[receipts.Hash]bool, error) {
	checker, sources, err := prepare(ctx, options)
	if err != nil {
		return nil, err
	}
	matching, err := searchStores(options, report)
	if err != nil {
		return nil, err
	}
	uncited := maps.Clone(matching)
	roots, seen, calls := map[receipts.Hash]bool{}, map[proofs.Leaf]bool{}, map[string]bool{}
	for _, items := range sources {
		for result := range checker.Check(items) {
			if result.Finding != nil { // It may be one of the booking's.
				report.find(result.Finding)
				continue
			}
			signed, leaf := result.Receipt.Signed, proofs.NewLeaf(result.Receipt)
			// A call's later receipts share its id, but need not repeat its arguments.
			call, _ := signed.Text("call_id")
			root, salted := receipts.CommittedRoot(signed)
			delete(uncited, root)
			if seen[leaf] || (options.Member != "" && result.Member() != options.Member) || (!calls[call] && !matching[root] && !options.Where.Matches(signed)) {
				continue
			}
			if salted {
				roots[root] = true
			}
			seen[leaf], calls[call] = true, call != ""
			report.Receipts = append(report.Receipts, Match{Place: result.Place, leaf: leaf, member: result.Member()})
		}
	}
	hint := "if it was erased before, nothing is left to find it by"
	if options.Uncited {
		maps.Copy(roots, uncited)
	} else if len(uncited) > 0 {
		hint = words.Count(len(uncited), "line") + " of values that match but that no receipt here cites; name their receipts' files or, if there are none, give --uncited"
		report.Remains = append(report.Remains, hint)
	}
	if len(report.Receipts)+len(roots) == 0 && !interrupted(options.Stores) {
		report.find(receipts.Findingf(receipts.Fails, client.CodeNoMatch, "no receipt has %s", strings.Join(options.Where.Strings(), " and ")).WithHint(hint))
	} else if slices.ContainsFunc(report.Receipts, func(m Match) bool { return m.member != report.Receipts[0].member }) {
		return nil, errors.New("receipts of several members match, and they may be different bookings; choose one with --member")
	}
	return roots, nil
}

func prepare(ctx context.Context, options Options) (checker receipts.Checker, sources []iter.Seq[receipts.Item], err error) {
	checker = receipts.Checker{AdmitOwnKey: true, AdmitLegacy: true}
	if options.Items != nil {
		sources = append(sources, options.Items)
	}
	if options.Log == nil {
		return checker, sources, nil
	}
	trust, err := options.Log.ClaimedTrust(ctx)
	if err != nil {
		return checker, nil, err
	}
	keys, err := options.Log.Keys(ctx)
	if err != nil {
		return checker, nil, err
	}
	for _, member := range keys.Readable {
		if options.Kept && (options.Member == "" || options.Member == member) {
			sources = append(sources, client.StoredItems(fmt.Sprint("kept for ", member), options.Log.Kept(ctx, member, options.Where, 0)))
		}
	}
	checker.Keys, err = trust.Keyring()
	return checker, sources, err
}

// searchStores returns the roots of the stored values whose arguments match.
func searchStores(options Options, report *Report) (map[receipts.Hash]bool, error) {
	roots := map[receipts.Hash]bool{}
	for _, path := range options.Stores {
		var store vault.Store // It refuses a file that is no store, or is of a later format.
		err := store.Add(path)
		if store.Close(); err != nil {
			return nil, err
		}
		damaged, err := vault.Search(path, func(content *receipts.Content) bool { return matches(options.Where, content) }, roots)
		if err != nil {
			return nil, err
		} else if damaged > 0 {
			report.Remains = append(report.Remains, fmt.Sprintf("perhaps some of %s in %s, whose values cannot be searched", words.Count(damaged, "damaged line"), path))
		}
	}
	return roots, nil
}

// matches takes the arguments one by one, since as a whole they may be too large or too odd to parse.
func matches(where api.Where, content *receipts.Content) bool {
	unmet := slices.Clone(where)
	for argument, err := range receipts.Members(content.Fields().Value(receipts.PartArgs)) {
		if err == nil {
			unmet = slices.DeleteFunc(unmet, func(c api.Condition) bool { return api.Where{c}.Matches(receipts.Object{argument}) })
		}
	}
	return len(unmet) == 0
}

// interrupted reports whether an earlier run left lines half erased.
func interrupted(stores []string) bool {
	return slices.ContainsFunc(stores, func(path string) bool {
		left, err := vault.Erase(path, nil, true)
		return left > 0 && err == nil
	})
}
