package mcpproxy

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/go-json-experiment/json/jsontext"

	"rlog/receipts/rawjson"
)

// waits reports whether the text is one held call that the Recorder keeps open.
func (a *admission) waits() bool {
	if a.invalid != nil || a.isBatch || len(a.requests) != 1 || a.requests[0] == nil {
		return false
	}
	call := a.requests[0].call
	return call != nil && call.Waits()
}

// progressToken is nil unless the client asked for notices of progress.
func (a *admission) progressToken() jsontext.Value {
	token := objectOf(a.messages[0].params.get("_meta")).get("progressToken")
	if _, valid := idKey(token); !valid {
		return nil
	}
	return token
}

// await keeps a call open until a person decides it, and sends notices meanwhile. It reports false if the
// client cancelled the call, and so wants no answer.
func (a *admission) await(ctx context.Context, send func(notice []byte)) (wanted bool) {
	t := a.tracker
	r := a.requests[0]
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(t.client, cancel)()
	t.mu.Lock()
	r.stopWaiting = cancel
	if r.cancelled {
		cancel()
	}
	t.mu.Unlock()

	token := a.progressToken()
	notices := 0
	call := r.call.Await(ctx, func(text string) {
		notices++
		if token != nil {
			send(progressNotice(token, notices, text))
		}
	})

	t.mu.Lock()
	defer t.mu.Unlock()
	r.call = call
	return !r.cancelled
}

// progressNotice counts in millionths, since progress must rise and the tool's own is still to come.
func progressNotice(token jsontext.Value, count int, text string) []byte {
	return fmt.Appendf(
		nil,
		`{"jsonrpc":"2.0","method":"notifications/progress","params":{"progressToken":%s,"progress":%de-6,"message":%s}}`,
		token,
		count,
		rawjson.Quote("rlog: "+text),
	)
}

// A begunStream is a response that has started as a stream of events, with notices of progress. What is
// then written to it becomes the rest of that stream.
type begunStream struct {
	out http.ResponseWriter
	id  jsontext.Value

	header http.Header
	status int
	whole  bytes.Buffer
}

func beginStream(out http.ResponseWriter, id jsontext.Value) *begunStream {
	out.Header().Set("Content-Type", "text/event-stream")
	out.Header().Set("Cache-Control", "no-store")
	return &begunStream{out: out, id: id, header: http.Header{}}
}

func (s *begunStream) send(message []byte) {
	fmt.Fprintf(s.out, "data: %s\n\n", oneLine(message))
	s.Flush()
}

func (s *begunStream) Header() http.Header { return s.header }

func (s *begunStream) WriteHeader(status int) { s.status = status }

func (s *begunStream) Flush() {
	_ = http.NewResponseController(s.out).Flush() // If the client has gone, its context ends.
}

func (s *begunStream) passesEvents() bool { return s.status/100 == 2 && isEventStream(s.header) }

func (s *begunStream) Write(p []byte) (int, error) {
	if s.passesEvents() {
		return s.out.Write(p)
	}
	if s.whole.Len() > MaxMessage {
		return len(p), nil
	}
	return s.whole.Write(p)
}

// finish sends an answer that did not come as events.
func (s *begunStream) finish() {
	if !s.passesEvents() {
		s.send(answerOrError(s.id, s.status, s.whole.Bytes()))
	}
}

// answerOrError returns a response's body if that answers a request, and otherwise an error that does.
func answerOrError(id jsontext.Value, status int, body []byte) []byte {
	if answers(body, id) {
		return body
	}
	why := fmt.Sprintf("the server answered %d %s", status, http.StatusText(status))
	if message := objectOf(objectOf(body).get("error")).text("message"); message != "" {
		why = string(bytes.TrimPrefix([]byte(message), []byte("rlog: ")))
	}
	return errorReply(id, codeInternal, errors.New(why))
}

// answers reports whether a server's text holds the answer to a request.
func answers(text []byte, id jsontext.Value) bool {
	want, _ := idKey(id)
	other, _ := retyped(want)
	for _, m := range parseServer(text) {
		got, valid := idKey(m.envelope.get("id"))
		if valid && m.isResponse() && (got == want || got == other || got == rounded(want)) {
			return true
		}
	}
	return false
}

// oneLine changes nothing of what JSON means, since a line can end only between its tokens.
func oneLine(message []byte) []byte {
	line := bytes.Clone(bytes.TrimSpace(message))
	for i, b := range line {
		if b == '\n' || b == '\r' {
			line[i] = ' '
		}
	}
	return line
}
