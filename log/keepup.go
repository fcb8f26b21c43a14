package log

import (
	"context"
	"errors"

	"rlog/storage"
)

// What a Log holds in memory is a copy: where the storage is shared, other front ends change the
// original. Each request therefore starts with Store.Sync, and each change is made in a transaction.

// passes reports whether an error is one that the log outlives.
func passes(err error) bool {
	return errors.Is(err, storage.ErrUnavailable) || errors.Is(err, storage.ErrStale)
}

// stopUnlessItPasses stops the log for any other error.
func (l *Log) stopUnlessItPasses(err error) {
	if err != nil && !passes(err) {
		l.stop(err)
	}
}

// inTurn runs work, which may be nil, as the log's only writer and with the records up to date.
func (l *Log) inTurn(ctx context.Context, work func(*storage.WriteTx) error) error {
	l.admission.Lock()
	defer l.admission.Unlock()
	l.policyMu.Lock()
	defer l.policyMu.Unlock()
	if err := context.Cause(l.stopped); err != nil {
		return err
	}
	return l.store.Update(ctx, func(tx *storage.WriteTx) (err error) {
		if tx.NewRecords {
			err = l.loadRecords(tx)
		}
		if err == nil && l.writable.Load() { // Their front end may have died, or hold its writes.
			err = l.logRecords(ctx, tx)
		}
		if err != nil || work == nil {
			return err
		}
		return work(tx)
	})
}

// learn takes in what other front ends have done.
func (l *Log) learn(ctx context.Context, news storage.News) error {
	if news.Records {
		if err := l.inTurn(ctx, nil); err != nil {
			return err
		}
	}
	return l.cosigner.Learn(news)
}

// noteStorage is told how each look at a shared storage went.
func (l *Log) noteStorage(err error) {
	l.stopUnlessItPasses(err)
	if was := l.cutOff.Swap(err != nil); passes(err) && !was {
		l.options.Logger.Warn("refusing requests until the storage is back", "cause", err)
	} else if err == nil && was {
		l.options.Logger.Info("the storage is back")
	}
}
