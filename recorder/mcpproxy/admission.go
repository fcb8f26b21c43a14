package mcpproxy

import (
	"cmp"
	"errors"
	"fmt"

	"rlog/recorder"
)

// An admission is a client's message or batch on its way to the server.
type admission struct {
	tracker  *tracker
	messages []message
	requests []*request // one for each message, or nil
	isBatch  bool
	invalid  error
}

// admit begins to record the calls in a client's text. check may refuse its messages.
func (t *tracker) admit(s scope, text []byte, check func([]message) error) *admission {
	a := &admission{tracker: t}
	if a.messages, a.isBatch, a.invalid = parseClient(text); a.invalid == nil {
		a.invalid = check(a.messages)
	}
	if a.invalid == nil {
		a.invalid = t.reserve(s, a)
	}
	if a.invalid != nil {
		t.recorder.Logger().Warn("a message from the client was refused", "why", a.invalid)
		return a
	}
	for i, m := range a.messages {
		switch m.method {
		case methodCall:
			call := t.recorder.Start(m.request(cmp.Or(s.conversation(), t.connection)))
			t.mu.Lock()
			a.requests[i].call = call
			t.mu.Unlock()
		case methodCancelled:
			if id, valid := idKey(m.params.get("requestId")); valid {
				t.cancel(key{s, id})
			}
		}
	}
	return a
}

var errIDInUse = errors.New("its id is that of a request which has no answer yet")

// reserve takes the ids of all of an admission's requests, or of none.
func (t *tracker) reserve(s scope, a *admission) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	a.requests = make([]*request, len(a.messages))
	for i, m := range a.messages {
		id, isRequest := idKey(m.id)
		if !isRequest {
			continue
		}
		k := key{s, id}
		if t.open[k] != nil || t.abandoned.Contains(k) {
			t.forget(a.requests)
			return errIDInUse
		}
		if len(t.open) == maxOpen {
			t.forget(a.requests)
			return fmt.Errorf("%d requests are waiting for their answers already", maxOpen)
		}
		a.requests[i] = &request{
			key:       k,
			method:    m.method,
			wantsTask: m.params.get("task") != nil,
			taskID:    m.params.text("taskId"),
		}
		t.open[k] = a.requests[i]
	}
	return nil
}

var errBatch = errors.New("the request did not run, because another in its batch was refused")

// wait returns nil once the text may be forwarded, and otherwise the reply to send in its place.
// A batch passes whole or not at all.
func (a *admission) wait() (reply []byte) {
	refusals := make([]error, len(a.messages))
	refused := a.invalid != nil
	if !refused {
		for i, r := range a.requests {
			if r != nil && r.call != nil {
				refusals[i] = r.call.Admitted()
				refused = refused || refusals[i] != nil
			}
		}
		if !refused {
			return nil
		}
		a.end(recorder.OutcomeNotRun)
	}
	var replies [][]byte
	for i, m := range a.messages {
		switch {
		case m.id == nil:
		case a.invalid != nil:
			replies = append(replies, invalidReply(m.id, a.invalid))
		case refusals[i] == nil:
			replies = append(replies, refusalReply(m, errBatch))
		default:
			replies = append(replies, refusalReply(m, refusals[i]))
		}
	}
	if len(replies) == 0 {
		return invalidReply(nil, a.invalid)
	}
	return joinReplies(replies, a.isBatch)
}

// end gives an outcome to those of the calls that have no answer, and expects none any more.
func (a *admission) end(outcome recorder.Outcome) {
	a.each(func(r *request) recorder.Stored {
		a.tracker.forget([]*request{r})
		return r.record(outcome, nil)
	})
}

// cutOff says that the answers will not come the expected way, though they may yet come another.
func (a *admission) cutOff() { a.each(a.tracker.abandon) }

// each acts on the requests that have no answer, and waits for the receipts.
func (a *admission) each(act func(*request) recorder.Stored) {
	var all []recorder.Stored
	t := a.tracker
	t.mu.Lock()
	for _, r := range a.requests {
		if r == nil {
			continue
		}
		if late, _ := t.abandoned.Peek(r.key); t.open[r.key] == r || late == r {
			all = append(all, act(r))
		}
	}
	t.mu.Unlock()
	waitAll(all)
}
