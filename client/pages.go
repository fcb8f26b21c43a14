package client

import (
	"bytes"
	"context"
	"iter"
	"maps"
	"net/url"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"rlog/internal/parallel"
)

// A page is the part of a long list that starts at a position: an index, or the size of a head.
type page[T any] struct {
	from, next uint64
	values     []T
	// text is the log's answer, which lists skipped values before those.
	text    []byte
	skipped int
}

// A pager reads the pages of a list ahead of their turn. Only a page tells where the next starts, so
// it guesses the later ones to be a little shorter than the last, and skips what comes twice.
type pager[T any] struct {
	fetch    func(ctx context.Context, from uint64) (page[T], error)
	position func(T) uint64
	// width is the most pages to ask for ahead. At 1, nothing is guessed.
	width int

	ahead []pendingPage[T]
	// streak counts the pages since a guess was last of no use. No more than that are asked for, which
	// bounds the waste.
	streak int
}

type pendingPage[T any] struct {
	from uint64
	wait func() (page[T], error)
}

// pagesAhead pages, of about 2 MiB each, hide a round trip across an ocean.
const pagesAhead = 8

// pageWidth returns a pager's width. An export has only whole pages.
func (l *Log) pageWidth() int {
	if l.IsStatic() {
		return 1
	}
	return pagesAhead
}

// pages yields the pages from a position on. No two share a value.
func (p pager[T]) pages(ctx context.Context, from uint64) iter.Seq2[page[T], error] {
	return func(yield func(page[T], error) bool) {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		p := p
		paged(from, func(from uint64) ([]page[T], uint64, error) {
			got, err := p.take(ctx, from)
			if err == nil && got.next > from {
				p.askAhead(ctx, got)
			}
			return []page[T]{got.startingAt(from, p.position)}, got.next, err
		})(yield)
	}
}

// take returns a page that has the values from a position on, and perhaps earlier ones.
func (p *pager[T]) take(ctx context.Context, from uint64) (page[T], error) {
	for len(p.ahead) > 0 && p.ahead[0].from <= from {
		pending := p.ahead[0]
		p.ahead = p.ahead[1:]
		got, err := pending.wait()
		reaches := got.next == 0 || len(got.startingAt(from, p.position).values) > 0
		if pending.from == from || (err == nil && reaches) {
			return got, err
		}
		p.streak = 0
	}
	p.ahead = nil
	p.streak = 0
	return p.fetch(ctx, from)
}

func (p *pager[T]) askAhead(ctx context.Context, last page[T]) {
	first := last.from
	if len(last.values) > 0 {
		first = min(p.position(last.values[0]), last.next-1)
	}
	span := last.next - first
	p.streak++
	for len(p.ahead) < min(p.streak, p.width) {
		from := last.next
		if len(p.ahead) > 0 {
			from = max(from, p.ahead[len(p.ahead)-1].from+span-span/16)
		}
		wait := parallel.Start(func() (page[T], error) { return p.fetch(ctx, from) })
		p.ahead = append(p.ahead, pendingPage[T]{from, wait})
	}
}

func (p page[T]) startingAt(from uint64, position func(T) uint64) page[T] {
	for p.from < from && len(p.values) > 0 && position(p.values[0]) < from {
		p.values = p.values[1:]
		p.skipped++
	}
	p.from = from
	return p
}

// ownText returns the log's answer without the skipped values, and otherwise byte for byte.
func (p page[T]) ownText() ([]byte, error) {
	if p.skipped == 0 {
		return p.text, nil
	}
	start := bytes.IndexByte(p.text, '[') + 1 // A page has one list.
	list := jsontext.NewDecoder(bytes.NewReader(p.text[start-1:]))
	_, err := list.ReadToken()
	for i := 0; i < p.skipped && err == nil; i++ {
		err = list.SkipValue()
	}
	rest := p.text[start-1+int(list.InputOffset()):]
	return slices.Concat(p.text[:start], bytes.TrimLeft(rest, ", \t\r\n")), err
}

// fetchPage returns the answer to a request for one page, decoded and as it came.
func fetchPage[Out any](ctx context.Context, l *Log, path string, query url.Values, from uint64) (*Out, []byte, error) {
	own := url.Values{"from": number(from)}
	maps.Copy(own, query)
	text, err := l.do(ctx, get(path, own))
	if err != nil {
		return nil, nil, err
	}
	answer, err := decode[Out](l, text)
	return answer, text, err
}

// valuesOf yields the values of each page in turn.
func valuesOf[T any](pages iter.Seq2[page[T], error]) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		for page, err := range pages {
			if err != nil {
				var none T
				yield(none, err)
				return
			}
			for _, value := range page.values {
				if !yield(value, nil) {
					return
				}
			}
		}
	}
}
