package console

import (
	"fmt"
	"sort"
	"time"

	"rlog/internal/web/plain"
	"rlog/internal/web/webpage"
	"rlog/internal/words"
	"rlog/receipts/toolcall"
	"rlog/recorder/calls"
)

// A trend is the calls of a period, over time. It has no chart if there are none.
type trend struct {
	Chart          *webpage.Chart
	Calls, Stopped int
}

// longestTrend keeps a receipt with an absurd date from flattening the chart.
const longestTrend = 10 * 365 * 24 * time.Hour

func newTrend(tally *calls.Tally, since, now time.Time) (t trend) {
	from := since
	if from.IsZero() {
		from = now.Add(-longestTrend)
	}
	counts := tally.Counts
	firstAfter := func(at time.Time) int {
		return sort.Search(len(counts), func(i int) bool { return counts[i].Start > at.Unix() })
	}
	counts = counts[firstAfter(from.Add(-calls.Quarter)):firstAfter(now)]
	if len(counts) == 0 {
		return t
	}
	if since.IsZero() {
		from = time.Unix(counts[0].Start, 0)
	}
	step := max(webpage.StepFor(now.Unix()-from.Unix()), int64(calls.Quarter.Seconds()))
	t.Chart = webpage.NewChart(from, now, step)
	t.Chart.Legend = webpage.Legend{Present: "Calls", Missing: "Failed or refused", Marked: "Outcome unknown"}
	t.Chart.Draw(t.columns(counts, step))
	t.Chart.Description = fmt.Sprintf("%s %s, of which %s failed or were refused",
		words.Count(t.Calls, "call"), t.Chart.Span(), words.Number(t.Stopped))
	return t
}

func (t *trend) columns(counts []calls.Count, step int64) (columns []webpage.Column) {
	for len(counts) > 0 {
		start := counts[0].Start / step * step
		column := webpage.Column{Start: time.Unix(start, 0)}
		for ; len(counts) > 0 && counts[0].Start < start+step; counts = counts[1:] {
			count := counts[0]
			if count.Outcome != toolcall.OK && lookOf(count.Outcome).Mood == "stopped" {
				column.Missing += uint64(count.Calls)
			} else {
				column.Present += uint64(count.Calls)
			}
			column.Marked = column.Marked || count.Outcome == toolcall.Unknown
		}
		total := column.Present + column.Missing
		column.Title = fmt.Sprintf("From %s: %s, %s failed or refused",
			plain.Date(column.Start), words.Count(total, "call"), words.Number(column.Missing))
		t.Calls += int(total)
		t.Stopped += int(column.Missing)
		columns = append(columns, column)
	}
	return columns
}
