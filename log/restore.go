package log

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"rlog/client"
	"rlog/internal/parallel"
	"rlog/proofs"
	"rlog/receipts"
	"rlog/storage"
	"rlog/storage/local"
	"rlog/tiles"
)

// CaughtUp says what CatchUp brought a copy.
type CaughtUp struct {
	From, To uint64
	Records  int
	Kept     int
}

// CatchUp brings an old copy of a log up to the head of source, which is usually an export.
// It believes only what the log's own keys have signed, and may be run again after any failure.
func CatchUp(ctx context.Context, dir string, source *client.Log) (done CaughtUp, err error) {
	if err := withOpenLog(ctx, dir, func(l *Log) error {
		if l.config.MovedTo != "" {
			return errMoved
		}
		return l.catchUpTree(ctx, source, &done)
	}); err != nil {
		return done, err
	}
	return done, withOpenLog(ctx, dir, func(l *Log) error {
		if err := l.catchUpHeads(ctx, source); err != nil {
			return err
		}
		return l.catchUpKept(ctx, source, &done)
	})
}

// Vouch lifts the mark from a restored backup of a log that has no witnesses to ask.
func Vouch(ctx context.Context, dir string) error {
	return withOpenLog(ctx, dir, func(l *Log) error {
		if len(l.Policy().Witnesses()) > 0 {
			return errors.New("this log has witnesses, and only they can vouch for a copy; start it, and it will ask them")
		}
		return l.unmark()
	})
}

func withOpenLog(ctx context.Context, dir string, use func(*Log) error) error {
	if c, err := readConfig(dir); err != nil {
		return err
	} else if c.Cluster {
		return fmt.Errorf("%s is a cluster's front end, and this works on an embedded log; rlog backup makes one of a cluster", dir)
	}
	l, err := Open(ctx, dir, Options{})
	if err != nil {
		return err
	}
	return errors.Join(use(l), l.Close())
}

func (l *Log) catchUpTree(ctx context.Context, source *client.Log, done *CaughtUp) error {
	info, err := source.Info(ctx)
	if err != nil {
		return err
	}
	target, err := proofs.OpenCheckpoint([]byte(info.Signed), l.keys.verifier)
	if err != nil {
		return fmt.Errorf("the source is not this log: %w", err)
	}
	own := l.heads.signed.Load().Tree
	if done.From, done.To = own.Size, target.Size; target.Size < own.Size {
		return fmt.Errorf("the source has %d entries, and this copy has %d; take a newer export", target.Size, own.Size)
	}
	reader, err := tiles.NewReader(ctx, source, target.Tree)
	if err != nil {
		return err
	}
	if prefix, err := reader.Prefix(ctx, own.Size); err != nil || prefix != own {
		return errors.Join(errors.New("the source does not extend this copy; restore an earlier backup, and catch up from there"), err)
	}
	changes, err := l.missingRecords(ctx, source, reader, own.Size, target.Size)
	if err != nil {
		return err
	}
	// As ever, records are stored before their leaves.
	for _, change := range changes {
		if err := l.inTurn(ctx, func(turn *storage.Turn) error { return turn.AddRecord(change) }); err != nil {
			return err
		}
	}
	done.Records = len(changes)
	return local.Plant(ctx, l.dir, reader, own.Size, target.Tree, []byte(target.Note))
}

// missingRecords returns the records of the source's tree that this copy has not stored, and
// checks that the source shows them all.
func (l *Log) missingRecords(ctx context.Context, source *client.Log, reader *tiles.Reader, from, to uint64) (changes []storage.Change, _ error) {
	var leaves []proofs.Leaf
	seen := map[proofs.Leaf]bool{}
	for block, err := range reader.Blocks(ctx, from) {
		if err != nil {
			return nil, err
		}
		for _, entry := range block.Entries {
			if leaf, err := proofs.ParseLeaf(entry); entry == nil {
				return nil, fmt.Errorf("the source is damaged: %w", reader.Damage()[0].Finding())
			} else if err == nil && leaf.KeyHash() == l.config.AdminKey.Hash() {
				// In a cluster, a record's leaf can be logged twice.
				if _, known, err := l.store.Position(leaf.Hash()); err != nil {
					return nil, err
				} else if !known && !seen[leaf] {
					leaves, seen[leaf] = append(leaves, leaf), true
				}
			}
		}
	}
	checker, err := l.recordChecker()
	if err != nil {
		return nil, err
	}
	incomplete := errors.New("the source does not show all of the log's own records, and without them a revoked token could come back; take another export")
	sequence := l.records.logged
	for stored, err := range source.Records(ctx) {
		if err != nil {
			return nil, err
		} else if stored.Index < from || stored.Index >= to {
			continue
		}
		receipt, err := checker.CheckOne(stored.Receipt)
		if err != nil || len(leaves) == 0 || leaves[0] != proofs.NewLeaf(receipt) {
			return nil, incomplete
		}
		if sequence >= len(l.records.all) {
			change, err := l.changeFor(receipt, storage.Change{Sequence: uint64(sequence), Receipt: stored.Receipt})
			if changes = append(changes, change); err != nil {
				return nil, err
			}
		} else if l.records.all[sequence].leaf != leaves[0] {
			return nil, errors.New("this copy's members, keys or witnesses were changed after it was restored; restore it afresh, and catch up first")
		}
		leaves, sequence = leaves[1:], sequence+1
	}
	if len(leaves) > 0 {
		return nil, incomplete
	}
	return changes, nil
}

// changeFor adds to a change what its record did to the private store.
func (l *Log) changeFor(receipt *receipts.Receipt, change storage.Change) (storage.Change, error) {
	record, err := proofs.ParseRecord(receipt)
	if record.Act == proofs.ActSetPolicy { // The source has the heads that stayed.
		change.ForgetHeadsFrom = new(l.roster.Load().sealed() + 1)
	}
	a := &act{Record: proofs.Record{Member: record.Member}}
	for _, erased := range record.Erased {
		kept, keptErr := l.store.KeptAt(record.Member, erased.Index)
		if err = cmp.Or(err, keptErr); err == nil && kept != nil {
			err = l.addErasure(l.roster.Load(), a, erased.Index, kept)
		}
	}
	change.Erase = a.erase
	return change, err
}

func (l *Log) catchUpHeads(ctx context.Context, source *client.Log) error {
	var from uint64
	if last, err := l.store.LastHead(); err != nil {
		return err
	} else if last != nil {
		from = last.Size
	}
	trust := l.info().Trust()
	for head, err := range source.Heads(ctx, trust, l.store.Size()) {
		if err != nil {
			return fmt.Errorf("the source's head history: %w", err)
		} else if head.Size < from || head.Size > l.store.Size() {
			continue
		}
		if own, err := l.prover.Tree(ctx, head.Size); err != nil || own != head.Tree {
			return errors.Join(fmt.Errorf("the source's head of %d entries is not of this tree", head.Size), err)
		}
		var sealed uint64
		for _, past := range trust.Past {
			if past.Last.Size < head.Size {
				sealed = past.Last.Size
			}
		}
		if err := l.store.AddHead(ctx, head, sealed); err != nil {
			return err
		}
	}
	return nil
}

func (l *Log) catchUpKept(ctx context.Context, source *client.Log, done *CaughtUp) error {
	keys, err := source.Keys(ctx)
	if err != nil {
		return err
	}
	erased := map[proofs.Hash]bool{}
	for _, r := range l.records.all {
		for _, e := range r.Erased {
			erased[e.Commitment] = true
		}
	}
	for _, member := range keys.Readable {
		ring, err := l.roster.Load().keyring(member)
		if err != nil {
			return err
		}
		checked := receipts.Checker{Keys: ring, AdmitLegacy: true}.Check(client.StoredItems("kept for "+member, source.Kept(ctx, member, nil, 0)))
		for batch := range parallel.Batches(checked, 4096, 8<<20, func(r *receipts.Result) int { return len(r.JSON) }) {
			if i := slices.IndexFunc(batch, func(r *receipts.Result) bool { return r.Finding != nil }); i >= 0 {
				return batch[i].Finding
			}
			var entries []storage.Entry
			for _, r := range batch {
				// A leaf that is not in the tree must not get there by this way.
				if _, logged, err := l.store.Position(proofs.NewLeaf(r.Receipt).Hash()); err != nil {
					return err
				} else if logged && !erased[r.Receipt.Commitment] {
					entries = append(entries, l.keptEntry(r))
				}
			}
			if _, err := l.store.Append(ctx, entries); err != nil {
				return err
			}
			done.Kept += len(entries)
		}
	}
	return nil
}
