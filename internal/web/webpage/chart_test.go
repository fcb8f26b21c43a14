package webpage_test

import (
	"testing"
	"time"

	"rlog/internal/web/webpage"
)

func TestTicksStayApartAndDistinctOverAnySpan(t *testing.T) {
	first := time.Date(2026, 3, 1, 9, 0, 0, 0, time.UTC)
	for span := int64(0); span < 20*365*86400; span += span/10 + 1 {
		chart := webpage.NewChart(first, first.Add(time.Duration(span)*time.Second), webpage.StepFor(span))
		ticks := append(chart.Ticks(), webpage.Tick{X: 100})
		for i, tick := range ticks[1:] {
			if tick.X-ticks[i].X < 21 || tick.Label == ticks[i].Label {
				t.Fatalf("over %d seconds, the ticks are %v", span, ticks)
			}
		}
	}
}

func TestBarsStayInsideTheScale(t *testing.T) {
	now := time.Now()
	for _, column := range []webpage.Column{{}, {Present: 1}, {Present: 21}, {Present: 99_999, Missing: 1}} {
		chart := webpage.NewChart(now, now, 1)
		column.Start = now
		chart.Draw([]webpage.Column{column})
		bar := chart.Bars[0]
		if chart.Top < column.Present+column.Missing || chart.Half()*2 != chart.Top || bar.MissingY < 0 ||
			(bar.MissingHeight >= 1) != (column.Missing > 0) {
			t.Errorf("under a top of %d: %+v", chart.Top, bar)
		}
	}
}
