package recorder_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"rlog/internal/testkit"
	"rlog/internal/testkit/recorded"
	"rlog/internal/testkit/rig"
	"rlog/recorder"
	"rlog/recorder/vault"
)

func TestOfAnApprovalAndARejectionAtOnceOneCounts(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	holder := recorded.Open(t, recorded.WithPolicy(dir))
	other := recorded.Open(t, recorded.WithPolicy(dir))
	for round := range 12 {
		id := heldAs(t, refund(holder, largeRefund))
		var approval, rejection error
		verdicts := []func(){
			func() { approval = recorded.TryApprove(dir, id) },
			func() { rejection = recorded.Reject(dir, id, "no") },
		}
		var people sync.WaitGroup
		people.Go(verdicts[round%2])
		people.Go(verdicts[1-round%2])
		people.Wait()
		if (approval == nil) == (rejection == nil) ||
			!errors.Is(errors.Join(approval, rejection), recorder.ErrDecided) {
			t.Fatalf("approving gives %v, and rejecting %v", approval, rejection)
		}
		err := refund(other, largeRefund)
		if rejection == nil {
			testkit.ErrorContains(t, err, "ada rejected it: no")
		} else {
			testkit.NoError(t, err)
		}
	}
}

func TestARejectionIsRecordedUnaskedAndCannotBeUndone(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	r := recorded.Open(t, recorded.WithPolicy(dir))
	id := heldAs(t, refund(r, largeRefund))
	testkit.NoError(t, recorded.Reject(dir, id, "not this one"))
	testkit.NoError(t, r.Close())
	testkit.NoError(t, recorded.Open(t, recorded.WithPolicy(dir)).Close())
	records := recorded.Expect(t, dir, "refund:hold refund:hold")
	if records[1].RejectionRef() == "" || records[1].CallID() != records[0].CallID() {
		t.Errorf("the rejection is recorded as %s", records[1].Object)
	}

	undone := crashed(t, dir)
	testkit.NoError(t, os.Remove(filepath.Join(undone, ".held", id+".rejection")))
	recorded.Approve(undone, id)
	if heldAs(t, refund(recorded.Open(t, recorded.WithPolicy(undone)), largeRefund)) == id {
		t.Error("a rejected call waits again")
	}

	r = recorded.Open(t, recorded.WithPolicy(dir))
	testkit.ErrorContains(t, refund(r, largeRefund), "not this one")
	heldAs(t, refund(r, largeRefund))
	if stored := testkit.ReadFile(
		t,
		filepath.Join(dir, recorder.ApprovalsFile),
	); bytes.Count(
		stored,
		[]byte("\n"),
	) != 1 {
		t.Errorf("the file of verdicts holds %s", stored)
	}
}

func TestAVerdictThatNoApproverSignedBlocksNoOther(t *testing.T) {
	dir := t.TempDir()
	r := recorded.Open(t, recorded.WithPolicy(dir))
	held := testkit.Must(recorder.ReadHeld(dir, heldAs(t, refund(r, largeRefund))))
	testkit.NoError(t, held.Reject(dir, []byte(`{"type":"human.rejection.v1"}`)))
	heldAs(t, refund(r, largeRefund))
	recorded.Approve(dir, held.ID())
	testkit.NoError(t, refund(r, largeRefund))
}

func TestACallWhoseApprovalWasUsedDoesNotSeemToWait(t *testing.T) {
	dir := t.TempDir()
	r := recorded.Open(t, recorded.WithPolicy(dir))
	held := testkit.Must(recorder.ReadHeld(dir, heldAs(t, refund(r, largeRefund))))
	recorded.Approve(dir, held.ID())
	if verdict, signed, err := held.Answer(dir); verdict != recorder.Approved || signed == nil {
		t.Errorf("the verdict is %q: %v", verdict, err)
	}
	testkit.NoError(t, refund(r, largeRefund))
	_, _, err := held.Answer(dir)
	testkit.ErrorContains(t, err, "no longer held")
}

func TestAHeldCallIsKeptOpenForItsTime(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	options := recorded.WithPolicy(dir)
	options.HoldFor = 50 * time.Millisecond
	request := recorder.Request{Tool: "refund", Args: []byte(largeRefund)}
	id := heldAs(t, recorded.Open(t, options).Start(request).Await(t.Context(), nil).Admitted())

	options.HoldFor = time.Hour
	r := recorded.Open(t, options)
	ctx, leave := context.WithCancel(t.Context())
	heldAs(t, r.Start(request).Await(ctx, func(string) {
		recorded.Approve(dir, id)
		leave()
	}).Admitted())
	testkit.NoError(t, r.Start(request).Await(t.Context(), nil).Admitted()) // Whoever left has spent nothing.

	testkit.NoError(t, r.Start(request).Await(t.Context(), func(text string) {
		recorded.Approve(dir, strings.Fields(text)[2])
	}).Admitted())
}

func TestAnOpenCallWhoseHoldHasGoneIsNotHeldAnew(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	options := recorded.WithPolicy(dir)
	options.HoldFor = time.Minute
	r := recorded.Open(t, options)
	request := recorder.Request{Tool: "refund", Args: []byte(largeRefund)}
	lapses := func(call *recorder.Call) {
		t.Helper()
		testkit.ErrorContains(t, call.Await(t.Context(), nil).Admitted(), "no longer held")
		if ids := testkit.Must(recorder.HeldIDs(dir)); len(ids) > 0 {
			t.Errorf("%v is held", ids)
		}
	}

	twice := r.Start(request)
	recorded.Approve(dir, heldAs(t, twice.Admitted()))
	testkit.NoError(t, refund(r, largeRefund))
	lapses(twice)

	erased := r.Start(request)
	recorded.Approve(dir, heldAs(t, erased.Admitted()))
	recorded.EraseAll(t, dir)
	lapses(erased)
	store := vault.Beside(filepath.Join(dir, recorder.ChainFile))
	if left := testkit.ReadFile(t, store); bytes.Contains(left, []byte("amount")) {
		t.Errorf("erased values are back: %s", left)
	}
}

func TestAWebhookGetsALinkForEachHeldCallAndNothingElse(t *testing.T) {
	t.Parallel()
	elsewhere := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		t.Error("a notice went to an address that the owner did not set")
	}))
	defer elsewhere.Close()
	var tries atomic.Int32
	bodies := make(chan string, 8)
	hook := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if tries.Add(1) == 1 {
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		bodies <- string(testkit.Must(io.ReadAll(r.Body)))
		http.Redirect(w, r, elsewhere.URL, http.StatusTemporaryRedirect)
	}))
	defer hook.Close()
	options := recorded.WithPolicy(t.TempDir())
	options.Webhook = hook.URL
	options.Console = "https://console.example/"
	r := recorded.Open(t, options)
	link := "https://console.example/held/" + heldAs(t, refund(r, largeRefund))
	testkit.ErrorContains(t, refund(r, largeRefund), link)
	rig.Eventually(t, "the webhook is told", func() bool { return len(bodies) > 0 })
	testkit.NoError(t, r.Close())
	if got := <-bodies; got != `{"text":"A call waits for approval: `+link+`","link":"`+link+`"}` || len(bodies) > 0 {
		t.Errorf("the webhook got %s, and %d more", got, len(bodies))
	}
}
