package reconcile

import (
	"fmt"
	"slices"

	"rlog/receipts/findings"
	"rlog/receipts/shapes"
)

// MemoryTools says what each tool does to the memory that a call of it names. A tool's name alone
// says nothing, so a call of any other tool leaves its memory unproven.
type MemoryTools struct {
	Write, Delete []string
	// Read lists the tools that change no memory.
	Read []string
}

// An effect is what a call does to a memory.
type effect int

const (
	unknownEffect effect = iota
	writes
	deletes
	reads
)

// agoraWrite is the action of the receipts that agora's memory wrapper makes.
const agoraWrite = "mnemo.remember"

func (t MemoryTools) check() error {
	lists := [][]string{t.Write, t.Delete, t.Read}
	for i, list := range lists {
		for _, tool := range slices.Concat(lists[:i]...) {
			if slices.Contains(list, tool) {
				return fmt.Errorf("the tool %q is given two effects; a tool writes, deletes or reads", tool)
			}
		}
	}
	return nil
}

func (t MemoryTools) effectOf(c *call) effect {
	switch tool := c.tool(); {
	case c.shape == shapes.Inspeximus:
		return writes
	case c.shape == shapes.Tombstone, slices.Contains(t.Delete, tool):
		return deletes
	case slices.Contains(t.Read, tool):
		return reads
	case slices.Contains(t.Write, tool), c.shape == shapes.Agora && tool == agoraWrite:
		return writes
	}
	return unknownEffect
}

// tool returns the name of what was called.
func (c *call) tool() string {
	if c.shape == shapes.Agora {
		action, _ := c.fields.Text("action")
		return action
	}
	return c.record().Tool()
}

// reportUnnamed names, once each, the tools whose effect is not known.
func (t MemoryTools) reportUnnamed(calls []record, report *Report) {
	tallies := map[string]*tally{}
	var order []string
	for _, r := range calls {
		c := r.values.(*call)
		if t.effectOf(c) != unknownEffect {
			continue
		}
		if tallies[c.tool()] == nil {
			tallies[c.tool()] = new(tally)
			order = append(order, c.tool())
		}
		tallies[c.tool()].add(r)
	}
	for _, tool := range order {
		first := tallies[tool].first
		report.add(findings.Newf(findings.Unproven, codeUnknownTool,
			"nothing says what %q does to a memory, in this call%s", tool, andMore(tallies[tool].count)).
			At(first.place).WithHint("name each tool with --write-tool, --delete-tool or --read-tool"),
		).Key = first.key
	}
}
