package log

import (
	"context"

	"rlog/api"
	"rlog/log/internal/refusal"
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
		return l.whyHeld()
	}
	return nil
}

func (l *Log) whyHeld() error {
	const advice = "start them, or replace dead ones with rlog witness add and remove"
	switch {
	case !l.restored.Load():
		return refusal.Errorf(api.CodeWritesHeld, "the log takes no writes until enough witnesses have confirmed "+
			"that it is up to date%s; %s", l.witnessProblems(), advice)
	case len(l.Policy().Witnesses()) == 0:
		return refusal.Errorf(api.CodeWritesHeld, "this log is a restored backup, and has no witness to confirm "+
			"that it is up to date; if it is, run rlog restore --vouch")
	}
	return refusal.Errorf(api.CodeWritesHeld, "this log is a restored backup, and serves nothing until every witness "+
		"has confirmed that it is up to date%s; %s", l.witnessProblems(), advice)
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
