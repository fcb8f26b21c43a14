package format

import (
	"bytes"
	"slices"

	"rlog/receipts/findings"
	"rlog/receipts/rawjson"
)

// A Wrapper is an unsigned object that a format keeps its receipts in.
type Wrapper struct {
	// list names the array that holds the receipts, if there can be several.
	list       string
	recognises func(rawjson.Object) bool
	// open yields each receipt with its offset in the list.
	open func(o rawjson.Object, yield func(offset int, item Item) bool)
}

var wrappers = []*Wrapper{&pipelockRecorderLine, &actaBundle, &nobulexTrail, &selloEntries}

// HoldsList reports whether the wrapper can hold several receipts.
func (w *Wrapper) HoldsList() bool { return w.list != "" }

// An Item is a wrapper's text, or that of a receipt in it, or the reason why none could be taken out.
type Item struct {
	findings.Place
	JSON     []byte
	Finding  *findings.Finding
	Wrapping *Wrapping
}

// A Wrapping is what a wrapper adds to the judgement of a receipt's chain.
type Wrapping struct {
	Unproven string
	Fault    *findings.Finding
}

// WrapperOf returns nil for a receipt, whatever other fields it has: what was checked as one
// receipt must be read again as one.
func WrapperOf(o rawjson.Object) *Wrapper {
	for _, w := range wrappers {
		if (w.list == "" || o.Get(w.list).Kind() == '[') && w.recognises(o) && formatOf(o) == nil {
			return w
		}
	}
	return nil
}

// MayListReceipts reports whether a long object that starts like this is worth reading on.
func MayListReceipts(start []byte) bool {
	o, _ := rawjson.Walk(nil, start)
	return slices.ContainsFunc(wrappers, func(w *Wrapper) bool { return w.list != "" && o.Get(w.list).Kind() == '[' })
}

// Unwrap yields the receipts in o, which is the given item. It reports whether to go on.
func (w *Wrapper) Unwrap(whole Item, o rawjson.Object, yield func(Item) bool) bool {
	if finding := o.CheckDistinct(); finding != nil {
		return yield(Item{Place: whole.Place, Finding: finding.At(whole.Place)})
	}
	list := o.Get(w.list)
	place := whole.Place
	counted := 0
	more := true
	if w.list != "" {
		place.Item = 0
		place.Line += linesBefore(list, whole.JSON)
	}
	w.open(o, func(offset int, item Item) bool {
		if w.list != "" {
			place.Line += bytes.Count(list[counted:offset], []byte("\n"))
			place.Item++
			counted = offset
		}
		item.Place = place
		if item.Finding != nil {
			item.JSON = nil
			item.Finding.Place = place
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
