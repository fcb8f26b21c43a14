package mcpproxy

import (
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"rlog/receipts/rawjson"
	"rlog/recorder"
)

// observe begins to record the answers among a server's messages.
func (t *tracker) observe(s scope, messages []serverMessage) (all []recorder.Stored) {
	for _, m := range messages {
		switch m.envelope.text("method") {
		case "":
			all = append(all, t.response(s, m))
		case methodTaskStatus, methodTasks:
			params := m.envelope.get("params")
			all = append(all, t.taskStatus(s.task(lenientObject(params).text("taskId")), params))
		}
	}
	return all
}

func (t *tracker) response(s scope, m serverMessage) recorder.Stored {
	id, valid := idKey(m.envelope.get("id"))
	if !valid || !m.isResponse() {
		return recorder.Stored{}
	}
	r, known := t.take(key{s, id})
	if !known {
		return recorder.Stored{}
	}
	return t.answered(r, m.envelope, m.text)
}

func (t *tracker) answered(r request, envelope object, whole jsontext.Value) recorder.Stored {
	switch r.method {
	case methodCall:
	case methodTaskGet, methodTaskCancel:
		return t.taskStatus(r.key.task(r.taskID), envelope.get("result"))
	case methodTaskResult:
		return t.taskResult(r.key.task(r.taskID), envelope, whole)
	default:
		return recorder.Stored{}
	}
	outcome, result := judge(envelope, whole)
	if r.cancelled && outcome == recorder.OutcomeError {
		// A server that gives up midway says so as an error, which does not tell what was done.
		outcome = recorder.OutcomeUnknown
	} else if outcome == recorder.OutcomeOK && r.call != nil {
		if id := taskHandle(result, r.wantsTask); id != "" {
			return t.taskStarted(r.key.task(id), r.call, result)
		}
	}
	return r.record(outcome, result)
}

// judge returns what an answer says of a call, and the value to commit to. Where parsers could find
// different values in it, that is the whole answer, and the outcome is unknown unless they all agree on it.
func judge(envelope object, whole jsontext.Value) (recorder.Outcome, jsontext.Value) {
	results := envelope.spellings("result")
	failures := slices.DeleteFunc(envelope.spellings("error"), isNull)
	if len(failures) > 0 {
		results = slices.DeleteFunc(results, isNull)
	}
	var outcomes []recorder.Outcome
	for _, result := range results {
		outcomes = append(outcomes, outcomeOf(result))
	}
	if len(failures) > 0 {
		outcomes = append(outcomes, recorder.OutcomeError)
	}
	outcome, agreed := unanimous(outcomes)
	if !agreed {
		return recorder.OutcomeUnknown, whole
	}
	if values := slices.Concat(results, failures); len(values) == 1 {
		return outcome, values[0]
	}
	return outcome, whole
}

func outcomeOf(result jsontext.Value) recorder.Outcome {
	fields := lenientObject(result)
	failed, agreedOnFailure := fields.says("isError", "true")
	asks, agreedOnAsking := fields.says("resultType", `"input_required"`)
	switch {
	case !agreedOnFailure, !agreedOnAsking:
		return recorder.OutcomeUnknown
	case failed:
		return recorder.OutcomeError
	case asks:
		return recorder.OutcomeInputRequired
	}
	return recorder.OutcomeOK
}

// says reports whether a field has the value want, and whether all parsers would agree on that.
func (o object) says(name, want string) (yes, agreed bool) {
	var readings []bool
	if o.get(name) == nil {
		readings = append(readings, false)
	}
	for _, value := range o.spellings(name) {
		if text, isText := rawjson.Unquote(value); isText {
			value = rawjson.Quote(text)
		}
		readings = append(readings, string(value) == want)
	}
	return unanimous(readings)
}

func unanimous[Reading comparable](readings []Reading) (reading Reading, agreed bool) {
	distinct := slices.Compact(readings)
	if len(distinct) != 1 {
		return reading, false
	}
	return distinct[0], true
}

func isNull(value jsontext.Value) bool { return string(value) == "null" }
