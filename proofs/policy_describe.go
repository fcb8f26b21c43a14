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
	toFork := p.fewest(p.spec.Quorum, func(k, n int) int { return 2*k - n })
	toStall := p.fewest(p.spec.Quorum, func(k, n int) int { return n - k + 1 })
	if toFork == 0 {
		return fmt.Sprintf("quorum %s: bears %d away, but two quorums need not overlap, so a fork needs no lying witness", shape(p.spec.Quorum), toStall-1)
	}
	return fmt.Sprintf("quorum %s: bears %d lying and %d away", shape(p.spec.Quorum), toFork-1, toStall-1)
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
