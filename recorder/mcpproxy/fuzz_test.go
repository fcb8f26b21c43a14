package mcpproxy

import (
	"encoding/json"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
)

// encoding/json ignores letter case and lets the last of two fields win.
func FuzzAForgivingParserSeesTheSameCall(f *testing.F) {
	f.Add(`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"a","arguments":{"b":"\ud83d"}}}`)
	f.Add(`{"id":1,"method":"ping","Method":"tools/call","params":{"name":"a","NAME":"b"}}`)
	f.Add(`[{"id":"1","method":"tools/call","params":{"name":"a"}},{"id":2,"result":{}}]`)
	f.Fuzz(func(t *testing.T, text string) {
		messages, isBatch, err := parseClient([]byte(text))
		if err != nil {
			return
		}
		if !isBatch {
			text = "[" + text + "]"
		}
		var seen []struct {
			Method string
			Params struct {
				Name      string
				Arguments json.RawMessage
			}
		}
		_ = json.Unmarshal([]byte(text), &seen) // It reads on past a value of the wrong type.
		for i, other := range seen {
			m := messages[i]
			if other.Method == methodCall && (m.method != methodCall || m.params.text("name") != other.Params.Name ||
				string(m.params.get("arguments")) != string(other.Params.Arguments)) {
				t.Errorf("encoding/json finds %+v where the proxy finds %+v", other, m)
			}
		}
	})
}

func tapped(t *testing.T, source io.Reader, stream string) (events []string) {
	passed, err := io.ReadAll(
		&eventTap{source: source, message: func(data []byte) { events = append(events, string(data)) }},
	)
	if err != nil || string(passed) != stream {
		t.Fatalf("%q passed as %q: %v", stream, passed, err)
	}
	return events
}

const awkwardStream = "\uFEFFdata: a\r\n\r\n: ping\n\nevent: other\ndata: x\n\n" +
	"id: 1\revent: message\rdata:b\rdata:  c\r\rdata: d"

func TestEventsEndInAnyWay(t *testing.T) {
	got := tapped(t, strings.NewReader(awkwardStream), awkwardStream)
	if !slices.Equal(got, []string{"a", "b\n c", "d"}) {
		t.Errorf("got %q", got)
	}
}

func FuzzEventsDoNotDependOnReads(f *testing.F) {
	f.Add(awkwardStream)
	f.Fuzz(func(t *testing.T, stream string) {
		whole := tapped(t, strings.NewReader(stream), stream)
		bytewise := tapped(t, iotest.OneByteReader(strings.NewReader(stream)), stream)
		if !slices.Equal(whole, bytewise) {
			t.Errorf("got %q at once, and %q byte by byte", whole, bytewise)
		}
	})
}
