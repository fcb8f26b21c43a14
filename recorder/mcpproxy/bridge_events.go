package mcpproxy

import (
	"cmp"
	"context"
	"io"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"rlog/internal/retry"
)

const (
	// resumePause comes before a stream is resumed, unless the server names another.
	resumePause = time.Second
	// maxResumes is how often in a row a stream may be resumed with no new event.
	maxResumes = 3
)

// unanswered holds the requests of one line that have no answer yet.
type unanswered struct {
	ids     []jsontext.Value
	deliver func([]byte)
}

// strike reports whether a message answers any of the requests.
func (u *unanswered) strike(message []byte) bool {
	before := len(u.ids)
	u.ids = slices.DeleteFunc(slices.Clone(u.ids), func(id jsontext.Value) bool { return answers(message, id) })
	return len(u.ids) < before
}

func (u *unanswered) take(message []byte) {
	u.strike(message)
	u.deliver(message)
}

func (u *unanswered) takeIfAnswer(message []byte) {
	if u.strike(message) {
		u.deliver(message)
	}
}

func (u *unanswered) isEmpty() bool { return len(u.ids) == 0 }

// A place says where and when to resume a stream of events.
type place struct {
	lastEvent string
	pause     time.Duration
}

// readEvents delivers messages until the stream ends or done, and reports whether any event came.
func (p *place) readEvents(stream io.Reader, deliver func([]byte), done func() bool) (progressed bool) {
	// An event's id counts once the event is whole. Otherwise the stream would resume after a lost message.
	var pending string
	events := &eventTap{source: stream, message: func(data []byte) {
		if len(oneLine(data)) > 0 {
			deliver(data)
		}
	}}
	events.id = func(id []byte) { pending = string(id) }
	events.ended = func() {
		progressed = progressed || (pending != "" && pending != p.lastEvent)
		p.lastEvent = cmp.Or(pending, p.lastEvent)
	}
	events.retry = func(text []byte) {
		if milliseconds, err := strconv.ParseUint(string(text), 10, 24); err == nil {
			p.pause = time.Duration(milliseconds) * time.Millisecond
		}
	}
	buffer := make([]byte, 32<<10)
	for !done() {
		if _, err := events.Read(buffer); err != nil {
			break
		}
	}
	return progressed
}

// follow reads the stream that answers a POST, and resumes it if it ends too soon.
func (b *bridge) follow(ctx context.Context, response *http.Response, s session, open *unanswered) {
	var at place
	at.readEvents(response.Body, open.take, open.isEmpty)
	for resumes := 0; !open.isEmpty() && at.lastEvent != "" && resumes < maxResumes; resumes++ {
		if retry.Sleep(ctx, cmp.Or(at.pause, resumePause)) != nil {
			return
		}
		resumed, err := b.send(ctx, http.MethodGet, s, &outgoing{}, at.lastEvent)
		if err != nil {
			return
		}
		if isEventStream(resumed.Header) && at.readEvents(resumed.Body, open.take, open.isEmpty) {
			resumes = -1
		}
		resumed.Body.Close()
	}
}
