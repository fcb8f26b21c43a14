package client

import (
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"net/url"
	"runtime"

	"rlog/api"
	"rlog/internal/parallel"
	"rlog/proofs"
	"rlog/receipts"
	"rlog/receipts/findings"
)

// paged yields the values of each page in turn. page returns where the next one starts, or 0.
func paged[T any](from uint64, page func(from uint64) ([]T, uint64, error)) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		for from := from; ; {
			values, next, err := page(from)
			if err == nil && next != 0 && next <= from {
				err = errors.New("the log's pages run in a circle")
			}
			if err != nil {
				var none T
				yield(none, err)
				return
			}
			for _, value := range values {
				if !yield(value, nil) {
					return
				}
			}
			from = next
			if next == 0 {
				return
			}
		}
	}
}

// historyFrom yields the signed notes of the log's heads, unverified, up to a size at least. They start at size, or
// earlier: an export has only whole pages.
func (l *Log) historyFrom(ctx context.Context, size, upTo uint64) iter.Seq2[string, error] {
	if l.IsStatic() {
		size = 0
	}
	return valuesOf(l.headPages(ctx, size, upTo))
}

func (l *Log) headPages(ctx context.Context, size, upTo uint64) iter.Seq2[page[string], error] {
	fetch := func(ctx context.Context, from uint64) (page[string], error) {
		answer, text, err := fetchPage[api.Heads](ctx, l, "v1/heads", nil, from)
		if err != nil {
			return page[string]{}, err
		}
		if answer.Next > upTo || len(answer.Heads) == 0 {
			answer.Next = 0
		}
		return page[string]{from: from, next: answer.Next, values: answer.Heads, text: text}, nil
	}
	return pager[string]{fetch: fetch, position: claimedSize, width: l.pageWidth()}.pages(ctx, size)
}

// Heads yields the log's head history from one size up to another at least, each head verified on its own.
// Heads of past policies are among them.
// It goes on after a head that does not hold, whose error is a *findings.Finding.
func (l *Log) Heads(ctx context.Context, trust *proofs.Trust, from, upTo uint64) iter.Seq2[proofs.Head, error] {
	type opened struct {
		head proofs.Head
		err  error
	}
	return func(yield func(proofs.Head, error) bool) {
		var failure error
		notes := func(yield func(string) bool) {
			for signed, err := range l.historyFrom(ctx, from, upTo) {
				failure = err
				if early, _ := proofs.UnverifiedCheckpoint(signed); early.Origin != "" && early.Size < from {
					continue
				}
				if err != nil || !yield(signed) {
					return
				}
			}
		}
		open := func(signed string) (o opened) {
			o.head, o.err = trust.OpenAnyHead([]byte(signed))
			return o
		}
		for o := range parallel.Map(notes, 4*runtime.GOMAXPROCS(0), open) {
			if !yield(o.head, o.err) {
				return
			}
		}
		if failure != nil {
			yield(proofs.Head{}, failure)
		}
	}
}

// Kept yields a member's kept receipts that meet the conditions, from index from on, unverified.
func (l *Log) Kept(ctx context.Context, member string, where api.Where, from uint64) iter.Seq2[api.Receipt, error] {
	return l.stored(ctx, "v1/receipts", url.Values{"member": {member}, "where": where.Strings()}, from)
}

// Records yields the log's own records, unverified.
func (l *Log) Records(ctx context.Context) iter.Seq2[api.Receipt, error] {
	return l.stored(ctx, "v1/records", url.Values{}, 0)
}

func (l *Log) stored(ctx context.Context, path string, query url.Values, from uint64) iter.Seq2[api.Receipt, error] {
	return valuesOf(l.receiptPages(ctx, path, query, from))
}

func (l *Log) receiptPages(
	ctx context.Context, path string, query url.Values, from uint64,
) iter.Seq2[page[api.Receipt], error] {
	isSearch := len(query["where"]) > 0
	fetch := func(ctx context.Context, from uint64) (page[api.Receipt], error) {
		answer, text, err := fetchPage[api.Receipts](ctx, l, path, query, from)
		if err != nil {
			return page[api.Receipt]{}, err
		}
		got := page[api.Receipt]{from: from, next: answer.Next, values: answer.Receipts, text: text}
		return got, checkOrder(got, isSearch)
	}
	list := pager[api.Receipt]{fetch: fetch, position: func(r api.Receipt) uint64 { return r.Index }, width: 1}
	if !isSearch { // What a search finds tells little of where its pages start.
		list.width = l.pageWidth()
	}
	return list.pages(ctx, from)
}

func checkOrder(p page[api.Receipt], isSearch bool) error {
	least := p.from
	for _, stored := range p.values {
		if stored.Index < least {
			return errors.New("the log's receipts are out of order")
		}
		least = stored.Index + 1
	}
	// Only a search can come to an empty page and go on.
	if p.next != 0 && (p.next < least || (len(p.values) == 0 && !isSearch)) {
		return errors.New("the log's pages lead nowhere")
	}
	return nil
}

// StoredItems returns stored receipts as items for a Checker, numbered from 1.
func StoredItems(name string, stored iter.Seq2[api.Receipt, error]) iter.Seq[receipts.Item] {
	return func(yield func(receipts.Item) bool) {
		count := 0
		for receipt, err := range stored {
			count++
			item := receipts.Item{Place: findings.Place{File: name, Item: count}, JSON: receipt.Receipt}
			if err != nil {
				item.Item = 0
				item.Finding = findings.From(err).At(item.Place)
			}
			if !yield(item) {
				return
			}
		}
	}
}

// Export writes a member's kept receipts in the order of the log, byte for byte, each followed by
// a newline. member may be "" if the caller can read only one.
func (l *Log) Export(ctx context.Context, out io.Writer, member string, where api.Where) (count int, _ error) {
	if member == "" {
		keys, err := l.Keys(ctx)
		if err != nil {
			return 0, err
		}
		if len(keys.Readable) != 1 {
			return 0, fmt.Errorf("%w: you may read the receipts of %d members %q",
				ErrSeveralMembers, len(keys.Readable), keys.Readable)
		}
		member = keys.Readable[0]
	}
	for kept, err := range l.Kept(ctx, member, where, 0) {
		if err == nil {
			_, err = out.Write(append(kept.Receipt, '\n'))
		}
		if err != nil {
			return count, err
		}
		count++
	}
	return count, nil
}
