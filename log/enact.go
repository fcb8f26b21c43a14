package log

import (
	"context"
	"errors"

	"rlog/api"
	"rlog/api/registry"
	"rlog/proofs"
	"rlog/storage"
)

// An act is a change to the log, as worked out from the state that it is made to.
type act struct {
	registry.Record
	token string // a new one, whose hash goes in the record
	erase []storage.Erasure
}

// enact carries out the act that decide returns, if any. When it returns, the act is durable and
// in force, and its record is in the tree unless the start-up guard still holds writes.
func (l *Log) enact(ctx context.Context, decide func(*roster) (*act, error)) (*api.Changed, error) {
	var changed *api.Changed
	if err := l.inTurn(ctx, func(tx *storage.WriteTx) (err error) {
		changed, err = l.enactNow(ctx, tx, decide)
		return err
	}); err != nil {
		return nil, err
	}
	if changed.Held = l.awaitWritable(ctx) != nil; l.stopped.Err() != nil {
		return nil, context.Cause(l.stopped)
	}
	return changed, nil
}

func (l *Log) enactNow(ctx context.Context, tx *storage.WriteTx, decide func(*roster) (*act, error)) (*api.Changed, error) {
	a, err := decide(l.roster.Load())
	if _, worded := errors.AsType[*refusal](err); worded {
		return nil, err
	} else if err != nil {
		return nil, refusef(api.CodeBadRequest, "%v", err)
	} else if a == nil {
		return &api.Changed{}, nil
	}
	change := storage.Change{Sequence: uint64(len(l.records.all)), Erase: a.erase}
	if a.token != "" {
		a.Token = hashToken(a.token)
	}
	if a.Type == registry.SetPolicy {
		change.SetsPolicy = true
		err = l.changePolicy(true, func(last *storage.StoredHead) error { return l.storePolicy(tx, a.Record, change, last) })
	} else {
		err = l.storeRecord(tx, a.Record, change)
	}
	if err == nil && l.writable.Load() {
		err = l.logRecords(ctx, tx)
	}
	return &api.Changed{Token: a.token, Policy: a.Policy}, err
}

// storeRecord signs and stores a record, and puts it in force.
func (l *Log) storeRecord(tx *storage.WriteTx, content registry.Record, change storage.Change) error {
	chain := l.records
	chain.all = append(chain.all, record{Record: content, index: l.nextRecordIndex(len(chain.all) - chain.logged)})
	added := &chain.all[len(chain.all)-1]
	state, err := l.roster.Load().after(*added)
	if err != nil {
		return refusef(api.CodeBadRequest, "%v", err)
	}
	if change.Receipt, err = content.Sign(&chain.signer, l.origin()); err != nil {
		return refusef(api.CodeBadRequest, "the change cannot be recorded: %v", err)
	}
	checker, err := l.recordChecker()
	if err != nil {
		return err
	}
	receipt, err := checker.CheckOne(change.Receipt)
	if err != nil {
		return err
	}
	added.receipt, added.leaf = change.Receipt, proofs.NewLeaf(receipt)
	if err := tx.AddRecord(change); err != nil {
		l.stopUnlessItPasses(err)
		return err
	}
	l.setRecords(tx, chain, state)
	return nil
}
