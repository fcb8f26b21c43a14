package client

import (
	"fmt"
	"iter"
	"slices"
	"strings"

	"rlog/api"
	"rlog/proofs"
	"rlog/receipts"
)

// A choice is a good receipt that meets the conditions.
type choice struct {
	*receipts.Result
	opening receipts.Opening
}

// choose returns the distinct good receipts that meet the conditions, and whether no bad one does.
func choose(options ProveOptions, find func(*receipts.Finding)) (chosen []choice, whole bool, _ error) {
	whole = true
	matched, seen, members := false, map[proofs.Hash]bool{}, []string{}
	for r := range (receipts.Checker{Keys: options.Keys, AdmitOwnKey: true, AdmitLegacy: true}).Check(mayMatch(options.Items, options.Where)) {
		if r.Finding != nil {
			// Text that is no receipt is named, but cannot be told to belong to this booking.
			whole = whole && !r.Parsed() && len(options.Where) > 0 && r.Finding.Verdict != receipts.CannotRun
			find(r.Finding)
			continue
		}
		if seen[r.Receipt.Commitment] || !options.Where.Matches(r.Receipt.Signed) || (options.Member != "" && r.Member() != options.Member) {
			continue
		}
		matched = true
		next, wanted, err := options.open(r)
		switch {
		case err != nil:
			return nil, false, err
		case !wanted:
		case len(chosen) == maxProofReceipts:
			return nil, false, fmt.Errorf("a proof holds at most %d receipts; choose fewer with --where FIELD=VALUE", maxProofReceipts)
		default:
			if chosen, seen[r.Receipt.Commitment] = append(chosen, next), true; !slices.Contains(members, r.Member()) {
				members = append(members, r.Member())
			}
		}
	}
	switch {
	case len(members) > 1 && len(options.Where) > 0:
		return nil, false, fmt.Errorf("receipts of several members match (%s), and they may be different bookings; choose one with --member", strings.Join(members, ", "))
	case !matched && whole:
		find(receipts.Findingf(receipts.Fails, CodeNoMatch, "no receipt has %s", strings.Join(options.Where.Strings(), " and ")).
			WithHint("only signed fields count; the log can search only receipts added with --keep, so name the files for others"))
	case matched && options.Open != nil:
		for _, finding := range options.Open.Unopened() {
			find(finding)
			whole = false
		}
	}
	return chosen, whole, nil
}

// mayMatch drops the receipts that do not meet the conditions, before their signatures cost anything.
func mayMatch(items iter.Seq[receipts.Item], where api.Where) iter.Seq[receipts.Item] {
	type sifted struct {
		receipts.Item
		stays bool
	}
	sift := func(item receipts.Item) sifted { return sifted{item, item.Finding != nil || where.MayMatch(item.JSON)} }
	return func(yield func(receipts.Item) bool) {
		for item := range receipts.MapItems(items, sift) {
			if item.stays && !yield(item.Item) {
				return
			}
		}
	}
}

func (o ProveOptions) open(r *receipts.Result) (_ choice, wanted bool, _ error) {
	if o.Open == nil {
		return choice{Result: r}, true, nil
	}
	opening, wanted, err := o.Open.Open(r)
	return choice{r, opening}, wanted, err
}
