package audit

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"rlog/receipts/findings"
)

// Findings about entries and receipts.
const (
	codeNotShown       findings.Code = "not-shown"
	codeNeverLogged    findings.Code = "never-logged"
	codeNotLoggedYet   findings.Code = "not-logged-yet"
	codeLate           findings.Code = "witnessed-late"
	codeFutureDated    findings.Code = "future-dated"
	codeUnpinnedKey    findings.Code = "unpinned-key"
	codeUnknownLeaf    findings.Code = "unknown-leaf"
	codeErased         findings.Code = "erased"
	codeValuesErased   findings.Code = "values-erased"
	codeNotIssued      findings.Code = "not-issued"
	codePeriodOpen     findings.Code = "period-open"
	codeNothingAudited findings.Code = "nothing-audited"
	codeNotInState     findings.Code = "not-in-state"
	codeSampleClosed   findings.Code = "sample-closed"
	codeRecordDiffers  findings.Code = "record-differs"
)

// Findings about logs and witnesses.
const (
	codeLogUnreadable   findings.Code = "log-unreadable"
	codeStaleHead       findings.Code = "stale-head"
	codeSilentWitnesses findings.Code = "silent-witnesses"
	codeHeadWithheld    findings.Code = "head-withheld"
	codeBadRecords      findings.Code = "bad-records"
)

// A Finding is one thing that is wrong or unproven, with all that is known of where and when.
// It may stand for a run of receipts; its place and time are then those of the first.
type Finding struct {
	findings.Finding
	Log string `json:"log,omitzero"`
	// Count is the number of receipts or entries concerned.
	Count   int    `json:"count,omitzero"`
	Indexes Ranges `json:"indexes,omitempty"`
	// IDs stands for what is concerned, if that has no index.
	IDs       IDRange   `json:"ids,omitzero"`
	Witnessed time.Time `json:"witnessed,omitzero"`
	// Reason is why the auditor accepted the finding.
	Reason string `json:"reason,omitzero"`

	// followedBy is the index of the member's next entry after a run.
	followedBy uint64
}

func findingf(verdict findings.Verdict, code findings.Code, format string, args ...any) *Finding {
	return &Finding{Finding: *findings.Newf(verdict, code, format, args...)}
}

func (f *Finding) withHint(format string, args ...any) *Finding {
	f.Hint = fmt.Sprintf(format, args...)
	return f
}

// A Range is the log indexes from First to Last, both included.
type Range struct {
	First uint64 `json:"first"`
	Last  uint64 `json:"last"`
}

// Ranges are in ascending order.
type Ranges []Range

func (r Ranges) with(index uint64) Ranges {
	if n := len(r) - 1; n >= 0 && r[n].Last+1 == index {
		r[n].Last = index
		return r
	}
	return append(r, Range{index, index})
}

// Brief writes the first few ranges, and says how many more there are.
func (r Ranges) Brief() string {
	const most = 8
	if len(r) > most {
		return fmt.Sprintf("%s and %d more ranges up to %d", r[:most], len(r)-most, r[len(r)-1].Last)
	}
	return r.String()
}

func (r Ranges) String() string {
	parts := make([]string, len(r))
	for i, part := range r {
		parts[i] = fmt.Sprint(part.First)
		if part.Last > part.First {
			parts[i] += fmt.Sprint(" to ", part.Last)
		}
	}
	return strings.Join(parts, ", ")
}

// An Outcome is what an audit and a monitor's pass both report.
type Outcome struct {
	Verdict findings.Verdict `json:"verdict"`
	Time    time.Time        `json:"time"`
	// AsOf is the oldest of the heads' fresh-as-of times, or the period's end if that is earlier. The
	// verdict says nothing of what was witnessed later. It is zero if a log has no witnessed head.
	AsOf     time.Time    `json:"as_of,omitzero"`
	Logs     []*LogReport `json:"logs"`
	Findings []*Finding   `json:"findings"`
	// Accepted holds the findings that the auditor excused. They do not count towards the verdict.
	Accepted   []*Finding `json:"accepted"`
	NotChecked []string   `json:"not_checked"`
}

func (o *Outcome) find(f *Finding) {
	if f.Reason != "" {
		o.Accepted = append(o.Accepted, f)
		return
	}
	o.Findings = append(o.Findings, f)
	o.Verdict = o.Verdict.And(f.Verdict)
}

func (o *Outcome) notChecked(format string, args ...any) {
	if what := fmt.Sprintf(format, args...); !slices.Contains(o.NotChecked, what) {
		o.NotChecked = append(o.NotChecked, what)
	}
}

func instant(t time.Time) string { return t.UTC().Format(time.RFC3339) }
