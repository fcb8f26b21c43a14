package log

import (
	"fmt"
	"slices"
	"strconv"

	"rlog/api"
	"rlog/log/internal/admin"
	"rlog/log/internal/refusal"
	"rlog/storage"
)

// A page is an api.Receipts being written. An encoder would reformat the receipts.
type page struct {
	text []byte
	next uint64
}

const (
	pageBytes = 2 << 20
	// pageScan bounds the time that one request spends on receipts that do not match.
	pageScan = 20_000
)

const pageStart = `{"receipts":[`

func newPage() *page { return &page{text: []byte(pageStart)} }

// add reports false, and notes where the next page starts, if this one is full. A nil receipt is
// listed as withheld.
func (p *page) add(index uint64, receipt []byte) bool {
	if len(p.text) >= pageBytes {
		p.next = index
		return false
	}
	if len(p.text) > len(pageStart) {
		p.text = append(p.text, ',')
	}
	p.text = strconv.AppendUint(append(p.text, "\n{\"index\":"...), index, 10)
	if receipt == nil {
		p.text = append(p.text, `,"withheld":true}`...)
		return true
	}
	p.text = append(p.text, `,"receipt":`...)
	p.text = append(p.text, receipt...)
	p.text = append(p.text, '}')
	return true
}

func (p *page) finish() []byte {
	if p.next == 0 {
		return append(p.text, "]}\n"...)
	}
	return fmt.Appendf(p.text, "],\"next\":%d}\n", p.next)
}

// lookup returns a page of a member's kept receipts that meet the conditions.
func (l *Log) lookup(c admin.Caller, member string, where api.Where, from uint64) (*page, error) {
	// The same answer whether or not the member, or the booking, exists.
	if !c.Reads(l.state.Load().Members[member]) {
		return nil, refusal.Errorf(api.CodeForbidden,
			"the kept receipts of %q are only for that member and for auditors that it names with rlog member grant",
			member)
	}
	candidates := l.store.Kept(member, from)
	isIndexed := func(c api.Condition) bool { return slices.Contains(l.config.IndexedFields, c.Field) }
	if i := slices.IndexFunc(where, isIndexed); i >= 0 {
		candidates = l.store.Lookup(member, storage.NewFieldKey(member, where[i].Field, where[i].Value), from)
		where = slices.Delete(slices.Clone(where), i, i+1)
	}
	p := newPage()
	scanned := 0
	for kept, err := range candidates {
		if err != nil {
			return nil, err
		}
		scanned++
		if scanned > pageScan {
			p.next = kept.Index
			break
		}
		if where.MayMatch(kept.JSON) && !p.add(kept.Index, kept.JSON) {
			break
		}
	}
	return p, nil
}

// loggedRecords returns a page of the records that are in the tree, from index from on.
func (l *Log) loggedRecords(c admin.Caller, from uint64) *page {
	l.admission.RLock()
	defer l.admission.RUnlock()
	p := newPage()
	for _, r := range l.records.All[:l.records.Logged] {
		receipt := r.Receipt
		if !l.options.PublicEntries && !c.Sees(r.Record) {
			receipt = nil
		}
		if r.Index >= from && !p.add(r.Index, receipt) {
			break
		}
	}
	return p
}
