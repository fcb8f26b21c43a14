package otlp_test

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	collector "go.opentelemetry.io/proto/slim/otlp/collector/trace/v1"
	common "go.opentelemetry.io/proto/slim/otlp/common/v1"
	trace "go.opentelemetry.io/proto/slim/otlp/trace/v1"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"rlog/internal/testkit"
	"rlog/internal/testkit/recorded"
	"rlog/recorder"
	"rlog/recorder/calls"
	"rlog/recorder/otlp"
)

// The requests are written by OpenTelemetry's own generated code.

func anyValue(value any) *common.AnyValue {
	switch v := value.(type) {
	case string:
		return &common.AnyValue{Value: &common.AnyValue_StringValue{StringValue: v}}
	case int:
		return &common.AnyValue{Value: &common.AnyValue_IntValue{IntValue: int64(v)}}
	case float64:
		return &common.AnyValue{Value: &common.AnyValue_DoubleValue{DoubleValue: v}}
	case bool:
		return &common.AnyValue{Value: &common.AnyValue_BoolValue{BoolValue: v}}
	case []byte:
		return &common.AnyValue{Value: &common.AnyValue_BytesValue{BytesValue: v}}
	case []*common.KeyValue:
		return &common.AnyValue{Value: &common.AnyValue_KvlistValue{KvlistValue: &common.KeyValueList{Values: v}}}
	case []any:
		array := new(common.ArrayValue)
		for _, element := range v {
			array.Values = append(array.Values, anyValue(element))
		}
		return &common.AnyValue{Value: &common.AnyValue_ArrayValue{ArrayValue: array}}
	}
	return new(common.AnyValue)
}

func pairs(keysAndValues ...any) (all []*common.KeyValue) {
	for pair := range slices.Chunk(keysAndValues, 2) {
		all = append(all, &common.KeyValue{Key: pair[0].(string), Value: anyValue(pair[1])})
	}
	return all
}

var begun = time.Now().Add(-time.Hour)

func newSpan(n int, name string, attributes ...any) *trace.Span {
	return &trace.Span{
		TraceId: []byte("0123456789abcdef"),
		SpanId:  binary.BigEndian.AppendUint64(nil, uint64(n)),
		Name:    name,
		StartTimeUnixNano: uint64(
			begun.Add(time.Duration(n) * time.Second).UnixNano(),
		),
		Attributes: pairs(attributes...),
	}
}

func genAI(n int, tool string, attributes ...any) *trace.Span {
	return newSpan(n, "execute_tool "+tool,
		append(attributes, "gen_ai.operation.name", "execute_tool", "gen_ai.tool.name", tool)...)
}

func inference(n int, name string, attributes ...any) *trace.Span {
	return newSpan(n, name, append(attributes, "openinference.span.kind", "TOOL", "tool.name", name)...)
}

func failed(s *trace.Span) *trace.Span {
	s.Status = &trace.Status{Code: trace.Status_STATUS_CODE_ERROR, Message: "no seats"}
	return s
}

const (
	asJSON     = "application/json"
	asProtobuf = "application/x-protobuf"
)

var base64ID = regexp.MustCompile(`Id": ?"[^"]*`)

func encode(mediaType string, spans ...*trace.Span) []byte {
	request := &collector.ExportTraceServiceRequest{
		ResourceSpans: []*trace.ResourceSpans{{ScopeSpans: []*trace.ScopeSpans{{Spans: spans}}}},
	}
	if mediaType == asProtobuf {
		return testkit.Must(proto.Marshal(request))
	}
	text := testkit.Must(protojson.MarshalOptions{UseEnumNumbers: true}.Marshal(request))
	return base64ID.ReplaceAllFunc(text, func(member []byte) []byte {
		id := testkit.Must(base64.StdEncoding.DecodeString(string(member[bytes.LastIndexByte(member, '"')+1:])))
		return []byte(`Id":"` + hex.EncodeToString(id))
	})
}

func packed(body []byte) []byte {
	var out bytes.Buffer
	w := testkit.Must(gzip.NewWriterLevel(&out, gzip.BestSpeed))
	testkit.Must(w.Write(body))
	w.Close()
	return out.Bytes()
}

type rig struct {
	*otlp.Receiver
	recorder *recorder.Recorder
	dir      string
}

func newRig(t testing.TB, dir string) rig {
	r := recorded.Open(t, recorder.Options{Dir: dir})
	receiver := otlp.NewReceiver(r, dir)
	t.Cleanup(receiver.Close)
	return rig{receiver, r, dir}
}

func (r rig) post(mediaType string, body []byte) *httptest.ResponseRecorder {
	request := httptest.NewRequest(http.MethodPost, "/v1/traces", bytes.NewReader(body))
	request.Header.Set("Content-Type", mediaType)
	if bytes.HasPrefix(body, []byte("\x1f\x8b")) {
		request.Header.Set("Content-Encoding", "gzip")
	}
	answer := httptest.NewRecorder()
	r.ServeHTTP(answer, request)
	return answer
}

// partial posts a request that must get a 200.
func (r rig) partial(t *testing.T, mediaType string, body []byte) *collector.ExportTracePartialSuccess {
	t.Helper()
	answer := r.post(mediaType, body)
	if answer.Code != http.StatusOK || answer.Header().Get("Content-Type") != mediaType {
		t.Fatalf("%d %q", answer.Code, answer.Body)
	}
	unmarshal := proto.Unmarshal
	if mediaType == asJSON {
		unmarshal = protojson.Unmarshal
	}
	var response collector.ExportTraceServiceResponse
	testkit.NoError(t, unmarshal(answer.Body.Bytes(), &response))
	return response.PartialSuccess
}

func (r rig) calls(t *testing.T) (told []string) {
	history := testkit.Must(calls.Open(calls.Options{Paths: []string{r.dir}}))
	defer history.Close()
	for call, err := range history.List(t.Context(), calls.Query{}) {
		testkit.NoError(t, err)
		told = append(told,
			fmt.Sprintf("%s %s %s %s", call.Tool, call.Outcome, []byte(call.Arguments()), []byte(call.Result())))
	}
	return told
}

func TestEachConventionGivesItsCalls(t *testing.T) {
	t.Parallel()
	const args, result = "gen_ai.tool.call.arguments", "gen_ai.tool.call.result"
	const wrapped = `{"output":{"lc":1,"id":["ToolMessage"],"kwargs":{"status":%q,"content":%q}}}`
	deep := any(1)
	for range 40 {
		deep = []any{deep}
	}
	nameless := genAI(22, "")
	idless := genAI(23, "lost")
	idless.SpanId = make([]byte, 8)
	spans := []*trace.Span{
		genAI(1, "book", args, `{"to":"SECRET"}`, result, `"done"`),
		failed(genAI(2, "book", args, pairs("n", 2, "list", []any{1.5, true, nil, []byte{1}}))),
		genAI(3, "book", "error.type", "Timeout"),
		genAI(4, "book", args, `{"to":"SEC`),
		newSpan(5, "ai.toolCall", "ai.toolCall.name", "old", "ai.toolCall.args", `{"a":1}`, "ai.toolCall.result", `7`),
		inference(6, "status", "input.value", "123", "output.value", fmt.Sprintf(wrapped, "success", `{"id":"BK-1"}`)),
		inference(7, "status", "input.value", "__REDACTED__", "output.value", fmt.Sprintf(wrapped, "error", "gone")),
		inference(8, "bare", "input.value", `{"a":1}`, "output.value", "fine"),
		inference(9, "handoff to Billing"),
		newSpan(10, "chat", "gen_ai.operation.name", "chat", "gen_ai.tool.name", "book", "input.value", "{}"),
		genAI(21, "deep", args, deep), nameless, idless,
	}
	want := []string{
		`book ok {"to":"SECRET"} "done"`,
		`book error {"list":[1.5,true,null,"AQ=="],"n":2} {"error":"no seats"}`,
		`book error null {"error":"Timeout"}`,
		`book ok "{\"to\":\"SEC" `,
		`old ok {"a":1} 7`,
		`status ok "123" {"id":"BK-1"}`,
		`status error null {"error":"","output":"gone"}`,
		`bare ok {"a":1} "fine"`,
	}
	for _, mediaType := range []string{asJSON, asProtobuf} {
		r := newRig(t, t.TempDir())
		partial := r.partial(t, mediaType, packed(encode(mediaType, spans...)))
		message := partial.GetErrorMessage()
		if partial.GetRejectedSpans() != 3 || !strings.Contains(message, "span 11 ") ||
			!strings.Contains(message, "cut short") {
			t.Errorf("%s: %v", mediaType, partial)
		}
		if got := r.calls(t); !slices.Equal(got, want) {
			t.Errorf("%s gives\n%s", mediaType, strings.Join(got, "\n"))
		}
		chain := testkit.ReadFile(t, filepath.Join(r.dir, recorder.ChainFile))
		if regexp.MustCompile(`SECRET|no seats|BK-1|303132333435`).Match(chain) {
			t.Errorf("something is in the clear: %s", chain)
		}
	}
}

func TestAResentSpanCountsOnce(t *testing.T) {
	t.Parallel()
	var spans []*trace.Span
	for n := range 200 {
		spans = append(spans, genAI(n%150+1, "book"))
	}
	spans[140].StartTimeUnixNano = 0
	spans[141].StartTimeUnixNano = uint64(time.Now().Add(time.Hour).UnixNano())
	spans[142].StartTimeUnixNano = uint64(time.Now().Add(time.Minute).UnixNano())
	spans[143].StartTimeUnixNano = uint64(time.Date(2001, 2, 3, 4, 5, 6, 0, time.UTC).UnixNano())
	first := newRig(t, t.TempDir())
	var senders sync.WaitGroup
	for _, mediaType := range []string{asJSON, asProtobuf, asJSON, asProtobuf} {
		senders.Go(func() {
			if answer := first.post(mediaType, encode(mediaType, spans...)); answer.Code != http.StatusOK {
				t.Errorf("%d %q", answer.Code, answer.Body)
			}
		})
	}
	senders.Wait()
	beside := newRig(t, first.dir)
	beside.partial(t, asJSON, encode(asJSON, spans...))

	testkit.NoError(t, first.recorder.Close())
	spans = append(spans, genAI(999, "late"))
	if answer := first.post(asJSON, encode(asJSON, spans...)); answer.Code != http.StatusServiceUnavailable {
		t.Errorf("a span that was not stored gets %d", answer.Code)
	}
	if partial := newRig(t, first.dir).partial(t, asProtobuf, encode(asProtobuf, spans...)); partial != nil {
		t.Error(partial)
	}
	records := recorded.Read(t, first.dir)
	if len(records) != 151 || len(recorded.ReadChain(t, first.dir, 2)) != 0 {
		t.Errorf("there are %d receipts", len(records))
	}
	for _, record := range records {
		if record.Time().After(time.Now()) || record.Time().Before(begun) {
			t.Errorf("a receipt is dated %v", record.Time())
		}
	}
	values := recorded.Values(t, first.dir)
	isLate := func(r recorder.Record) bool { return values(r, "tool_context.started") == `"2001-02-03T04:05:06Z"` }
	if !slices.ContainsFunc(records, isLate) {
		t.Error("the late span's own start is lost")
	}
}

func TestSpansThatReachSeveralRecordersAtOnceCountOnce(t *testing.T) {
	t.Parallel()
	const count = 300
	var spans []*trace.Span
	for n := range count {
		spans = append(spans, genAI(n+1, "book"))
	}
	dir := t.TempDir()
	var senders sync.WaitGroup
	for _, r := range []rig{newRig(t, dir), newRig(t, dir), newRig(t, dir)} {
		senders.Go(func() {
			for some := range slices.Chunk(spans, 100) {
				if answer := r.post(asProtobuf, encode(asProtobuf, some...)); answer.Code != http.StatusOK {
					t.Errorf("%d %q", answer.Code, answer.Body)
				}
			}
		})
	}
	senders.Wait()
	if got := len(rig{dir: dir}.calls(t)); got != count {
		t.Errorf("%d spans gave %d calls", count, got)
	}
}

func TestEachCaptureGivesItsCallsAndNoneOfTheirValues(t *testing.T) {
	t.Parallel()
	manifest := string(testkit.ReadFile(t, testkit.Vector(t, "intake", "manifest.tsv")))
	captures := 0
	for line := range strings.Lines(manifest) {
		columns := strings.Split(line, "\t")
		if !strings.HasPrefix(line, "otlp/") {
			continue
		}
		captures++
		name := columns[0]
		body := testkit.ReadFile(t, testkit.Vector(t, "intake", name))
		mediaType := map[string]string{".json": asJSON, ".pb": asProtobuf}[filepath.Ext(name)]
		r := newRig(t, t.TempDir())
		r.partial(t, mediaType, body)
		r.partial(t, mediaType, packed(body))
		var told []string
		for _, record := range recorded.Read(t, r.dir) {
			told = append(told, record.Tool()+":"+string(record.Outcome()))
			for _, field := range record.Object {
				if !recorder.IsOwnField(string(field.Name)) {
					t.Errorf("%s puts %s in the clear", name, field.Name)
				}
			}
		}
		if got := strings.Join(told, ", "); got != columns[3] {
			t.Errorf("%s gives %s, want %s", name, got, columns[3])
		}
		if kept := r.calls(
			t,
		); strings.Contains(strings.Join(kept, ""), "BK-7") == strings.Contains(name, "no-content") {
			t.Errorf("%s gives the values %q", name, kept)
		}
	}
	if files := testkit.Must(filepath.Glob(testkit.Vector(t, "intake", "otlp", "*"))); captures != max(len(files), 1) {
		t.Errorf("the manifest names %d of %d captures", captures, len(files))
	}
}

func TestBadRequestsAreRefused(t *testing.T) {
	t.Parallel()
	r := newRig(t, t.TempDir())
	whole := encode(asProtobuf, genAI(1, "book"))
	for _, c := range []struct {
		mediaType string
		body      []byte
		status    int
		says      string
	}{
		{"text/plain", []byte("{}"), 415, "application/json"},
		{asJSON, nil, 400, "JSON object"},
		{asJSON, []byte(`{"resourceSpans":[`), 400, "cut short"},
		{asJSON, []byte(`{"resourceSpans":{}}`), 400, "not an array"},
		{asJSON, []byte(`{"resource_spans":[]}`), 400, "lowerCamelCase"},
		{asProtobuf, whole[:len(whole)-3], 400, "cut short"},
		{asProtobuf, packed(whole)[:30], 400, "cut short"},
		{asProtobuf, packed(make([]byte, otlp.MaxRequest+1)), 413, "64 MiB"},
		{asJSON + "; charset=utf-8", []byte(" {}"), 200, "{}"},
	} {
		if answer := r.post(c.mediaType, c.body); answer.Code != c.status ||
			!strings.Contains(answer.Body.String(), c.says) {
			t.Errorf("%.40q gets %d %q", c.body, answer.Code, answer.Body)
		}
	}
	if got := r.calls(t); got != nil {
		t.Error(got)
	}
}

func FuzzRequest(f *testing.F) {
	spans := []*trace.Span{
		failed(genAI(1, "book", "gen_ai.tool.call.arguments", pairs("n", 2, "list", []any{1.5, nil}))),
		inference(2, "status", "input.value", `{"a":`, "output.value", `{"output":{"lc":"ToolMessage"}}`),
	}
	f.Add(encode(asJSON, spans...), true)
	f.Add(encode(asProtobuf, spans...), false)
	r := newRig(f, f.TempDir())
	f.Fuzz(func(t *testing.T, body []byte, isJSON bool) {
		mediaType := asProtobuf
		if isJSON {
			mediaType = asJSON
		}
		answer := r.post(mediaType, body)
		if answer.Code >= 500 || strings.Contains(answer.Body.String(), "are not JSON") {
			t.Errorf("%d %q", answer.Code, answer.Body)
		}
	})
}
