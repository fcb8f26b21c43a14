package proofpage

import (
	"slices"

	"rlog/proofs"
	"rlog/receipts/committed"
	"rlog/receipts/toolcall"
)

// An entry is one receipt with all that was opened of it, or what a blind proof leaves sealed.
type entry struct {
	proofs.Proven
	openings []*committed.Opened
}

// entriesOf gives each receipt one entry, however often it was given: two would read as two actions.
func entriesOf(report *proofs.Report) (entries []*entry) {
	type identity struct {
		leaf  proofs.Hash
		blind bool
	}
	known := map[identity]*entry{}
	for _, proven := range slices.Concat(report.Proven, report.Bare) {
		id := identity{proven.LeafHash, proven.Receipt == nil}
		e := known[id]
		if e == nil {
			e = &entry{Proven: proven}
			known[id] = e
			entries = append(entries, e)
		} else if proven.InLog() && (!e.InLog() || proven.Head.ExistedBy.Before(e.Head.ExistedBy)) {
			e.Proven = proven
		}
		if proven.Receipt != nil && proven.Receipt.Opened != nil {
			e.openings = append(e.openings, proven.Receipt.Opened)
		}
	}
	return entries
}

func (e *entry) told() toolcall.Receipt {
	r := e.Receipt
	return toolcall.Receipt{Shape: r.Shape, Time: r.Time, Signed: r.Signed, Member: r.Member, Ref: r.ApprovalRef}
}

// size estimates how much of the page the entry takes.
func (e *entry) size() (size int) {
	if e.Receipt == nil {
		return 0
	}
	for _, member := range e.Receipt.Signed {
		size += len(member.Name) + len(member.Value)
	}
	for _, opened := range e.openings {
		for _, f := range opened.Fields {
			size += len(f.Name) + len(f.Value)
		}
		for _, p := range opened.Preimages {
			size += len(p.Value) + len(p.Bytes)
		}
	}
	return size
}

// A card shows one call with the entry of each of its steps, or one sealed entry and no call.
type card struct {
	*toolcall.Call
	entries []*entry
}

// cardsOf returns the calls in the order in which they were made, and then the sealed entries.
func cardsOf(entries []*entry) []*card {
	var open []*entry
	var told []toolcall.Receipt
	var cards, sealed []*card
	for _, e := range entries {
		switch {
		case e.Receipt == nil:
			sealed = append(sealed, &card{entries: []*entry{e}})
		case !e.Receipt.Shape.IsDeclaration():
			open = append(open, e)
			told = append(told, e.told())
		}
	}
	for _, call := range toolcall.Group(told) {
		c := &card{Call: call}
		for _, step := range call.Steps {
			c.entries = append(c.entries, open[step.Index])
		}
		cards = append(cards, c)
	}
	return append(cards, sealed...)
}

// A page that nobody can scroll through helps nobody. rlog calls lists every call.
const (
	maxCards     = 50
	maxCardBytes = 2 << 20
)

// listed returns as many of the cards as a page can bear.
func listed(cards []*card) []*card {
	spent := 0
	for i, c := range cards {
		if i == maxCards || spent > maxCardBytes {
			return cards[:i]
		}
		for _, e := range c.entries {
			spent += e.size()
		}
	}
	return cards
}
