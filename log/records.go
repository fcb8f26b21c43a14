package log

import (
	"context"

	"rlog/api"
	"rlog/log/internal/admin"
	"rlog/storage"
)

// update runs work, which may be nil, as the log's only writer and with the records up to date.
func (l *Log) update(ctx context.Context, work func(*storage.WriteTx) error) error {
	l.admission.Lock()
	defer l.admission.Unlock()
	if err := context.Cause(l.stopped); err != nil {
		return err
	}
	return l.store.Update(ctx, func(tx *storage.WriteTx) error {
		if tx.NewRecords {
			if err := l.loadRecords(tx); err != nil {
				return err
			}
		}
		if l.writable.Load() { // Their front end may have died, or hold its writes.
			if err := l.logRecords(ctx, tx); err != nil {
				return err
			}
		}
		if work == nil {
			return nil
		}
		return work(tx)
	})
}

// change makes the change that decide returns, if any. When it returns, that is durable and in
// force, and its record is in the tree unless the start-up guard still holds writes.
func (l *Log) change(ctx context.Context, decide admin.Decision) (*api.Changed, error) {
	var changed api.Changed
	err := l.update(ctx, func(tx *storage.WriteTx) error {
		change, err := decide(l.state.Load())
		if err != nil || change == nil {
			return err
		}
		changed = api.Changed{Token: change.NewToken, Policy: change.Policy, Invitation: change.NewInvitation}
		return l.storeChange(ctx, tx, change)
	})
	if err != nil {
		return nil, err
	}
	changed.Held = l.awaitWritable(ctx) != nil
	if err := context.Cause(l.stopped); err != nil {
		return nil, err
	}
	return &changed, nil
}

func (l *Log) storeChange(ctx context.Context, tx *storage.WriteTx, change *admin.Change) error {
	stored, step, err := l.records.Sign(l.store, l.state.Load(), change)
	if err != nil {
		return err
	}
	// This is the commit point. The leaf follows, now or after a restart.
	if err := tx.AddRecord(stored); err != nil {
		l.stopUnlessTransient(err)
		return err
	}
	if err := l.advance(tx, step); err != nil {
		return err
	}
	if !l.writable.Load() {
		return nil
	}
	return l.logRecords(ctx, tx)
}

// loadRecords puts the stored records in force.
func (l *Log) loadRecords(tx *storage.WriteTx) error {
	step, err := l.records.Load(l.store, l.state.Load())
	if err != nil {
		return err
	}
	return l.advance(tx, step)
}

// advance puts a step's records in force.
func (l *Log) advance(tx *storage.WriteTx, step *admin.Step) error {
	l.records.Advance(step)
	l.state.Store(step.State)
	tx.Seen(uint64(l.records.Logged))
	if !step.SetsPolicy {
		return nil
	}
	return l.announcePolicy(step.PolicyUnlogged)
}

// logRecords puts the waiting records in the tree.
func (l *Log) logRecords(ctx context.Context, tx *storage.WriteTx) error {
	// One at a time, since Tessera does not promise to keep the order of a batch.
	for _, link := range l.records.All[l.records.Logged:] {
		for _, leaf := range link.ToAppend() {
			if _, err := l.append(ctx, tx, []storage.Entry{{Leaf: leaf}}); err != nil {
				return err
			}
		}
		l.records.Logged++
		tx.Seen(uint64(l.records.Logged))
	}
	return nil
}
