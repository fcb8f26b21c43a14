// Package fsck checks a log, or an export of one, against what the log itself has signed.
package fsck

import (
	"context"
	"errors"

	"rlog/api"
	"rlog/client"
	"rlog/internal/parallel"
	"rlog/internal/tiles"
	"rlog/proofs"
	"rlog/receipts"
	"rlog/receipts/findings"
)

// A Report says whether a log's files agree with what it has signed.
type Report struct {
	findings.Outcome
	Origin     string   `json:"origin"`
	Entries    uint64   `json:"entries"`
	Heads      int      `json:"heads"`
	Kept       uint64   `json:"kept"`
	NotChecked []string `json:"not_checked"`
}

const notCheckedHonesty = "that the log is honest: these are its own keys (rlog audit uses yours)"

// Run rehashes the whole log under the log's own keys, and names all damage. progress may be nil.
func Run(ctx context.Context, l *client.Log, progress func(done, total uint64)) (*Report, error) {
	if l.IsStatic() {
		export, err := CheckExport(ctx, l, progress)
		if err != nil {
			return nil, err
		}
		return &export.Report, nil
	}
	info, err := l.Info(ctx)
	if err != nil {
		return nil, err
	}
	report := &Report{Outcome: findings.Outcome{Verdict: receipts.Holds}, Origin: info.Origin}
	signed, _, err := info.Policy.OpenCheckpoint([]byte(info.Signed))
	if err != nil {
		report.Add(findings.From(err))
		return report, nil
	}
	report.Entries = signed.Size
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	checkedStore := parallel.Start(func() (*api.StoreCheck, error) { return l.CheckStore(ctx) })
	if err := report.checkTree(ctx, l, info.Trust(), signed.Tree, progress); err != nil {
		return nil, err
	}
	store, err := checkedStore()
	if api.HasCode(err, api.CodeForbidden) || api.HasCode(err, api.CodeUnauthorized) {
		report.NotChecked = append(report.NotChecked,
			"the index and the private store, which only the operator can check")
	} else if err != nil {
		return nil, err
	} else {
		report.Kept = store.Kept
		for _, finding := range store.Findings {
			report.Add(finding)
		}
	}
	report.NotChecked = append(report.NotChecked, notCheckedHonesty)
	return report, nil
}

// checkTree rehashes the entries, and checks each head as its entries go by, so that no tile is read twice.
func (r *Report) checkTree(
	ctx context.Context, l *client.Log, trust *proofs.Trust, tree proofs.Tree, progress func(done, total uint64),
) error {
	reader := tiles.NewLazyReader(l, tree)
	history := readHistory(ctx, l, trust, reader, tree.Size)
	defer history.close()
	for block, err := range reader.Blocks(ctx, 0) {
		if err != nil {
			return err
		}
		done := block.First + uint64(len(block.Entries))
		history.checkUpTo(ctx, done)
		if progress != nil {
			progress(done, tree.Size)
		}
	}
	history.checkUpTo(ctx, tree.Size)
	for _, damage := range reader.Damage() {
		r.Add(damage.Finding())
	}
	if r.Verdict != receipts.Holds {
		r.NotChecked = append(r.NotChecked, "the head history against the tree, since the tree is damaged")
		return nil
	}
	r.Heads = history.checked
	for _, finding := range history.findings {
		r.Add(finding)
	}
	return history.failure
}

// checkPrefix returns a finding unless the reader's tree extends the head.
func checkPrefix(ctx context.Context, reader *tiles.Reader, head proofs.Head) error {
	then, err := reader.Prefix(ctx, head.Size)
	if err == nil && then != head.Tree {
		return findings.Newf(findings.Fails, client.CodeInconsistent,
			"the head of %d entries in the history has another root than the tree", head.Size)
	}
	return err
}

// asFinding returns nil for an error that is no finding.
func asFinding(err error) *findings.Finding {
	if _, found := errors.AsType[*findings.Finding](err); found {
		return findings.From(err)
	}
	return nil
}
