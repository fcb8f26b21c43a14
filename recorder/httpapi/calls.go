package httpapi

import (
	"errors"
	"net/http"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"rlog/api"
	"rlog/recorder"
	"rlog/recorder/toolpolicy"
)

// A Call is what an agent is about to do.
type Call struct {
	Tool         string         `json:"tool"`
	Args         jsontext.Value `json:"args,omitzero"`
	Server       string         `json:"server,omitzero"`
	Conversation string         `json:"conversation,omitzero"`
	// Wait lets the recorder keep a held call open. The answer is then JSON Lines, of which the last counts.
	Wait bool `json:"wait,omitzero"`
}

// An Answer says whether a call may be made.
type Answer struct {
	Decision toolpolicy.Decision `json:"decision"`
	// CallID comes with toolpolicy.Allow, and is the receipts' call_id.
	CallID string `json:"call_id,omitzero"`
	// Message is for the agent to read.
	Message string `json:"message,omitzero"`
	// Hold names a held call.
	Hold string `json:"hold,omitzero"`
	// Rejected says that it was a person who denied the call.
	Rejected bool `json:"rejected,omitzero"`
	// Waiting marks a notice that another line follows.
	Waiting bool `json:"waiting,omitzero"`
}

// A Result is what became of a call.
type Result struct {
	Outcome recorder.Outcome `json:"outcome"`
	Result  jsontext.Value   `json:"result,omitzero"`
}

// outcomes leaves out not_run, since an agent's own word must not give its approval back.
var outcomes = []recorder.Outcome{recorder.OutcomeOK, recorder.OutcomeError, recorder.OutcomeUnknown}

func (s *Service) start(w http.ResponseWriter, r *http.Request) *api.Problem {
	var asked Call
	size, problem := readBody(w, r, &asked)
	if problem != nil {
		return problem
	}
	if s.stopping.Load() {
		return stoppingProblem()
	}
	if !s.open.reserve(size) {
		return problemf(http.StatusTooManyRequests, api.CodeTooBusy,
			"the call did not run: too many others have no result yet; report those first")
	}
	call := s.recorder.Start(recorder.Request{
		Tool: asked.Tool, Args: asked.Args, Server: asked.Server, Conversation: asked.Conversation,
		Way: recorder.WayWrapper,
	})
	w.Header().Set("Content-Type", "application/json")
	streams := asked.Wait && call.Waits()
	if streams {
		w.Header().Set("Content-Type", "application/jsonl")
		call = call.Await(r.Context(), func(text string) {
			writeLine(w, Answer{Decision: toolpolicy.Hold, Message: text, Waiting: true})
			_ = http.NewResponseController(w).Flush() // If the client has gone, the context ends.
		})
	}
	answer, problem := s.answerTo(r, call)
	if answer.Decision == toolpolicy.Allow {
		s.open.add(call, size)
	} else {
		s.open.release(size)
	}
	if problem == nil {
		writeLine(w, answer)
	} else if streams {
		writeLine(w, problem)
		return nil
	}
	return problem
}

func stoppingProblem() *api.Problem {
	return problemf(http.StatusServiceUnavailable, api.CodeUnavailable,
		"the call did not run, because the recorder is stopping")
}

func (s *Service) answerTo(r *http.Request, call *recorder.Call) (Answer, *api.Problem) {
	err := call.Admitted()
	refusal, refused := errors.AsType[*recorder.Refusal](err)
	switch {
	case refused && refusal.Rejected:
		return Answer{Decision: toolpolicy.Deny, Message: refusal.Error(), Rejected: true}, nil
	case refused:
		return Answer{Decision: refusal.Decision, Message: refusal.Error(), Hold: refusal.Hold}, nil
	case errors.Is(err, recorder.ErrBadRequest):
		return Answer{}, problemf(http.StatusBadRequest, api.CodeBadRequest, "%v", err)
	case err != nil:
		return Answer{}, problemf(http.StatusServiceUnavailable, api.CodeUnavailable, "%v", err)
	case r.Context().Err() != nil || s.stopping.Load(): // Nobody has been told to go on.
		_ = call.Record(recorder.OutcomeNotRun, nil).Wait()
		return Answer{}, stoppingProblem()
	}
	return Answer{Decision: toolpolicy.Allow, CallID: call.ID()}, nil
}

func (s *Service) end(w http.ResponseWriter, r *http.Request) *api.Problem {
	var result Result
	if _, problem := readBody(w, r, &result); problem != nil {
		return problem
	}
	if !slices.Contains(outcomes, result.Outcome) {
		return problemf(http.StatusBadRequest, api.CodeBadRequest, "the outcome must be ok, error or unknown")
	}
	call, ended := s.open.take(r.PathValue("call_id"))
	if ended {
		return problemf(http.StatusConflict, CodeCallEnded, "the call has its result already, and that one stands")
	}
	if call == nil {
		return problemf(http.StatusNotFound, CodeUnknownCall,
			"no call with this id is open; one from before the recorder's last start has the outcome unknown")
	}
	if err := call.Record(result.Outcome, result.Result).Wait(); err != nil {
		return problemf(http.StatusServiceUnavailable, api.CodeUnavailable,
			"the result could not be stored, so the outcome is unknown: %v", err)
	}
	w.WriteHeader(http.StatusNoContent)
	return nil
}
