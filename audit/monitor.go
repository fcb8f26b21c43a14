package audit

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"maps"
	"slices"

	"rlog/audit/internal/facts"
	"rlog/client"
	"rlog/internal/textfile"
	"rlog/proofs"
	"rlog/receipts"
	"rlog/receipts/findings"
)

// A Position is how far a monitor has judged each log. The zero value is the start.
type Position struct {
	Format string `json:"format"`
	// Keys stands for the keys that were watched. With others, the log is read again from the start.
	Keys proofs.Hash             `json:"keys"`
	Logs map[string]*LogPosition `json:"logs"`
}

// A LogPosition is a Position in one log.
type LogPosition struct {
	// Checkpoint is the last head up to which everything was judged.
	Checkpoint string `json:"checkpoint"`
	// Open lists the entries that nobody has accounted for. They are reported until someone does.
	Open []OpenEntry `json:"open"`
	// IdentityEntries counts those of the members' identity keys, up to the checkpoint.
	IdentityEntries int `json:"identity_entries,omitzero"`
}

// An OpenEntry is an entry under a member's key that the member has not shown to be its own.
type OpenEntry struct {
	Index    uint64             `json:"index"`
	LeafHash proofs.Hash        `json:"leaf_hash"`
	Member   string             `json:"member"`
	Key      receipts.PublicKey `json:"key"`
}

const positionFormat = "rlog/monitor/v1"

// ParsePosition reads a saved position.
func ParsePosition(text []byte) (Position, error) {
	var position Position
	err := textfile.UnmarshalFormat(receipts.DecodeBytes(text), positionFormat, &position)
	return position, err
}

// A MonitorReport is the outcome of one pass.
type MonitorReport struct {
	Outcome
	// Issued counts the new entries that the members' own receipts account for.
	Issued Count `json:"issued"`
	// Position is to be saved for the next pass. A log that was not fully judged has not moved in it.
	Position Position `json:"-"`
}

var notIssued = findings.Newf(findings.Fails, codeNotIssued,
	"logged under the member's key, but not among the receipts that it issued").
	WithHint("if no file of receipts is missing, the key may be stolen: have it ended with rlog key revoke; " +
		"--accept INDEX=REASON closes the alert")

// holdsPosition lists the findings that a monitor does not move past.
var holdsPosition = []findings.Code{
	codeBadRecords, codeUnknownLeaf, codeUnpinnedKey, client.CodeHiddenEntry, proofs.CodeLogForked,
}

// Monitor reads what the logs have gained since position, and reports each entry under a covered
// member's key whose receipt is not in the sources. Those must be the member's own copies: a thief
// can have the log keep a receipt too.
func Monitor(ctx context.Context, scope Scope, position Position) (*MonitorReport, error) {
	report := &MonitorReport{Position: Position{positionFormat, watchedKeys(scope), map[string]*LogPosition{}}}
	e, err := newExamination(scope, &report.Outcome)
	if err == nil {
		err = e.connect(ctx)
	}
	if err != nil {
		return nil, err
	}
	e.facts = facts.Temporary()
	defer e.facts.Close()
	maps.Copy(report.Position.Logs, position.Logs)
	for _, l := range e.logs {
		if err := e.resume(ctx, l, position.Logs[l.Origin], position.Keys == report.Position.Keys); err != nil {
			return nil, err
		}
	}
	if err := e.trustKeys(); err != nil {
		return nil, err
	}
	complete := e.crossOffIssued(ctx)
	for _, l := range e.logs {
		if l.recordsWithheld {
			report.notChecked("that %s has given these members no other key: it shows a member only the records "+
				"that concern itself, and only an auditor can tell that none is left out", l.Origin)
		}
		e.judgeUnopened(l)
		// Any other finding about the range would be forgotten once the position is past it.
		unsettled := func(f *Finding) bool { return f.Log == l.Origin && slices.Contains(holdsPosition, f.Code) }
		next := e.reportOpen(l, report, complete)
		// So would the entries of a key that an unopened entry of an identity key has granted.
		hidesGrant := slices.ContainsFunc(next.Open, func(open OpenEntry) bool {
			return l.keys[l.keyAt[open.Key.Hash()]].Role == receipts.RoleIdentity
		})
		if complete && l.whole && !hidesGrant && !slices.ContainsFunc(report.Findings, unsettled) {
			next.Checkpoint = l.Head.Note
			report.Position.Logs[l.Origin] = next
		} else if position.Keys != report.Position.Keys {
			report.Position.Keys = proofs.Hash{} // This log is still to be read from the start.
		}
	}
	if !complete || !e.entriesRead() {
		report.Issued = Unknown
	}
	e.stateAsOf()
	return report, cmp.Or(ctx.Err(), e.facts.Err())
}

func watchedKeys(scope Scope) proofs.Hash {
	var keys []string
	for member, pinned := range scope.Trust.Members {
		for _, key := range pinned {
			if len(scope.Members) == 0 || slices.Contains(scope.Members, member) {
				keys = append(keys, key.Public.String())
			}
		}
	}
	return proofs.HashEntry(fmt.Append(nil, slices.Sorted(slices.Values(keys))))
}

// resume reads a log from its saved position, and takes up the entries that were left open.
func (e *examination) resume(ctx context.Context, l *auditedLog, saved *LogPosition, sameKeys bool) error {
	if saved != nil {
		memory := newLogMemory()
		memory.Checkpoint = saved.Checkpoint
		memory.Forgot = !sameKeys
		if err := l.resume(memory); err != nil {
			return err
		}
	}
	if saved != nil && sameKeys {
		l.First = l.known.Size
		l.carried = saved.Open
	}
	if e.read(ctx, l) {
		l.addTime(*l.Head, false)
	}
	if saved != nil && sameKeys && l.recorded && len(l.opened) < saved.IdentityEntries {
		finding := findingf(findings.Unproven, client.CodeHiddenEntry,
			"the log shows %d entries of the members' identity keys, and has shown %d before",
			len(l.opened), saved.IdentityEntries)
		e.findAbout(l, finding.withHint("ask the log's operator to show them all, as one may grant a key"))
	}
	return nil
}

// crossOffIssued marks the entries whose receipts are in the sources, and reports whether all of
// those could be read.
func (e *examination) crossOffIssued(ctx context.Context) (complete bool) {
	open := e.facts.Len()
	if open == 0 {
		return true
	}
	var problems []*findings.Finding
	var places findings.Places
	items := func(yield func(receipts.Item) bool) {
		for _, part := range []iter.Seq[receipts.Item]{e.identityItems, proofs.Items(e.sources(), func(proofs.Document) {})} {
			for item := range part {
				if !yield(item) {
					return
				}
			}
		}
	}
	for result := range e.check(items) {
		if result.Finding != nil {
			if result.Finding.Code == findings.CodeUnreadable {
				problems = append(problems, result.Finding)
			}
			continue
		}
		logged := e.nextEntry(result.Receipt.KeyHash, proofs.NewLeaf(result.Receipt).Hash())
		if logged.isLogged() && !logged.Shown() {
			open -= e.show(logged, facts.Receipt{Place: places.Pack(result.Place)})
		}
		if open == 0 || ctx.Err() != nil {
			return open == 0
		}
	}
	for _, problem := range problems {
		e.outcome.find(&Finding{Finding: *problem})
	}
	return len(problems) == 0
}

func (e *examination) reportOpen(l *auditedLog, report *MonitorReport, complete bool) *LogPosition {
	kind := notIssued
	if !complete {
		kind = findings.Newf(findings.Unproven, codeNotIssued,
			"logged under the member's key, but not among the receipts that could be read")
	}
	next := &LogPosition{IdentityEntries: len(l.opened)}
	for _, member := range e.Members {
		alerts := e.newRuns(l, member)
		for entry := range e.entriesOfMember(l, member, func(memberPage) bool { return false }) {
			if entry.Shown() {
				report.Issued++
				alerts.flush()
				continue
			}
			if entry.isErased() { // As a statement is, from the member's own file too.
				alerts.add(entry.Index, findings.Place{}, erased)
			} else {
				alerts.add(entry.Index, findings.Place{}, kind)
			}
			if alerts.open.Reason == "" {
				next.Open = append(next.Open, OpenEntry{entry.Index, entry.Hash, member, entry.key.Public})
			}
		}
		alerts.flush()
	}
	return next
}
