package reconcile

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"rlog/receipts"
)

// envelope names the members that describe a receipt and not its action, so that two honest
// parties' receipts differ in them.
var envelope = []string{"type", "agent_id", "policy_id", "timestamp", "sequence", "previous_receipt_hash", "tool_name", "tool_args_hash", "result_hash", "committed_fields_root",
	"committed_field_names", "issued_at", "issuer_id", "previousReceiptHash"}

func commonFields(left, right *side, on Pair) (common []Pair) {
	for _, folded := range slices.Sorted(maps.Keys(left.fields)) {
		pair := Pair{left.fields[folded], right.fields[folded]}
		ofReceipt := (left.Signed && slices.Contains(envelope, pair[0])) || (right.Signed && slices.Contains(envelope, pair[1]))
		if pair[1] != "" && folded != fold(on[0]) && !ofReceipt {
			common = append(common, pair)
		}
	}
	return append(common, callFields(left, right)...)
}

// A comparison is one field on both sides.
type comparison struct {
	Pair
	left, right *column
}

func newComparisons(left, right *side, pairs []Pair, chosen []Convention) (all []comparison, _ error) {
	for _, pair := range pairs {
		for i, s := range []*side{left, right} {
			has := func(r record) bool { _, found := r.values.get(pair[i]); return found }
			// A receipt's members go by their exact names. Under another, nothing would be compared.
			name := s.fields[fold(pair[i])]
			if listed := name == pair[i] || (name != "" && !s.Signed); len(s.records) > 0 && !listed && !slices.ContainsFunc(s.records, has) {
				return nil, fmt.Errorf("%s has no field %q; it has %s", s.name, pair[i], strings.Join(slices.Sorted(maps.Values(s.fields)), ", "))
			}
		}
		all = append(all, comparison{pair, &column{side: left, field: pair[0], chosen: chosen}, &column{side: right, field: pair[1], chosen: chosen}})
	}
	return all, nil
}

// groups returns a side's records by key, and the keys in the order of their first record.
func (s *side) groups() (map[string][]record, []string) {
	groups, order := map[string][]record{}, []string{}
	for _, r := range s.records {
		if groups[r.key] == nil {
			order = append(order, r.key)
		}
		groups[r.key] = append(groups[r.key], r)
	}
	return groups, order
}

func join(left, right *side, fields []comparison, report *Report) {
	leftGroups, leftOrder := left.groups()
	rightGroups, rightOrder := right.groups()
	only := func(code receipts.Code, r record, other *side) {
		finding := report.add(receipts.Findingf(receipts.Fails, code, "%s %q is not in %s", report.On[0], r.key, other.name).At(r.place))
		if finding.Key = r.key; (len(r.key) > 1 && r.key[0] == '0') || strings.Contains(r.key, "E+") {
			finding.Hint = "a spreadsheet drops leading zeros and rounds long numbers; export this column as text"
		}
	}
	repeats := 0
	for _, key := range leftOrder {
		l, r := leftGroups[key], rightGroups[key]
		if r == nil {
			only(CodeOnlyLeft, l[0], right)
			continue
		}
		before := len(report.Findings)
		// One row of an export often stands for several calls, but each row needs a receipt.
		if (len(l) > len(r) && left.Signed && !right.Signed) || (len(r) > len(l) && right.Signed && !left.Signed) {
			repeats++
			if tool, calls := mostCalled(slices.Concat(l, r)); calls > min(len(l), len(r)) {
				report.find(receipts.Findingf(receipts.Unproven, CodeRepeated, "%s %q has %d calls of %q, and the export has only %d", report.On[0], key, calls, tool, min(len(l), len(r))).
					WithHint("see whether it was done twice; --where narrows the receipts to the calls that make a row"))
			}
		} else if len(l) != len(r) {
			report.find(receipts.Findingf(receipts.Fails, CodeCountDiffers, "%s %q has %d records here and %d at %s", report.On[0], key, len(l), len(r), r[0].place))
		}
		for _, field := range fields {
			field.compare(l, r, report)
		}
		if len(report.Findings) == before && len(l) == len(r) && !sameSpread(l, r, fields) {
			report.find(receipts.Findingf(receipts.Fails, CodeDiffers, "%s %q: the same values are spread differently over its %d records here and at %s", report.On[0], key, len(l), r[0].place))
		}
		for _, finding := range report.Findings[before:] {
			finding.Place, finding.Other, finding.Key = l[0].place, r[0].place, key
		}
		if len(report.Findings) == before {
			report.Matched++
		}
	}
	for _, key := range rightOrder {
		if leftGroups[key] == nil {
			only(CodeOnlyRight, rightGroups[key][0], left)
		}
	}
	if repeats > 0 {
		report.NotChecked = append(report.NotChecked, fmt.Sprintf("which call made which row: %d values of %s have more receipts than rows (--where narrows the receipts)", repeats, report.On[0]))
	}
}

// mostCalled returns the tool that most of the receipts among records name.
func mostCalled(records []record) (tool string, most int) {
	calls := map[string]int{}
	for _, r := range records {
		if c, signed := r.values.(*call); signed {
			name, _ := c.object.get("tool_name")
			if calls[name.text]++; calls[name.text] > most {
				tool, most = name.text, calls[name.text]
			}
		}
	}
	return tool, most
}

// sameSpread reports whether records pair off whole, given that each field has the same values on
// both sides: 10, 10, 99 is not 10, 99, 99.
func sameSpread(left, right []record, fields []comparison) bool {
	if len(left) == 1 {
		return true
	}
	leftRows, rightRows := make([][]string, len(left)), make([][]string, len(right))
	for _, field := range fields {
		asWritten := slices.EqualFunc(field.left.distinct(left), field.right.distinct(right), sameText)
		cell := func(c *column, r record) string {
			v, found := r.values.get(c.field)
			if asWritten || !found {
				return v.text
			}
			return c.meanings(v)[0]
		}
		for i := range left {
			leftRows[i], rightRows[i] = append(leftRows[i], cell(field.left, left[i])), append(rightRows[i], cell(field.right, right[i]))
		}
	}
	slices.SortFunc(leftRows, slices.Compare)
	slices.SortFunc(rightRows, slices.Compare)
	return slices.EqualFunc(leftRows, rightRows, slices.Equal)
}

// distinct returns the different values of a column among records.
func (c *column) distinct(records []record) []value {
	var all []value
	for _, r := range records {
		if v, found := r.values.get(c.field); found {
			all = append(all, v)
		}
	}
	slices.SortFunc(all, func(a, b value) int { return strings.Compare(a.text, b.text) })
	return slices.CompactFunc(all, sameText)
}

func sameText(a, b value) bool { return a.text == b.text }

// readings returns the meanings that values surely have, and those that they may have.
func (c *column) readings(values []value) (sure, possible map[string]bool) {
	sure, possible = map[string]bool{}, map[string]bool{}
	for _, v := range values {
		meanings := c.meanings(v)
		for _, meaning := range meanings {
			sure[meaning], possible[meaning] = sure[meaning] || len(meanings) == 1, true
		}
	}
	return sure, possible
}

// cover says whether the other side has each of values.
func (c *column) cover(values []value, sure, possible map[string]bool) receipts.Verdict {
	verdict := receipts.Holds
	for _, v := range values {
		if meanings := c.meanings(v); !slices.ContainsFunc(meanings, func(m string) bool { return possible[m] }) {
			return receipts.Fails
		} else if len(meanings) > 1 || !sure[meanings[0]] {
			verdict = receipts.Unproven
		}
	}
	return verdict
}

// compare checks that both sides have the same values of the field.
func (c comparison) compare(left, right []record, report *Report) {
	l, r := c.left.distinct(left), c.right.distinct(right)
	if slices.EqualFunc(l, r, sameText) {
		return
	}
	leftSure, leftPossible := c.left.readings(l)
	rightSure, rightPossible := c.right.readings(r)
	verdict := c.left.cover(l, rightSure, rightPossible).And(c.right.cover(r, leftSure, leftPossible))
	if verdict == receipts.Holds {
		return
	}
	finding := report.add(receipts.Findingf(verdict, CodeDiffers, "%s %q: %s is %s here and %s at %s", report.On[0], left[0].key, c.Pair, quote(l), quote(r), right[0].place))
	if finding.Field, finding.Left, finding.Right = c.String(), plain(l), plain(r); verdict == receipts.Unproven {
		finding.Code, finding.Message = CodeAmbiguous, finding.Message+", which agree under only one way of writing numbers or dates"
		finding.Hint = "say which the export uses: --convention decimal-point, decimal-comma, day-first or month-first"
	}
}

func plain(values []value) string {
	texts := make([]string, len(values))
	for i, v := range values {
		texts[i] = v.text
	}
	return strings.Join(texts, " | ")
}

func quote(values []value) string {
	if len(values) == 0 {
		return "empty"
	}
	return fmt.Sprintf("%.200q", plain(values))
}
