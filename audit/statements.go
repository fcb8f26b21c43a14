package audit

import (
	"context"
	"fmt"
	"slices"
	"time"

	"rlog/audit/internal/facts"
	"rlog/internal/parallel"
	"rlog/internal/words"
	"rlog/proofs"
	"rlog/receipts"
	"rlog/receipts/findings"
	"rlog/receipts/shapes"
)

// A statement is a member's word that some receipts are all of a booking's. It holds neither the field nor
// the value. A state keeps it until an audit has found it true.
type statement struct {
	At shownAt `json:"at"`
	// Booking is the fingerprint of the field and its value.
	Booking     uint64        `json:"booking"`
	Commitments []proofs.Hash `json:"commitments"`
	// Trees are those of its heads, by origin.
	Trees map[string]proofs.Tree `json:"trees"`
}

// settledStatements is what a state keeps of a member's true statements.
type settledStatements struct {
	// Newest is by when the last was witnessed.
	Newest time.Time `json:"newest"`
	// Outdated says that older entries have come into view since, with which they were not compared.
	Outdated bool `json:"outdated,omitzero"`
}

// Statements counts a member's statements that a booking is complete, apart from those that earlier
// audits found true.
type Statements struct {
	Checked int `json:"checked"`
	// Unchecked ones cover receipts that are erased or not shown, or a log that the audit does not.
	Unchecked int `json:"unchecked"`
}

func (a *auditRun) takeStatement(result *receipts.Result, leaf proofs.Hash) {
	if result.Receipt.Shape != shapes.Statement {
		return
	}
	at := shownAt{Place: result.Place, Member: result.Member(), Leaf: leaf}
	stated, err := proofs.ParseStatement(result.Receipt)
	if err != nil {
		a.calls.fault(at, findings.From(err))
		return
	}
	taken := statement{At: at, Commitments: stated.Commitments, Trees: map[string]proofs.Tree{}}
	taken.Booking = a.printOf(at.Member, []byte(stated.Field), []byte(stated.Value))
	for _, head := range stated.Heads {
		// Its signatures are the customer's to check. Here it must be a part of the audit's own tree.
		checkpoint, err := proofs.UnverifiedCheckpoint(head)
		if err != nil {
			a.calls.fault(at, falseStatement("names a head that is no checkpoint"))
			return
		}
		taken.Trees[checkpoint.Origin] = checkpoint.Tree
	}
	a.state.Statements = append(a.state.Statements, taken)
}

func falseStatement(format string, args ...any) *findings.Finding {
	return findings.Failf(proofs.CodeFalseStatement, "the statement that a booking is complete "+format, args...).
		WithHint("a customer may hold it as a promise; ask the member to explain")
}

// A statementJudge checks statements against all that their members logged.
type statementJudge struct {
	*auditRun
	// roots has the logs' own at the sizes that statements name, as far as they could be had.
	roots map[logSize]proofs.Hash
}

type logSize struct {
	origin string
	size   uint64
}

// judgeStatements needs the entries judged, to know which are not shown.
func (a *auditRun) judgeStatements(ctx context.Context) {
	j := statementJudge{auditRun: a, roots: map[logSize]proofs.Hash{}}
	j.judgeSettled()
	for _, l := range a.logs {
		j.compareTrees(ctx, l)
	}
	a.state.Statements = slices.DeleteFunc(a.state.Statements, j.settle)
	for _, member := range a.report.Members {
		if checked := member.Statements.Checked; checked > 0 {
			a.report.Proved = append(a.report.Proved, fmt.Sprintf(
				"%s made %s that a booking is complete, and each lists exactly its receipts, of all that still exist",
				member.Name, words.Count(checked, "statement")))
		}
		if unchecked := member.Statements.Unchecked; unchecked > 0 {
			a.report.notChecked("%s by %s that a booking is complete: they cover receipts that are erased or "+
				"not shown, or another log", words.Count(unchecked, "statement"), member.Name)
		}
		if member.Erased > 0 {
			a.report.notChecked("any statement by %s, that a booking is complete, among its erased entries",
				member.Name)
		}
	}
}

// judgeSettled reports the members whose settled statements speak for a key or a log that is new to the state.
func (j *statementJudge) judgeSettled() {
	for _, l := range j.logs {
		for _, number := range l.newKeys {
			member := l.keys[number].Member
			settled, found := j.state.Settled[member]
			pages := l.lists[number].Pages()
			if !found || len(pages) == 0 {
				continue
			}
			first := j.at(pages[0].Start)
			if first.Index < l.known.Size || (l.known.Size == 0 && first.witnessedExactly().Before(settled.Newest)) {
				settled.Outdated = true
				j.state.Settled[member] = settled
			}
		}
	}
	for _, member := range j.Members {
		if j.state.Settled[member].Outdated {
			finding := findingf(findings.Unproven, codeNotInState,
				"earlier audits checked its statements of complete bookings without a key or log that it used then")
			finding.Member = member
			j.report.find(finding.withHint(auditAfresh))
		}
	}
}

// compareTrees looks each size up once, in the order in which tiles are read the quickest.
func (j *statementJudge) compareTrees(ctx context.Context, l *auditedLog) {
	var sizes []uint64
	for _, s := range j.state.Statements {
		if tree, named := s.Trees[l.Origin]; named && !l.inDoubt() && tree.Size <= l.Head.Size {
			sizes = append(sizes, tree.Size)
		}
	}
	slices.Sort(sizes)
	lookUp := func(size uint64) *proofs.Tree {
		prefix, err := l.reader.Prefix(ctx, size)
		if err != nil {
			return nil
		}
		return &prefix
	}
	for prefix := range parallel.Map(slices.Values(slices.Compact(sizes)), lookUpsAtOnce, lookUp) {
		if prefix != nil {
			j.roots[logSize{l.Origin, prefix.Size}] = prefix.Root
		}
	}
}

// isPrefix reports whether a log has a tree that a statement names, and whether that is known.
func (j *statementJudge) isPrefix(origin string, tree proofs.Tree) (isPrefix, known bool) {
	root, known := j.roots[logSize{origin, tree.Size}]
	return known && root == tree.Root, known
}

// settle judges a statement, and reports whether it is true, so that no later audit needs it.
func (j *statementJudge) settle(s statement) bool {
	own := j.entryOf(s.At.Leaf)
	if !j.covered[s.At.Member] || own.isOutsidePeriod() || j.unlogged[s.At.Leaf].standing == afterPeriod {
		return false
	}
	fault, checked := j.check(s, own)
	counts := &j.members[s.At.Member].Statements
	if !checked {
		counts.Unchecked++
		return false
	}
	counts.Checked++
	if fault != nil {
		j.reportCall(s.At, fault)
		return false
	}
	if !own.isLogged() { // Which entries of other logs it speaks for depends on when it is.
		return false
	}
	settled := j.state.Settled[s.At.Member]
	if witnessed := own.log.witnessed(own.Index); witnessed.After(settled.Newest) {
		settled.Newest = witnessed
	}
	j.state.Settled[s.At.Member] = settled
	return true
}

// check returns why a statement is false, or else whether it could be checked in full.
func (j *statementJudge) check(s statement, own loggedAt) (_ *findings.Finding, checked bool) {
	checked = true
	for origin, tree := range s.Trees {
		isPrefix, known := j.isPrefix(origin, tree)
		if own.isLogged() && own.log.Origin == origin && tree.Size > own.Index {
			return falseStatement("names a head that did not exist when it was logged"), true
		}
		if known && !isPrefix {
			return falseStatement("names a head that is no part of %s", origin), true
		}
		checked = checked && known
	}
	booking, fitsList := j.selected(s, own)
	if !fitsList {
		return falseStatement("leaves out receipts that the member logged for that booking"), true
	}
	// A head that cannot be compared leaves open what else is listed, but excuses no omission in another log.
	allCompared := checked
	for _, commitment := range s.Commitments {
		entry := j.entryWith(s.At.Member, commitment, booking)
		switch {
		case booking.leaves[entry.Hash]:
			delete(booking.leaves, entry.Hash)
		case !allCompared, entry.isLogged() && (!entry.Shown() || entry.isErased()):
			checked = false
		case entry.Call != 0 && slices.ContainsFunc(j.logs, s.coversMissing):
			checked = false // What is missing may be the result that ties this receipt to the booking.
		default:
			return falseStatement("lists a receipt that is not of that booking, or not logged by then"), true
		}
	}
	if len(booking.leaves) > 0 {
		return falseStatement("leaves out %s that the member logged for that booking",
			words.Count(len(booking.leaves), "receipt")), true
	}
	return nil, checked && !booking.hasErased && !slices.ContainsFunc(j.logs, s.coversUnseen)
}

// A selection is the receipts that a statement should list.
type selection struct {
	leaves map[proofs.Hash]bool
	// keys has the hashes of their keys, which are few of a member's.
	keys map[proofs.Hash]bool
	// hasErased says that the booking had more, which may have been gone when the statement was made.
	hasErased bool
}

// selected stops, and says false, once the receipts are more than the statement has.
func (j *statementJudge) selected(s statement, own loggedAt) (booking selection, fitsList bool) {
	booking.leaves = map[proofs.Hash]bool{}
	booking.keys = map[proofs.Hash]bool{}
	prints := []uint64{s.Booking}
	for i := 0; i < len(prints); i++ {
		for ref := range j.facts.Indexes.Fields.Values(prints[i]) {
			entry := j.at(facts.Ref(ref))
			if !entry.isLogged() || booking.leaves[entry.Hash] || !j.covers(s, own, entry) {
				continue
			}
			if i == 0 && entry.Call != 0 {
				prints = append(prints, entry.Call)
			}
			if entry.isErased() {
				booking.hasErased = true
				continue
			}
			booking.leaves[entry.Hash] = true
			booking.keys[entry.key.Public.Hash()] = true
			if len(booking.leaves) > len(s.Commitments) {
				return selection{}, false
			}
		}
	}
	return booking, true
}

// covers reports whether a statement speaks for an entry. One that leaves a log out answers for all
// that was witnessed there before it was.
func (j *statementJudge) covers(s statement, own, entry loggedAt) bool {
	isCovered := func(e loggedAt) bool {
		if tree, named := s.Trees[e.log.Origin]; named {
			isPrefix, _ := j.isPrefix(e.log.Origin, tree)
			return isPrefix && e.Index < tree.Size
		}
		return own.isLogged() && e.witnessedExactly().Before(own.witnessedExactly())
	}
	return isCovered(entry) || (entry.Twin && slices.ContainsFunc(j.entriesOf(entry.Hash), isCovered))
}

// entryWith returns a member's entry with a commitment. Of one in the booking it gives only the hash.
func (j *statementJudge) entryWith(member string, commitment proofs.Hash, booking selection) loggedAt {
	for key := range booking.keys {
		if leaf := proofs.MakeLeaf(key, commitment).Hash(); booking.leaves[leaf] {
			return loggedAt{Entry: facts.Entry{Hash: leaf}}
		}
	}
	for _, key := range j.keysOf[member] {
		if entry := j.entryOf(proofs.MakeLeaf(key, commitment).Hash()); entry.isLogged() {
			return entry
		}
	}
	return loggedAt{}
}

func (s statement) coversMissing(l *auditedLog) bool {
	return l.missing.hasBelow(s.At.Member, s.Trees[l.Origin].Size)
}

func (s statement) coversUnseen(l *auditedLog) bool {
	return l.unseen.hasBelow(s.At.Member, s.Trees[l.Origin].Size)
}
