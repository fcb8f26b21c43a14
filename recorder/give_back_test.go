package recorder_test

import (
	"testing"

	"rlog/internal/testkit"
	"rlog/internal/testkit/recorded"
	"rlog/recorder"
)

func startApproved(t *testing.T, r *recorder.Recorder, dir string) *recorder.Call {
	recorded.Approve(dir, heldAs(t, refund(r, largeRefund)))
	call := r.Start(recorder.Request{Tool: "refund", Args: []byte(largeRefund)})
	testkit.NoError(t, call.Admitted())
	return call
}

func TestAnApprovalComesBackOnceIfItsCallNeverRan(t *testing.T) {
	dir := t.TempDir()
	r := recorded.Open(t, recorded.WithPolicy(dir))
	call := startApproved(t, r, dir)
	heldAs(t, refund(r, largeRefund)) // The first may yet run.
	testkit.NoError(t, call.Record(recorder.OutcomeNotRun, nil).Wait())
	restarted := recorded.Open(t, recorded.WithPolicy(crashed(t, dir)))
	for _, r := range []*recorder.Recorder{r, restarted} {
		testkit.NoError(t, refund(r, largeRefund))
		heldAs(t, refund(r, largeRefund))
	}
}

func TestAnApprovalIsSpentOnceItsCallMayHaveRun(t *testing.T) {
	for _, first := range []recorder.Outcome{recorder.OutcomeUnknown, recorder.OutcomeStarted, recorder.OutcomeError} {
		dir := t.TempDir()
		r := recorded.Open(t, recorded.WithPolicy(dir))
		call := startApproved(t, r, dir)
		testkit.NoError(t, call.Record(first, nil).Wait())
		testkit.NoError(t, call.Record(recorder.OutcomeNotRun, nil).Wait())
		heldAs(t, refund(recorded.Open(t, recorded.WithPolicy(crashed(t, dir))), largeRefund))
		heldAs(t, refund(r, largeRefund))
	}
}
