package recorder

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
)

// Wrap returns tool with receipts. Its argument and result are recorded as encoding/json writes them.
//
// The tool runs only once its intent is on disk, and not at all if the policy stops it: the error
// is then a *Refusal. If it panics, or fails once its context has ended, its outcome is unknown.
func Wrap[In, Out any](
	r *Recorder, name string, tool func(context.Context, In) (Out, error),
) func(context.Context, In) (Out, error) {
	return func(ctx context.Context, in In) (out Out, err error) {
		args, err := json.Marshal(in)
		if err != nil {
			return out, fmt.Errorf("the call did not run, because its arguments cannot be recorded: %w", err)
		}
		return Run(ctx, r, Request{Tool: name, Args: args}, func() (Out, Outcome, error) {
			out, err := tool(ctx, in)
			return out, OutcomeOK, err
		})
	}
}

type conversationKey struct{}

// WithConversation names the conversation of the calls that are recorded under the context.
func WithConversation(ctx context.Context, conversation string) context.Context {
	return context.WithValue(ctx, conversationKey{}, conversation)
}

// Run is Wrap for one call, whose tool names its own outcome. With an error, only OutcomeUnknown stands.
func Run[Out any](
	ctx context.Context, r *Recorder, request Request, tool func() (Out, Outcome, error),
) (out Out, err error) {
	if request.Conversation == "" {
		request.Conversation, _ = ctx.Value(conversationKey{}).(string)
	}
	call := r.Start(request).Await(ctx, nil)
	if err := call.Admitted(); err != nil {
		return out, err
	}
	outcome := OutcomeUnknown
	result := []byte(nil)
	// The tool has run by now, and an error about its receipt would invite the caller to run it again.
	defer func() { _ = call.Record(outcome, result).Wait() }()
	if err := ctx.Err(); err != nil {
		outcome = OutcomeNotRun
		return out, err
	}
	if out, outcome, err = tool(); err == nil {
		var unwritable error
		if result, unwritable = json.Marshal(out); unwritable != nil {
			r.Logger().Warn("a result is not JSON, so its receipt does not commit to it", "tool", request.Tool)
		}
	} else {
		if outcome != OutcomeUnknown {
			outcome = OutcomeError
		}
		result, _ = json.Marshal(map[string]string{"error": err.Error()}) // Strings always marshal.
	}
	if outcome == OutcomeError &&
		(ctx.Err() != nil || errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded)) {
		outcome = OutcomeUnknown
	}
	return out, err
}
