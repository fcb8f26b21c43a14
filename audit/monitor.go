package audit

import (
	"context"
	"fmt"
	"iter"
	"maps"
	"slices"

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
	maps.Copy(report.Position.Logs, position.Logs)
	for _, l := range e.logs {
		if err := e.resume(ctx, l, position.Logs[l.Origin], position.Keys == report.Position.Keys); err != nil {
			return nil, err
		}
	}
	complete := e.crossOffIssued(ctx)
	for _, l := range e.logs {
		if l.recordsWithheld {
			report.notChecked("that %s has given these members no other key: it shows a member only the records "+
				"that concern itself, and only an auditor can tell that none is left out", l.Origin)
		}
		// Any other finding about the range would be forgotten once the position is past it.
		unsettled := func(f *Finding) bool {
			return f.Log == l.Origin &&
				slices.Contains([]findings.Code{codeBadRecords, codeUnknownLeaf, codeUnpinnedKey, proofs.CodeLogForked},
					f.Code)
		}
		next := e.reportOpen(l, report, complete)
		if complete && l.whole && !slices.ContainsFunc(report.Findings, unsettled) {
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
	return report, ctx.Err()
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
	known := proofs.Checkpoint{Tree: proofs.EmptyTree()}
	if saved != nil {
		var err error
		known, _, err = l.policy.OpenCheckpoint([]byte(saved.Checkpoint))
		if err != nil || known.Origin != l.Origin {
			return fmt.Errorf(
				"the saved position is not a checkpoint of the log %q in the trust directory; "+
					"give each log its own state file",
				l.Origin,
			)
		}
	}
	if saved != nil && sameKeys {
		l.First = known.Size
		l.carried = saved.Open
	}
	if e.read(ctx, l, known) {
		l.addTime(*l.Head, false)
	}
	return nil
}

// crossOffIssued marks the entries whose receipts are in the sources, and reports whether all of
// those could be read.
func (e *examination) crossOffIssued(ctx context.Context) (complete bool) {
	open := 0
	for _, l := range e.logs {
		open += len(l.entries.slots)
	}
	if open == 0 {
		return true
	}
	var problems []*findings.Finding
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
		for _, l := range e.logs {
			if found := l.entries.find(proofs.NewLeaf(result.Receipt).Hash()); found != nil && found.shown.File == 0 {
				found.shown.File = 1
				open--
			}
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
	next := &LogPosition{}
	alerts := map[string]*runs{}
	for _, member := range e.Members {
		alerts[member] = &runs{examination: e, log: l}
	}
	for entry := range l.entries.all() {
		key := l.keys[entry.key]
		if entry.shown.File != 0 {
			report.Issued++
			alerts[key.Member].flush()
			continue
		}
		alerts[key.Member].add(entry.index, key.Member, findings.Place{}, kind)
		if e.reasonFor(l, entry.index) == "" {
			next.Open = append(next.Open, OpenEntry{entry.index, entry.hash, key.Member, key.Public})
		}
	}
	for _, member := range e.Members {
		alerts[member].flush()
	}
	return next
}
