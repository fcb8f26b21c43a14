package mcpproxy

import (
	"bytes"

	"github.com/go-json-experiment/json/jsontext"

	"rlog/receipts/rawjson"
)

// A client's message can be refused, but a server's call has run, and some client will take its
// answer even with NaN, a raw tab, a trailing comma or a byte-order mark in it. So this file reads
// a server's text by its brackets and quotes alone, and leaves each value as it was written.

const jsonSpace = " \t\r\n"

// A serverMessage is one JSON-RPC message from a server.
type serverMessage struct {
	envelope object
	text     jsontext.Value
}

func (m serverMessage) hasResult() bool {
	result := m.envelope.get("result")
	return result != nil && !isNull(result)
}

// isResponse tells an answer from a server's own request, whose id is not the client's.
func (m serverMessage) isResponse() bool {
	method := m.envelope.get("method")
	return method == nil || isNull(method) || string(method) == `""`
}

// parseServer returns the messages at the start of a text: alone, in a batch or one after another.
func parseServer(text []byte) (messages []serverMessage) {
	text = trimStart(text)
	if envelope := objectOf(text); envelope != nil {
		return appendMessage(nil, envelope, bytes.TrimRight(text, jsonSpace))
	}
	for opens(text) {
		length, closed := new(nesting).scan(text)
		if !closed {
			break
		}
		values := [][]byte{text[:length]}
		if text[0] == '[' {
			values = splitItems(text[:length])
		}
		for _, value := range values {
			messages = appendMessage(messages, lenientObject(value), value)
		}
		text = trimStart(text[length:])
	}
	return messages
}

// appendMessage leaves out other JSON, such as a line of the server's log that has an "id".
func appendMessage(messages []serverMessage, envelope object, text []byte) []serverMessage {
	for _, name := range []string{"jsonrpc", "result", "error", "method"} {
		if envelope.get(name) != nil {
			return append(messages, serverMessage{envelope, text})
		}
	}
	return messages
}

func trimStart(text []byte) []byte { return bytes.TrimLeft(text, jsonSpace+"\uFEFF") }

func opens(text []byte) bool { return len(text) > 0 && (text[0] == '{' || text[0] == '[') }

// lenientObject is objectOf for a value that need not be strict JSON.
func lenientObject(value []byte) (o object) {
	if strict := objectOf(value); strict != nil {
		return strict
	}
	if !bytes.HasPrefix(value, []byte("{")) {
		return nil
	}
	for _, item := range splitItems(value) {
		quoted, rest, found := cutOutside(item, ':')
		name, err := jsontext.AppendUnquote(nil, bytes.TrimRight(quoted, jsonSpace))
		rest = bytes.TrimLeft(rest, jsonSpace)
		if found && err == nil && len(rest) > 0 {
			o = append(o, rawjson.Field{Name: name, Value: rest})
		}
	}
	return o
}

// splitItems returns what stands between the commas of an object or array.
func splitItems(value []byte) (items [][]byte) {
	length, closed := new(nesting).scan(value)
	if !closed {
		return nil
	}
	for rest := value[1 : length-1]; len(rest) > 0; {
		var item []byte
		item, rest, _ = cutOutside(rest, ',')
		items = append(items, bytes.Trim(item, jsonSpace))
	}
	return items
}

// cutOutside is bytes.Cut for a separator that is outside all strings and brackets.
func cutOutside(text []byte, separator byte) (before, after []byte, found bool) {
	var n nesting
	for i, b := range text {
		if b == separator && n.isOutside() {
			return text[:i], text[i+1:], true
		}
		n.step(b)
	}
	return text, nil, false
}

// A nesting follows the brackets and quotes of a text.
type nesting struct {
	depth             int
	inString, escaped bool
}

func (n *nesting) isOutside() bool { return n.depth == 0 && !n.inString }

func (n *nesting) step(b byte) {
	switch {
	case n.escaped:
		n.escaped = false
	case b == '"':
		n.inString = !n.inString
	case n.inString:
		n.escaped = b == '\\'
	case b == '{', b == '[':
		n.depth++
	case b == '}', b == ']':
		n.depth--
	}
}

// scan reads on in an object or array, and returns how much of text belongs to it.
func (n *nesting) scan(text []byte) (length int, closed bool) {
	for i, b := range text {
		n.step(b)
		if n.isOutside() {
			return i + 1, true
		}
	}
	return len(text), false
}

// A joiner finds the messages that a stdio server spreads over several lines, as a client that
// decodes a stream does.
type joiner struct {
	text    []byte
	nesting nesting
}

// add takes the next line, and returns the messages that it completes. An unindented bracket starts
// afresh, so that a stray line which never closes swallows nothing.
func (j *joiner) add(line []byte, hasMessages bool) []serverMessage {
	if opens(line) || len(j.text)+len(line) > MaxMessage {
		*j = joiner{}
	}
	isFirst := j.text == nil
	if isFirst {
		line = trimStart(line)
	}
	if isFirst && (hasMessages || !opens(line)) {
		return nil
	}
	j.text = append(j.text, line...)
	if _, closed := j.nesting.scan(line); !closed {
		return nil
	}
	whole := j.text
	*j = joiner{}
	return parseServer(whole)
}
