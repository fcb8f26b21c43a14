package mcpproxy

import (
	"bytes"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"

	"rlog/recorder"
)

// A task is a call whose server answered with a handle, and gives the result later.
type task struct {
	call *recorder.Call
	// ended is set once a status has been recorded in place of a result, which may still follow.
	ended recorder.Outcome
}

func (s scope) task(id string) key { return key{scope{session: s.session}, id} }

// taskHandle returns the id of the task that a call's result is the handle of, or "".
func taskHandle(result jsontext.Value, asked bool) string {
	if !bytes.Contains(result, []byte("task")) {
		return ""
	}
	fields := lenientObject(result)
	if fields.text("resultType") == "task" && fields.get("taskId") != nil {
		return fields.text("taskId")
	}
	if asked || fields.text("resultType") == "task" {
		return lenientObject(fields.get("task")).text("taskId")
	}
	return ""
}

func (t *tracker) taskStarted(k key, call *recorder.Call, handle jsontext.Value) recorder.Stored {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.tasks.Add(k, &task{call: call})
	return call.Record(recorder.OutcomeStarted, handle)
}

// taskStatus records a status that ends a task. A completed one counts only with its result.
func (t *tracker) taskStatus(k key, status jsontext.Value) recorder.Stored {
	fields := lenientObject(status)
	t.mu.Lock()
	defer t.mu.Unlock()
	started, known := t.tasks.Get(k)
	switch state := fields.text("status"); {
	case !known:
		return recorder.Stored{}
	case state == "completed" && fields.get("result") != nil:
		t.tasks.Remove(k)
		return started.call.Record(outcomeOf(fields.get("result")), fields.get("result"))
	case state == "failed" && started.ended != recorder.OutcomeError:
		started.ended = recorder.OutcomeError
	case state == "cancelled" && started.ended == "":
		started.ended = recorder.OutcomeUnknown
	default:
		return recorder.Stored{}
	}
	return started.call.Record(started.ended, status)
}

func (t *tracker) taskResult(k key, envelope object, whole jsontext.Value) recorder.Stored {
	t.mu.Lock()
	defer t.mu.Unlock()
	started, known := t.tasks.Peek(k)
	if !known {
		return recorder.Stored{}
	}
	outcome, result := judge(envelope, whole)
	wasCancelled := started.ended == recorder.OutcomeUnknown
	if envelope.get("result") == nil && (wasCancelled || mayBeAboutTheAsking(result)) {
		return recorder.Stored{}
	}
	t.tasks.Remove(k)
	return started.call.Record(outcome, result)
}

// mayBeAboutTheAsking reports whether an error in reply to tasks/result could mean that the task
// was not found or not read. Any other error is the task's own.
func mayBeAboutTheAsking(failure jsontext.Value) bool {
	code, err := strconv.Atoi(string(lenientObject(failure).get("code")))
	return err != nil || (code >= codeInternal && code <= codeInvalidRequest)
}
