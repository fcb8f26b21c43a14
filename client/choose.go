package client

import (
	"fmt"
	"iter"
	"slices"
	"strings"

	"rlog/api"
	"rlog/proofs"
	"rlog/receipts"
	"rlog/receipts/committed"
	"rlog/receipts/findings"
)

// A choice is a good receipt that meets the conditions.
type choice struct {
	*receipts.Result
	opening committed.Opening
	// brought says that it was not asked for, and comes along as an approval or its action.
	brought bool
}

// choose returns the distinct good receipts that meet the conditions, and whether no bad one does.
func choose(options ProveOptions, approvals *approvalSource, find func(...*findings.Finding)) (
	chosen []choice, whole bool, _ error,
) {
	whole = true
	var matched bool
	var members []string
	seen := map[proofs.Hash]bool{}
	checker := receipts.Checker{Keys: options.Keys, AdmitOwnKey: true, AdmitLegacy: true}
	for r := range checker.Check(mayMatch(options.Items, options.Where, approvals)) {
		if r.Finding != nil {
			// Text that is no receipt is named, but cannot be told to belong to this booking.
			unrelated := !r.Parsed() && len(options.Where) > 0 && r.Finding.Verdict != findings.CannotRun
			whole = whole && unrelated
			find(r.Finding)
			continue
		}
		if seen[r.Receipt.Commitment] || !options.selects(r) {
			continue
		}
		matched = true
		next, wanted, err := options.open(r)
		if err != nil {
			return nil, false, err
		}
		if !wanted {
			continue
		}
		if len(chosen) == maxProofReceipts {
			return nil, false, fmt.Errorf("%w: a proof holds at most %d receipts", ErrTooManyReceipts, maxProofReceipts)
		}
		chosen = append(chosen, next)
		seen[r.Receipt.Commitment] = true
		if !slices.Contains(members, r.Member()) {
			members = append(members, r.Member())
		}
	}
	switch {
	case len(members) > 1 && len(options.Where) > 0:
		return nil, false, fmt.Errorf("%w: receipts of several members match (%s), and they may be different bookings",
			ErrSeveralMembers, strings.Join(members, ", "))
	case !matched && whole:
		conditions := strings.Join(options.Where.Strings(), " and ")
		find(findings.Newf(findings.Fails, CodeNoMatch, "no receipt has %s", conditions).
			WithHint("only signed fields count; the log can search only receipts added with --keep, " +
				"so name the files for others"))
	case matched && options.Open != nil:
		for _, finding := range options.Open.Unopened() {
			find(finding)
			whole = false
		}
	}
	return chosen, whole, nil
}

func (o ProveOptions) selects(r *receipts.Result) bool {
	return o.Where.Matches(r.Receipt.Signed) && (o.Member == "" || r.Member() == o.Member)
}

// mayMatch drops the receipts that do not meet the conditions, before their signatures cost anything.
// It sets approvals and actions aside, since the items can be read only once.
func mayMatch(items iter.Seq[receipts.Item], where api.Where, approvals *approvalSource) iter.Seq[receipts.Item] {
	type sifted struct {
		receipts.Item
		stays, setAside bool
	}
	sift := func(item receipts.Item) sifted {
		fields, err := receipts.UnverifiedFields(item.JSON)
		if item.Finding != nil || err != nil { // Nobody can tell what it was meant to say.
			return sifted{Item: item, stays: true}
		}
		return sifted{item, where.Matches(fields), receipts.MayConcernApproval(fields)}
	}
	return func(yield func(receipts.Item) bool) {
		for item := range receipts.MapItems(items, sift) {
			if item.setAside {
				approvals.setAside(item.Item)
			}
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
	return choice{Result: r, opening: opening}, wanted, err
}
