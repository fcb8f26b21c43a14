package audit

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"

	"rlog/proofs"
)

// An Acceptance excuses the findings about some entries, for a reason that the report shows.
type Acceptance struct {
	// Origin may be empty if the policy has one log.
	Origin string
	Range
	Reason string
}

var acceptanceSyntax = regexp.MustCompile(`^(?:(\S+?):)?(\d+)(?:-(\d+))?=\s*(\S.*)$`)

// ParseAcceptance reads [ORIGIN:]INDEX[-INDEX]=REASON.
func ParseAcceptance(text string) (Acceptance, error) {
	if match := acceptanceSyntax.FindStringSubmatch(text); match != nil {
		if match[3] == "" {
			match[3] = match[2]
		}
		first, firstErr := strconv.ParseUint(match[2], 10, 62)
		last, lastErr := strconv.ParseUint(match[3], 10, 62)
		if firstErr == nil && lastErr == nil && first <= last {
			return Acceptance{match[1], Range{first, last}, match[4]}, nil
		}
	}
	return Acceptance{}, fmt.Errorf(`%q is not an acceptance; write [ORIGIN:]INDEX[-INDEX]=REASON, as in "17-19=test entries"`, text)
}

func (e *examination) checkAcceptances() error {
	logs := e.Trust.Policy.Logs()
	for _, a := range e.Accept {
		named := slices.ContainsFunc(logs, func(l proofs.Log) bool { return l.VKey.Name() == a.Origin })
		if a.Reason == "" || (!named && (a.Origin != "" || len(logs) > 1)) {
			return fmt.Errorf("the acceptance of %s needs a reason and, with several logs, the origin of one in the policy", Ranges{a.Range})
		}
	}
	return nil
}

// reasonFor returns why the auditor accepts an entry, or "".
func (e *examination) reasonFor(l *auditedLog, index uint64) string {
	for _, a := range e.Accept {
		if (a.Origin == "" || a.Origin == l.Origin) && a.First <= index && index <= a.Last {
			return a.Reason
		}
	}
	return ""
}
