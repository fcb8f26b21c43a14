package chainfile

import (
	"errors"
	"fmt"
	"io"
	"iter"
	"slices"

	"rlog/receipts"
	"rlog/receipts/committed"
	"rlog/receipts/rawjson"
	"rlog/recorder/vault"
)

// A resumption passes over the calls at the start of an input that an unfinished run has signed.
// Two calls may be alike, so a call is passed over only in the company of that run's others.
type resumption struct {
	job        *Job
	unfinished *unfinished
	values     *vault.Store // opened when first needed

	// run is the one that the input continues, or else a new one.
	run *run
	// expected is the receipt that the next call should have, and next gives the one after.
	expected []byte
	next     func() ([]byte, bool)
	stop     func()
	// matched counts the calls that had their receipts. held has them while that could be chance.
	matched int
	held    []receipts.Item
	decided bool
	err     error
}

const (
	// maxChance is the most calls that two inputs are taken to share at their start by chance.
	maxChance = 16
	// overlapBytes is how far back in the chain a stream may start again.
	overlapBytes = 1 << 20
)

// ErrOtherInput says that there is no telling which of an input's calls have been signed.
var ErrOtherInput = errors.New("up to here this is the input of a run that was stopped, which signed another call next")

// filter yields the calls that are still to be signed. It stops early if it sets err.
func (r *resumption) filter(calls iter.Seq[receipts.Item]) iter.Seq[receipts.Item] {
	if r.decided {
		return calls
	}
	return func(yield func(receipts.Item) bool) {
		for call := range calls {
			if !r.decided && call.Finding == nil && r.passesOver(call) {
				continue
			}
			if r.err != nil {
				return
			}
			for _, held := range r.release() {
				if !yield(held) {
					return
				}
			}
			if !yield(call) {
				return
			}
		}
	}
}

func (r *resumption) passesOver(call receipts.Item) bool {
	if r.next == nil {
		r.choose(call)
	}
	if r.next != nil && r.isReceiptFor(r.expected, call) {
		r.advance(call)
		return true
	}
	if r.err != nil || !r.canBeSigned(call) { // A bad call had no receipt before either.
		return false
	}
	if r.matched > maxChance {
		r.err = fmt.Errorf("%s: %w; give that input as it was, or remove %s to have every call signed anew",
			call.Place, ErrOtherInput, r.unfinished.path())
		return false
	}
	r.startAnew()
	return false
}

func (r *resumption) advance(call receipts.Item) {
	r.matched++
	if r.matched <= maxChance {
		r.held = append(r.held, call)
	}
	var more bool
	r.expected, more = r.next()
	if !more {
		r.decided = true
		r.held = nil
	}
}

func (r *resumption) startAnew() {
	r.decided = true
	r.run = &run{}
	r.matched = 0
}

// release returns the calls that turned out not to be the unfinished run's.
func (r *resumption) release() []receipts.Item {
	if !r.decided {
		return nil
	}
	held := r.held
	r.held = nil
	return held
}

// end returns the calls that are still to be signed when the input has ended or paused.
func (r *resumption) end() []receipts.Item {
	if !r.decided && r.matched <= maxChance {
		r.startAnew()
	}
	return r.release()
}

// choose looks for the newest run that starts with the input's first call.
func (r *resumption) choose(first receipts.Item) {
	for _, run := range slices.Backward(r.unfinished.Runs) {
		if r.try(run, r.receiptsIn(run.Spans), first) {
			return
		}
	}
	if r.job.Input.Live() {
		r.chooseOverlap(first)
	}
}

// chooseOverlap finds where a stream that starts with its last few calls, as tail -f does, joins
// the end of the chain.
func (r *resumption) chooseOverlap(first receipts.Item) {
	chain := r.unfinished.chain
	run := r.unfinished.Runs[len(r.unfinished.Runs)-1]
	if run.Spans[len(run.Spans)-1].To != chain.Size() {
		return
	}
	from, err := chain.LineStart(max(chain.Size()-overlapBytes, 0))
	if err != nil {
		r.err = err
		return
	}
	var recent []span
	for _, s := range run.Spans {
		if s.To > from {
			recent = append(recent, span{From: max(s.From, from), To: s.To})
		}
	}
	last := slices.Collect(r.receiptsIn(recent))
	matches := func(receipt []byte) bool { return r.isReceiptFor(receipt, first) }
	// A call that recurs marks no place, and an overlap of one call could be chance.
	i := slices.IndexFunc(last, matches)
	if i >= 0 && i < len(last)-1 && !slices.ContainsFunc(last[i+1:], matches) {
		r.try(run, slices.Values(last[i:]), first)
	}
}

func (r *resumption) try(run *run, signed iter.Seq[[]byte], first receipts.Item) bool {
	next, stop := iter.Pull(signed)
	receipt, found := next()
	if !found || !r.isReceiptFor(receipt, first) {
		stop()
		return false
	}
	r.run = run
	r.expected = receipt
	r.next = next
	r.stop = stop
	return true
}

// receiptsIn yields nil for what cannot be read, which is no call's receipt.
func (r *resumption) receiptsIn(spans []span) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for _, s := range spans {
			for item := range receipts.Read("", io.LimitReader(r.unfinished.chain.Section(s.From), s.To-s.From)) {
				if !yield(item.JSON) {
					return
				}
			}
		}
	}
}

func (r *resumption) isReceiptFor(receipt []byte, call receipts.Item) bool {
	return r.err == nil && r.job.signOptions().IsReceiptFor(receipt, call.JSON, r.kept)
}

// kept returns nil if a receipt's values were erased or damaged.
func (r *resumption) kept(signed rawjson.Object) *committed.Content {
	if r.values == nil {
		r.values = new(vault.Store)
		if r.job.ValuesPath != "" {
			r.err = r.values.Add(r.job.ValuesPath)
		}
	}
	content, _ := r.values.Content(signed)
	return content
}

func (r *resumption) canBeSigned(call receipts.Item) bool {
	trial := *r.job.Signer
	trial.SetKey(receipts.GenerateKey())
	for signed, err := range committed.SignAll(&trial, slices.Values([]receipts.Item{call}), r.job.signOptions()) {
		return err == nil && signed.Finding == nil
	}
	return false
}

func (r *resumption) close() {
	if r.stop != nil {
		r.stop()
	}
	if r.values != nil {
		r.values.Close()
	}
}
