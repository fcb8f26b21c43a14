package trustdir

import (
	"fmt"
	"maps"
	"slices"

	"rlog/proofs"
	"rlog/receipts"
)

// Merge returns what is pinned, brought up to what is claimed. No pinned member, key, end of a key
// or seal is ever dropped: a log must not be able to take one out of an audit. The caller has checked
// that each claimed head extends the pinned one.
func Merge(old, claimed *proofs.Trust) (*proofs.Trust, error) {
	merged := &proofs.Trust{
		Policy:        old.Policy,
		OtherPolicies: old.OtherPolicies,
		Past:          slices.Clone(old.Past),
		AdminKeys:     union(claimed.AdminKeys, old.AdminKeys),
		Heads:         union(old.Heads, claimed.Heads),
		Seals:         union(claimed.Seals, old.Seals),
		Members:       union(old.Members, nil),
		Delegations:   old.Delegations,
		EndsKnown:     mergeEndsKnown(old, claimed),
		Auditors:      old.Auditors,
	}
	for member, keys := range claimed.Members {
		if err := CheckSameIdentity(member, merged.Members[member], keys); err != nil {
			return nil, err
		}
		merged.Members[member] = mergeKeys(merged.Members[member], keys)
	}
	for auditor, keys := range claimed.Auditors {
		for _, key := range keys {
			if err := merged.PinAuditor(auditor, key); err != nil {
				return nil, err
			}
		}
	}
	for _, delegation := range claimed.Delegations {
		if err := merged.Delegate(delegation); err != nil {
			return nil, err
		}
	}
	for _, log := range claimed.Logs() {
		if err := mergeLog(merged, old, claimed, log); err != nil {
			return nil, err
		}
	}
	_, err := merged.Keyring()
	return merged, err
}

// union returns a new map, in which those of over win.
func union[V any](under, over map[string]V) map[string]V {
	both := map[string]V{}
	maps.Copy(both, under)
	maps.Copy(both, over)
	return both
}

// FindLog returns the pinned log of an origin.
func FindLog(trust *proofs.Trust, origin string) (proofs.Log, bool) {
	for _, log := range trust.Logs() {
		if log.VKey.Name() == origin {
			return log, true
		}
	}
	return proofs.Log{}, false
}

func mergeLog(merged, old, claimed *proofs.Trust, log proofs.Log) error {
	origin := log.VKey.Name()
	pinned, known := FindLog(old, origin)
	if known && pinned.VKey != log.VKey {
		return fmt.Errorf("it pins another key for %q, and a log never changes its key; "+
			"this is another log under the same name", origin)
	}
	if key, found := old.AdminKeys[origin]; found && key != claimed.AdminKeys[origin] {
		return fmt.Errorf("it pins another administrative key for %q, and a log never changes that key", origin)
	}
	if log.URL == nil {
		log.URL = pinned.URL
	}
	terms := slices.DeleteFunc(slices.Clone(claimed.Past), func(p proofs.PastPolicy) bool { return p.Origin != origin })
	boundPinned(merged, terms)
	if known {
		terms = unseen(old, claimed, origin, terms)
	}
	for _, term := range terms {
		if !slices.ContainsFunc(merged.Past, named(term.Name())) {
			merged.Past = append(merged.Past, term)
		}
	}
	policy := claimed.PolicyOf(origin)
	if claimed.Heads[origin] == "" && !policy.SameRules(old.PolicyOf(origin)) {
		delete(merged.Heads, origin) // It would tell the next update that these terms are unseen.
	}
	return setPolicy(merged, log, policy)
}

func named(name string) func(proofs.PastPolicy) bool {
	return func(p proofs.PastPolicy) bool { return p.Name() == name }
}

// boundPinned gives their bounds to pinned past policies that have none yet. Bounds never change after that.
func boundPinned(merged *proofs.Trust, terms []proofs.PastPolicy) {
	for i := range merged.Past {
		j := slices.IndexFunc(terms, named(merged.Past[i].Name()))
		if j >= 0 && merged.Past[i].NotAfter.IsZero() {
			merged.Past[i] = terms[j]
		}
	}
}

// unseen returns the terms that have ended since the log was last pinned. The verifier has been
// shown the others before, so one that it does not hold was dropped, and stays so.
func unseen(old, claimed *proofs.Trust, origin string, terms []proofs.PastPolicy) []proofs.PastPolicy {
	policy := old.PolicyOf(origin)
	seen, err := policy.OpenHead([]byte(old.Heads[origin]))
	if err != nil {
		return unseenByRules(policy, claimed.PolicyOf(origin), terms)
	}
	terms = slices.DeleteFunc(terms, func(p proofs.PastPolicy) bool { return p.Last.Size < seen.Size })
	for i := range terms {
		// The verifier saw its own policy in force at that head, whatever the log says now.
		if term := &terms[i]; !term.Policy.SameRules(policy) {
			term.First = max(term.First, seen.Size)
			if seen.FreshAsOf.After(term.NotBefore) && !seen.FreshAsOf.After(term.NotAfter) {
				term.NotBefore = seen.FreshAsOf
			}
		}
	}
	return terms
}

// unseenByRules is unseen for a pin with no head: it goes by where the pinned policy stands among the terms.
func unseenByRules(pinned, current *proofs.Policy, terms []proofs.PastPolicy) []proofs.PastPolicy {
	if pinned.SameRules(current) {
		return nil
	}
	for i, term := range slices.Backward(terms) {
		if term.Policy.SameRules(pinned) {
			return terms[i:]
		}
	}
	if !pinned.NeedsWitnesses() { // Every term came after that.
		return terms
	}
	return nil
}

// setPolicy puts a log under a policy's witnesses and quorum, and leaves the other logs under theirs.
func setPolicy(trust *proofs.Trust, log proofs.Log, rules *proofs.Policy) error {
	var policies []*proofs.Policy
	placed := false
	for _, policy := range slices.Concat([]*proofs.Policy{trust.Policy}, trust.OtherPolicies) {
		logs := policy.Logs()
		i := slices.IndexFunc(logs, func(l proofs.Log) bool { return l.VKey == log.VKey })
		joins := !placed && policy.SameRules(rules)
		switch {
		case joins && i >= 0:
			logs[i] = log
		case joins:
			logs = append(logs, log)
		case i >= 0:
			logs = slices.Delete(logs, i, i+1)
		}
		placed = placed || joins
		if len(logs) == 0 {
			continue
		}
		policy, err := policy.WithLogs(logs...)
		if err != nil {
			return err
		}
		policies = append(policies, policy)
	}
	if !placed {
		policy, err := rules.WithLogs(log)
		if err != nil {
			return err
		}
		policies = append(policies, policy)
	}
	trust.Policy = policies[0]
	trust.OtherPolicies = policies[1:]
	return nil
}

// Changes lists how two trusts differ, for a person to confirm.
func Changes(old, merged *proofs.Trust) []string {
	before := old.Describe()
	after := merged.Describe()
	return slices.Concat(missing("- ", before, after), missing("+ ", after, before))
}

func missing(mark string, lines, from []string) (marked []string) {
	present := map[string]bool{}
	for _, line := range from {
		present[line] = true
	}
	for _, line := range lines {
		if !present[line] {
			marked = append(marked, mark+line)
		}
	}
	return marked
}

func mergeKeys(old, claimed []receipts.Key) []receipts.Key {
	merged := slices.Clone(old)
	at := map[receipts.PublicKey]int{}
	for i, key := range old {
		at[key.Public] = i
	}
	for _, key := range claimed {
		i, pinned := at[key.Public]
		if !pinned {
			merged = append(merged, key)
			continue
		}
		merged[i] = proofs.MergeKey(merged[i], key)
	}
	return merged
}

// CheckSameIdentity refuses an identity key beside the one that is pinned. Whoever could put one in
// another's place could grant any key.
func CheckSameIdentity(member string, pinned, claimed []receipts.Key) error {
	next := proofs.IdentityKey(claimed)
	if next == nil || !proofs.HasIdentity(pinned) {
		return nil
	}
	if slices.ContainsFunc(pinned, func(key receipts.Key) bool { return key.Public == next.Public }) {
		return nil
	}
	return fmt.Errorf("the identity key of %q is given as %s, which is not the pinned one; an identity key is "+
		"replaced only by pinning anew, so confirm the new one with that member and write a new trust", member, next.Public)
}

// mergeEndsKnown takes each later date, but for one that rests on a log's word alone.
func mergeEndsKnown(old, claimed *proofs.Trust) map[string]map[string]proofs.EndsKnown {
	merged := union(old.EndsKnown, nil)
	for member, logs := range claimed.EndsKnown {
		merged[member] = union(logs, old.EndsKnown[member])
		for origin, known := range logs {
			before := merged[member][origin]
			if !proofs.HasIdentity(old.Members[member]) && proofs.HasIdentity(claimed.Members[member]) {
				before.Scanned = 0 // No scan has looked for that key's entries.
			}
			if before.AsOf.IsZero() || (known.Basis != proofs.BasisLog && !known.AsOf.Before(before.AsOf)) {
				before = known
			}
			merged[member][origin] = before
		}
	}
	return merged
}
