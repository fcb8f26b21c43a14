package witness

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"rlog/internal/textfile"

	"rlog/api"
	"rlog/internal/witnessclient"
	"rlog/proofs"
	"rlog/receipts"
	"rlog/receipts/findings"
)

// submit takes a checkpoint that a log showed to anyone, or evidence. If the checkpoint needs a
// proof, it waits until the log has been asked for it or ctx is done.
func (w *Witness) submit(ctx context.Context, submission proofs.Submission) (witnessclient.Outcome, error) {
	if submission.Evidence != nil {
		return w.submitEvidence(submission)
	}
	log, checkpoint, err := w.authenticate(submission.Text)
	if err != nil {
		return witnessclient.Outcome{}, err
	}
	log.mu.Lock()
	defer log.mu.Unlock()
	log.detectRollback(checkpoint, submission.Text)
	result, question := log.observe(checkpoint, fromStranger)
	if err := log.save(); err != nil {
		return witnessclient.Outcome{}, err
	}
	for question != nil && question.problem == nil && slices.Contains(log.questions, question) && ctx.Err() == nil {
		log.awaitAsking(ctx)
	}
	switch {
	case log.evidence != nil:
		return log.verdict()
	case result == crowdedOut:
		return witnessclient.Outcome{}, errBusy
	case result == open && question == nil:
		return unproven("not compared and not kept: %v, so try another witness", errNoTiles), nil
	case slices.Contains(log.questions, question):
		return unproven("kept, but not yet resolved: %v", cmp.Or(question.problem, errNotAsked)), nil
	}
	return witnessclient.Outcome{Verdict: receipts.Holds, Remark: api.Consistent}, nil
}

var errNotAsked = errors.New("the log has yet to answer")

func unproven(format string, cause error) witnessclient.Outcome {
	return witnessclient.Outcome{Verdict: findings.Unproven, Remark: fmt.Sprintf(format, cause)}
}

// awaitAsking lets go of mu while it waits.
func (l *watchedLog) awaitAsking(ctx context.Context) {
	asked := l.asked
	l.mu.Unlock()
	defer l.mu.Lock()
	select {
	case <-asked:
	case <-l.convicted:
	case <-ctx.Done():
	}
}

func (w *Witness) submitEvidence(submission proofs.Submission) (witnessclient.Outcome, error) {
	log, err := w.find(proofs.OriginHash(submission.Origin))
	if err != nil {
		return witnessclient.Outcome{}, err
	}
	// Strangers' rubbish is turned away without the lock, which cosigning needs.
	if _, _, err := log.key.VerifyEvidence(submission.Evidence); err != nil {
		return witnessclient.Outcome{}, fmt.Errorf("%w: %s", errNoEvidence, findings.From(err).Message)
	}
	log.mu.Lock()
	defer log.mu.Unlock()
	if err := log.convict(submission.Evidence, fromStranger); err != nil {
		return witnessclient.Outcome{}, err
	}
	return log.verdict()
}

// verdict returns the outcome for a log that has forked. The caller holds mu.
func (l *watchedLog) verdict() (witnessclient.Outcome, error) {
	text, err := textfile.MarshalIndented(l.evidence)
	return witnessclient.Outcome{Verdict: findings.Fails, Evidence: text}, cmp.Or(l.failure, err)
}
