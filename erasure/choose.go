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
