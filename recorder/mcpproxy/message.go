package mcpproxy

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"rlog/receipts/rawjson"
	"rlog/recorder"
)

// MaxMessage bounds a message that the proxy reads. A client's larger one is refused. A server's
// passes unread, and leaves its call's outcome unknown.
const MaxMessage = 64 << 20

// The methods that the proxy acts on.
const (
	methodCall       = "tools/call"
	methodCancelled  = "notifications/cancelled"
	methodTaskGet    = "tasks/get"
	methodTaskResult = "tasks/result"
	methodTaskCancel = "tasks/cancel"
	// A task's status is announced under one name in MCP 2025-11-25, and another from 2026-07-28.
	methodTaskStatus = "notifications/tasks/status"
	methodTasks      = "notifications/tasks"
)

var (
	envelopeFields = []string{"jsonrpc", "id", "method", "params", "result", "error"}
	callFields     = []string{"name", "arguments", "task", "_meta"}
)

// An object is a JSON object's fields as they were written, repeats included.
type object []rawjson.Field

// objectOf returns nil for anything but a well-formed object.
func objectOf(value jsontext.Value) (o object) {
	if value.Kind() != '{' {
		return nil
	}
	for field, err := range rawjson.Fields(value) {
		if err != nil {
			return nil
		}
		o = append(o, field)
	}
	return o
}

func (o object) get(name string) jsontext.Value { return rawjson.Object(o).Get(name) }

func (o object) text(name string) string {
	text, _ := rawjson.Unquote(o.get(name))
	return text
}

// spellings returns the values of all the fields that some parser could take for name.
func (o object) spellings(name string) (values []jsontext.Value) {
	want := loosely(name)
	for _, field := range o {
		if loosely(string(field.Name)) == want {
			values = append(values, field.Value)
		}
	}
	return values
}

// loosely returns text as the most forgiving parser would compare it.
func loosely(text string) string {
	text, _, _ = strings.Cut(text, "\x00")
	return strings.Map(func(r rune) rune {
		if r == '_' || r == '-' || r == utf8.RuneError || unicode.IsSpace(r) || !unicode.IsGraphic(r) {
			return -1
		}
		return unicode.ToLower(unicode.ToUpper(r))
	}, text)
}

// checkNames refuses a field that some parser could take for one of the known ones.
func (o object) checkNames(known []string) error {
	seen := 0
	for _, field := range o {
		name := string(field.Name)
		if i := slices.Index(known, name); i >= 0 && seen&(1<<i) == 0 {
			seen |= 1 << i
			continue
		}
		loose := loosely(name)
		if i := slices.IndexFunc(known, func(k string) bool { return loosely(k) == loose }); i >= 0 {
			return fmt.Errorf("parsers disagree on whether its field %.40q is its %q", name, known[i])
		}
	}
	return nil
}

// splitBatch returns the messages of a batch, or else the one message.
func splitBatch(text []byte) (messages []jsontext.Value, isBatch bool) {
	if jsontext.Value(text).Kind() != '[' {
		return []jsontext.Value{text}, false
	}
	for item, err := range rawjson.Fields(text) {
		if err != nil {
			return nil, false
		}
		messages = append(messages, item.Value)
	}
	return messages, true
}

// A message is one JSON-RPC message from a client.
type message struct {
	// id is set only in a request.
	id     jsontext.Value
	method string
	params object
}

// parseClient reads what a client sent. With an error, the messages serve only to address replies.
//
// The server's parser is unknown, so nothing passes that two parsers could read differently: one of
// them might find a call in it that the proxy did not.
func parseClient(text []byte) (messages []message, isBatch bool, err error) {
	if !utf8.Valid(text) {
		err = errors.New("it is not UTF-8")
	} else if !jsontext.Value(text).IsValid(jsontext.AllowInvalidUTF8(true)) { // That lets lone surrogates through.
		err = errors.New("it is not one JSON value, or it repeats a field")
	}
	values, isBatch := splitBatch(text)
	for _, value := range values {
		m, invalid := parseMessage(value)
		messages = append(messages, m)
		if err == nil {
			err = invalid
		}
	}
	return messages, isBatch, err
}

func parseMessage(value jsontext.Value) (m message, _ error) {
	envelope := objectOf(value)
	if slices.ContainsFunc(envelope, func(m rawjson.Field) bool { return loosely(string(m.Name)) == "method" }) {
		m.id = envelope.get("id")
	}
	if value.Kind() != '{' {
		return m, errors.New("it is not a JSON object")
	}
	if err := envelope.checkNames(envelopeFields); err != nil || envelope.get("method") == nil {
		return m, err
	}
	m.method = envelope.text("method")
	m.params = objectOf(envelope.get("params"))
	switch _, hasID := idKey(m.id); {
	case m.method == "":
		return m, errors.New("its method is not a name")
	case m.method != methodCall && loosely(m.method) == methodCall:
		return m, fmt.Errorf("servers disagree on whether its method %.40q is %q", m.method, methodCall)
	case m.method != methodCall:
		return m, nil
	case !hasID:
		return m, errors.New("a tool call needs an id that is a string or a number")
	}
	if err := m.params.checkNames(callFields); err != nil {
		return m, err
	}
	if name := m.params.get("name"); name.Kind() != '"' || !name.IsValid() {
		return m, errors.New("a tool call needs params with the tool's name")
	}
	return m, nil
}

// conversationKeys are the members of _meta in which clients name their conversation.
var conversationKeys = []string{"gen_ai.conversation.id", "vscode.conversationId", "openai/session"}

// maxConversation bounds what is taken for the name of a conversation.
const maxConversation = 256

// request describes a call. If the client names no conversation, the one given stands for it.
func (m message) request(conversation string) recorder.Request {
	meta := objectOf(m.params.get("_meta"))
	for _, key := range conversationKeys {
		if named := meta.text(key); named != "" && len(named) <= maxConversation {
			conversation = named
			break
		}
	}
	return recorder.Request{
		Tool: m.params.text("name"), Args: m.params.get("arguments"), Input: m.input(),
		Conversation: conversation, Way: recorder.WayProxy,
	}
}

// input returns the params of a call that are neither its arguments nor the protocol's own.
func (m message) input() jsontext.Value {
	ofCall := func(field rawjson.Field) bool { return slices.Contains(callFields, string(field.Name)) }
	rest := slices.DeleteFunc(slices.Clone(m.params), ofCall)
	if len(rest) == 0 {
		return nil
	}
	text, _ := rawjson.Object(rest).MarshalJSON() // It cannot fail.
	return text
}

// idKey returns one text for all the spellings of an id. Long integers keep every digit.
func idKey(id jsontext.Value) (key string, valid bool) {
	if text, isText := rawjson.Unquote(id); isText {
		return `"` + text, true
	}
	if id.Kind() != '0' {
		return "", false
	}
	if bytes.ContainsAny(id, ".eE") || string(id) == "-0" {
		return rounded(string(id)), true
	}
	return string(id), true
}

// retyped returns the key of an id that is a string for a number, or a number for a string.
func retyped(key string) (other string, valid bool) {
	text, isText := strings.CutPrefix(key, `"`)
	if !isText {
		return `"` + key, true
	}
	number := jsontext.Value(text)
	if number.Kind() != '0' || !number.IsValid() {
		return "", false
	}
	return idKey(number)
}

// rounded returns a number as a server that keeps ids in a float64 would send it back.
func rounded(number string) string {
	float, err := strconv.ParseFloat(number, 64)
	if err != nil {
		return number
	}
	if float == 0 {
		return "0"
	}
	return strconv.FormatFloat(float, 'f', -1, 64)
}

// leadingID returns the id of a message that is cut short, if it comes before the cut.
func leadingID(start []byte) jsontext.Value {
	for field, err := range rawjson.Fields(start) {
		if err == nil && string(field.Name) == "id" {
			return field.Value
		}
	}
	return nil
}
