package receipts

import (
	"bytes"
	"slices"
)

// maxWrapperSize bounds an object that holds a list of receipts, which is read whole.
const maxWrapperSize = 256 << 20

// A wrapper is an unsigned object that a format keeps its receipts in.
type wrapper struct {
	// list names the array that holds the receipts, if there can be several.
	list       string
	recognises func(Object) bool
	// open yields each receipt with its offset in the list.
	open func(o Object, yield func(offset int, item Item) bool)
}

var wrappers = []*wrapper{&pipelockRecorderLine, &actaBundle, &nobulexTrail}

// A wrapping is what a wrapper adds to the judgement of a receipt's chain.
type wrapping struct {
	unproven string
	fault    *Finding
}

// Beside returns the item, noting what came with it and is not checked. Chains passes that on.
func (i Item) Beside(unproven string) Item {
	i.wrapping = &wrapping{unproven: unproven}
	return i
}

// wrapperOf returns nil for a receipt, whatever other members it has: what was checked as one
// receipt must be read again as one.
func wrapperOf(o Object) *wrapper {
	for _, w := range wrappers {
		if (w.list == "" || o.Get(w.list).Kind() == '[') && w.recognises(o) && formatOf(o) == nil {
			return w
		}
	}
	return nil
}

// mayListReceipts reports whether a long object that starts like this is worth reading on.
func mayListReceipts(start []byte) bool {
	o := appendMembers(nil, start)
	return slices.ContainsFunc(wrappers, func(w *wrapper) bool { return w.list != "" && o.Get(w.list).Kind() == '[' })
}

// unwrap yields the receipts in o, which is the given item. It reports whether to go on.
func (w *wrapper) unwrap(whole Item, o Object, yield func(Item) bool) bool {
	if finding := o.needDistinctNames(); finding != nil {
		return yield(Item{Place: whole.Place, Finding: finding.At(whole.Place)})
	}
	list, place, counted, more := o.Get(w.list), whole.Place, 0, true
	if w.list != "" {
		place.Item = 0
		place.Line += linesBefore(list, whole.JSON)
	}
	w.open(o, func(offset int, item Item) bool {
		if w.list != "" {
			place.Line += bytes.Count(list[counted:offset], []byte("\n"))
			place.Item, counted = place.Item+1, offset
		}
		if item.Place = place; item.Finding != nil {
			item.JSON, item.Finding.Place = nil, place
		}
		more = yield(item)
		return more
	})
	return more
}

// linesBefore counts the line ends before part, which is a slice of text.
func linesBefore(part, text []byte) (lines int) {
	for i := 0; &text[i] != &part[0]; i++ {
		if text[i] == '\n' {
			lines++
		}
	}
	return lines
}

// needDistinctNames is for wrappers, which are not parsed as strictly as receipts.
func (o Object) needDistinctNames() *Finding {
	o.sortBy(bytes.Compare)
	for i := 1; i < len(o); i++ {
		if bytes.Equal(o[i-1].Name, o[i].Name) {
			return repeatedMember(" " + clip(o[i].Name))
		}
	}
	return nil
}
