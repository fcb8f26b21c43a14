package reconcile

import (
	"slices"
	"strings"

	"rlog/receipts/rawjson"
)

// A trimmer copies out of a receipt the fields that a join can ask for. The rest, its links and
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
		within := func(field string) bool { return field == name || strings.HasPrefix(field, name+".") }
		t.unasked[name] = !slices.ContainsFunc(asked, within)
	}
	return t
}

// keep overwrites fields, and returns a copy that shares nothing with them.
func (t trimmer) keep(fields rawjson.Object) rawjson.Object {
	return slices.DeleteFunc(fields, func(m rawjson.Field) bool {
		if !t.unasked[string(m.Name)] {
			return false
		}
		if !t.dropped[string(m.Name)] {
			t.dropped[string(m.Name)] = true
		}
		return true
	}).Clone()
}
