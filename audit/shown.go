package audit

import (
	"context"
	"fmt"
	"iter"
	"slices"
	"strings"

	"rlog/api"
	"rlog/client"
	"rlog/proofs"
	"rlog/receipts"
)

// readReceipts checks all that is shown, and matches it with the entries.
func (a *auditRun) readReceipts(ctx context.Context) {
	ordinal := 0
	for result := range (receipts.Checker{Keys: a.keyring, AdmitLegacy: a.AdmitLegacy}).Check(a.items(ctx)) {
		ordinal++
		switch member := result.Member(); {
		case ctx.Err() != nil:
			return
		case member != "" && !a.covered[member]:
			a.outside++
		case result.Finding != nil && strings.HasPrefix(result.File, keptPrefix) && result.Finding.Code != receipts.CodeLegacyRule:
			// The log checked what it keeps, so what is wrong now is the log's doing.
			a.unread = true
			finding := &Finding{Finding: *result.Finding, Count: 1}
			if finding.Verdict == receipts.CannotRun {
				finding.Verdict, finding.Code = receipts.Unproven, CodeLogUnreadable
			}
			a.report.find(finding)
		case result.Finding != nil:
			a.unread = a.unread || result.Finding.Code == receipts.CodeUnreadable
			// An empty file is a member that shows nothing, which its entries will say.
			if result.Finding.Code != receipts.CodeEmpty {
				a.report.find(&Finding{Finding: *result.Finding, Member: member, Count: 1})
			}
			if result.Parsed() {
				a.chains.Add(result)
			}
		default:
			a.match(result, ordinal)
		}
	}
}

func (a *auditRun) match(result *receipts.Result, ordinal int) {
	receipt, hash := result.Receipt, proofs.NewLeaf(result.Receipt).Hash()
	if receipt.Legacy {
		a.report.notChecked("the current signing rule: --legacy admitted receipts of the shape %s", receipt.Shape)
	}
	place, repeated, logged := a.places.Pack(result.Place), a.chains.Add(result), false
	for _, l := range a.logs {
		if found := l.entries.find(hash); found == nil {
			continue
		} else if logged, repeated = true, found.shown.File != 0; !repeated {
			found.shown, found.claimed = place, receipt.Time.Unix()
		}
	}
	if repeated {
		return
	} else if !logged {
		a.unlogged = append(a.unlogged, unloggedReceipt{hash, a.members[result.Member()], place, ordinal, receipt.Time.Unix()})
	}
	for _, inspector := range a.options.Inspectors {
		inspector.Inspect(result)
	}
}

// items yields the receipts in the files, then those inside proof files, then the kept ones.
func (a *auditRun) items(ctx context.Context) iter.Seq[receipts.Item] {
	return func(yield func(receipts.Item) bool) {
		var later []iter.Seq[receipts.Item]
		take := func(document proofs.Document) {
			if items, err := a.document(ctx, document); err != nil {
				a.report.find(&Finding{Finding: *receipts.AsFinding(err).At(document.Place)})
			} else if items != nil {
				later = append(later, items)
			}
		}
		for item := range proofs.Items(a.Sources, take) {
			if !yield(item) {
				return
			}
		}
		if a.options.Kept || len(a.Sources) == 0 {
			later = append(later, a.kept(ctx)...)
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
			err = a.takeHead(ctx, file.Entries[i].Proof.Checkpoint, document.Place)
		}
		if err != nil {
			return nil, err
		}
		return file.Items(document.File), nil
	}
	return nil, fmt.Errorf("this is %s, which rlog verify reads and an audit does not", document.Kind)
}

// keptPrefix starts the name of the place where a log keeps receipts.
const keptPrefix = "kept for "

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
				all = append(all, client.StoredItems(fmt.Sprintf("%s%s by %s", keptPrefix, member, l.Origin), a.keptUpToHead(ctx, l, member)))
			}
		}
	}
	return all
}

func (a *auditRun) keptUpToHead(ctx context.Context, l *auditedLog, member string) iter.Seq2[api.Receipt, error] {
	return func(yield func(api.Receipt, error) bool) {
		for kept, err := range l.remote.Kept(ctx, member, nil, 0) {
			if (err == nil && kept.Index >= l.Head.Size) || !yield(kept, err) {
				return
			}
			a.Progress("checking the receipts kept for "+member, kept.Index, l.Head.Size)
		}
	}
}
