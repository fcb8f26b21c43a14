package audit

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"rlog/internal/web/plain"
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

// minChartStep keeps time off the axis of receipts that all came within minutes, where it would say nothing.
const minChartStep = 60

// chartOf draws a member's receipts over the time of the whole audit, or returns nil.
func (r *Report) chartOf(member *MemberReport, found []*Finding) *webpage.Chart {
	if r.StepSeconds < minChartStep || len(member.Activity) == 0 {
		return nil
	}
	first, last, _ := r.span()
	// Activity is dated by the start of its step, so the chart runs on to that step's end, or to the audit.
	last = max(last, min(last+r.StepSeconds-1, r.Time.Unix()))
	chart := webpage.NewChart(time.Unix(first, 0), time.Unix(last, 0), r.StepSeconds)
	chart.Description = fmt.Sprintf("Receipts of %s %s", member.Name, chart.Span())
	chart.Legend = webpage.Legend{Present: "Receipts shown", Missing: "Logged, but not shown"}
	marked := map[int64]bool{}
	for _, finding := range found {
		if finding.Verdict != receipts.Holds && finding.Code != codeNotShown {
			marked[finding.Witnessed.Unix()/r.StepSeconds] = true
		}
	}
	var columns []webpage.Column
	for _, activity := range member.Activity {
		column := webpage.Column{
			Start: activity.Witnessed, Present: uint64(activity.Shown), Missing: uint64(activity.NotShown),
			Marked: marked[activity.Witnessed.Unix()/r.StepSeconds],
			Title: fmt.Sprintf("From %s: %s shown, %s not shown", plain.Date(activity.Witnessed),
				words.Number(activity.Shown), words.Number(activity.NotShown)),
		}
		if column.Marked {
			chart.Legend.Marked = "Another finding"
		}
		columns = append(columns, column)
	}
	chart.Draw(columns)
	return chart
}
