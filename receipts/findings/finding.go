// Package findings says what a check found wrong or unproven: a stable code, a place, a message, and
// the verdict that follows. Every check in rlog reports in these terms.
package findings

import (
	"errors"
	"fmt"
	"strconv"
)

// A Finding is one thing that is wrong or unproven.
type Finding struct {
	Code Code `json:"code"`
	// Verdict is the best that a check with this finding can end in.
	Verdict Verdict `json:"verdict"`
	Place
	Message string `json:"message"`
	Hint    string `json:"hint,omitzero"`
	// Member is the organisation that it concerns, where that is known.
	Member string `json:"member,omitzero"`
	// Consequences are the findings that this one explains. None has a worse verdict.
	Consequences []*Finding `json:"consequences,omitempty"`
}

// Newf returns a finding with no place yet.
func Newf(verdict Verdict, code Code, format string, args ...any) *Finding {
	return &Finding{Code: code, Verdict: verdict, Message: fmt.Sprintf(format, args...)}
}

// Failf returns a finding that makes a check fail.
func Failf(code Code, format string, args ...any) *Finding {
	return Newf(Fails, code, format, args...)
}

// At sets the finding's place and returns it.
func (f *Finding) At(place Place) *Finding {
	f.Place = place
	return f
}

// WithHint says what to do about the finding, and returns it.
func (f *Finding) WithHint(hint string) *Finding {
	f.Hint = hint
	return f
}

func (f *Finding) Error() string {
	s := f.Message
	if place := f.String(); place != "" {
		s = place + ": " + s
	}
	if f.Hint != "" {
		s += "; " + f.Hint
	}
	return s
}

// Clip quotes text from a receipt for a message, at a bounded length.
func Clip[Text ~string | ~[]byte](text Text) string {
	const most = 80
	if len(text) > most {
		return strconv.Quote(string(text[:most])) + "…"
	}
	return strconv.Quote(string(text))
}

// From returns a copy of the finding that err wraps. Any other error means that the check
// could not run.
func From(err error) *Finding {
	if finding, ok := errors.AsType[*Finding](err); ok {
		copied := *finding
		return &copied
	}
	return Newf(CannotRun, CodeUnreadable, "%v", err)
}
