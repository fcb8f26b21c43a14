package log

import (
	"iter"
	"slices"
	"sync"

	"rlog/internal/parallel"
	"rlog/receipts"
)

// A checkPool checks small requests that arrive together as one batch, in which a signature costs a
// fraction of what it does alone. Only requests under the same keys meet, so one member's bad
// signatures cannot slow another's.
type checkPool struct {
	mu   sync.Mutex
	open map[receipts.Checker]*checkGroup
}

type checkGroup struct {
	items   []receipts.Item
	results []*receipts.Result
	done    chan struct{}
}

// fullBatch is the size beyond which a batch gains little more.
const fullBatch = 256

// check yields the items' results in order.
func (p *checkPool) check(checker receipts.Checker, items []receipts.Item) iter.Seq[*receipts.Result] {
	if len(items) >= fullBatch {
		return checker.Check(slices.Values(items))
	}
	group, from := p.join(checker, items)
	if from == 0 {
		p.lead(checker, group)
	}
	<-group.done
	return slices.Values(group.results[from:][:len(items)])
}

// join adds items to the open group, and returns where they start in it.
func (p *checkPool) join(checker receipts.Checker, items []receipts.Item) (group *checkGroup, from int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.open == nil {
		p.open = map[receipts.Checker]*checkGroup{}
	}
	if group = p.open[checker]; group == nil || len(group.items) >= fullBatch {
		group = &checkGroup{done: make(chan struct{})}
		p.open[checker] = group
	}
	from = len(group.items)
	group.items = append(group.items, items...)
	return group, from
}

// lead lets requests that are ready to run join, and then checks the group.
func (p *checkPool) lead(checker receipts.Checker, group *checkGroup) {
	defer close(group.done)
	parallel.Gather(func() (size int, full bool) {
		p.mu.Lock()
		defer p.mu.Unlock()
		return len(group.items), len(group.items) >= fullBatch
	})
	p.mu.Lock()
	if p.open[checker] == group {
		delete(p.open, checker)
	}
	p.mu.Unlock()
	results := make([]*receipts.Result, 0, len(group.items))
	group.results = slices.AppendSeq(results, checker.Check(slices.Values(group.items)))
}
