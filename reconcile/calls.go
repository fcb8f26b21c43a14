package reconcile

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"rlog/receipts"
	"rlog/recorder"
	"rlog/vault"
)

// A call is a receipt's values: its signed members, and then the salted ones that are at hand.
type call struct {
	object
	shape  receipts.Shape
	signer receipts.Hash
	time   time.Time
	// recorded says that a proxy or recorder issued the receipt.
	recorded bool
	salted   bool
	opened   *receipts.Opened
}

func (c *call) record() recorder.Record { return recorder.Record{Object: c.members} }

// whole returns an opened value, such as tool_args.to. A bare name is taken for an argument.
func (c *call) whole(field string) receipts.Value {
	if c.opened == nil {
		return nil
	}
	return c.opened.Whole(vault.FullPath(field))
}

func (c *call) get(field string) (value, bool) {
	if v, found := c.object.get(field); found {
		return v, true
	}
	opened := c.whole(field)
	text, isText := receipts.Unquote(opened)
	if !isText {
		text = string(opened)
	}
	text = tidy(text)
	return value{text, opened.Kind() == '0'}, text != "" && opened.Kind() != 'n'
}

// newCall opens a receipt's values, unless nothing could ask for them.
func newCall(result *receipts.Result, options Options) (c *call, err error) {
	signed := result.Receipt.Signed
	c = &call{object: object{members: signed}, shape: result.Receipt.Shape, signer: result.Receipt.KeyHash, time: result.Receipt.Time}
	_, c.recorded = recorder.AsRecord(signed)
	_, c.salted = receipts.CommittedRoot(signed)
	if c.salted && options.Values != nil && (c.recorded || options.Memory || options.namesSaltedField()) {
		c.opened, err = options.Values.Opened(result)
	}
	return c, err
}

func (o Options) namesSaltedField() bool {
	return slices.ContainsFunc(append([]Pair{o.On}, o.Compare...), func(p Pair) bool {
		return vault.FullPath(p[0]) == p[0] || vault.FullPath(p[1]) == p[1]
	})
}

// hadNoEffect reports whether a recorded call is known to have been refused or to have failed.
func (c *call) hadNoEffect() bool {
	outcome := c.record().Outcome()
	return c.recorded && (c.record().Phase() == recorder.PhaseRefusal || (outcome.Settles() && outcome != recorder.OutcomeOK))
}

func (c *call) uncertain() bool { return c.recorded && c.record().Outcome() != recorder.OutcomeOK }

// A keyless record is of a call that lacks the field to join on.
const keyless = ""

// settleCalls leaves one record for each call that has the field and may have had an effect: of a
// recorded call's receipts, the one that knows most.
func (s *side) settleCalls(on string, options Options, report *Report) {
	type callKey struct {
		signer receipts.Hash
		id     string
	}
	knows := func(c *call) int {
		if c.record().Outcome().Settles() {
			return 2
		}
		return min(len(c.record().Outcome()), 1)
	}
	latest := map[callKey]*call{}
	for _, r := range s.records {
		if c := r.values.(*call); c.recorded {
			if key := (callKey{c.signer, c.record().CallID()}); latest[key] == nil || knows(c) >= knows(latest[key]) {
				latest[key] = c
			}
		}
	}
	var unopened []receipts.Place
	keysAreSalted, names := options.Memory, map[string]bool{}
	s.records = slices.DeleteFunc(s.records, func(r record) bool {
		c := r.values.(*call)
		if c.recorded && latest[callKey{c.signer, c.record().CallID()}] != c {
			return true
		} else if r.key == keyless || c.hadNoEffect() {
			if s.Skipped++; c.salted && c.whole(receipts.PartArgs) == nil && !c.hadNoEffect() {
				unopened = append(unopened, r.place)
			}
			return true
		}
		_, inClear := c.object.get(on)
		keysAreSalted = keysAreSalted || !inClear
		s.noteCall(c, names)
		return false
	})
	if len(unopened) > 0 && keysAreSalted {
		s.unopened = len(unopened)
		report.find(notOpened(unopened[0], len(unopened), "so its "+on+" is not known"))
	}
}

func (s *side) noteCall(c *call, names map[string]bool) {
	if !c.recorded {
		s.noteFields(c.members, names)
		return
	}
	s.noteFields(slices.DeleteFunc(slices.Clone(c.members), func(m receipts.Member) bool { return recorder.IsOwnMember(string(m.Name)) }), names)
}

func notOpened(first receipts.Place, count int, consequence string) *receipts.Finding {
	return receipts.Findingf(receipts.Unproven, vault.CodeNotKept, "the values of this call and %d more are not at hand, %s", count-1, consequence).
		At(first).WithHint("give --values the signer's store, or a disclosure")
}

// callFields returns what two recorders of the same calls must agree on, beside any arguments in
// the clear. Their hashes differ, since each has salts of its own.
func callFields(left, right *side) (fields []Pair) {
	recorded, opened := len(left.records) > 0 && len(right.records) > 0, true
	for _, r := range slices.Concat(left.records, right.records) {
		c, _ := r.values.(*call)
		if recorded = recorded && c != nil && c.recorded; !recorded {
			return nil
		}
		opened = opened && c.whole(receipts.PartArgs) != nil && (c.whole(receipts.PartResult) != nil || c.uncertain())
	}
	names := []string{"tool_name", "outcome"}
	if opened {
		names = append(names, receipts.PartArgs, receipts.PartResult)
	}
	for _, name := range names {
		if recorded {
			fields = append(fields, Pair{name, name})
		}
	}
	return fields
}

// inOrder sorts calls as they were made. Within one file, that is as they stand.
func inOrder(calls []record) {
	if !slices.ContainsFunc(calls, func(r record) bool { return r.place.File != calls[0].place.File }) {
		return
	}
	sequence := func(c *call) string {
		number := cmp.Or(string(c.members.Get("sequence")), string(c.members.Get("seq")))
		return strings.Repeat("0", max(20-len(number), 0)) + number
	}
	slices.SortStableFunc(calls, func(a, b record) int {
		first, second := a.values.(*call), b.values.(*call)
		return cmp.Or(first.time.Compare(second.time), cmp.Compare(sequence(first), sequence(second)))
	})
}
