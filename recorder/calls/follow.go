package calls

import (
	"context"
	"iter"
	"slices"
	"time"

	"rlog/receipts/toolcall"
)

const followInterval = 100 * time.Millisecond

// Follow yields, until ctx ends, a batch of the calls that have ended, been refused or been decided
// since the batch before. The first are those since the last Refresh. An error comes last.
func (h *History) Follow(ctx context.Context, query Query) iter.Seq2[[]*Call, error] {
	query.Limit = 0
	return func(yield func([]*Call, error) bool) {
		for {
			select {
			case <-ctx.Done():
				return
			case <-time.After(followInterval):
			}
			batch, err := h.news(&query)
			if err == nil && len(batch) == 0 {
				continue
			}
			if !yield(batch, err) || err != nil {
				return
			}
		}
	}
}

func (h *History) news(query *Query) (batch []*Call, _ error) {
	ends := map[*source]int64{}
	for _, s := range h.sources {
		ends[s] = s.lines.End()
	}
	if err := h.Refresh(); err != nil {
		return nil, err
	}
	var added []*Receipt
	for _, s := range h.sources {
		if ends[s] > s.lines.End() { // The file has been started afresh.
			ends[s] = 0
		}
		more, err := s.readFrom(ends[s])
		if err != nil {
			return nil, err
		}
		added = append(added, more...)
	}
	added = slices.DeleteFunc(added, func(r *Receipt) bool { return r.Kind() == toolcall.Intent })
	calls, err := h.callsOf(added)
	isNew := func(r *Receipt) bool { return r.spot.offset >= ends[h.sources[r.spot.source]] }
	calls = slices.DeleteFunc(calls, func(c *Call) bool { return !c.hasNews(isNew) || !c.isNamed(query.ID) })
	for call, err := range h.complete(query, inOrder(query, calls, err)) {
		if err != nil {
			return batch, err
		}
		batch = append(batch, call)
	}
	return batch, nil
}

// hasNews reports whether the step that tells where a call stands is new. A call that is running has none.
func (c *Call) hasNews(isNew func(*Receipt) bool) bool {
	for _, r := range slices.Backward(c.Receipts) {
		if r.Kind() != toolcall.Action || c.ID == "" {
			return r.Kind() != toolcall.Intent && isNew(r)
		}
	}
	return false
}

func (s *source) readFrom(offset int64) (all []*Receipt, _ error) {
	for _, part := range s.lines.Segments {
		for block := range part.Blocks {
			if part.BlockEnd(block) <= offset {
				continue
			}
			some, err := s.read(part, block)
			if err != nil {
				return nil, err
			}
			all = append(all, slices.DeleteFunc(some, func(r *Receipt) bool { return r.spot.offset < offset })...)
		}
	}
	return all, nil
}
