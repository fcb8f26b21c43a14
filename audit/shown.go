package audit

import (
	"context"
	"fmt"
	"iter"
	"slices"

	"rlog/api"
	"rlog/client"
	"rlog/proofs"
	"rlog/receipts"
	"rlog/receipts/findings"
)

func (e *examination) check(items iter.Seq[receipts.Item]) iter.Seq[*receipts.Result] {
	return receipts.Checker{Keys: e.keyring, AdmitLegacy: e.AdmitLegacy}.Check(items)
}

// readReceipts checks all that is shown, and matches it with the entries.
func (a *auditRun) readReceipts(ctx context.Context) {
	a.readItems(ctx, a.identityItems, a.refuseShown)
	sources := a.sources()
	if a.options.Record {
		sources = a.digestSources(sources)
	}
	a.readItems(ctx, a.items(ctx, sources), a.refuseShown)
	a.readsKept = a.options.Kept || len(sources) == 0
	if a.readsKept {
		for _, items := range a.kept(ctx) {
			a.readItems(ctx, items, a.refuseKept)
		}
	}
	a.readOpenings()
}

// readOpenings checks the sample's receipts that only their openings hold, as after an earlier audit.
func (a *auditRun) readOpenings() {
	if len(a.closed) == 0 {
		return
	}
	for result := range a.check(proofs.Items(a.options.Openings, nil)) {
		if result.Receipt != nil {
			a.checkOpening(result, proofs.NewLeaf(result.Receipt).Hash())
		}
	}
}

// readItems hands refuse each item that is no good receipt.
func (a *auditRun) readItems(ctx context.Context, items iter.Seq[receipts.Item], refuse func(*receipts.Result)) {
	for result := range a.check(items) {
		a.state.Items++
		switch member := result.Member(); {
		case ctx.Err() != nil:
			return
		case member != "" && !a.covered[member]:
			a.outside++
		case result.Finding != nil:
			refuse(result)
		default:
			a.match(result)
		}
	}
}

func (a *auditRun) refuseShown(result *receipts.Result) {
	// An empty file is a member that shows nothing, which its entries will say.
	if result.Finding.Code != findings.CodeEmpty {
		finding := &Finding{Finding: *result.Finding, Count: 1}
		finding.Member = result.Member()
		a.refuse(finding, result.JSON)
	}
	if result.Parsed() {
		a.chains.Add(result)
	}
}

// refuse notes a finding about text that was shown. The text may be nil if it had no clear end.
func (a *auditRun) refuse(finding *Finding, text []byte) {
	if text == nil {
		text = fmt.Append(nil, finding.Line, finding.Item, finding.Message)
	}
	id := idOf(proofs.HashEntry(text))
	finding.IDs = IDRange{id, id}
	a.excuses.note(id, shownPlace{a.state.Audit, finding.Place})
	a.refused = append(a.refused, finding)
}

// judgeRefused reports what was refused, once it is known where all the accepted IDs stand.
func (a *auditRun) judgeRefused() {
	for _, finding := range a.refused {
		finding.Reason = a.excuses.reasonAt(shownPlace{a.state.Audit, finding.Place})
		finding.offer(acceptByID)
		a.report.find(finding)
	}
}

// refuseKept blames the log: it checked what it keeps, so what is wrong now is its doing.
func (a *auditRun) refuseKept(result *receipts.Result) {
	if result.Finding.Code == findings.CodeLegacyRule {
		a.refuseShown(result)
		return
	}
	a.unread = true
	finding := &Finding{Finding: *result.Finding, Count: 1}
	if finding.Verdict == findings.CannotRun {
		finding.Verdict = findings.Unproven
		finding.Code = codeLogUnreadable
		finding.Count = 0
	}
	a.report.find(finding)
}

// items yields the receipts in the sources, and then those inside proof files.
func (a *auditRun) items(ctx context.Context, sources []proofs.Source) iter.Seq[receipts.Item] {
	return func(yield func(receipts.Item) bool) {
		var later []iter.Seq[receipts.Item]
		take := func(document proofs.Document) {
			items, err := a.document(ctx, document)
			if err != nil {
				a.refuse(&Finding{Finding: *findings.From(err).At(document.Place)}, document.Text)
			} else if items != nil {
				later = append(later, items)
			}
		}
		var source watchedSource
		for item := range proofs.Items(source.follow(sources), take) {
			if source.failed && item.Finding != nil && item.Finding.Code == findings.CodeUnreadable {
				a.unread = true
				a.report.find(&Finding{Finding: *item.Finding})
				continue
			}
			// Such a line can hide nothing: if its receipt is under the head, the entry is not shown.
			if source.isUnfinished(item) {
				a.report.notChecked("the unfinished last line at %s, which may still be being written", item.Place)
				continue
			}
			if !yield(item) {
				return
			}
		}
		for _, items := range later {
			for item := range items {
				if !yield(item) {
					return
				}
			}
		}
	}
}

// document takes the heads in a document, and returns its receipts. Inclusion proofs add nothing
// to an audit, which has every entry.
func (a *auditRun) document(ctx context.Context, document proofs.Document) (iter.Seq[receipts.Item], error) {
	switch document.Kind {
	case proofs.KindCheckpoint:
		return nil, a.takeHead(ctx, document.Text, document.Place)
	case proofs.KindEvidence:
		return nil, a.takeEvidence(document.Text, document.File)
	case proofs.KindTLogProof:
		var proof proofs.Inclusion
		if err := proof.UnmarshalText(document.Text); err != nil {
			return nil, err
		}
		return nil, a.takeHead(ctx, proof.Checkpoint, document.Place)
	case proofs.KindProofFile:
		file, err := proofs.ParseFile(document.Text)
		for i := 0; err == nil && i < len(file.Entries); i++ {
			entry := file.Entries[i]
			err = a.takeHead(ctx, entry.Proof.Checkpoint, document.Place)
			if err == nil && entry.Earlier != nil {
				err = a.takeHead(ctx, []byte(entry.Earlier.Checkpoint), document.Place)
			}
		}
		if err != nil {
			return nil, err
		}
		return file.Items(document.File), nil
	}
	return nil, fmt.Errorf("this is %s, which rlog verify reads and an audit does not", document.Kind)
}

// kept returns, for each log and member, the receipts that the log keeps and lets the auditor read.
func (a *auditRun) kept(ctx context.Context) (all []iter.Seq[receipts.Item]) {
	for _, l := range a.logs {
		if l.Head == nil {
			continue
		}
		keys, err := l.remote.Keys(ctx)
		if err != nil {
			a.unreadable(l, err)
			a.unread = true
			continue
		}
		for _, member := range a.Members {
			if slices.Contains(keys.Readable, member) {
				name := fmt.Sprintf("kept for %s by %s", member, l.Origin)
				all = append(all, client.StoredItems(name, a.keptUpToHead(ctx, l, member)))
			}
		}
	}
	return all
}

func (a *auditRun) keptUpToHead(ctx context.Context, l *auditedLog, member string) iter.Seq2[api.Receipt, error] {
	return func(yield func(api.Receipt, error) bool) {
		for kept, err := range l.remote.Kept(ctx, member, nil, a.keptFrom(l, member)) {
			if (err == nil && kept.Index >= l.Head.Size) || !yield(kept, err) {
				return
			}
			a.Progress("checking the receipts kept for "+member, kept.Index, l.Head.Size)
		}
	}
}

// keptFrom returns the index from which a member's kept receipts are needed. An export has only whole pages.
func (a *auditRun) keptFrom(l *auditedLog, member string) uint64 {
	if l.remote.IsStatic() || l.known.Size == 0 || len(a.options.ToolPolicies) > 0 {
		return 0
	}
	for entry := range a.entriesOfMember(l, member, func(p memberPage) bool { return p.Shown == p.Count }) {
		if !entry.Shown() && !entry.isErased() {
			return entry.Index
		}
	}
	return l.Head.Size
}
