package log

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"rlog/api/registry"
	"rlog/internal/disk"
	"rlog/internal/fsck"
	"rlog/internal/parallel"
	"rlog/receipts/findings"
	"rlog/storage"
	"rlog/storage/backends"
)

// restoringFile marks a copy that is partly caught up. Served, it would lack dates and kept receipts.
const restoringFile = "restoring"

func (l *Log) checkRestoreFinished() error {
	if l.options.restoring || !exists(filepath.Join(l.dir, restoringFile)) {
		return nil
	}
	return errors.New("a restore of this copy was cut short; run rlog restore again")
}

// CaughtUp says what CatchUp brought a copy.
type CaughtUp struct {
	From, To uint64
	Records  int
	Kept     int
}

// CatchUp brings an old copy of a log up to the head of an export, and refuses one with any damage.
// It believes only what the log's own keys have signed, and may be run again after any failure.
func CatchUp(ctx context.Context, dir string, export *fsck.Export) (CaughtUp, error) {
	if len(export.Report.Findings) > 0 {
		return CaughtUp{}, unusable(export)
	}
	return Salvage(ctx, dir, export)
}

// Salvage is CatchUp that leaves out the heads and kept receipts that do not verify. It still needs
// every entry and record.
func Salvage(ctx context.Context, dir string, export *fsck.Export) (CaughtUp, error) {
	return catchUp(ctx, dir, export, Options{})
}

func unusable(export *fsck.Export) error {
	first := export.Report.Findings[0]
	return fmt.Errorf("nothing was restored: %s; %s", first.Message, cmp.Or(first.Hint, "take another export"))
}

// A restore is one run of CatchUp.
type restore struct {
	export *fsck.Export
	done   CaughtUp
	begun  bool
}

func catchUp(ctx context.Context, dir string, export *fsck.Export, options Options) (CaughtUp, error) {
	if !export.Whole {
		return CaughtUp{}, unusable(export)
	}
	r := &restore{export: export}
	options.restoring = true
	err := r.run(ctx, dir, options)
	switch {
	case err == nil:
		return r.done, nil
	case r.begun:
		return r.done, fmt.Errorf("the copy is partly restored, and cannot be served until this is run again: %w", err)
	}
	return r.done, fmt.Errorf("nothing was restored: %w", err)
}

func (r *restore) run(ctx context.Context, dir string, options Options) error {
	// The second opening indexes the new entries.
	for _, step := range []func(context.Context, *Log) error{r.addEntries, r.addHeadsAndKept} {
		if err := withOpenLogAs(ctx, dir, options, func(l *Log) error { return step(ctx, l) }); err != nil {
			return err
		}
	}
	if err := os.Remove(filepath.Join(dir, restoringFile)); err != nil {
		return err
	}
	return disk.SyncDir(dir)
}

// Vouch lifts the mark from a restored backup of a log that has no witnesses to ask.
func Vouch(ctx context.Context, dir string) error {
	return withOpenLog(ctx, dir, func(l *Log) error {
		if len(l.Policy().Witnesses()) > 0 {
			return errors.New(
				"this log has witnesses, and only they can vouch for a copy; start it, and it will ask them")
		}
		return l.unmark()
	})
}

func withOpenLog(ctx context.Context, dir string, use func(*Log) error) error {
	return withOpenLogAs(ctx, dir, Options{}, use)
}

func withOpenLogAs(ctx context.Context, dir string, options Options, use func(*Log) error) error {
	c, err := readConfig(dir)
	if err != nil {
		return err
	}
	if c.Cluster {
		return fmt.Errorf("%s is a cluster's front end, and this works on an embedded log; "+
			"rlog backup makes one of a cluster", dir)
	}
	l, err := Open(ctx, dir, options)
	if err != nil {
		return err
	}
	return errors.Join(use(l), l.Close())
}

// checkExtends checks that the export is of this log, and holds all that the copy does.
func (l *Log) checkExtends(ctx context.Context, export *fsck.Export) error {
	if l.config.MovedTo != "" {
		return errMoved
	}
	if export.Info.VKey != l.config.VKey || export.Info.AdminKey != l.config.AdminKey {
		return errors.New("the export is another log's; name one of this log")
	}
	own := l.signed().Tree
	if size := export.Checkpoint.Size; size < own.Size {
		return fmt.Errorf("the export has %d entries, and this copy has %d; take a newer export", size, own.Size)
	}
	prefix, err := export.Tiles.Prefix(ctx, own.Size)
	if err != nil {
		return err
	}
	if prefix != own {
		return errors.New("the export does not extend this copy; restore an earlier backup, and catch up from there")
	}
	for i := range min(len(l.records.All), len(export.Records)) {
		if l.records.All[i].Leaf != export.Records[i].Leaf {
			return errors.New("this copy's members, keys or witnesses were changed after it was restored; " +
				"restore it afresh, and catch up first")
		}
	}
	return nil
}

func (r *restore) addEntries(ctx context.Context, l *Log) error {
	if err := l.checkExtends(ctx, r.export); err != nil {
		return err
	}
	target := r.export.Checkpoint
	r.done.From = l.signed().Size
	r.done.To = target.Size
	write := l.filesUnder(l.dir)
	if err := write(restoringFile, nil); err != nil {
		r.begun = exists(filepath.Join(l.dir, restoringFile))
		return err
	}
	r.begun = true
	// As ever, records are stored before their leaves.
	for sequence := len(l.records.All); sequence < len(r.export.Records); sequence++ {
		change, err := l.changeFor(uint64(sequence), r.export.Records[sequence])
		if err != nil {
			return err
		}
		if err := l.update(ctx, func(tx *storage.WriteTx) error { return tx.AddRecord(change) }); err != nil {
			return err
		}
		r.done.Records++
	}
	files := backends.Copy{Write: write, Logger: l.options.Logger}
	return files.ImportTree(ctx, r.export.Tiles, r.done.From, target.Tree, target)
}

// changeFor returns what a record did to the private store.
func (l *Log) changeFor(sequence uint64, record fsck.Record) (storage.Change, error) {
	change := storage.Change{Sequence: sequence, Receipt: record.Receipt}
	if record.Type == registry.SetPolicy { // The export has the heads that stayed.
		change.ForgetHeadsFrom = new(l.state.Load().PastUntil() + 1)
	}
	var err error
	change.Erase, err = l.eraser().Redo(l.state.Load(), record.Record)
	return change, err
}

func (r *restore) addHeadsAndKept(ctx context.Context, l *Log) error {
	if err := r.addHeads(ctx, l); err != nil {
		return err
	}
	for _, member := range r.export.Readable {
		if err := r.addKept(ctx, l, member); err != nil {
			return err
		}
	}
	return nil
}

// unlessFinding drops the error about a part of an export whose check has named it as damaged.
func (r *restore) unlessFinding(err error) error {
	if _, damaged := errors.AsType[*findings.Finding](err); damaged && len(r.export.Report.Findings) > 0 {
		return nil
	}
	return err
}

func (r *restore) addHeads(ctx context.Context, l *Log) error {
	last, err := l.store.LastHead()
	if err != nil {
		return err
	}
	for head, damage := range r.export.Heads(ctx) {
		if err := r.unlessFinding(damage); err != nil {
			return err
		}
		if damage != nil || head.Size > l.store.Size() || (last != nil && head.Size < last.Size) {
			continue
		}
		var pastUntil uint64
		for _, past := range l.state.Load().Past {
			if past.Last.Size < head.Size {
				pastUntil = past.Last.Size
			}
		}
		if err := l.store.AddHead(ctx, head, pastUntil); err != nil {
			return err
		}
	}
	return nil
}

func (r *restore) addKept(ctx context.Context, l *Log, member string) error {
	var failure error
	entries := func(yield func(storage.Entry) bool) {
		for result, damage := range r.export.Kept(ctx, member) {
			failure = r.unlessFinding(damage)
			if failure != nil {
				return
			}
			if damage != nil {
				continue
			}
			entry := l.keptEntry(result)
			if !l.records.Erased(member, entry.Leaf).Barred && !yield(entry) {
				return
			}
		}
	}
	for batch := range parallel.Batches(entries, 4096, 8<<20, func(e storage.Entry) int { return len(e.Kept.JSON) }) {
		if _, err := l.store.Append(ctx, batch); err != nil {
			return err
		}
		r.done.Kept += len(batch)
	}
	return failure
}
