package calls

import (
	"bytes"
	"context"
	"hash/maphash"
	"iter"
	"math"
	"runtime"
	"slices"
	"time"

	"rlog/api"
	"rlog/internal/parallel"
	"rlog/receipts/rawjson"
	"rlog/receipts/toolcall"
	"rlog/recorder/calls/internal/lineindex"
	"rlog/recorder/vault"
)

// A Query chooses calls. The zero Query chooses all, oldest first.
type Query struct {
	toolcall.Filter
	// ID, if set, is a Call.Name, or the call_id of any of its tries. ShortID characters of that are enough.
	ID string
	// Where holds for a call if each field has its value in the clear in one of the call's receipts,
	// or among its salted values, as vault.FullPath names them.
	Where api.Where
	// Clear is like Where, but only for fields that the owner put in the clear. The index finds those.
	Clear api.Where
	// Text must occur in the tool's name, a clear field or a salted value, in any letter case.
	Text string

	Newest bool
	// After leaves out the calls up to a place in this order.
	After Cursor
	// Limit, if it is not 0, is the most calls to return.
	Limit int
	// Deadline, if set, ends a search of the newest first with a *Paused error.
	Deadline time.Time
}

// Paused says that a search has run out of time. It goes on with After.
type Paused struct{ After Cursor }

func (*Paused) Error() string { return "the search has run out of time" }

func (q *Query) compare(a, b Cursor) int {
	if q.Newest {
		return b.compare(a)
	}
	return a.compare(b)
}

func (q *Query) reaches(c Cursor) bool { return q.After == Cursor{} || q.compare(q.After, c) < 0 }

func (q *Query) period() lineindex.Period {
	period := lineindex.Period{First: math.MinInt64, Last: math.MaxInt64}
	if !q.Since.IsZero() {
		period.First = q.Since.UnixMicro()
	}
	if !q.Until.IsZero() {
		period.Last = q.Until.UnixMicro()
	}
	return period
}

// admits decides all that needs no salted value.
func (q *Query) admits(c *Call) bool {
	lacks := func(condition api.Condition) bool { return !c.hasInClear(condition) }
	return q.Matches(c.Call) && q.reaches(c.Cursor()) && !slices.ContainsFunc(q.Clear, lacks)
}

func (q *Query) needsValues() bool { return len(q.Where) > 0 || q.Text != "" }

// saltedValues returns the values of Where that a call does not have in the clear.
func (q *Query) saltedValues(c *Call) (values []string) {
	for _, condition := range q.Where {
		if !c.hasInClear(condition) {
			values = append(values, condition.Value)
		}
	}
	return values
}

// admitsOpened decides the rest.
func (q *Query) admitsOpened(c *Call) bool {
	for _, condition := range q.Where {
		if c.hasInClear(condition) {
			continue
		}
		salted := rawjson.Object{}.With(condition.Field, c.Values.Value(vault.FullPath(condition.Field)))
		if !(api.Where{condition}).Matches(salted) {
			return false
		}
	}
	if q.Text == "" {
		return true
	}
	wanted := bytes.ToLower([]byte(q.Text))
	return slices.ContainsFunc(c.texts(), func(text []byte) bool { return bytes.Contains(bytes.ToLower(text), wanted) })
}

// List yields the calls that a query chooses, with their values, and verified if there are keys.
// An error comes last.
func (h *History) List(ctx context.Context, query Query) iter.Seq2[*Call, error] {
	return h.complete(&query, h.candidates(ctx, &query))
}

// candidates yields the calls that the query admits, in its order.
func (h *History) candidates(ctx context.Context, query *Query) iter.Seq2[*Call, error] {
	calls, indexed, err := h.lookUp(query)
	if !indexed {
		return h.scan(ctx, query)
	}
	return inOrder(query, calls, err)
}

func inOrder(query *Query, calls []*Call, err error) iter.Seq2[*Call, error] {
	return func(yield func(*Call, error) bool) {
		if err != nil {
			yield(nil, err)
			return
		}
		slices.SortFunc(calls, func(a, b *Call) int { return query.compare(a.Cursor(), b.Cursor()) })
		for _, call := range calls {
			if query.admits(call) && !yield(call, nil) {
				return
			}
		}
	}
}

// lookUp returns all the calls that a query may choose, if the index can tell which those are.
func (h *History) lookUp(query *Query) (calls []*Call, indexed bool, err error) {
	switch {
	case query.ID != "":
		calls, err = h.byID(query.ID)
		return calls, true, err
	case len(query.Clear) > 0:
		return h.lookUpClear(query.Clear[0])
	}
	return h.lookUpLoose(query)
}

// lookUpClear leaves a value that very many calls have to a scan, which need not hold them all.
func (h *History) lookUpClear(condition api.Condition) (calls []*Call, indexed bool, err error) {
	const most = 2000
	has := func(r *Receipt) bool { return api.Where{condition}.Matches(r.Signed) }
	var some []*Receipt
	for _, s := range h.sources {
		for _, part := range s.lines.Segments {
			some, err = s.find(some, part, fieldKey(condition.Field, condition.Value), has)
			if err != nil || len(some) > most {
				return nil, err != nil, err
			}
		}
	}
	slices.SortFunc(some, func(a, b *Receipt) int { return a.spot.compare(b.spot) })
	calls, err = h.callsOf(some)
	return calls, true, err
}

// maxWorkers keep up with the one that reads and prints. More would only take memory.
const maxWorkers = 4

// complete opens and verifies calls on several cores, and leaves out copies and those whose values do not match.
func (h *History) complete(query *Query, candidates iter.Seq2[*Call, error]) iter.Seq2[*Call, error] {
	return func(yield func(*Call, error) bool) {
		failure := h.stores.refresh()
		if failure != nil {
			yield(nil, failure)
			return
		}
		once := func(yield func(*Call) bool) {
			var copies copyFinder
			count := 0
			for call, err := range candidates {
				failure = err
				if err != nil {
					return
				}
				if copies.has(call) {
					continue
				}
				count++
				if !yield(call) || (count == query.Limit && !query.needsValues()) {
					return
				}
			}
		}
		batches := parallel.Batches(once, 128, 1<<20, (*Call).size)
		finish := func(batch []*Call) []*Call { return h.finish(query, batch) }
		count := 0
		for batch := range parallel.MapUnlessAlone(batches, min(runtime.GOMAXPROCS(0), maxWorkers)+1, finish) {
			for i, call := range batch {
				batch[i] = nil
				if call.reopen {
					h.open(call)
					call.Verified = call.Verified && len(call.Findings) == 0
				}
				count++
				if !yield(call, nil) || count == query.Limit {
					return
				}
			}
		}
		if failure != nil {
			yield(nil, failure)
		}
	}
}

func (h *History) finish(query *Query, batch []*Call) []*Call {
	var kept []*Call
	size := 0
	for _, c := range batch {
		h.open(c, query.saltedValues(c)...)
		if !query.admitsOpened(c) {
			if c.Sealed {
				h.unsearched.Add(1)
			}
			continue
		}
		kept = append(kept, c)
		for _, field := range c.Values {
			size += len(field.Value)
		}
		if size > maxBatchValues && len(c.Findings) == 0 {
			c.putAway()
		}
	}
	h.verify(kept)
	return kept
}

// maxBatchValues bounds the values that wait in a batch. Any more are read again in their turn.
const maxBatchValues = 4 << 20

func (c *Call) putAway() {
	c.Values = nil
	c.reopen = true
	for _, r := range c.Receipts {
		r.Content = nil
	}
}

// Unsearched counts the calls that listings have left out, though they might have matched, since
// their salted values are not at hand.
func (h *History) Unsearched() int { return int(h.unsearched.Load()) }

// A copyFinder spots a call that is in the files twice. Copies have one time, and so come close together.
type copyFinder struct {
	micros int64
	seed   maphash.Seed
	seen   map[uint64]struct{}
}

func (f *copyFinder) has(c *Call) bool {
	if micros := c.Time.UnixMicro(); f.seen == nil || micros != f.micros {
		*f = copyFinder{micros, maphash.MakeSeed(), map[uint64]struct{}{}}
	}
	hash := maphash.Bytes(f.seed, c.Receipts[0].canonical())
	_, seen := f.seen[hash]
	f.seen[hash] = struct{}{}
	return seen
}
