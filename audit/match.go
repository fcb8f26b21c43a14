package audit

import (
	"encoding/binary"
	"slices"

	"rlog/audit/internal/facts"
	"rlog/proofs"
	"rlog/receipts"
	"rlog/receipts/committed"
	"rlog/receipts/shapes"
)

// match turns a good receipt into facts, and gives them to its entries.
func (a *auditRun) match(result *receipts.Result) {
	receipt := result.Receipt
	leaf := proofs.NewLeaf(receipt).Hash()
	logged := a.nextEntry(receipt.KeyHash, leaf)
	shown := a.factsOf(result)
	a.checkOpening(result, leaf)
	if logged.Shown() {
		a.matchAgain(result, logged, shown)
		return
	}
	if repeated := a.chains.Add(result); repeated && !logged.isLogged() {
		return
	}
	a.noteTerms(receipt)
	a.approvers.Add(receipt)
	shown.Traits |= a.calls.add(result, leaf)
	a.decide(result, leaf, logged, &shown)
	a.takeStatement(result, leaf)
	prints := a.fieldPrints(receipt, shown)
	if logged.isLogged() {
		a.attach(logged, shown, prints)
		return
	}
	unlogged := unloggedReceipt{leaf, result.Member(), a.state.Items, shown, slices.Clone(prints)}
	a.state.Unlogged = append(a.state.Unlogged, unlogged)
}

// matchAgain takes a receipt that has been shown before.
func (a *auditRun) matchAgain(result *receipts.Result, logged loggedAt, again facts.Receipt) {
	shown := logged.Receipt
	// A file that has grown is shown whole again, and the chains have all that it had before.
	if shown.Audit == again.Audit || shown.Spelling != again.Spelling {
		a.chains.Add(result)
	}
	a.decide(result, logged.Hash, logged, &shown)
	if shown != logged.Receipt {
		a.show(logged, shown)
	}
}

func (a *auditRun) factsOf(result *receipts.Result) facts.Receipt {
	receipt := result.Receipt
	link := result.Link()
	shown := facts.Receipt{
		Place:    a.places.Pack(result.Place),
		Audit:    a.state.Audit,
		Spelling: binary.LittleEndian.Uint16(link.Hash[:]),
	}
	if receipt.Shape != shapes.Sello { // Its time is encrypted.
		shown.Claimed = receipt.Time.Unix()
		shown.Traits |= facts.Dated
	}
	if _, salted := committed.Root(receipt.Signed); salted {
		shown.Traits |= facts.Salted
	}
	if id := proofs.CallID(receipt.Signed); id != "" {
		shown.Call = a.printOf(receipt.Key.Member, nil, []byte(id))
	}
	return shown
}

// noteTerms remembers on what terms a receipt was taken.
func (a *auditRun) noteTerms(receipt *receipts.Receipt) {
	if _, noted := a.state.Keys[receipt.KeyHash]; !noted {
		a.state.Keys[receipt.KeyHash] = termsOf(receipt.Key)
	}
	if receipt.Legacy && !slices.Contains(a.state.Legacy, receipt.Shape) {
		a.state.Legacy = append(a.state.Legacy, receipt.Shape)
	}
}

// printOf returns the fingerprint of a member's field with a value. A call's id has no field.
func (a *auditRun) printOf(member string, field, value []byte) uint64 {
	text := binary.AppendUvarint(a.scratch[:0], uint64(len(member)))
	text = append(text, member...)
	text = binary.AppendUvarint(text, uint64(len(field)))
	text = append(text, field...)
	a.scratch = append(text, value...)
	return a.facts.Print(a.scratch)
}

// fieldPrints returns the fingerprints by which a statement can select a receipt. They last until the next call.
func (a *auditRun) fieldPrints(receipt *receipts.Receipt, shown facts.Receipt) []uint64 {
	a.prints = a.prints[:0]
	if receipt.Shape.IsDeclaration() {
		return nil
	}
	for name, value := range proofs.ClearFields(receipt.Signed) {
		a.prints = append(a.prints, a.printOf(receipt.Key.Member, name, value))
	}
	if shown.Call != 0 {
		a.prints = append(a.prints, shown.Call)
	}
	return a.prints
}

func (a *auditRun) attach(logged loggedAt, shown facts.Receipt, prints []uint64) {
	if shown.Has(facts.Dated) && (logged.Twin || logged.log.mayBeFutureDated(logged.Index, shown.Claimed)) {
		shown.Traits |= facts.Early
	}
	a.show(logged, shown)
	for _, key := range prints {
		a.facts.Indexes.Fields.Add(key, uint32(logged.ref))
	}
}

// matchUnlogged gives the new entries the receipts that earlier audits found in no log.
func (a *auditRun) matchUnlogged() {
	a.state.Unlogged = slices.DeleteFunc(a.state.Unlogged, func(r unloggedReceipt) bool {
		logged := a.entryOf(r.Leaf)
		if logged.isLogged() {
			a.attach(logged, r.Receipt, r.Prints)
		}
		return logged.isLogged()
	})
}
