package chainfile

import (
	"regexp"
	"slices"

	"rlog/receipts"
	"rlog/receipts/committed"
	"rlog/receipts/findings"
	"rlog/receipts/rawjson"
	"rlog/receipts/toolcall"
)

// CodeInTheClear is the finding that a call would put more in the clear than an id or a label.
const CodeInTheClear findings.Code = "in-the-clear"

// maxClearText is room for an id, a name or a URL.
const maxClearText = 256

// formatFields are those of a call that the receipt's format defines.
var formatFields = []string{
	"type", "agent_id", "policy_id", "timestamp", "tool_name", "tool_args", "result", "tool_args_hash", "result_hash",
	"committed_fields_root", "committed_field_names", "sequence", "previous_receipt_hash", "signature",
}

func isExtra(field rawjson.Field) bool { return !slices.Contains(formatFields, string(field.Name)) }

func (j *Job) signOptions() committed.SignOptions {
	return committed.SignOptions{Salted: j.Values != nil, Prepare: j.prepare}
}

// prepare completes a call that has no result, and refuses one that would show too much.
func (j *Job) prepare(call rawjson.Object) (rawjson.Object, *findings.Finding) {
	if call.Has("recorded_by") {
		return nil, findings.Failf(findings.CodeMalformed, `only a recorder may write the member "recorded_by"`)
	}
	if hasFailed(call) && call.Get("result").Kind() == 'n' && !slices.Contains(j.Clear, "error") {
		call = call.Without("result")
	}
	if !call.Has("result") && !call.Has("result_hash") {
		call = j.withoutResult(call)
	}
	for _, field := range call {
		if !isExtra(field) || slices.Contains(j.Clear, string(field.Name)) {
			continue
		}
		if what := unfitForClear(field); what != "" {
			return nil, findings.Failf(CodeInTheClear,
				"the member %s is %s, which all who get the receipt could read, and nobody could erase",
				findings.Clip(field.Name), what)
		}
	}
	return call, nil
}

// secretName ends as the names of passwords, keys and tokens do.
var secretName = regexp.MustCompile(
	`(?i)(passw(or)?d|passphrase|secret|token|cookie|authorization|(api|access|private|secret)[-_]?key)$`)

// unfitForClear says what makes a field more than an id or a label, if anything does.
func unfitForClear(field rawjson.Field) string {
	switch {
	case field.Value.Kind() == '{':
		return "an object"
	case field.Value.Kind() == '[':
		return "an array"
	case field.Value.Kind() != '"' || string(field.Value) == `""`:
	case len(field.Value) > maxClearText && len(rawjson.Plain(field.Value)) > maxClearText:
		return "a long text"
	case string(field.Name) == "error":
		return "an error's text"
	case secretName.Match(field.Name):
		return "named like a secret"
	}
	return ""
}

// hasFailed is false for the ways in which programs say that there was no error.
func hasFailed(call rawjson.Object) bool {
	return !slices.Contains([]string{"", "null", "false", "0", `""`}, string(call.Get("error")))
}

// withoutResult hides a failed call's error as its result, since errors often quote the arguments.
func (j *Job) withoutResult(call rawjson.Object) rawjson.Object {
	outcome := toolcall.Unknown
	if hasFailed(call) {
		outcome = toolcall.Error
	}
	if !call.Has("outcome") {
		call = call.With("outcome", rawjson.Quote(string(outcome)))
	}
	if outcome != toolcall.Error || slices.Contains(j.Clear, "error") {
		return call.With("result_hash", noResult)
	}
	failure := call.Get("error")
	return call.Without("error").With("result", slices.Concat([]byte(`{"error":`), failure, []byte("}")))
}

// noResult is the result_hash of a call that has none, as a recorder writes it.
var noResult = func() []byte {
	hash, _ := receipts.ContentHash([]byte("null")) // It is JSON.
	return rawjson.Quote(hash.Prefixed())
}()

// maxNoticed bounds the names that a job tells of.
const maxNoticed = 50

// notice tells of each field that a batch is the first to have in the clear.
func (j *Job) notice(signed []committed.Signed) {
	before := len(j.noticed)
	for _, s := range signed {
		for _, field := range s.Call {
			if isExtra(field) && len(j.noticed) < maxNoticed && !slices.Contains(j.noticed, string(field.Name)) {
				j.noticed = append(j.noticed, string(field.Name))
			}
		}
	}
	if len(j.noticed) > before && j.InTheClear != nil {
		j.InTheClear(slices.Clone(j.noticed[before:]))
	}
}
