package client

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/go-json-experiment/json"
)

// A numberList serves ascending numbers in pages.
type numberList struct {
	all      []uint64
	requests atomic.Int64
}

const numbersPerPage = 64

func (l *numberList) fetch(_ context.Context, from uint64) (page[uint64], error) {
	l.requests.Add(1)
	first, _ := slices.BinarySearch(l.all, from)
	end := min(first+numbersPerPage, len(l.all))
	p := page[uint64]{from: from, values: l.all[first:end]}
	if end < len(l.all) {
		p.next = l.all[end]
	}
	p.text = fmt.Appendf(nil, `{"numbers":%s,"next":%d}`, strings.ReplaceAll(fmt.Sprint(p.values), " ", ",\n"), p.next)
	return p, nil
}

func TestGuessedPagesGiveEachValueOnceAndWasteLittle(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	const pages = 200
	for name, c := range map[string]struct {
		gap          func(i int) uint64
		mostRequests int64
	}{
		"even":    {func(int) uint64 { return 3 }, pages * 12 / 10},
		"uneven":  {func(int) uint64 { return 1 + random.Uint64N(9) }, pages * 2},
		"bursts":  {func(int) uint64 { return 1 + random.Uint64N(300)/299*50_000 }, pages * 2},
		"thinner": {func(i int) uint64 { return uint64(1 + i/100) }, pages * 2},
		"denser":  {func(i int) uint64 { return uint64(200 - i/100) }, pages * 2},
	} {
		list := &numberList{all: []uint64{1_000_000}}
		for i := range pages * numbersPerPage {
			list.all = append(list.all, list.all[i]+c.gap(i))
		}
		reader := pager[uint64]{fetch: list.fetch, position: func(n uint64) uint64 { return n }, width: pagesAhead}
		var got []uint64
		var next uint64
		guessed := 0
		for page, err := range reader.pages(t.Context(), 0) {
			text, textErr := page.ownText()
			var own struct {
				Numbers []uint64 `json:"numbers"`
				Next    uint64   `json:"next"`
			}
			if err != nil || textErr != nil || json.Unmarshal(text, &own) != nil || page.from != next ||
				!slices.Equal(own.Numbers, page.values) {
				t.Fatalf("%s: the page after %d is %+v, with the text %s: %v", name, next, page, text, err)
			}
			got = append(got, page.values...)
			next = own.Next
			guessed += min(page.skipped, 1)
		}
		if requests := list.requests.Load(); !slices.Equal(got, list.all) || requests > c.mostRequests || guessed == 0 {
			t.Errorf("%s: got %d of %d values in %d requests, %d of them guessed",
				name, len(got), len(list.all), requests, guessed)
		}
	}
}
