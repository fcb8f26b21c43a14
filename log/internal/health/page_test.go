package health

import (
	"testing"
	"time"

	"rlog/storage"
)

func TestGrowthCostsTheSameAtAnySize(t *testing.T) {
	start := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	const perHead = 3 // One head a second.
	for _, size := range []uint64{perHead, 99, 102, 300, 3_000_000, 3_000_000_000} {
		reads := 0
		growth, err := sampleGrowth(size, func(index uint64) (*storage.StoredHead, error) {
			reads++
			return &storage.StoredHead{
				Size:      (index/perHead + 1) * perHead,
				ExistedBy: start.Add(time.Duration(index/perHead) * time.Second),
			}, nil
		})
		if err != nil || reads > growthSamples+1 {
			t.Fatalf("%d entries took %d reads: %v", size, reads, err)
		}
		chart := growthChart(growth, start.Add(time.Duration(size/perHead)*time.Second))
		bars := chart.Bars
		if len(bars) > 61 || bars[len(bars)-1].Present != size {
			t.Fatalf("%d entries: %+v", size, bars)
		}
		for _, bar := range bars {
			actual := min(size, uint64(max(0, bar.Start.Add(chart.StepLength()).Sub(start)/time.Second))*perHead)
			if bar.Present > actual || actual-bar.Present > size/100 {
				t.Errorf("%d entries: the bar of %v shows %d, not %d", size, bar.Start, bar.Present, actual)
			}
		}
	}
}
