package chain

import (
	"iter"

	"rlog/receipts/findings"
	"rlog/receipts/internal/format"
)

// A tip is a receipt that nothing follows yet.
type tip struct {
	place findings.Place
	terms *format.Terms
	tipFacts
}

type tipFacts struct {
	sequence  uint64
	authentic bool
	// respelled says that the receipt was seen before, with other unsigned parts and so another hash.
	respelled bool
	identity  identity
}

// tips is a map of tips. Short chains leave as many as there are receipts, so the bulk of it is
// packed, and holds no pointers for the collector to follow.
type tips struct {
	packed map[linkKey]packedTip
	terms  map[linkKey]*format.Terms // for the formats that have any
	places findings.Places
}

type packedTip struct {
	tipFacts
	place findings.PackedPlace
}

func newTips() tips { return tips{packed: map[linkKey]packedTip{}, terms: map[linkKey]*format.Terms{}} }

func (t *tips) has(key linkKey) bool {
	_, open := t.packed[key]
	return open
}

func (t *tips) get(key linkKey) (_ tip, open bool) {
	found, open := t.packed[key]
	return tip{t.places.Unpack(found.place), t.terms[key], found.tipFacts}, open
}

func (t *tips) set(key linkKey, end tip) {
	t.packed[key] = (packedTip{end.tipFacts, t.places.Pack(end.place)})
	if end.terms != nil {
		t.terms[key] = end.terms
	} else {
		delete(t.terms, key)
	}
}

func (t *tips) remove(key linkKey) {
	delete(t.packed, key)
	delete(t.terms, key)
}

func (t *tips) all() iter.Seq2[linkKey, tipFacts] {
	return func(yield func(linkKey, tipFacts) bool) {
		for key, end := range t.packed {
			if !yield(key, end.tipFacts) {
				return
			}
		}
	}
}
