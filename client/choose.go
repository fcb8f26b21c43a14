package client

import (
	"bytes"
	"fmt"
	"iter"
	"slices"
	"strings"

	"rlog/api"
	"rlog/proofs"
	"rlog/receipts"
	"rlog/receipts/committed"
	"rlog/receipts/findings"
	"rlog/receipts/shapes"
)

// A choice is a good receipt that meets the conditions.
type choice struct {
	*receipts.Result
	opening committed.Opening
	// brought says that it was not asked for, and comes along as an approval or its action.
	brought bool
}

// choose returns the distinct good receipts of the calls that meet the conditions, and whether no bad one does.
// keep returns as much of a choice as the caller needs.
func choose(
	options ProveOptions, approvals *approvalSource, keep func(choice) choice, find func(...*findings.Finding),
) (chosen []choice, whole bool, _ error) {
	whole = true
	var matched bool
	var members []string
	seen := map[proofs.Hash]bool{}
	selects := options.selector()
	checker := receipts.Checker{Keys: options.Keys, AdmitOwnKey: true, AdmitLegacy: true}
	for next := range checker.Check(mayMatch(options.Items, options.Where, approvals)) {
		if next.Finding != nil && next.Parsed() && options.isUnderNewerKey(next.JSON) {
			next = checkUnderCarriedKey(next.Item) // An action or approval is tried only under given keys.
		}
		if finding := options.refusal(next); finding != nil {
			// Text that is no receipt is named, but cannot be told to belong to this booking.
			unrelated := !next.Parsed() && len(options.Where) > 0 && finding.Verdict != findings.CannotRun
			whole = whole && unrelated
			find(finding)
			continue
		}
		for _, r := range selects(next) {
			if seen[r.Receipt.Commitment] {
				continue
			}
			matched = true
			opened, wanted, err := options.open(r)
			if err != nil {
				return nil, false, err
			}
			if !wanted {
				continue
			}
			if len(chosen) == maxProofReceipts {
				return nil, false, fmt.Errorf("%w: a proof holds at most %d receipts", ErrTooManyReceipts,
					maxProofReceipts)
			}
			chosen = append(chosen, keep(opened))
			seen[r.Receipt.Commitment] = true
			if member := options.signers.nameOf(r); !slices.Contains(members, member) {
				members = append(members, member)
			}
		}
	}
	switch {
	case options.signers.failure() != nil:
		return nil, false, options.signers.failure()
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

func asChecked(c choice) choice { return c }

// textOnly lets go of the receipts that were checked together with one, which for a sample are all of them.
func textOnly(c choice) choice {
	c.Result = &receipts.Result{Item: receipts.Item{JSON: bytes.Clone(c.JSON)}}
	return c
}

// isUnderNewerKey reports whether a receipt carries a key that is not given, and that the log knows as a member's.
func (o ProveOptions) isUnderNewerKey(text []byte) bool {
	key, carried := receipts.CarriedKey(text)
	return carried && o.Keys.Find(key.Public) == nil && o.signers.ownerOf(key.Public) != ""
}

// refusal says why a receipt that may match cannot be used, or is nil.
func (o ProveOptions) refusal(r *receipts.Result) *findings.Finding {
	if r.Finding == nil && o.Complete != nil && o.Keys.Find(r.Receipt.Key.Public) == nil {
		return findings.Failf(findings.CodeUnknownKey,
			"is signed by the key %s, which is not known, so a statement can neither list it nor leave it out",
			r.Receipt.Key.Public).At(r.Place).WithHint("bring the trust up to date with each of the member's logs")
	}
	return r.Finding
}

// selector returns a function that takes each good receipt, and returns those that are now known to be
// wanted. Unlike mayMatch it knows their members, so that no member can add to another's call.
func (o ProveOptions) selector() func(*receipts.Result) []*receipts.Result {
	type call struct{ member, id string }
	matched := map[call]bool{}
	waiting := map[call][]*receipts.Result{}
	return func(r *receipts.Result) []*receipts.Result {
		member := o.signers.memberOf(r)
		if o.Member != "" && member != o.Member {
			return nil
		}
		of := call{member, proofs.CallID(r.Receipt.Signed)}
		if !matched[of] && !o.Where.Matches(r.Receipt.Signed) {
			waiting[of] = append(waiting[of], r)
			return nil
		}
		matched[of] = of.id != ""
		wanted := append(waiting[of], r)
		delete(waiting, of)
		return wanted
	}
}

// mayMatch drops declarations, and the receipts of calls that do not meet the conditions, before their
// signatures cost anything. It sets approvals and actions aside, since the items can be read only once.
func mayMatch(items iter.Seq[receipts.Item], where api.Where, approvals *approvalSource) iter.Seq[receipts.Item] {
	type sifted struct {
		receipts.Item
		part              callPart
		matches, setAside bool
	}
	sift := func(item receipts.Item) sifted {
		fields, err := receipts.UnverifiedFields(item.JSON)
		if item.Finding != nil || err != nil { // Nobody can tell what it was meant to say.
			return sifted{Item: item, matches: true}
		}
		if fields.Is("type", shapes.StatementType) || fields.Is("type", shapes.IdentityType) {
			return sifted{}
		}
		part := partOf(fields)
		matches := where.Matches(fields)
		if (part.id != "" && !part.last) || (matches && len(where) > 0) {
			item.JSON = bytes.Clone(item.JSON) // It would keep its neighbours in memory.
		}
		return sifted{item, part, matches, receipts.MayConcernApproval(fields)}
	}
	return func(yield func(receipts.Item) bool) {
		calls := newOpenCalls()
		for item := range receipts.MapItems(items, sift) {
			if item.setAside {
				approvals.setAside(item.Item)
			}
			for _, wanted := range calls.next(item.Item, item.part, item.matches) {
				if !yield(wanted) {
					return
				}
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
