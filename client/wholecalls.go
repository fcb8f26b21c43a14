package client

import (
	"context"
	"iter"

	"rlog/api"
	"rlog/proofs"
	"rlog/receipts"
	"rlog/receipts/rawjson"
	"rlog/receipts/toolcall"
)

// A condition selects whole calls. A field that comes from a call's result is not in its intent, which
// was signed before the result was known.

// A callPart says which receipt of a recorded call one is. It is zero for any other receipt.
type callPart struct {
	id string
	// first and last say that the call has no receipt before this one, and none after it.
	first, last bool
}

func partOf(fields rawjson.Object) callPart {
	id := proofs.CallID(fields)
	if id == "" {
		return callPart{}
	}
	alone := fields.Is("phase", "refusal") || fields.Is("recorded_by", "span")
	outcome, _ := fields.Text("outcome")
	return callPart{id, alone || fields.Is("phase", "intent"), alone || toolcall.Outcome(outcome).Settles()}
}

// callSpan says how much of a call has been seen.
type callSpan struct{ first, last bool }

func (s callSpan) with(part callPart) callSpan {
	return callSpan{s.first || part.first, s.last || part.last}
}

func (s callSpan) whole() bool { return s.first && s.last }

// openCalls holds back the receipts of each call until one of them matches, or the call is over.
type openCalls struct {
	matched map[string]bool
	waiting map[string]waitingCall
}

type waitingCall struct {
	callSpan
	items []receipts.Item
}

func newOpenCalls() openCalls { return openCalls{map[string]bool{}, map[string]waitingCall{}} }

// next takes a receipt, and returns those that are now known to be of a call that matches.
func (o openCalls) next(item receipts.Item, part callPart, matches bool) []receipts.Item {
	call := o.waiting[part.id]
	if matches || o.matched[part.id] {
		o.matched[part.id] = part.id != ""
		delete(o.waiting, part.id)
		return append(call.items, item)
	}
	call.callSpan = call.with(part)
	if part.id == "" || call.whole() {
		delete(o.waiting, part.id)
		return nil
	}
	call.items = append(call.items, item)
	o.waiting[part.id] = call
	return nil
}

// keptCalls yields a member's kept receipts that meet the conditions, after the others of the same calls.
func (l *Log) keptCalls(ctx context.Context, member string, where api.Where) iter.Seq2[api.Receipt, error] {
	return func(yield func(api.Receipt, error) bool) {
		var matches []api.Receipt
		spans := map[string]callSpan{}
		for kept, err := range l.Kept(ctx, member, where, 0) {
			if err != nil {
				yield(kept, err)
				return
			}
			matches = append(matches, kept)
			part := keptPart(kept)
			spans[part.id] = spans[part.id].with(part)
			if len(matches) > maxProofReceipts { // That is refused, so no more need be read.
				break
			}
		}
		for _, kept := range matches {
			call := []api.Receipt{kept}
			var err error
			// A result repeats its intent's fields, so the rest of a call whose intent matches has been found.
			if id := keptPart(kept).id; id != "" && !spans[id].first {
				spans[id] = callSpan{first: true}
				call, err = l.keptCall(ctx, member, id, kept.Index)
			}
			if err != nil {
				yield(kept, err)
				return
			}
			for _, part := range append(call, kept) {
				if !yield(part, nil) {
					return
				}
			}
		}
	}
}

func keptPart(kept api.Receipt) callPart {
	fields, _ := receipts.UnverifiedFields(kept.Receipt) // What is no receipt is of no call.
	return partOf(fields)
}

// keptCall returns the kept receipts of a call that has one at index near. The log has no index of calls,
// but their receipts lie close together, so it looks further back only while it finds no intent.
func (l *Log) keptCall(ctx context.Context, member, id string, near uint64) ([]api.Receipt, error) {
	where := api.Where{{Field: "call_id", Value: id}}
	for back := uint64(1024); ; back *= 32 {
		var call []api.Receipt
		var span callSpan
		for kept, err := range l.Kept(ctx, member, where, near-min(near, back)) {
			if err != nil {
				return nil, err
			}
			call = append(call, kept)
			span = span.with(keptPart(kept))
			if span.last {
				break
			}
		}
		if span.first || back >= near || back > proofs.MaxTreeSize/32 {
			return call, nil
		}
	}
}
