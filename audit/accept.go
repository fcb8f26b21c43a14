package audit

import (
	"cmp"
	"encoding/hex"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"rlog/proofs"
	"rlog/receipts"
	"rlog/receipts/findings"
)

// An Acceptance excuses the findings about some entries, or about things shown that have no entry,
// for a reason that the report shows.
type Acceptance struct {
	// Origin may be empty if the policy has one log.
	Origin string
	Range
	Reason string
	// IDs, if set, takes the place of Origin and Range.
	IDs IDRange
}

// An ID names something that is shown and has no index. It is the start of a hash: of the leaf for
// a good receipt, and otherwise of the text. So it does not depend on a file's name.
type ID string

const idLength = 16

func idOf(hash proofs.Hash) ID { return ID(hex.EncodeToString(hash[:idLength/2])) }

// An IDRange is all that stands in one source from First to Last, and has no index.
type IDRange struct {
	First ID `json:"first"`
	Last  ID `json:"last"`
}

func (r IDRange) String() string {
	if r.First == r.Last {
		return string(r.First)
	}
	return string(r.First + "-" + r.Last)
}

var (
	acceptedIDs     = regexp.MustCompile(`^([0-9a-f]{16})(?:-([0-9a-f]{16}))?=\s*(\S.*)$`)
	acceptedIndexes = regexp.MustCompile(`^(?:(\S+?):)?(\d+)(?:-(\d+))?=\s*(\S.*)$`)
)

// ParseAcceptance reads [ORIGIN:]INDEX[-INDEX]=REASON or ID[-ID]=REASON.
func ParseAcceptance(text string) (Acceptance, error) {
	if match := acceptedIDs.FindStringSubmatch(text); match != nil {
		return Acceptance{IDs: IDRange{ID(match[1]), ID(cmp.Or(match[2], match[1]))}, Reason: match[3]}, nil
	}
	if match := acceptedIndexes.FindStringSubmatch(text); match != nil {
		first, firstErr := strconv.ParseUint(match[2], 10, 62)
		last, lastErr := strconv.ParseUint(cmp.Or(match[3], match[2]), 10, 62)
		if firstErr == nil && lastErr == nil && first <= last {
			return Acceptance{Origin: match[1], Range: Range{first, last}, Reason: match[4]}, nil
		}
	}
	return Acceptance{}, fmt.Errorf(`%q is not an acceptance; write [ORIGIN:]INDEX[-INDEX]=REASON, `+
		`as in "17-19=test entries", or ID[-ID]=REASON with the id of a finding`, text)
}

// String returns the acceptance as ParseAcceptance reads it.
func (a Acceptance) String() string {
	if a.isByID() {
		return a.IDs.String() + "=" + a.Reason
	}
	return strings.TrimPrefix(fmt.Sprintf("%s:%d-%d=%s", a.Origin, a.First, a.Last, a.Reason), ":")
}

func (a Acceptance) isByID() bool { return a.IDs != IDRange{} }

func (e *examination) checkAcceptances() error {
	for _, a := range e.Accept {
		named := slices.ContainsFunc(e.logs, func(l *auditedLog) bool { return l.Origin == a.Origin })
		implied := a.Origin == "" && len(e.logs) == 1
		switch {
		case a.isByID() && a.Reason == "":
			return fmt.Errorf("the acceptance of %s needs a reason", a.IDs)
		case a.isByID():
		case a.Reason == "" || (!named && !implied):
			return fmt.Errorf(
				"the acceptance of %s needs a reason and, with several logs, the origin of one in the policy",
				Ranges{a.Range})
		}
	}
	return nil
}

// reasonFor returns why the auditor accepts an entry, or "".
func (e *examination) reasonFor(l *auditedLog, index uint64) string {
	for _, a := range e.Accept {
		if !a.isByID() && (a.Origin == "" || a.Origin == l.Origin) && a.First <= index && index <= a.Last {
			return a.Reason
		}
	}
	return ""
}

// excuses finds what the acceptances by ID stand for.
type excuses struct {
	accepted []Acceptance
	// places holds where each ID that they name was shown.
	places map[ID][]shownPlace
}

// A shownPlace names the audit too, since next quarter's file may have the same name.
type shownPlace struct {
	audit uint16
	findings.Place
}

func (p shownPlace) sharesFile(other shownPlace) bool {
	return p.audit == other.audit && p.File == other.File
}

func newExcuses(all []Acceptance) excuses {
	x := excuses{places: map[ID][]shownPlace{}}
	for _, a := range all {
		if a.isByID() {
			x.accepted = append(x.accepted, a)
			x.places[a.IDs.First] = nil
			x.places[a.IDs.Last] = nil
		}
	}
	return x
}

// note says where something with no index was shown.
func (x excuses) note(id ID, place shownPlace) {
	if places, named := x.places[id]; named {
		x.places[id] = append(places, place)
	}
}

// reasonAt returns why the auditor accepts what stands at a place and has no index, or "". All must
// have been noted.
func (x excuses) reasonAt(place shownPlace) string {
	notAfter := func(p shownPlace) bool { return p.sharesFile(place) && p.Compare(place.Place) <= 0 }
	notBefore := func(p shownPlace) bool { return p.sharesFile(place) && p.Compare(place.Place) >= 0 }
	for _, a := range x.accepted {
		first := x.places[a.IDs.First]
		last := x.places[a.IDs.Last]
		if a.IDs.First == a.IDs.Last {
			if slices.Contains(first, place) {
				return a.Reason
			}
		} else if slices.ContainsFunc(first, notAfter) && slices.ContainsFunc(last, notBefore) {
			return a.Reason
		}
	}
	return ""
}

const (
	acceptByIndex = "--accept INDEX=REASON excuses it"
	acceptByID    = "--accept ID=REASON excuses it"
)

// offer ends a finding's hint with the way to accept it, unless the hint names one.
func (f *Finding) offer(way string) {
	switch {
	case f.Verdict == receipts.Holds || strings.Contains(f.Hint, "--accept "):
	case f.Hint == "":
		f.Hint = way
	default:
		f.Hint += "; " + way
	}
}
