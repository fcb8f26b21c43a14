package reportpage

import (
	"slices"
	"time"

	"rlog/internal/web/plain"
	"rlog/internal/words"
	"rlog/receipts/findings"
)

// A Wording says what a kind of finding means, and what to do about it.
type Wording struct {
	Title, Advice string
	// Unit is what its findings count, such as "receipt". With none, they are counted themselves.
	Unit string
}

// A Kind sums the findings of a section that mean the same.
type Kind struct {
	Wording
	// Verdict is empty for findings that do not count, such as accepted ones.
	Verdict findings.Verdict
	// Count is of units.
	Findings, Count int
	// First and Last bound the findings' times.
	First, Last time.Time
	Details     []Detail
}

// A Detail is one finding. Any part may be empty.
type Detail struct {
	Code  findings.Code
	Where string
	Text  string
	Count int
	Time  time.Time
}

// A page that nobody can scroll through helps nobody. A spreadsheet of the findings has no such limit.
const maxDetails = 100

// Add sums a finding into its kind.
func (s *Section) Add(wording Wording, verdict findings.Verdict, detail Detail) {
	i := slices.IndexFunc(s.Kinds, func(k *Kind) bool { return k.Wording == wording && k.Verdict == verdict })
	if i < 0 {
		i = len(s.Kinds)
		s.Kinds = append(s.Kinds, &Kind{Wording: wording, Verdict: verdict})
	}
	s.Kinds[i].add(detail)
}

func (k *Kind) add(detail Detail) {
	k.Findings++
	k.Count += max(detail.Count, 1)
	if len(k.Details) < maxDetails {
		k.Details = append(k.Details, detail)
	}
	if detail.Time.IsZero() {
		return
	}
	if k.First.IsZero() || detail.Time.Before(k.First) {
		k.First = detail.Time
	}
	if detail.Time.After(k.Last) {
		k.Last = detail.Time
	}
}

// Amount says how much the kind concerns.
func (k *Kind) Amount() string {
	switch {
	case k.Unit == "" && k.Findings == 1:
		return ""
	case k.Unit == "":
		return words.Count(k.Findings, "time")
	case k.Findings == 1 || k.Findings == k.Count:
		return words.Count(k.Count, k.Unit)
	}
	return words.Count(k.Count, k.Unit) + " in " + words.Count(k.Findings, "place")
}

// When names the days of the findings, if they have any.
func (k *Kind) When() string {
	switch {
	case k.First.IsZero():
		return ""
	case k.Count > k.Findings: // A finding about a run has only the time of its start.
		return "Starting on " + plain.Day(k.First) + "."
	case plain.Day(k.First) == plain.Day(k.Last):
		return "On " + plain.Day(k.First) + "."
	}
	return "From " + plain.Day(k.First) + " to " + plain.Day(k.Last) + "."
}

// Unlisted counts the findings that have no detail.
func (k *Kind) Unlisted() int { return k.Findings - len(k.Details) }
