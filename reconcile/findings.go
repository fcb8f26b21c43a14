package reconcile

import (
	"cmp"
	"container/heap"
	"iter"
	"maps"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"rlog/receipts/findings"
	"rlog/reconcile/internal/spool"
)

// A Finding is one disagreement, or something wrong with a side.
type Finding struct {
	findings.Finding
	// Key is the value of the join field.
	Key   string `json:"key,omitzero"`
	Field string `json:"field,omitzero"`
	Left  string `json:"left,omitzero"`
	Right string `json:"right,omitzero"`
	// Other is the place on the right side, where both sides have one.
	Other findings.Place `json:"other,omitzero"`

	rank rank
	// about is the side that is at fault itself, if one is.
	about hand
	// lacking is the side of which so many missing calls would explain a failure.
	lacking      hand
	missingCalls int
}

// A rank is a finding's place in the report.
type rank struct {
	stage stage
	order int
}

type stage int

const (
	whileReading stage = iota
	ofLeftRecord
	ofRightRecord
	afterJoining
)

func (r rank) compare(other rank) int {
	return cmp.Or(cmp.Compare(r.stage, other.stage), cmp.Compare(r.order, other.order))
}

// A Kind is the findings of one code and verdict.
type Kind struct {
	Code    findings.Code    `json:"code"`
	Verdict findings.Verdict `json:"verdict"`
	Count   int              `json:"count"`
}

// A class is the findings that share their kind, whatever is excused later.
type class struct {
	code    findings.Code
	verdict findings.Verdict
	lacking hand
}

// Findings holds a report's findings, on the disk if they are many. They are stored as runs that are each
// in order: one for each bucket of the join, and one for all else.
type Findings struct {
	runs *spool.Spool
	// listed, if set, is how many of each kind are kept.
	listed int
	counts map[class]int
	kept   []map[class]int // by run
	// missingCalls counts, for each side, the calls that would explain all that it lacks.
	missingCalls map[hand]int
	// excuses holds, for a side that may well have those calls, the words that say so.
	excuses map[hand]string
	item    []byte
}

const generalRun = buckets

func newFindings(listed int) *Findings {
	return &Findings{
		runs: spool.New(buckets + 1), listed: listed, counts: map[class]int{}, kept: make([]map[class]int, buckets+1),
		missingCalls: map[hand]int{}, excuses: map[hand]string{},
	}
}

// commit adds findings to the end of a run. They cannot be changed after that.
func (f *Findings) commit(run int, found []*Finding) {
	if f.kept[run] == nil && len(found) > 0 {
		f.kept[run] = map[class]int{}
	}
	for _, finding := range found {
		if finding.Verdict != findings.Fails {
			finding.lacking = neither
		}
		c := class{finding.Code, finding.Verdict, finding.lacking}
		f.counts[c]++
		f.missingCalls[c.lacking] += finding.missingCalls
		if f.listed > 0 && f.kept[run][c] == f.listed {
			continue
		}
		f.kept[run][c]++
		f.item = finding.appendTo(f.item[:0])
		f.runs.Append(run, f.item)
	}
}

// excuse makes the failures that a side lacks calls unproven, if it may have enough others to explain them all.
func (f *Findings) excuse(s *side) {
	switch {
	case s.Excerpt:
		f.excuses[s.hand] = ", but a proof need not hold every receipt"
	case f.missingCalls[s.hand] <= s.mayLack():
		f.excuses[s.hand] = unlessUnmatched
	}
}

const unlessUnmatched = ", unless a record that could not be matched explains it"

// Kinds counts all the findings, listed or not. The worst come first, and then the most common.
func (f *Findings) Kinds() []Kind {
	counts := map[Kind]int{}
	for c, count := range f.counts {
		if f.excuses[c.lacking] != "" {
			c.verdict = findings.Unproven
		}
		counts[Kind{Code: c.code, Verdict: c.verdict}] += count
	}
	kinds := slices.Collect(maps.Keys(counts))
	for i, kind := range kinds {
		kinds[i].Count = counts[kind]
	}
	slices.SortFunc(kinds, func(a, b Kind) int {
		if a.Verdict == b.Verdict {
			return cmp.Or(cmp.Compare(b.Count, a.Count), cmp.Compare(a.Code, b.Code))
		}
		if a.Verdict.And(b.Verdict) == a.Verdict {
			return -1
		}
		return 1
	})
	return kinds
}

// Len counts all the findings, listed or not.
func (f *Findings) Len() (total int) {
	for _, count := range f.counts {
		total += count
	}
	return total
}

// All yields the findings in order, as many of each kind as the options asked for. Call Err afterwards.
func (f *Findings) All() iter.Seq[*Finding] { return f.First(f.listed) }

// First is All for at most so many of each kind. 0 sets no limit.
func (f *Findings) First(most int) iter.Seq[*Finding] {
	return func(yield func(*Finding) bool) {
		wanted := 0
		for _, kind := range f.Kinds() {
			wanted += min(kind.Count, cmp.Or(most, kind.Count))
		}
		yielded := map[Kind]int{}
		for finding := range f.merged() {
			if excuse := f.excuses[finding.lacking]; excuse != "" {
				finding.Verdict = findings.Unproven
				finding.Message += excuse
			}
			kind := Kind{Code: finding.Code, Verdict: finding.Verdict}
			if most > 0 && yielded[kind] == most {
				continue
			}
			yielded[kind]++
			wanted--
			if !yield(finding) || wanted == 0 {
				return
			}
		}
	}
}

// Err returns why findings may have been left out.
func (f *Findings) Err() error { return f.runs.Err() }

// MarshalJSONTo writes an array, a finding at a time.
func (f *Findings) MarshalJSONTo(encoder *jsontext.Encoder) error {
	if err := encoder.WriteToken(jsontext.BeginArray); err != nil {
		return err
	}
	for finding := range f.All() {
		if err := json.MarshalEncode(encoder, finding); err != nil {
			return err
		}
	}
	return cmp.Or(f.Err(), encoder.WriteToken(jsontext.EndArray))
}

func (f *Findings) merged() iter.Seq[*Finding] {
	return func(yield func(*Finding) bool) {
		var heads runHeads
		for run := range f.kept {
			head := &runHead{cursor: f.runs.Open(run)}
			if head.advance() {
				heads = append(heads, head)
			}
		}
		heap.Init(&heads)
		for len(heads) > 0 && yield(heads[0].finding) {
			if heads[0].advance() {
				heap.Fix(&heads, 0)
			} else {
				heap.Pop(&heads)
			}
		}
	}
}

// A runHead is the first finding of a run that has not been yielded.
type runHead struct {
	cursor  *spool.Cursor
	finding *Finding
}

func (h *runHead) advance() bool {
	item, more := h.cursor.Next()
	if more {
		h.finding = readFinding(item)
	}
	return more
}

type runHeads []*runHead

func (h runHeads) Len() int           { return len(h) }
func (h runHeads) Less(i, j int) bool { return h[i].finding.rank.compare(h[j].finding.rank) < 0 }
func (h runHeads) Swap(i, j int)      { h[i], h[j] = h[j], h[i] }
func (h *runHeads) Push(head any)     { *h = append(*h, head.(*runHead)) }

func (h *runHeads) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}

// stored lists the parts of a finding in the order in which a run holds them.
func (f *Finding) stored() (texts [11]*string, numbers [8]*int) {
	texts = [...]*string{
		(*string)(&f.Code), (*string)(&f.Verdict), &f.Message, &f.Hint, &f.File, &f.Other.File,
		&f.Key, &f.Field, &f.Left, &f.Right, &f.Member,
	}
	numbers = [...]*int{
		&f.Line, &f.Item, &f.Other.Line, &f.Other.Item,
		(*int)(&f.rank.stage), &f.rank.order, (*int)(&f.about), (*int)(&f.lacking),
	}
	return texts, numbers
}

func (f *Finding) appendTo(item []byte) []byte {
	texts, numbers := f.stored()
	for _, text := range texts {
		item = spool.AppendText(item, *text)
	}
	for _, number := range numbers {
		item = spool.AppendNumber(item, *number)
	}
	if len(f.Consequences) == 0 {
		return item
	}
	consequences, _ := json.Marshal(f.Consequences, jsontext.AllowInvalidUTF8(true)) // They are only text and numbers.
	return append(item, consequences...)
}

func readFinding(item spool.Item) *Finding {
	f := new(Finding)
	texts, numbers := f.stored()
	for _, text := range texts {
		*text = item.Text()
	}
	for _, number := range numbers {
		*number = item.Number()
	}
	if item != "" {
		_ = json.Unmarshal([]byte(item), &f.Consequences) // appendTo wrote them.
	}
	return f
}
