package proofs

import (
	"fmt"
	"slices"
	"strings"
)

// Describe says in plain words what the quorum is, and how many liars and outages it bears.
func (p *Policy) Describe() string {
	if !p.NeedsWitnesses() {
		return "no witnesses are required, so nothing stops a fork and no time is proved"
	}
	var shape func(name string) string
	shape = func(name string) string {
		group, isGroup := p.groups[name]
		if !isGroup {
			return name
		}
		if !slices.ContainsFunc(group.Members, func(m string) bool { return p.groups[m].Threshold > 0 }) {
			return fmt.Sprintf("%d of %d", group.Threshold, len(group.Members))
		}
		var parts []string
		for _, member := range group.Members {
			parts = append(parts, shape(member))
		}
		return fmt.Sprintf("%d of (%s)", group.Threshold, strings.Join(parts, ", "))
	}
	toFork := p.toFork()
	toStall := p.fewest(p.spec.Quorum, func(k, n int) int { return n - k + 1 })
	if toFork == 0 {
		return fmt.Sprintf(
			"quorum %s: bears %d away, but two quorums need not overlap, so a fork needs no lying witness",
			shape(p.spec.Quorum), toStall-1)
	}
	return fmt.Sprintf("quorum %s: bears %d lying and %d away", shape(p.spec.Quorum), toFork-1, toStall-1)
}

// toFork returns how few witnesses must lie for two histories each to get a quorum.
func (p *Policy) toFork() int {
	return p.fewest(p.spec.Quorum, func(k, n int) int { return 2*k - n })
}

// smallestQuorum returns how few cosignatures can meet the policy.
func (p *Policy) smallestQuorum() int {
	return p.fewest(p.spec.Quorum, func(k, _ int) int { return k })
}

// WeakerThan reports whether a log that moves from old to p makes a fork easier for its operator:
// p needs fewer cosignatures, or old withstood a lying witness and p does not, or old did so and
// witnesses that it did not count can meet p by themselves.
func (p *Policy) WeakerThan(old *Policy) bool {
	if !old.NeedsWitnesses() {
		return false
	}
	if !p.NeedsWitnesses() || p.smallestQuorum() < old.smallestQuorum() || p.toFork() < min(old.toFork(), 2) {
		return true
	}
	known := map[VKey]bool{}
	for _, witness := range old.Witnesses() {
		known[witness.VKey] = !witness.Optional
	}
	strangers := map[string]bool{}
	for _, witness := range p.Witnesses() {
		strangers[witness.Label] = !known[witness.VKey]
	}
	return old.toFork() > 1 && p.Quorum(func(label string) bool { return strangers[label] })
}

// fewest returns how few witnesses can sway the named group, if swaying any group of k in n
// takes need(k, n) of its members.
func (p *Policy) fewest(name string, need func(k, n int) int) int {
	group, isGroup := p.groups[name]
	if !isGroup {
		return 1
	}
	var costs []int
	for _, member := range group.Members {
		costs = append(costs, p.fewest(member, need))
	}
	slices.Sort(costs)
	total := 0
	for _, cost := range costs[:max(0, need(int(group.Threshold), len(costs)))] {
		total += cost
	}
	return total
}
