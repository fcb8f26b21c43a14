package log

import (
	"context"

	"rlog/api"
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
		return refusef(api.CodeWritesHeld, "the log takes no writes until enough witnesses have confirmed "+
			"that it is up to date%s; %s", l.witnessProblems(), advice)
	case len(l.Policy().Witnesses()) == 0:
		return refusef(api.CodeWritesHeld, "this log is a restored backup, and has no witness to confirm "+
			"that it is up to date; if it is, run rlog restore --vouch")
	}
	return refusef(api.CodeWritesHeld, "this log is a restored backup, and serves nothing until every witness "+
		"has confirmed that it is up to date%s; %s", l.witnessProblems(), advice)
}
