package erasure

import (
	"fmt"
	"slices"

	"rlog/client"
	"rlog/internal/words"
	"rlog/receipts"
	"rlog/receipts/findings"
	"rlog/recorder/vault"
)

// choose marks the booking's receipts and lines, and returns the receipts.
func (s *search) choose() ([]*candidate, error) {
	for _, c := range s.receipts {
		c.chosen = s.covers(c.member) && s.isWanted(c)
	}
	if !s.options.Missing {
		for s.widen() {
		}
	}
	var chosen []*candidate
	for _, c := range s.receipts {
		if !c.chosen {
			continue
		}
		chosen = append(chosen, c)
		if c.member != chosen[0].member {
			return nil, fmt.Errorf("%w: receipts of several members match, and they may be different bookings",
				client.ErrSeveralMembers)
		}
		for _, line := range s.byRoot[c.root] {
			line.chosen = true
		}
	}
	for _, line := range s.lines {
		if line.Marked || (s.options.Uncited && s.isUncited(line)) {
			line.chosen = true
		}
	}
	return chosen, nil
}

func (s *search) isWanted(c *candidate) bool {
	if s.options.Missing {
		return c.root != (receipts.Hash{}) && len(s.byRoot[c.root]) == 0
	}
	if len(s.where) == 0 { // What an earlier run erased is not recorded again.
		return c.passes && (len(s.byRoot[c.root]) > 0 || (c.kept && s.options.Kept))
	}
	return (c.passes && s.matches(c.signed.and(s.stored(c)))) || (s.options.Mentions && s.isMentioned(c))
}

// isMentioned reports whether a store, or the log's copy of a receipt, holds the booking in any form.
func (s *search) isMentioned(c *candidate) bool {
	values := s.stored(c)
	held := values.mentioned != 0 || (c.kept && c.signed.mentioned != 0)
	return c.passes && held && s.mentions(c.signed.and(values))
}

func (s *search) isUncited(line *storedLine) bool {
	if line.cited || !s.options.Filter.IsZero() { // Without its receipt, a line has no time or tool.
		return false
	}
	return s.matches(line.values) || ((line.damaged || s.options.Mentions) && s.mentions(line.values))
}

// widen takes in the receipts that share a call or values with a chosen one, and reports whether there were any.
// The request that made a booking does not name it, and a held call shares its values with the one that ran.
func (s *search) widen() (more bool) {
	type call struct{ member, id string }
	calls := map[call]bool{}
	roots := map[receipts.Hash]bool{}
	for _, c := range s.receipts {
		if c.chosen {
			calls[call{c.member, c.call}] = c.call != ""
			roots[c.root] = c.root != receipts.Hash{}
		}
	}
	for _, c := range s.receipts {
		if !c.chosen && s.covers(c.member) && (calls[call{c.member, c.call}] || roots[c.root]) {
			c.chosen = true
			more = true
		}
	}
	return more
}

// chosenLines returns the lines to erase, in groups for vault.Erase: a line that does not match is
// found through one that does, so it must be marked first.
func (s *search) chosenLines() [][]vault.Line {
	var silent, mentioning, matching []vault.Line
	for _, line := range s.lines {
		switch {
		case !line.chosen:
		case len(line.values.met) > 0:
			matching = append(matching, line.Line)
		case line.values.mentioned != 0:
			mentioning = append(mentioning, line.Line)
		default:
			silent = append(silent, line.Line)
		}
	}
	return [][]vault.Line{silent, mentioning, matching}
}

// leftovers returns a finding for each way in which the booking stays in the stores or in the log's copies.
func (s *search) leftovers() (found []*findings.Finding) {
	note := func(code findings.Code, places []findings.Place, noun, format string) {
		if len(places) > 0 {
			finding := findings.Newf(findings.Unproven, code, format, words.Count(len(places), noun))
			found = append(found, finding.At(places[0]))
		}
	}
	var kept, mentioned, uncited []findings.Place
	for _, c := range s.receipts {
		if c.chosen && c.kept && c.signed.mentioned != 0 && !s.options.Kept {
			kept = append(kept, c.place)
		} else if !c.chosen && s.covers(c.member) && s.isMentioned(c) {
			mentioned = append(mentioned, c.place)
		}
	}
	for _, line := range s.lines {
		if !line.chosen && !line.cited && s.mentions(line.values) {
			uncited = append(uncited, findings.Place{File: line.File.Name()})
		}
	}
	note(CodeStillKept, kept, "receipt", "the value stays in the clear in the log's copy of %s")
	note(CodeStillMentioned, mentioned, "receipt", "the value stays, under another name or within a text, in %s")
	note(CodeUncited, uncited, "line", "the value stays in %s of values that no receipt here cites")
	return found
}

// uncitedLines counts those that stay because no receipt says which call they are of.
func (s *search) uncitedLines() (count int) {
	for _, line := range s.lines {
		if !line.cited && !line.chosen {
			count++
		}
	}
	return count
}

// damagedLines counts those that stay, and could be searched only as text.
func (s *search) damagedLines() (count int) {
	for _, line := range s.lines {
		if line.damaged && !line.chosen {
			count++
		}
	}
	return count
}

// othersMatch reports whether the files have the booking under a member that was not asked for.
func (s *search) othersMatch() bool {
	return slices.ContainsFunc(s.receipts, func(c *candidate) bool { return !s.covers(c.member) && s.isMentioned(c) })
}
