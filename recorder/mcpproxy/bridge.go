package mcpproxy

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/sync/semaphore"

	"rlog/internal/retry"
)

const (
	methodInitialize  = "initialize"
	methodInitialized = "notifications/initialized"
	// endTimeout bounds the request that ends a session.
	endTimeout = 2 * time.Second
	// drainTimeout is how long a server has to end a stream once it has answered.
	drainTimeout = 100 * time.Millisecond
)

// A bridge speaks streamable HTTP for a stdio client.
type bridge struct {
	http   *http.Client
	client Peer
	// listening ends the stream on which the server speaks unasked.
	listening context.Context

	toClient sync.Mutex
	requests sync.WaitGroup
	room     *semaphore.Weighted
	// renewing is held while a new session takes the place of one that has expired.
	renewing sync.Mutex

	mu      sync.Mutex
	session session
	// opening is the client's initialize, which opens a session.
	opening *outgoing
	// cancels ends the exchange of each open request, by its id.
	cancels map[string]context.CancelFunc
	// mirrored holds the arguments that each tool wants in headers too.
	mirrored map[string][]mirror
}

type session struct{ id, version string }

// An outgoing is one line of the client's.
type outgoing struct {
	text []byte
	// message is unset for a batch.
	message
	// ids are those of its requests.
	ids []jsontext.Value
}

func newBridge(client *http.Client, peer Peer) *bridge {
	return &bridge{
		http: client, client: peer, room: semaphore.NewWeighted(aheadMessages),
		cancels: map[string]context.CancelFunc{}, mirrored: map[string][]mirror{},
	}
}

// run calls leave when the client has no more to say. A read from it may still be under way when run returns.
func (b *bridge) run(ctx context.Context, leave func()) {
	var stopListening func()
	b.listening, stopListening = context.WithCancel(ctx)
	answered := make(chan struct{})
	go func() {
		// A client that cannot be read is gone.
		_ = pump(ctx, b.client, func(line piece) func() { return func() { b.fromClient(ctx, line) } })
		leave()
		b.requests.Wait()
		close(answered)
	}()
	select {
	case <-answered:
	case <-ctx.Done():
	}
	stopListening()
	b.endSession(context.WithoutCancel(ctx))
}

func (b *bridge) fromClient(ctx context.Context, line piece) {
	text := bytes.TrimSpace(line.text)
	if !line.first || len(text) == 0 {
		return
	}
	if !line.last {
		b.toPeer(invalidReply(leadingID(text), errTooLarge))
		return
	}
	out := parseOutgoing(text)
	switch {
	case out.method == methodInitialize: // All that follows needs its session.
		b.open(ctx, out, b.toPeer)
	case len(out.ids) > 0:
		b.request(ctx, out)
	default:
		b.post(ctx, out, b.toPeer)
		b.afterNotice(out)
	}
}

// parseOutgoing leaves it to the proxy to refuse what is wrong.
func parseOutgoing(text []byte) *outgoing {
	out := &outgoing{text: text}
	messages, isBatch, _ := parseClient(text)
	for _, m := range messages {
		if _, isRequest := idKey(m.id); isRequest {
			out.ids = append(out.ids, m.id)
		}
	}
	if !isBatch && len(messages) == 1 {
		out.message = messages[0]
	}
	return out
}

func (b *bridge) request(ctx context.Context, out *outgoing) {
	if b.room.Acquire(ctx, 1) != nil {
		return
	}
	ctx, cancel := context.WithCancel(ctx)
	key, _ := idKey(out.ids[0])
	b.mu.Lock()
	inUse := b.cancels[key] != nil
	if !inUse {
		b.cancels[key] = cancel
	}
	b.mu.Unlock()
	// The client may use the id again as soon as it has the answer.
	free := sync.OnceFunc(func() {
		b.mu.Lock()
		defer b.mu.Unlock()
		delete(b.cancels, key)
	})
	b.requests.Go(func() {
		defer b.room.Release(1)
		defer cancel()
		if inUse {
			b.toPeer(invalidReply(out.ids[0], errIDInUse))
			return
		}
		defer free()
		b.post(ctx, out, func(message []byte) {
			if answers(message, out.ids[0]) {
				free()
				b.noteTools(out, message)
			}
			b.toPeer(message)
		})
	})
}

func (b *bridge) afterNotice(out *outgoing) {
	switch out.method {
	case methodInitialized:
		go b.listen(b.currentSession())
	case methodCancelled: // Where there is no session, only the end of its exchange cancels a request.
		key, _ := idKey(out.params.get("requestId"))
		b.mu.Lock()
		cancel := b.cancels[key]
		b.mu.Unlock()
		if cancel != nil {
			cancel()
		}
	}
}

func (b *bridge) currentSession() session {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.session
}

// open starts a session with the client's initialize.
func (b *bridge) open(ctx context.Context, out *outgoing, deliver func([]byte)) {
	response, err := b.send(ctx, http.MethodPost, session{}, out, "")
	if err != nil {
		b.failAll(ctx, out.ids, err, deliver)
		return
	}
	opened := session{id: response.Header.Get(sessionHeader)}
	b.read(ctx, response, opened, out, func(message []byte) {
		opened.version = objectOf(objectOf(message).get("result")).text("protocolVersion")
		if opened.version != "" {
			b.mu.Lock()
			b.session = opened
			b.opening = out
			b.mu.Unlock()
		}
		deliver(message)
	})
}

// renew opens a session in place of one that has expired, since a stdio client cannot be told to.
func (b *bridge) renew(ctx context.Context, expired session) (renewed bool) {
	b.renewing.Lock()
	defer b.renewing.Unlock()
	b.mu.Lock()
	opening := b.opening
	current := b.session
	b.mu.Unlock()
	if current != expired {
		return true
	}
	b.open(ctx, opening, func([]byte) {})
	current = b.currentSession()
	if current == expired {
		return false
	}
	initialized := parseOutgoing([]byte(`{"jsonrpc":"2.0","method":"` + methodInitialized + `"}`))
	response, err := b.send(ctx, http.MethodPost, current, initialized, "")
	if err != nil {
		return false
	}
	response.Body.Close()
	go b.listen(current)
	return true
}

// post sends a line, and delivers an answer or an error for each request in it.
func (b *bridge) post(ctx context.Context, out *outgoing, deliver func([]byte)) {
	for renewed := false; ; renewed = true {
		s := b.currentSession()
		response, err := b.send(ctx, http.MethodPost, s, out, "")
		if err != nil {
			b.failAll(ctx, out.ids, err, deliver)
			return
		}
		expired := response.StatusCode == http.StatusNotFound && s.id != "" && len(out.ids) > 0
		if !expired || renewed || !b.renew(ctx, s) {
			b.read(ctx, response, s, out, deliver)
			return
		}
		response.Body.Close()
	}
}

func (b *bridge) send(ctx context.Context, method string, s session, out *outgoing, lastEvent string) (
	*http.Response, error,
) {
	request, err := http.NewRequestWithContext(ctx, method, "http://localhost/", bytes.NewReader(out.text))
	if err != nil {
		return nil, err
	}
	request.Header = b.headers(s, out)
	if lastEvent != "" {
		request.Header.Set("Last-Event-ID", lastEvent)
	}
	return b.http.Do(request)
}

var errNoAnswer = errors.New("the server's answer was cut off, so the request may or may not have taken effect")

func (b *bridge) read(ctx context.Context, response *http.Response, s session, out *outgoing, deliver func([]byte)) {
	defer response.Body.Close()
	open := &unanswered{ids: out.ids, deliver: deliver}
	if response.StatusCode/100 == 2 && isEventStream(response.Header) {
		if len(out.ids) > 0 {
			b.follow(ctx, response, s, open)
		}
		b.failAll(ctx, open.ids, errNoAnswer, deliver)
		// A stream that is read to its end leaves its connection for the next request.
		defer time.AfterFunc(drainTimeout, func() { response.Body.Close() }).Stop()
		_, _ = io.Copy(io.Discard, response.Body)
		return
	}
	body, err := io.ReadAll(io.LimitReader(response.Body, MaxMessage+1))
	switch {
	case len(body) > MaxMessage:
		b.failAll(ctx, out.ids, fmt.Errorf("the answer was not passed on: %w", errTooLarge), deliver)
	case err != nil:
		b.failAll(ctx, out.ids, errNoAnswer, deliver)
	case len(out.ids) == 0 && response.StatusCode == http.StatusBadRequest && out.method == "":
		deliver(answerOrError(nil, response.StatusCode, body))
	default:
		open.takeIfAnswer(body)
		for _, id := range open.ids {
			deliver(answerOrError(id, response.StatusCode, body))
		}
	}
}

// failAll says nothing of a request that was cancelled.
func (b *bridge) failAll(ctx context.Context, ids []jsontext.Value, err error, deliver func([]byte)) {
	for _, id := range ids {
		if ctx.Err() == nil {
			deliver(errorReply(id, codeInternal, err))
		}
	}
}

func (b *bridge) toPeer(message []byte) {
	b.toClient.Lock()
	defer b.toClient.Unlock()
	_, _ = b.client.Write(append(oneLine(message), '\n')) // Answers under way get their receipts all the same.
}

// listen passes on what the server says unasked, for as long as the session lasts.
func (b *bridge) listen(s session) {
	backoff := retry.NewBackoff(resumePause, time.Minute)
	var at place
	for b.currentSession() == s {
		response, err := b.send(b.listening, http.MethodGet, s, &outgoing{}, at.lastEvent)
		if err != nil {
			return
		}
		streams := response.StatusCode == http.StatusOK && isEventStream(response.Header)
		if streams && at.readEvents(response.Body, b.toPeer, func() bool { return false }) {
			backoff.Reset()
		}
		response.Body.Close()
		if !streams && response.StatusCode < http.StatusInternalServerError { // It has no such stream.
			return
		}
		if retry.Sleep(b.listening, max(at.pause, backoff.Next())) != nil {
			return
		}
	}
}

func (b *bridge) endSession(ctx context.Context) {
	s := b.currentSession()
	if s.id == "" {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, endTimeout)
	defer cancel()
	if response, err := b.send(ctx, http.MethodDelete, s, &outgoing{}, ""); err == nil {
		response.Body.Close()
	}
}
