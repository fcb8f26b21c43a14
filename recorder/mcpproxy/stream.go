package mcpproxy

import (
	"bytes"
	"crypto/sha256"
	"slices"
)

// A stream is the events that answer one POST, where the server keeps no session. Only the id of
// one of them then says which requests a resumed stream answers.
type stream struct {
	scope    scope
	requests []key
}

func newStream(s scope, requests []*request) *stream {
	opened := &stream{scope: s}
	for _, r := range requests {
		if r != nil {
			opened.requests = append(opened.requests, r.key)
		}
	}
	return opened
}

// noteEvent remembers the stream of an event. It keeps more than the last of each, since a client
// that was cut off may not have got that.
func (t *tracker) noteEvent(id []byte, s *stream) {
	id = bytes.TrimSpace(id) // It comes back in a header.
	if len(id) == 0 || len(s.requests) == 0 {
		return
	}
	hash := sha256.Sum256(id)
	t.mu.Lock()
	defer t.mu.Unlock()
	if other, used := t.streams.Peek(hash); used && other != s {
		waiting := slices.DeleteFunc(slices.Clone(other.requests), func(k key) bool {
			return k.scope == s.scope || t.find(k) == nil
		})
		if len(waiting) > 0 {
			// The id could mean either, and one call's answer must not pass for another's.
			s = &stream{requests: append(waiting, s.requests...)}
		}
	}
	t.streams.Add(hash, s)
}

// streamOf returns the one stream that an event's id belongs to, or nil.
func (t *tracker) streamOf(id string) *stream {
	t.mu.Lock()
	defer t.mu.Unlock()
	s, known := t.streams.Get(sha256.Sum256([]byte(id)))
	if !known || s.scope == (scope{}) {
		return nil
	}
	return s
}
