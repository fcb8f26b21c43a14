package audit

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"rlog/internal/web/webpage"
	"rlog/internal/words"
	"rlog/receipts"
)

// span returns the first and last witnessed second of any member's activity.
func (r *Report) span() (first, last int64, found bool) {
	for _, member := range r.Members {
		for _, activity := range member.Activity {
			second := activity.Witnessed.Unix()
			if activity.Witnessed.IsZero() {
				continue
			}
			if !found {
				first = second
				last = second
				found = true
			} else {
				first = min(first, second)
				last = max(last, second)
			}
		}
	}
	return first, last, found
}

// groupActivity sums each member's activity into steps that suit a chart.
func (r *Report) groupActivity() {
	first, last, found := r.span()
	r.StepSeconds = webpage.StepFor(last - first)
	for _, member := range r.Members {
		steps := map[int64]Activity{}
		for _, activity := range member.Activity {
			if found && !activity.Witnessed.IsZero() {
				start := activity.Witnessed.Unix() / r.StepSeconds * r.StepSeconds
				steps[start] = Activity{
					time.Unix(start, 0).UTC(),
					steps[start].Shown + activity.Shown,
					steps[start].NotShown + activity.NotShown,
				}
			}
		}
		member.Activity = slices.SortedFunc(maps.Values(steps),
			func(a, b Activity) int { return a.Witnessed.Compare(b.Witnessed) })
	}
}

// chart has one lane for each member.
func (r *Report) chart() *webpage.Chart {
	first, last, found := r.span()
	if !found {
		return nil
	}
	chart := webpage.NewChart(time.Unix(first, 0), time.Unix(last, 0), r.StepSeconds)
	for _, member := range r.Members {
		var columns []webpage.Column
		for _, activity := range member.Activity {
			columns = append(columns, webpage.Column{
				Start: activity.Witnessed, Solid: uint64(activity.Shown), Hatched: uint64(activity.NotShown),
				Title: fmt.Sprintf("%s: %s shown, %s not shown", words.Time(activity.Witnessed),
					words.Number(activity.Shown), words.Number(activity.NotShown)),
			})
		}
		lane := chart.AddLane(member.Name, fmt.Sprintf("Receipts of %s in each %s", member.Name, chart.Step()), columns)
		for i, finding := range r.Findings {
			if finding.Member == member.Name && finding.Verdict != receipts.Holds {
				lane.Mark(finding.Witnessed, i+1)
			}
		}
	}
	return chart
}
