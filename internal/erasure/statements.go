package erasure

import (
	"bytes"
	"context"
	"slices"

	"rlog/api"
	"rlog/internal/disk/statementfile"
	"rlog/proofs"
	"rlog/receipts"
	"rlog/receipts/findings"
)

// A statement has its booking's value in the clear and is of no use without the booking, so it goes with that:
// from the log's store, and from the file that prove keeps it in.
type statement struct {
	*proofs.Statement
	place findings.Place
	leaf  proofs.Leaf
	// lines has its text in each file of statements that holds it, by the file's path.
	lines map[string][]byte
}

// addStatement reports whether a good receipt is a statement, which is then no candidate.
func (s *search) addStatement(result *receipts.Result, kept bool) bool {
	parsed := proofs.PeekStatement(result.Receipt.Signed)
	if parsed == nil {
		return false
	}
	leaf := proofs.NewLeaf(result.Receipt)
	if s.statements[leaf] == nil {
		parsed.Member = result.Member()
		s.statements[leaf] = &statement{parsed, result.Place, leaf, map[string][]byte{}}
	}
	if !kept && statementfile.Is(result.File) {
		s.statements[leaf].lines[result.File] = bytes.Clone(result.JSON)
	}
	return true
}

// chooseStatements returns those of the booking that is named, or whose receipts are chosen.
func (s *search) chooseStatements(chosen []*candidate) (statements []*statement) {
	if s.options.Missing {
		return nil
	}
	goes := map[proofs.Hash]bool{}
	for _, c := range chosen {
		goes[c.leaf.Commitment()] = true
	}
	isChosen := func(commitment proofs.Hash) bool { return goes[commitment] }
	stays := func(commitment proofs.Hash) bool { return !goes[commitment] }
	for _, stated := range s.statements {
		named := s.options.Filter.IsZero() && slices.Equal(s.where, api.Where{api.Condition(stated.Booking)})
		whole := len(s.where) > 0 && !slices.ContainsFunc(stated.Commitments, stays)
		broken := s.options.Kept && slices.ContainsFunc(stated.Commitments, isChosen)
		own := s.covers(stated.Member) && (len(chosen) == 0 || chosen[0].member == stated.Member)
		if own && (named || whole || broken) {
			statements = append(statements, stated)
		}
	}
	slices.SortFunc(statements, func(a, b *statement) int { return bytes.Compare(a.leaf[:], b.leaf[:]) })
	return statements
}

// planStatements settles which statements go. One that must stay does not hold up the booking: it may
// be much younger, and asking for a proof must not put off an erasure.
func (e *erasure) planStatements(ctx context.Context, chosen []*candidate) error {
	for _, stated := range e.search.chooseStatements(chosen) {
		why := "it is in a log, which must record its erasure"
		if e.Log != nil {
			outcome, err := e.Log.Erase(ctx, api.Erasure{Leaves: []proofs.Leaf{stated.leaf}, DryRun: true})
			if err != nil {
				return err
			}
			why = outcome.Entries[0].Blocked
		}
		if why == "" {
			e.statements = append(e.statements, stated)
			continue
		}
		e.statementsLeft = append(
			e.statementsLeft,
			findings.Newf(findings.Unproven, codeBlocked, "a statement about the booking stays: %s", why).
				At(stated.place),
		)
	}
	e.report.Statements = len(e.statements)
	return nil
}

// eraseStatements has the log record the erasure before any file changes, so that no audit finds one hidden.
func (e *erasure) eraseStatements(ctx context.Context) error {
	byMember := map[string][]Match{}
	byFile := map[string][][]byte{}
	for _, stated := range e.statements {
		byMember[stated.Member] = append(byMember[stated.Member], Match{Place: stated.place, leaf: stated.leaf})
		for path, line := range stated.lines {
			byFile[path] = append(byFile[path], line)
		}
	}
	for _, matches := range byMember {
		if _, err := e.change(ctx, api.Erasure{}, matches); err != nil {
			return err
		}
	}
	for path, lines := range byFile {
		if err := statementfile.Remove(path, lines); err != nil {
			return err
		}
	}
	return nil
}
