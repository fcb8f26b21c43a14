package reconcile

import (
	"fmt"
	"slices"
	"strings"

	"rlog/internal/words"
	"rlog/receipts/findings"
	"rlog/recorder/vault"
)

// groups returns a side's records by key, and the keys in the order of their first record.
func (s *side) groups() (map[string][]record, []string) {
	groups := map[string][]record{}
	order := []string{}
	for _, r := range s.records {
		if groups[r.key] == nil {
			order = append(order, r.key)
		}
		groups[r.key] = append(groups[r.key], r)
	}
	return groups, order
}

// A joiner holds two sides against each other, one value of the join field at a time.
type joiner struct {
	left, right *side
	fields      []comparison
	report      *Report

	// lacks holds the findings that a side lacks records.
	lacks map[*side]*shortfall
	// unopened and uncompared are the keys that were not compared, in part or at all.
	unopened, uncompared tally
	unopenedFields       []string
	repeats              int
}

// A tally counts records, so that one finding can stand for many.
type tally struct {
	first record
	count int
}

func (t *tally) add(r record) {
	if t.count == 0 {
		t.first = r
	}
	t.count++
}

// A shortfall is a set of failures that so many calls could explain.
type shortfall struct {
	findings []*Finding
	calls    int
}

func (s *shortfall) add(finding *Finding, calls int) {
	s.findings = append(s.findings, finding)
	s.calls += calls
}

// excuse makes the failures unproven if there are enough unplaced calls to explain them all.
func (s *shortfall) excuse(unplaced int) {
	if s.calls > unplaced {
		return
	}
	for _, finding := range s.findings {
		finding.Verdict = findings.Unproven
		finding.Message += ", unless a call that could not be matched explains it"
	}
}

func join(left, right *side, fields []comparison, report *Report) {
	j := &joiner{left: left, right: right, fields: fields, report: report}
	j.lacks = map[*side]*shortfall{left: {}, right: {}}
	leftGroups, leftOrder := left.groups()
	rightGroups, rightOrder := right.groups()
	for _, key := range leftOrder {
		if rightGroups[key] == nil {
			j.only(codeOnlyLeft, leftGroups[key], right)
		} else {
			j.match(leftGroups[key], rightGroups[key])
		}
	}
	for _, key := range rightOrder {
		if leftGroups[key] == nil {
			j.only(codeOnlyRight, rightGroups[key], left)
		}
	}
	j.finish()
}

// certain counts the records whose action is known to have taken effect.
func certain(records []record) (count int) {
	for _, r := range records {
		if !r.uncertain() {
			count++
		}
	}
	return count
}

func (j *joiner) only(code findings.Code, records []record, other *side) {
	key := records[0].key
	finding := j.report.add(findings.Newf(findings.Fails, code,
		"%s %q is not in %s", j.report.On[0], key, other.name))
	finding.Place = records[0].place
	finding.Key = key
	if (len(key) > 1 && key[0] == '0') || strings.Contains(key, "E+") {
		finding.Hint = "a spreadsheet drops leading zeros and rounds long numbers; export this column as text"
	}
	if certain(records) == 0 {
		finding.Verdict = findings.Unproven
		finding.Message += ", but the call's outcome is not known"
		return
	}
	j.lacks[other].add(finding, 1)
}

// match compares the records that have one key.
func (j *joiner) match(left, right []record) {
	before := len(j.report.Findings)
	j.compareCounts(left, right)
	var compared []comparison
	hidden := false
	bothRecorded := anyRecorded(left) && anyRecorded(right)
	for _, field := range j.fields {
		if field.ofCalls && !bothRecorded {
			continue
		}
		compared = append(compared, field)
		if field.compare(left, right, j.report) {
			continue
		}
		hidden = true
		if !slices.Contains(j.unopenedFields, field.String()) {
			j.unopenedFields = append(j.unopenedFields, field.String())
		}
	}
	switch {
	case hidden:
		j.unopened.add(left[0])
	case len(compared) == 0:
		j.uncompared.add(left[0])
	case len(j.report.Findings) > before:
	case len(left) == len(right) && !sameSpread(left, right, compared):
		j.report.find(findings.Newf(findings.Fails, codeDiffers,
			"%s %q: the same values are spread differently over its %d records here and at %s",
			j.report.On[0], left[0].key, len(left), right[0].place))
	default:
		j.report.Matched++
	}
	for _, finding := range j.report.Findings[before:] {
		finding.Place = left[0].place
		finding.Other = right[0].place
		finding.Key = left[0].key
	}
}

func anyRecorded(records []record) bool { return slices.ContainsFunc(records, record.isRecorded) }

func (j *joiner) compareCounts(left, right []record) {
	if len(left) == len(right) {
		return
	}
	more := left
	fewer := right
	short := j.right
	if len(left) < len(right) {
		more = right
		fewer = left
		short = j.left
	}
	// One row of an export often stands for several calls, but each row needs a receipt.
	if j.left.Signed != j.right.Signed && !short.Signed {
		j.repeats++
		if tool, calls := mostCalled(more); calls > len(fewer) {
			j.report.find(findings.Newf(findings.Unproven, codeRepeated,
				"%s %q has %d calls of %q, and the export has only %d",
				j.report.On[0], left[0].key, calls, tool, len(fewer)).
				WithHint("see whether it was done twice; --where narrows the receipts to the calls that make a row"))
		}
		return
	}
	finding := j.report.add(findings.Newf(findings.Fails, codeCountDiffers, "%s %q has %d records here and %d at %s",
		j.report.On[0], left[0].key, len(left), len(right), right[0].place))
	if missing := certain(more) - len(fewer); missing > 0 {
		j.lacks[short].add(finding, missing)
		return
	}
	finding.Verdict = findings.Unproven
	finding.Message += ", but some calls' outcome is not known"
}

func (j *joiner) finish() {
	for s, lacks := range j.lacks {
		lacks.excuse(s.unplaced)
	}
	on := j.report.On
	first := j.unopened.first
	if j.unopened.count > 0 {
		j.report.add(findings.Newf(findings.Unproven, vault.CodeNotKept,
			"%s %q%s: a call's values are not at hand, so %s could not be compared",
			on[0], first.key, andMore(j.unopened.count), strings.Join(j.unopenedFields, " and ")).At(first.place).
			WithHint("give --values each signer's store or a disclosure, or --compare only fields in the clear"),
		).Key = first.key
	}
	if first := j.uncompared.first; j.uncompared.count > 0 {
		j.report.add(findings.Newf(findings.Unproven, codeNothingCompared,
			"%s %q%s: both sides have it, but no other field in common, so no value was compared",
			on[0], first.key, andMore(j.uncompared.count)).At(first.place).
			WithHint(fmt.Sprintf(
				"pair fields with --compare LEFT=RIGHT; to check only that both sides have each %s, give --compare %s",
				on[0], words.Shell([]string{on.argument()}))),
		).Key = first.key
	}
	if j.repeats > 0 {
		j.report.notChecked(
			"which call made which row: %d values of %s have more receipts than rows (--where narrows the receipts)",
			j.repeats, on[0])
	}
}

// mostCalled returns the tool that most of the receipts name.
func mostCalled(signed []record) (tool string, most int) {
	calls := map[string]int{}
	for _, r := range signed {
		name, _ := r.values.(*call).object.get("tool_name")
		calls[name.text]++
		if calls[name.text] > most {
			tool = name.text
			most = calls[name.text]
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
	leftRows := make([][]string, len(left))
	rightRows := make([][]string, len(right))
	for _, field := range fields {
		asWritten := slices.EqualFunc(field.left.read(left).values, field.right.read(right).values, sameText)
		cell := func(c *column, r record) string {
			v, found := c.get(r)
			if asWritten || !found {
				return v.text
			}
			return c.meanings(v)[0]
		}
		for i := range left {
			leftRows[i] = append(leftRows[i], cell(field.left, left[i]))
			rightRows[i] = append(rightRows[i], cell(field.right, right[i]))
		}
	}
	slices.SortFunc(leftRows, slices.Compare)
	slices.SortFunc(rightRows, slices.Compare)
	return slices.EqualFunc(leftRows, rightRows, slices.Equal)
}
