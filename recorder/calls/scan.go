package calls

import (
	"cmp"
	"container/heap"
	"context"
	"errors"
	"fmt"
	"iter"
	"time"

	"rlog/recorder/calls/internal/lineindex"
)

// A Cursor is a call's place in the order of a listing: by time, and then as the files have them.
type Cursor struct {
	micros int64
	spot
}

func (c Cursor) compare(other Cursor) int {
	return cmp.Or(cmp.Compare(c.micros, other.micros), c.spot.compare(other.spot))
}

// Time is that of the calls at the cursor.
func (c Cursor) Time() time.Time { return time.UnixMicro(c.micros) }

// String is read back by ParseCursor. It means something only to the History that gave it.
func (c Cursor) String() string { return fmt.Sprintf("%d.%d.%d", c.micros, c.source, c.offset) }

// ParseCursor reads what Cursor.String wrote.
func ParseCursor(text string) (c Cursor, _ error) {
	_, err := fmt.Sscanf(text, "%d.%d.%d", &c.micros, &c.source, &c.offset)
	if err != nil || c.source < 0 || c.offset < 0 {
		return Cursor{}, errors.New("that is no place in a listing")
	}
	return c, nil
}

// A scan yields calls in order. It opens a segment, and then a block, only once that may hold the next call.
type scan struct {
	history *History
	query   *Query
	period  lineindex.Period
	queue   []node
	waiting int // calls in the queue
	begun   bool
}

// A node is a call, or else a block, or else a segment. None of its calls comes before first.
type node struct {
	first  Cursor
	call   *Call
	source *source
	part   *segment
	block  int
}

const wholeSegment = -1

// maxWaiting bounds memory where receipts are far out of order. Their order is then only roughly kept.
const maxWaiting = 10_000

func (s *scan) Len() int           { return len(s.queue) }
func (s *scan) Less(i, j int) bool { return s.query.compare(s.queue[i].first, s.queue[j].first) < 0 }
func (s *scan) Swap(i, j int)      { s.queue[i], s.queue[j] = s.queue[j], s.queue[i] }
func (s *scan) Push(n any)         { s.queue = append(s.queue, n.(node)) }

func (s *scan) Pop() any {
	last := s.queue[len(s.queue)-1]
	s.queue[len(s.queue)-1] = node{}
	s.queue = s.queue[:len(s.queue)-1]
	return last
}

// offer queues a segment or a block, unless the query can have none of its calls.
func (s *scan) offer(n node, period lineindex.Period, start, end int64) {
	n.first = Cursor{period.First, spot{n.source.number, start}}
	last := Cursor{period.Last, spot{n.source.number, end - 1}}
	if s.query.Newest {
		n.first, last = last, n.first
	}
	if period.Overlaps(s.period) && s.query.reaches(last) {
		heap.Push(s, n)
	}
}

func (h *History) scan(ctx context.Context, query *Query) iter.Seq2[*Call, error] {
	return func(yield func(*Call, error) bool) {
		s := &scan{history: h, query: query, period: query.period()}
		for _, source := range h.sources {
			for _, part := range source.lines.Segments {
				s.offer(node{source: source, part: part, block: wholeSegment}, part.Period, part.Start, part.End)
			}
		}
		for s.Len() > 0 {
			ready, err := s.advance()
			if err = cmp.Or(err, ctx.Err()); err != nil {
				yield(nil, err)
				return
			}
			for _, call := range ready {
				if !yield(call, nil) {
					return
				}
			}
		}
	}
}

// isLate is false until a block has been read, so that a search always gets further.
func (s *scan) isLate() bool {
	return s.begun && s.query.Newest && !s.query.Deadline.IsZero() && time.Now().After(s.query.Deadline)
}

// advance takes the next node, and returns the calls whose turn has come.
func (s *scan) advance() (ready []*Call, _ error) {
	n := heap.Pop(s).(node)
	switch {
	case n.call != nil:
		s.waiting--
		return []*Call{n.call}, nil
	case s.isLate() && s.query.reaches(n.first):
		return nil, &Paused{n.first}
	case n.block == wholeSegment:
		for i, block := range n.part.Blocks {
			n.block = i
			s.offer(n, block.Period, block.Offset, n.part.BlockEnd(i))
		}
		return nil, nil
	}
	s.begun = true
	calls, err := s.history.startingIn(n.source, n.part, n.block)
	for _, call := range calls {
		switch {
		case !s.query.admits(call):
		case s.waiting == maxWaiting:
			ready = append(ready, call)
		default:
			s.waiting++
			heap.Push(s, node{first: call.Cursor(), call: call})
		}
	}
	return ready, err
}

// startingIn returns the calls whose first step is in a block.
func (h *History) startingIn(s *source, part *segment, block int) (calls []*Call, _ error) {
	some, err := s.read(part, block)
	if err != nil {
		return nil, err
	}
	all, err := h.callsOf(some)
	for _, call := range all {
		first := call.Receipts[0].spot
		if first.source == s.number && first.offset >= part.Blocks[block].Offset &&
			first.offset < part.BlockEnd(block) {
			calls = append(calls, call)
		}
	}
	return calls, err
}
