package log

import (
	"context"

	"rlog/storage"
)

// awaitWritable returns once the log takes writes, or once every witness has been tried in vain.
// The cosigner's guard holds a starting log's writes until its witnesses show that it is up to date.
func (l *Log) awaitWritable(ctx context.Context) error {
	if !l.writable.Load() {
		l.cosigner.AwaitGuard(ctx)
	}
	if err := context.Cause(l.stopped); err != nil {
		return err
	}
	if !l.writable.Load() {
		return l.view().WhyHeld()
	}
	return nil
}

// openForWrites runs once the start-up guard has passed.
func (l *Log) openForWrites() {
	ctx := context.Background()
	err := l.update(ctx, func(tx *storage.WriteTx) error {
		err := l.logRecords(ctx, tx)
		l.writable.Store(err == nil)
		return err
	})
	l.stopUnlessTransient(err)
	if storage.IsTransient(err) { // No leaf gets past waiting records, and the next transaction logs them.
		l.writable.Store(true)
	}
}
