package reconcile

import (
	"slices"
	"strings"

	"rlog/receipts"
)

// A trimmer copies out of a receipt the members that a join can ask for. The rest, its links and
// hashes, are most of its size, and the text that was read can then be let go.
type trimmer struct {
	unasked map[string]bool
	// dropped holds the names that were left out of some receipt.
	dropped map[string]bool
}

func newTrimmer(options Options) trimmer {
	t := trimmer{map[string]bool{}, map[string]bool{}}
	asked := []string{"tool_name"}
	for _, pair := range append([]Pair{options.On}, options.Compare...) {
		asked = append(asked, pair[:]...)
	}
	for _, name := range envelope {
		t.unasked[name] = !slices.ContainsFunc(asked, func(field string) bool { return field == name || strings.HasPrefix(field, name+".") })
	}
	return t
}

// keep spoils members, and returns a copy that shares nothing with them.
func (t trimmer) keep(members receipts.Object) receipts.Object {
	return slices.DeleteFunc(members, func(m receipts.Member) bool {
		if !t.unasked[string(m.Name)] {
			return false
		} else if !t.dropped[string(m.Name)] {
			t.dropped[string(m.Name)] = true
		}
		return true
	}).Clone()
}
