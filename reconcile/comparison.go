package reconcile

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"rlog/receipts"
	"rlog/receipts/committed"
	"rlog/receipts/findings"
	"rlog/receipts/sello"
)

// envelope names the fields that describe a receipt and not its action, so that two honest
// parties' receipts differ in them.
var envelope = []string{
	"type", "agent_id", "policy_id", "timestamp", "sequence", "previous_receipt_hash", "tool_name", "tool_args_hash",
	"result_hash", "committed_fields_root", "committed_field_names", "issued_at", "issuer_id", "previousReceiptHash",
}

// callFields are what two recorders of the same calls must agree on, beside any arguments in the
// clear. Their hashes differ, since each has salts of its own.
var callFields = []string{"tool_name", "outcome", committed.PartArgs, committed.PartResult}

// A comparison is one field on both sides.
type comparison struct {
	Pair
	left, right *column
	// ofCalls says that only recorded calls have the field.
	ofCalls bool
	// clashes reports whether the sides are known to follow rival conventions.
	clashes func() bool
}

// newComparisons returns the fields that the options name, or else those that both sides have.
func newComparisons(left, right *side, options Options) ([]comparison, error) {
	pairs := options.Compare
	if len(pairs) == 0 && options.On[0] == SelloField {
		output := Pair{sello.FieldOutputHash, sello.FieldOutputHash}
		return []comparison{newComparison(left, right, output, nil)}, nil
	}
	if len(pairs) == 0 {
		pairs = commonFields(left, right, options.On)
	}
	var all []comparison
	for _, pair := range pairs {
		if err := left.needField(pair[0]); err != nil {
			return nil, err
		}
		if err := right.needField(pair[1]); err != nil {
			return nil, err
		}
		all = append(all, newComparison(left, right, pair, options.Conventions))
	}
	if len(options.Compare) > 0 || !left.recorded || !right.recorded {
		return all, nil
	}
	for _, name := range callFields {
		field := newComparison(left, right, Pair{name, name}, nil)
		field.ofCalls = true
		all = append(all, field)
	}
	return all, nil
}

func newComparison(left, right *side, pair Pair, chosen []Convention) comparison {
	c := comparison{Pair: pair, left: newColumn(left, pair[0], chosen), right: newColumn(right, pair[1], chosen)}
	c.left.other = c.right
	c.right.other = c.left
	// Neither side's profile is needed without the other's, so they are made together.
	profiles := sync.OnceValues(func() (left, right *profile) {
		var both sync.WaitGroup
		both.Go(func() { left = c.left.newProfile() })
		right = c.right.newProfile()
		both.Wait()
		return left, right
	})
	c.left.profile = func() *profile {
		own, _ := profiles()
		return own
	}
	c.right.profile = func() *profile {
		_, own := profiles()
		return own
	}
	c.clashes = sync.OnceValue(func() bool {
		for convention, rival := range rivals {
			if !slices.Contains(c.left.conventions(), convention) && !slices.Contains(c.right.conventions(), rival) {
				return true
			}
		}
		return false
	})
	return c
}

func commonFields(left, right *side, on Pair) (common []Pair) {
	for _, folded := range slices.Sorted(maps.Keys(left.fields)) {
		pair := Pair{left.fields[folded], right.fields[folded]}
		ofReceipt := (left.Signed && slices.Contains(envelope, pair[0])) ||
			(right.Signed && slices.Contains(envelope, pair[1]))
		if pair[1] != "" && folded != fold(on[0]) && !ofReceipt {
			common = append(common, pair)
		}
	}
	return common
}

// needField refuses a field that a side lacks, or has twice.
func (s *side) needField(field string) error {
	if s.repeated[fold(field)] {
		return fmt.Errorf("%s: two columns are named %q; rename one", s.name, field)
	}
	// A receipt's fields go by their exact names. Under another, nothing would be compared.
	name := s.fields[fold(field)]
	for _, t := range s.rows.tables {
		if name != "" && t.columns != nil && t.columnOf(field) < 0 {
			return fmt.Errorf("%s has no column %q, unlike the rest of its side; "+
				"add it, or compare only what all have", t.name, field)
		}
	}
	if s.Records == 0 || name == field || (name != "" && !s.Signed) {
		return nil
	}
	for r := range s.scan() {
		_, found := r.values.get(field)
		c, signed := r.values.(*call)
		if found || (signed && (c.awaits(field) || (isSaltedPath(field) && c.hides(field)))) {
			return nil
		}
	}
	return fmt.Errorf("%s has no field %q; it has %s", s.name, field, s.fieldNames())
}

// compare checks that both sides have the same values of the field. It reports whether all the
// values that this takes were at hand.
func (c comparison) compare(o *outcome, on string, left, right []record) (atHand bool) {
	l := c.read(c.left, left)
	r := c.read(c.right, right)
	atHand = c.left.atHand(l) && c.right.atHand(r)
	verdict, doubt := c.agreement(l, r)
	awaited := l.awaited+r.awaited > 0
	if verdict == receipts.Holds && !awaited {
		return atHand
	}
	if verdict != findings.Unproven {
		// Each value that is not known may be one of those that only the other side has.
		l.unknown += min(c.left.side.mayLack(), max(len(right)-len(left), 0))
		r.unknown += min(c.right.side.mayLack(), max(len(left)-len(right), 0))
		verdict, doubt = c.excuse(l, r)
	}
	if doubt == notAtHand && l.hidden+r.hidden == 0 && (c.left.side.lostRows() || c.right.side.lostRows()) {
		doubt = unmatchedRow
	}
	if doubt == notAtHand {
		return false
	}
	finding := o.add(findings.Newf(verdict, doubt.code, "%s %q: %s is %s here and %s at %s%s",
		on, left[0].key, c.Pair, c.left.quote(l), c.right.quote(r), right[0].place, doubt.cause).WithHint(doubt.hint))
	finding.Field = c.String()
	finding.Left = l.plain()
	finding.Right = r.plain()
	return atHand
}

func (c comparison) read(from *column, records []record) cells {
	if c.ofCalls && len(records) > 1 {
		records = slices.DeleteFunc(slices.Clone(records), func(r record) bool { return !r.isRecorded() })
	}
	return from.read(records)
}

// A doubt says why values that are not the same may yet agree.
type doubt struct {
	code        findings.Code
	cause, hint string
}

var (
	noDoubt        = doubt{code: codeDiffers}
	notAtHand      = doubt{}
	unknownOutcome = doubt{codeOutcomeUnknown, ", but a call's outcome is not known",
		"if the call was still running, reconcile again"}
	twoReadings = doubt{codeAmbiguous, ", which agree under only one way of writing numbers or dates",
		"say which the export uses: --convention decimal-point, decimal-comma, day-first or month-first"}
	unknownCurrency = doubt{codeAmbiguous, ", which agree only if both are in the same currency",
		"export the amount and its currency as two columns, and compare each"}
	unreadable = doubt{codeAmbiguous, ", and one of them cannot be read for certain", plainValues}
	imprecise  = doubt{codeAmbiguous, ", which may be one value, with fewer digits or in another time zone",
		"export the value with all its digits, and a time with its zone, as in 2026-04-25T14:30:00+02:00"}
	unmatchedRow = doubt{codeDiffers, unlessUnmatched, ""}
)

const plainValues = "export plain numbers, true or false, times such as 2026-04-25T14:30:00+02:00, " +
	"and an empty cell for no value"

func (c comparison) sameAsWritten(left, right value) bool {
	return sameText(left, right) && c.left.readsAsWritten(left) && c.right.readsAsWritten(right) &&
		(!mayDependOnConvention(left.text) || !c.clashes())
}

// sameForCertain is the short way to agreement, where each side has one value. It leaves any doubt to the long way.
func (c comparison) sameForCertain(left, right value, g group) bool {
	if c.sameAsWritten(left, right) {
		return true
	}
	leftMeanings := c.left.meanings(left)
	if len(leftMeanings) > 1 || !slices.Equal(leftMeanings, c.right.meanings(right)) {
		return false
	}
	if !strings.HasPrefix(leftMeanings[0], numberMeaning) {
		return true
	}
	leftMark := parseAmount(left.text).currency
	rightMark := parseAmount(right.text).currency
	return leftMark == rightMark || receipts.Holds ==
		c.left.compareCurrency(leftMark, rightMark, c.left.statedCurrencies(g.left), c.right.statedCurrencies(g.right))
}

// agreement says whether the values that are known are the same on both sides.
func (c comparison) agreement(l, r cells) (findings.Verdict, doubt) {
	if slices.EqualFunc(l.values, r.values, c.sameAsWritten) {
		return receipts.Holds, noDoubt
	}
	c.left.noteMeanings(l.values)
	c.right.noteMeanings(r.values)
	if len(l.values) == 1 && len(r.values) == 1 &&
		c.sameForCertain(l.values[0], r.values[0], group{l.records, r.records}) {
		return receipts.Holds, noDoubt
	}
	verdict := c.left.cover(l.values, c.right.readings(r.values)).
		And(c.right.cover(r.values, c.left.readings(l.values)))
	if verdict != receipts.Holds {
		return verdict, twoReadings
	}
	return c.left.coverCurrencies(l, r).And(c.right.coverCurrencies(r, l)), unknownCurrency
}

// excuse judges values that differ, in the light of those that are not known or cannot be read.
func (c comparison) excuse(l, r cells) (findings.Verdict, doubt) {
	left := c.left.unmatched(l, r)
	right := c.right.unmatched(r, l)
	switch {
	case left.exceeds(right, r.unknown), right.exceeds(left, l.unknown):
		return findings.Fails, noDoubt
	case l.awaited+r.awaited > 0:
		return findings.Unproven, unknownOutcome
	case l.unknown+r.unknown > 0:
		return findings.Unproven, notAtHand
	case left.unread+left.null+right.unread+right.null > 0:
		return findings.Unproven, unreadable
	case left.near+right.near > 0:
		return findings.Unproven, imprecise
	case len(l.tentative)+len(r.tentative) > 0:
		return findings.Unproven, unknownOutcome
	}
	return findings.Fails, noDoubt
}

// cells is what some records hold in one column.
type cells struct {
	records []record
	// values are sorted and distinct.
	values []value
	// tentative holds the texts that only calls of unknown outcome have.
	tentative map[string]bool
	// unknown counts the records that are hidden or awaited, as call's methods define those.
	unknown, hidden, awaited int
}

func sameText(a, b value) bool { return a.text == b.text }

func (c cells) plain() string {
	texts := make([]string, len(c.values))
	for i, v := range c.values {
		texts[i] = v.text
	}
	return strings.Join(texts, " | ")
}

func (c *column) quote(read cells) string {
	switch {
	case len(read.values) > 0 && c.scale != nil:
		return fmt.Sprintf("%.200q times %s", read.plain(), c.scale.text)
	case len(read.values) > 0:
		return fmt.Sprintf("%.200q", read.plain())
	case read.unknown > 0:
		return "unknown"
	}
	return "empty"
}
