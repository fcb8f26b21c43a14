package reconcile

import (
	"fmt"
	"runtime"
	"slices"
	"strings"

	"rlog/internal/parallel"
	"rlog/internal/words"
	"rlog/receipts/findings"
	"rlog/recorder/vault"
)

// A group is both sides' records of one key.
type group struct{ left, right []record }

func (g group) size() int { return len(g.left) + len(g.right) }

func (g group) key() string {
	if len(g.left) > 0 {
		return g.left[0].key
	}
	return g.right[0].key
}

func (g group) rank() rank {
	if len(g.left) > 0 {
		return rank{ofLeftRecord, g.left[0].order}
	}
	return rank{ofRightRecord, g.right[0].order}
}

// groupsOf returns the groups in the order of their first records, the left side's before the right's.
func groupsOf(left, right []record) []group {
	groups := make([]group, 0, max(len(left), len(right)))
	byKey := make(map[string]int, cap(groups))
	groupOf := func(key string) *group {
		i, known := byKey[key]
		if !known {
			i = len(groups)
			byKey[key] = i
			groups = append(groups, group{})
		}
		return &groups[i]
	}
	// Most keys have one record, which is not copied.
	extend := func(records, next []record) []record {
		if records == nil {
			return next[:1:1]
		}
		return append(records, next[0])
	}
	for i := range left {
		g := groupOf(left[i].key)
		g.left = extend(g.left, left[i:])
	}
	for i := range right {
		g := groupOf(right[i].key)
		g.right = extend(g.right, right[i:])
	}
	return groups
}

// A joiner holds two sides against each other, one value of the join field at a time.
type joiner struct {
	left, right *side
	on          Pair
	fields      []comparison
}

// An outcome is what became of one key.
type outcome struct {
	found []*Finding
	// unopened lists the fields that could not be compared, since values are not at hand.
	unopened []string
	// uncompared says that there was no field to compare, and outside that the key is not of the period.
	uncompared, outside bool
	// repeats says that there are more receipts than rows.
	repeats bool
}

func (o *outcome) find(finding *findings.Finding) { _ = o.add(finding) }

// add is find for a caller that has details to fill in.
func (o *outcome) add(finding *findings.Finding) *Finding {
	added := &Finding{Finding: *finding}
	o.found = append(o.found, added)
	return added
}

func (o *outcome) agrees() bool {
	return len(o.found) == 0 && len(o.unopened) == 0 && !o.uncompared && !o.outside
}

// A tally counts records, so that one finding can stand for many.
type tally struct {
	first record
	count int
}

func (t *tally) add(r record) { t.merge(tally{r, 1}) }

func (t *tally) merge(other tally) {
	if t.count == 0 || (other.count > 0 && other.first.order < t.first.order) {
		t.first = other.first
	}
	t.count += other.count
}

// totals sum up the outcomes of many keys.
type totals struct {
	matched, outside, repeats int
	// unopened and uncompared are the keys that were not compared, in part or at all.
	unopened, uncompared tally
	unopenedFields       []string
}

func (t *totals) add(g group, o outcome) {
	switch {
	case o.outside:
		t.outside++
	case len(o.unopened) > 0:
		t.unopened.add(g.left[0])
		t.noteUnopened(o.unopened)
	case o.uncompared:
		t.uncompared.add(g.left[0])
	case o.agrees():
		t.matched++
	}
	if o.repeats {
		t.repeats++
	}
}

func (t *totals) merge(other totals) {
	t.matched += other.matched
	t.outside += other.outside
	t.repeats += other.repeats
	t.unopened.merge(other.unopened)
	t.uncompared.merge(other.uncompared)
	t.noteUnopened(other.unopenedFields)
}

func (t *totals) noteUnopened(fields []string) {
	for _, field := range fields {
		if i, noted := slices.BinarySearch(t.unopenedFields, field); !noted {
			t.unopenedFields = slices.Insert(t.unopenedFields, i, field)
		}
	}
}

// A joinedBucket is the outcome of one bucket's keys.
type joinedBucket struct {
	number int
	found  []*Finding
	totals
}

// mostBuckets is how many are in memory at once, however many cores there are.
const mostBuckets = 4

func (j *joiner) run(report *Report) {
	filled := func(yield func(int) bool) {
		for number := range buckets {
			if j.left.count(number)+j.right.count(number) > 0 && !yield(number) {
				return
			}
		}
	}
	var all totals
	for joined := range parallel.Map(filled, min(runtime.GOMAXPROCS(0)+1, mostBuckets), j.joinBucket) {
		report.Findings.commit(joined.number, joined.found)
		all.merge(joined.totals)
	}
	report.stage = afterJoining
	j.finish(all, report)
}

func (j *joiner) joinBucket(number int) joinedBucket {
	joined := joinedBucket{number: number}
	judge := j.judge
	if j.left.calendar != nil {
		judge = j.judgeInPeriod
	}
	groups := groupsOf(j.left.bucket(number), j.right.bucket(number))
	var respelled map[string]bool
	if !j.left.Signed || !j.right.Signed {
		respelled = respelledKeys(groups)
	}
	for _, g := range groups {
		o := judge(g)
		if len(o.found) > 0 && respelled[g.key()] {
			o.doubt(", but the other side has it with more or fewer leading zeros", exportAsText)
		}
		joined.add(g, o)
		for _, finding := range o.found {
			finding.rank = g.rank()
			joined.found = append(joined.found, finding)
		}
	}
	return joined
}

func (j *joiner) judge(g group) (o outcome) {
	switch {
	case len(g.right) == 0:
		j.only(&o, codeOnlyLeft, g.left, j.right)
	case len(g.left) == 0:
		j.only(&o, codeOnlyRight, g.right, j.left)
	case !j.areEqualRows(g):
		j.match(&o, g.left, g.right)
	}
	if j.on[0] == SelloField {
		o.doubtSelloRules(g)
	}
	return o
}

// areEqualRows settles most keys of two exports at little cost.
func (j *joiner) areEqualRows(g group) bool {
	if g.size() > 2 || j.left.Signed || j.right.Signed || len(j.fields) == 0 {
		return false
	}
	for i := range j.fields {
		field := &j.fields[i]
		left, _ := field.left.get(g.left[0])
		right, _ := field.right.get(g.right[0])
		if !field.sameForCertain(left, right, g) {
			return false
		}
	}
	return true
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

func (j *joiner) only(o *outcome, code findings.Code, records []record, other *side) {
	key := records[0].key
	finding := o.add(findings.Newf(findings.Fails, code, "%s %q is not in %s", j.on[0], key, other.name))
	finding.Place = records[0].place
	finding.Key = key
	finding.lacking = other.hand
	finding.missingCalls = 1
	if certain(records) == 0 {
		o.doubt(", but the call's outcome is not known", "")
	}
	if _, signed := records[0].values.(*call); !signed && namesATotal(key) {
		o.doubt(", but it looks like a total", "remove the row if it is one")
	}
	if cells, isRow := records[0].values.(*row); isRow && len(records) == 1 && cells.mayBeNote() {
		o.doubt(", but its row has nothing else, so it may be a note", "remove the row if it is one")
	}
}

// match compares the records that have one key.
func (j *joiner) match(o *outcome, left, right []record) {
	j.compareCounts(o, left, right)
	var compared []comparison
	bothRecorded := anyRecorded(left) && anyRecorded(right)
	for _, field := range j.fields {
		if field.ofCalls && !bothRecorded {
			continue
		}
		compared = append(compared, field)
		if !field.compare(o, j.on[0], left, right) {
			o.unopened = append(o.unopened, field.String())
		}
	}
	o.uncompared = len(compared) == 0
	if o.agrees() && len(left) == len(right) && !sameSpread(left, right, compared) {
		o.find(findings.Newf(findings.Fails, codeDiffers,
			"%s %q: the same values are spread differently over its %d records here and at %s",
			j.on[0], left[0].key, len(left), right[0].place))
	}
	for _, finding := range o.found {
		finding.Place = left[0].place
		finding.Other = right[0].place
		finding.Key = left[0].key
	}
}

func anyRecorded(records []record) bool { return slices.ContainsFunc(records, record.isRecorded) }

func (j *joiner) compareCounts(o *outcome, left, right []record) {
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
		o.repeats = true
		if tool, calls := mostCalled(more); calls > len(fewer) {
			o.find(findings.Newf(findings.Unproven, codeRepeated,
				"%s %q has %d calls of %q, and the export has only %d", j.on[0], left[0].key, calls, tool, len(fewer)).
				WithHint("see whether it was done twice; --where narrows the receipts to the calls that make a row"))
		}
		return
	}
	finding := o.add(findings.Newf(findings.Fails, codeCountDiffers, "%s %q has %d records here and %d at %s",
		j.on[0], left[0].key, len(left), len(right), right[0].place))
	finding.lacking = short.hand
	finding.missingCalls = certain(more) - len(fewer)
	if finding.missingCalls <= 0 {
		o.doubt(", but some calls' outcome is not known", "")
	}
}

func (j *joiner) finish(all totals, report *Report) {
	report.Matched = all.matched
	report.Outside = all.outside
	on := j.on
	if first := all.unopened.first; all.unopened.count > 0 {
		report.add(findings.Newf(findings.Unproven, vault.CodeNotKept,
			"%s %q%s: a call's values are not at hand, so %s could not be compared",
			on[0], first.key, andMore(all.unopened.count), strings.Join(all.unopenedFields, " and ")).At(first.place).
			WithHint("give --values each signer's store or a disclosure, or --compare only fields in the clear"),
		).Key = first.key
	}
	if first := all.uncompared.first; all.uncompared.count > 0 {
		report.add(findings.Newf(findings.Unproven, codeNothingCompared,
			"%s %q%s: both sides have it, but no other field in common, so no value was compared",
			on[0], first.key, andMore(all.uncompared.count)).At(first.place).
			WithHint(fmt.Sprintf(
				"pair fields with --compare LEFT=RIGHT; to check only that both sides have each %s, give --compare %s",
				on[0], words.Shell([]string{on.argument()}))),
		).Key = first.key
	}
	if all.repeats > 0 {
		report.notChecked(
			"which call made which row: %d values of %s have more receipts than rows (--where narrows the receipts)",
			all.repeats, on[0])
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
		leftValues := field.left.read(left).values
		rightValues := field.right.read(right).values
		asWritten := slices.EqualFunc(leftValues, rightValues, field.sameAsWritten)
		isBare := func(v value) bool { return parseAmount(v.text).currency == "" }
		marked := !slices.ContainsFunc(leftValues, isBare) && !slices.ContainsFunc(rightValues, isBare)
		cell := func(c *column, r record) string {
			v, found := c.get(r)
			switch {
			case asWritten || !found:
				return v.text
			case marked:
				return c.meanings(v)[0] + symbolOf(parseAmount(v.text).currency)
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
