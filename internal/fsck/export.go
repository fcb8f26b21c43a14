package fsck

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"iter"
	"math"
	"slices"

	"github.com/transparency-dev/tessera/api/layout"

	"rlog/api"
	"rlog/api/registry"
	"rlog/client"
	"rlog/internal/tiles"
	"rlog/proofs"
	"rlog/receipts"
	"rlog/receipts/findings"
)

// Findings about an export.
const (
	codeBadExport      findings.Code = "bad-export"
	codeBadRecords     findings.Code = "bad-records"
	codeWithheldRecord findings.Code = "records-withheld"
)

// An Export is an export that has been read whole under the keys that it names. It is all
// that a restore reads, so an export with no finding can be restored from.
type Export struct {
	Report Report
	// Whole says that every entry and record is there. Without that, only Report is set.
	Whole      bool
	Info       *api.Info
	Checkpoint proofs.Checkpoint
	Tiles      *tiles.Reader
	// Records are the log's own, in the order of the tree.
	Records []Record
	// Readable names the members whose kept receipts the export holds.
	Readable []string

	log      *client.Log
	registry *registry.Registry
}

// A Record is one of the log's own records, verified and found in the tree.
type Record struct {
	registry.Record
	Index   uint64
	Leaf    proofs.Leaf
	Receipt []byte
}

// CheckExport reads all of an export, and names its damage. progress may be nil.
func CheckExport(ctx context.Context, l *client.Log, progress func(done, total uint64)) (*Export, error) {
	e := &Export{log: l, Report: Report{Outcome: findings.Outcome{Verdict: receipts.Holds}}}
	if err := e.note(e.check(ctx, progress)); err != nil {
		return nil, err
	}
	if e.Whole {
		e.Report.NotChecked = append(e.Report.NotChecked,
			"that no kept receipt or earlier head was left out, since the log signs no list of them")
	} else {
		e.Report.NotChecked = append(e.Report.NotChecked, "all that rests on the entries and records being whole")
	}
	e.Report.NotChecked = append(e.Report.NotChecked, notCheckedHonesty)
	return e, nil
}

// check returns a finding if it cannot go on, and notes the others.
func (e *Export) check(ctx context.Context, progress func(done, total uint64)) error {
	if err := e.readInfo(ctx); err != nil {
		return err
	}
	own, whole, err := e.checkEntries(ctx, progress)
	if err != nil || !whole {
		return err
	}
	if err := e.checkRecords(ctx, own); err != nil {
		return err
	}
	e.Whole = !e.registry.Partial
	if e.registry.Partial {
		e.Report.Add(findings.Newf(findings.Unproven, codeWithheldRecord,
			"the export was taken by a member, so it lacks the log's records about others, and cannot restore a log").
			WithHint("for that, export from the log's directory or with an auditor's token"))
	}
	for _, step := range []func(context.Context) error{e.checkHeads, e.checkKeys, e.checkKept} {
		if err := e.note(step(ctx)); err != nil {
			return err
		}
	}
	return nil
}

// note puts a finding in the report, and returns any other error.
func (e *Export) note(err error) error {
	finding := asFinding(err)
	if finding == nil {
		return err
	}
	e.Report.Add(finding)
	return nil
}

func exportDamage(code findings.Code, format string, args ...any) *findings.Finding {
	return findings.Newf(findings.Fails, code, format, args...).WithHint("take another export")
}

// unreadable tells a damaged file, which is a finding, from one that this machine cannot read.
func unreadable(ctx context.Context, path string, err error) error {
	if _, ofSystem := errors.AsType[*fs.PathError](err); ofSystem {
		return err
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	return exportDamage(codeBadExport, "%s is missing or damaged", path)
}

func (e *Export) readInfo(ctx context.Context) (err error) {
	e.Info, err = e.log.Info(ctx)
	if err != nil {
		return unreadable(ctx, "v1/log", err)
	}
	e.Report.Origin = e.Info.Origin
	e.Checkpoint, _, err = e.Info.Policy.OpenCheckpoint([]byte(e.Info.Signed))
	if err != nil {
		return exportDamage(codeBadExport, "the checkpoint in v1/log is not the log's")
	}
	e.Report.Entries = e.Checkpoint.Size
	published, err := e.log.Checkpoint(ctx)
	if err != nil || string(published) != e.Info.Signed {
		return e.note(unreadable(ctx, layout.CheckpointPath, err))
	}
	return nil
}

// checkEntries returns the first copy of each leaf under the log's administrative key, with its index.
func (e *Export) checkEntries(
	ctx context.Context, progress func(done, total uint64),
) (own []Record, whole bool, err error) {
	e.Tiles, err = tiles.NewReader(ctx, e.log, e.Checkpoint.Tree)
	if err != nil {
		return nil, false, err
	}
	whole = true
	adminKey := e.Info.AdminKey.Hash()
	seen := map[proofs.Leaf]bool{} // In a cluster, a record's leaf can be logged twice.
	for block, err := range e.Tiles.Blocks(ctx, 0) {
		if err != nil {
			return nil, false, err
		}
		for i, entry := range block.Entries {
			whole = whole && entry != nil
			leaf, err := proofs.ParseLeaf(entry)
			if err == nil && leaf.KeyHash() == adminKey && !seen[leaf] {
				seen[leaf] = true
				own = append(own, Record{Index: block.First + uint64(i), Leaf: leaf})
			}
		}
		if progress != nil {
			progress(block.First+uint64(len(block.Entries)), e.Checkpoint.Size)
		}
	}
	for _, damage := range e.Tiles.Damage() {
		e.Report.Add(damage.Finding().WithHint("take another export"))
	}
	return own, whole, nil
}

// checkRecords checks that the export shows the record of each of the log's own leaves, and no other.
func (e *Export) checkRecords(ctx context.Context, own []Record) error {
	ring, err := receipts.NewKeyring(receipts.Key{Public: e.Info.AdminKey})
	if err != nil {
		return unreadable(ctx, "v1/log", err)
	}
	e.registry, err = registry.New(e.Info.VKey, e.Info.AdminKey)
	if err != nil {
		return unreadable(ctx, "v1/log", err)
	}
	incomplete := exportDamage(codeBadRecords,
		"v1/records does not show the log's own records as they were logged, so a revoked token could come back")
	var later bool // The log went on while it was exported.
	for stored, err := range e.log.Records(ctx) {
		if err != nil {
			return unreadable(ctx, "v1/records", err)
		}
		later = stored.Index >= e.Checkpoint.Size
		if later {
			break
		}
		if len(own) == 0 || own[0].Index != stored.Index {
			return incomplete
		}
		record := own[0]
		own = own[1:]
		if stored.Withheld {
			e.registry.Partial = true
			continue
		}
		receipt, err := receipts.Checker{Keys: ring}.CheckOne(stored.Receipt)
		if err != nil || proofs.NewLeaf(receipt) != record.Leaf {
			return incomplete
		}
		record.Receipt = stored.Receipt
		if err := e.addRecord(record, receipt); err != nil {
			return exportDamage(codeBadRecords, "the log's own record at index %d: %v", record.Index, err)
		}
	}
	// Every log begins with a record.
	noneShown := e.Checkpoint.Size > 0 && len(e.Records) == 0 && !e.registry.Partial
	if len(own) > 0 || noneShown {
		return incomplete
	}
	if !later && e.Info.Policy.String() != e.registry.Policy.String() {
		e.Report.Add(exportDamage(codeBadExport, "the policy in v1/log is not the one that the log's records set"))
	}
	return nil
}

func (e *Export) addRecord(record Record, receipt *receipts.Receipt) (err error) {
	record.Record, err = registry.ParseRecord(receipt)
	if err != nil {
		return err
	}
	e.Records = append(e.Records, record)
	return e.registry.Apply(record.Record, record.Index)
}

// trust is what the records add up to. Unlike v1/log, they are signed.
func (e *Export) trust() *proofs.Trust {
	info := *e.Info
	info.Policy = e.registry.Policy
	info.Past = e.registry.Past
	return info.Trust()
}

// Heads yields the head history, verified and checked against the tree as far as that reaches. It
// goes on after a head that does not hold, whose error is a *findings.Finding.
func (e *Export) Heads(ctx context.Context) iter.Seq2[proofs.Head, error] {
	return func(yield func(proofs.Head, error) bool) {
		for head, err := range e.log.Heads(ctx, e.trust(), 0, math.MaxUint64) {
			if finding := asFinding(err); finding != nil {
				err = exportDamage(finding.Code, "a head in the history: %s", finding.Message)
			} else if err != nil {
				err = unreadable(ctx, "v1/heads", err)
			} else if head.Size <= e.Checkpoint.Size {
				err = checkPrefix(ctx, e.Tiles, head)
			}
			if !yield(head, err) {
				return
			}
		}
	}
}

func (e *Export) checkHeads(ctx context.Context) error {
	findings := len(e.Report.Findings)
	var last proofs.Head
	for head, err := range e.Heads(ctx) {
		if err == nil && head.Size <= e.Checkpoint.Size {
			e.Report.Heads++
		}
		if err := e.note(err); err != nil {
			return err
		}
		last = head
	}
	newest, err := e.trust().OpenAnyHead([]byte(e.Info.Signed))
	if err != nil {
		return exportDamage(codeBadExport, "the checkpoint lacks the cosignatures of a quorum")
	}
	// The log does not file a head that is dated before its history ends.
	cutShort := last.Size < newest.Size && !last.ExistedBy.After(newest.ExistedBy)
	if e.registry.Policy.NeedsWitnesses() && cutShort && len(e.Report.Findings) == findings {
		return exportDamage(codeBadExport,
			"v1/heads ends at %d entries, so later ones have lost their dates", last.Size)
	}
	return nil
}

func (e *Export) checkKeys(ctx context.Context) error {
	keys, err := e.log.Keys(ctx)
	if err != nil {
		return unreadable(ctx, "v1/keys", err)
	}
	e.Readable = keys.Readable
	listed := keys.ByMember()
	for _, member := range e.registry.Members {
		for _, key := range member.Keys {
			if !slices.ContainsFunc(listed[member.Name], func(k receipts.Key) bool { return k.Public == key.Public }) {
				return exportDamage(codeBadExport, "v1/keys lacks a key that the log's records have")
			}
		}
		if err := e.checkIdentityChain(ctx, member); err != nil {
			return err
		}
	}
	return nil
}

// checkIdentityChain checks that an audit of the export will be shown what a member's identity keys have signed.
func (e *Export) checkIdentityChain(ctx context.Context, member *registry.Member) error {
	recorded := member.IdentityEntries()
	if len(recorded) == 0 {
		return nil
	}
	path := "v1/members/" + member.Name + "/identity"
	chain, err := e.log.IdentityChain(ctx, member.Name)
	if err != nil || len(chain.Receipts) < len(recorded) {
		return unreadable(ctx, path, err)
	}
	for i, entry := range recorded {
		shown := chain.Receipts[i]
		if shown.Index >= e.Checkpoint.Size || shown.Receipt.Canonicalize() != nil ||
			!bytes.Equal(shown.Receipt, entry.Receipt) {
			return unreadable(ctx, path, nil)
		}
		if logged, err := e.Tiles.LeafHash(ctx, shown.Index); err != nil || logged != entry.Leaf.Hash() {
			return unreadable(ctx, path, err)
		}
	}
	return nil
}

// Kept yields a member's kept receipts, verified and found in the tree. It goes on after one that
// does not hold, whose error is a *findings.Finding.
func (e *Export) Kept(ctx context.Context, member string) iter.Seq2[*receipts.Result, error] {
	return func(yield func(*receipts.Result, error) bool) {
		var keys []receipts.Key
		if m := e.registry.Members[member]; m != nil {
			keys = m.Keys
		}
		ring, err := receipts.NewKeyring(keys...)
		if err != nil {
			yield(nil, err)
			return
		}
		var failure error
		var indexes []uint64 // of the receipts that are being checked
		items := func(yield func(receipts.Item) bool) {
			for stored, err := range e.log.Kept(ctx, member, nil, 0) {
				failure = err
				if err != nil || stored.Index >= e.Checkpoint.Size {
					return
				}
				indexes = append(indexes, stored.Index)
				if !yield(receipts.Item{JSON: stored.Receipt}) {
					return
				}
			}
		}
		for result := range (receipts.Checker{Keys: ring, AdmitLegacy: true}).Check(items) {
			index := indexes[0]
			indexes = indexes[1:]
			if !yield(result, e.checkKeptAt(ctx, member, index, result)) {
				return
			}
		}
		if failure != nil {
			yield(nil, unreadable(ctx, "v1/receipts/"+member, failure))
		}
	}
}

func (e *Export) checkKeptAt(ctx context.Context, member string, index uint64, result *receipts.Result) error {
	const place = "the receipt kept for %q at index %d "
	if result.Finding != nil {
		return exportDamage(codeBadExport, place+"does not verify (%s)", member, index, result.Finding.Code)
	}
	logged, err := e.Tiles.LeafHash(ctx, index)
	if err == nil && logged != proofs.NewLeaf(result.Receipt).Hash() {
		return exportDamage(codeBadExport, place+"is not the one that was logged there", member, index)
	}
	return err
}

func (e *Export) checkKept(ctx context.Context) error {
	for _, member := range e.Readable {
		for result, err := range e.Kept(ctx, member) {
			if result != nil {
				e.Report.Kept++
			}
			if err := e.note(err); err != nil {
				return err
			}
		}
	}
	return nil
}
