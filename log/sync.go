package log

import (
	"context"

	"rlog/storage"
)

// What a Log holds in memory is a copy: where the storage is shared, other front ends change the
// original. Each request therefore starts with Store.Sync, and each change is made in a transaction.

// stopUnlessTransient stops the log for any error but a transient one.
func (l *Log) stopUnlessTransient(err error) {
	if err != nil && !storage.IsTransient(err) {
		l.stop(err)
	}
}

// learn takes in what other front ends have done.
func (l *Log) learn(ctx context.Context, news storage.News) error {
	if news.Records {
		if err := l.update(ctx, nil); err != nil {
			return err
		}
	}
	return l.cosigner.Learn(news)
}

// noteStorage is told how each sync with a shared storage went.
func (l *Log) noteStorage(err error) {
	l.stopUnlessTransient(err)
	was := l.cutOff.Swap(err != nil)
	if storage.IsTransient(err) && !was {
		l.options.Logger.Warn("refusing requests until the storage is back", "cause", err)
	} else if err == nil && was {
		l.options.Logger.Info("the storage is back")
	}
}
