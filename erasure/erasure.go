// Package erasure removes what is stored of a booking: its values and salts, and on request the
// copies of its receipts that a log keeps. Leaves stay, so proofs and audits go on working.
package erasure

import (
	"context"
	"errors"
	"iter"
	"slices"

	"rlog/api"
	"rlog/client"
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
