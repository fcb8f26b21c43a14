package mcpproxy

import (
	"bytes"
	"io"
)

// An eventTap passes a stream of server-sent events on unchanged. It hands each event's data to
// message before it lets through the blank line that makes a client act on it.
type eventTap struct {
	source  io.Reader
	message func(data []byte)
	// id, if set, is told of each id from which a client could resume the stream.
	id func(id []byte)
	// retry and ended, if set, are told of the pause before resuming, and of the end of each event.
	retry func(milliseconds []byte)
	ended func()

	line, data []byte
	started    bool // a line has ended, so no byte-order mark can come
	afterCR    bool
	otherEvent bool
	oversize   bool
}

func (t *eventTap) Read(p []byte) (int, error) {
	n, err := t.source.Read(p)
	for rest := p[:n]; len(rest) > 0; {
		if t.afterCR && rest[0] == '\n' {
			rest = rest[1:]
		}
		end := bytes.IndexAny(rest, "\r\n")
		t.afterCR = end >= 0 && rest[end] == '\r'
		if end < 0 {
			t.gather(rest)
			break
		}
		t.gather(rest[:end])
		t.endLine()
		rest = rest[end+1:]
	}
	if err == io.EOF { // Some clients take an event that the stream's end cuts off.
		t.endLine()
		t.endLine()
	}
	return n, err
}

func (t *eventTap) gather(text []byte) {
	if t.oversize = t.oversize || len(t.data)+len(t.line)+len(text) > MaxMessage; !t.oversize {
		t.line = append(t.line, text...)
	} else if len(text) > 0 { // All that matters now is that the line is not blank.
		t.line = []byte{':'}
		t.data = nil
	}
}

func (t *eventTap) endLine() {
	line := t.line
	if !t.started {
		line = bytes.TrimPrefix(line, []byte("\uFEFF"))
		t.started = true
	}
	name, value, _ := bytes.Cut(line, []byte(":"))
	value = bytes.TrimPrefix(value, []byte(" "))
	t.line = nil
	switch {
	case len(line) == 0:
		if len(t.data) > 0 && !t.otherEvent && !t.oversize {
			t.message(t.data[:len(t.data)-1])
		}
		if t.ended != nil {
			t.ended()
		}
		t.data = nil
		t.otherEvent = false
		t.oversize = false
	case string(name) == "data":
		t.data = append(append(t.data, value...), '\n')
	case string(name) == "id" && t.id != nil:
		t.id(value)
	case string(name) == "retry" && t.retry != nil:
		t.retry(value)
	case string(name) == "event":
		t.otherEvent = len(value) > 0 && string(value) != "message"
	}
}
