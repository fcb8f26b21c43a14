package mcpproxy

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"

	"rlog/recorder"
	"rlog/recorder/internal/signin"
)

// An exchange is one HTTP request on its way to the upstream and back.
type exchange struct {
	*httpProxy
	target    *url.URL
	scope     scope
	admission *admission
	body      []byte
	// stream is set where there is no session, once the exchange has or resumes a stream of events.
	stream *stream
	// accepted says that the upstream took the messages, and may still answer on a resumed stream.
	accepted bool
}

func (p *httpProxy) newExchange(r *http.Request, target *url.URL) *exchange {
	x := &exchange{httpProxy: p, target: target, admission: &admission{tracker: p.tracker}}
	x.scope.session = r.Header.Get(sessionHeader)
	if x.scope.session != "" {
		return x
	}
	if r.Method == http.MethodGet {
		x.stream = p.streamOf(r.Header.Get("Last-Event-ID"))
	}
	if x.stream != nil {
		x.scope = x.stream.scope
	} else {
		x.scope.exchange = p.exchanges.Add(1)
	}
	return x
}

func (x *exchange) rewrite(r *httputil.ProxyRequest) {
	r.Out.URL = x.target
	r.Out.Host = ""
	if x.connection != "" { // A request is sent again once the user has signed in.
		r.Out.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(x.body)), nil }
	}
	r.Out.Header.Set("Accept-Encoding", "identity")
	// Without these, the connection stays HTTP.
	r.Out.Header.Del("Upgrade")
	r.Out.Header.Del("Connection")
}

var errRedirect = errors.New("it redirects, which would lead the client round the proxy; " +
	"name the final address as the upstream")

// tap has the answers in a response recorded before the client can read them.
func (x *exchange) tap(response *http.Response) error {
	if response.StatusCode/100 == 3 {
		return errRedirect
	}
	x.accepted = response.StatusCode/100 == 2
	body, err := decompress(response)
	if err != nil {
		return err
	}
	if isEventStream(response.Header) && response.StatusCode/100 != 4 {
		body = x.tapEvents(body)
	} else {
		body, err = x.tapWhole(response, body)
	}
	if err != nil {
		return err
	}
	response.Body = struct {
		io.Reader
		io.Closer
	}{body, response.Body}
	return nil
}

func isEventStream(header http.Header) bool {
	return strings.Contains(strings.ToLower(header.Get("Content-Type")), "text/event-stream")
}

func (x *exchange) tapEvents(body io.Reader) io.Reader {
	events := &eventTap{source: body, message: func(data []byte) { waitAll(x.observe(x.scope, parseServer(data))) }}
	if x.scope.session != "" {
		return events
	}
	if x.stream == nil {
		x.stream = newStream(x.scope, x.admission.requests)
	}
	events.id = func(id []byte) { x.noteEvent(id, x.stream) }
	return events
}

func (x *exchange) tapWhole(response *http.Response, body io.Reader) (io.Reader, error) {
	text, err := io.ReadAll(io.LimitReader(body, MaxMessage+1))
	if err != nil {
		return nil, err
	}
	var messages []serverMessage
	if len(text) <= MaxMessage {
		messages = parseServer(text)
	}
	// Ending the requests frees their ids: a client sends the same request again once it has logged in.
	if x.wasTurnedAway(response, text) && !slices.ContainsFunc(messages, serverMessage.hasResult) {
		x.admission.end(recorder.OutcomeNotRun)
	}
	waitAll(x.observe(x.scope, messages))
	if response.StatusCode/100 == 4 {
		x.admission.end(recorder.OutcomeError)
	}
	return io.MultiReader(bytes.NewReader(text), body), nil
}

// wasTurnedAway reports whether a response says that the request reached no tool. That gives an
// approval back, so it leaves out what a gateway may also say of a tool's answer, such as a bare 403 or a 413.
func (x *exchange) wasTurnedAway(response *http.Response, body []byte) bool {
	hasSession := x.scope.session != ""
	switch response.StatusCode {
	case http.StatusUnauthorized, http.StatusProxyAuthRequired, http.StatusMethodNotAllowed,
		http.StatusNotAcceptable, http.StatusUnsupportedMediaType, http.StatusTooManyRequests:
		return true
	case http.StatusForbidden: // The token lacks a scope.
		return response.Header.Get("WWW-Authenticate") != ""
	case http.StatusNotFound: // The session has expired.
		return hasSession
	case http.StatusBadRequest: // Many servers say so with this status.
		return hasSession && bytes.Contains(bytes.ToLower(body), []byte("session"))
	}
	return false
}

func (x *exchange) fail(w http.ResponseWriter, r *http.Request, err error) {
	outcome := recorder.OutcomeUnknown
	if network, ok := errors.AsType[*net.OpError](err); ok && network.Op == "dial" {
		outcome = recorder.OutcomeNotRun
	}
	if _, turnedAway := errors.AsType[*signin.Error](err); turnedAway {
		outcome = recorder.OutcomeNotRun
	}
	x.admission.end(outcome)
	if r.Context().Err() == nil {
		x.recorder.Logger().Warn("the upstream failed", "error", err)
	}
	writeReply(w, http.StatusBadGateway, errorReply(nil, codeInternal, fmt.Errorf("the upstream failed: %w", err)))
}

func (x *exchange) finish() {
	if x.accepted {
		x.admission.cutOff()
	} else {
		x.admission.end(recorder.OutcomeUnknown)
	}
}
