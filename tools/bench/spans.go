package main

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"strings"
	"time"

	collector "go.opentelemetry.io/proto/slim/otlp/collector/trace/v1"
	common "go.opentelemetry.io/proto/slim/otlp/common/v1"
	trace "go.opentelemetry.io/proto/slim/otlp/trace/v1"
	"google.golang.org/protobuf/proto"

	"rlog/internal/testkit"
	"rlog/internal/testkit/procs"
	"rlog/internal/words"
)

func init() { benchmarks["spans"] = benchSpans }

// spansPerRequest is the default of OpenTelemetry's exporters.
const spansPerRequest = 512

// The spans began one each millisecond, and have all ended.
var firstSpan = time.Now().Add(-time.Hour)

func spanStart(number int) int64 {
	return firstSpan.Add(time.Duration(number) * time.Millisecond).UnixNano()
}

func spanAttributes(number int) [][2]string {
	return [][2]string{
		{"gen_ai.operation.name", "execute_tool"},
		{"gen_ai.tool.name", "book_flight"},
		{"gen_ai.tool.call.id", fmt.Sprint("call_", number)},
		{"gen_ai.tool.call.arguments", string(bookingArguments(fmt.Sprint("BK-", number)))},
		{"gen_ai.tool.call.result", bookingResult},
	}
}

func spansAsProtobuf(from, to int) []byte {
	scope := new(trace.ScopeSpans)
	for number := from; number < to; number++ {
		span := &trace.Span{
			TraceId: []byte("0123456789abcdef"), SpanId: binary.BigEndian.AppendUint64(nil, uint64(number+1)),
			Name: "execute_tool book_flight", StartTimeUnixNano: uint64(spanStart(number)),
		}
		for _, pair := range spanAttributes(number) {
			value := &common.AnyValue{Value: &common.AnyValue_StringValue{StringValue: pair[1]}}
			span.Attributes = append(span.Attributes, &common.KeyValue{Key: pair[0], Value: value})
		}
		scope.Spans = append(scope.Spans, span)
	}
	return testkit.Must(proto.Marshal(&collector.ExportTraceServiceRequest{
		ResourceSpans: []*trace.ResourceSpans{{ScopeSpans: []*trace.ScopeSpans{scope}}},
	}))
}

func spansAsJSON(from, to int) []byte {
	var spans []string
	for number := from; number < to; number++ {
		var attributes []string
		for _, pair := range spanAttributes(number) {
			attributes = append(attributes, fmt.Sprintf(`{"key":%q,"value":{"stringValue":%q}}`, pair[0], pair[1]))
		}
		spans = append(spans, fmt.Sprintf(`{"traceId":"%032x","spanId":"%016x","name":"execute_tool book_flight",`+
			`"startTimeUnixNano":"%d","attributes":[%s],"status":{}}`,
			1, number+1, spanStart(number), strings.Join(attributes, ",")))
	}
	return fmt.Appendf(nil, `{"resourceSpans":[{"scopeSpans":[{"spans":[%s]}]}]}`, strings.Join(spans, ","))
}

func benchSpans(b *bench) error {
	count := *recordedCalls
	err := errors.Join(os.WriteFile(b.path("key"), testkit.Key(signerName).JWK(), 0o600),
		b.writeLines("calls.jsonl", count, func(i int) []byte {
			booking := fmt.Sprint("BK-", i)
			return fmt.Appendf(nil, `{"tool_name":"book_flight","booking_id":%q,"tool_args":%s,"result":%s}`,
				booking, bookingArguments(booking), bookingResult)
		}))
	if err != nil {
		return err
	}
	signed, err := b.run(0, "rlog", "sign", "--key", "key", "--out", "signed.jsonl", "calls.jsonl")
	if err != nil {
		return err
	}
	table(words.Count(count, "call")+", salted and on disk", "Calls/s", "Of `rlog sign`'s rate", "Peak memory")
	report := func(name string, result procs.Result) {
		row(name, words.Number(int(perSecond(count, result.Took))),
			fmt.Sprintf("%.0f%%", 100*signed.Took.Seconds()/result.Took.Seconds()), megabytes(result.PeakBytes))
	}
	report("`rlog sign`", signed)
	for _, c := range []struct {
		name   string
		encode func(from, to int) []byte
	}{{"x-protobuf", spansAsProtobuf}, {"json", spansAsJSON}} {
		var requests [][]byte
		for from := 0; from < count; from += spansPerRequest {
			requests = append(requests, c.encode(from, min(from+spansPerRequest, count)))
		}
		result, err := b.postSpans(c.name, requests, count)
		if err != nil {
			return err
		}
		report("OTLP as "+strings.TrimPrefix(c.name, "x-")+", one request of 512 spans at a time", result)
	}
	return nil
}

func (b *bench) postSpans(subtype string, requests [][]byte, count int) (result procs.Result, _ error) {
	server, err := procs.Start(b.command("rlog",
		"record", "--key", "key", "--state", subtype, "--clear", "booking_id", "--listen", "127.0.0.1:0"))
	if err != nil {
		return result, err
	}
	defer server.Kill()
	token := string(bytes.TrimSpace(testkit.Must(os.ReadFile(b.path(subtype + "/.token")))))
	started := time.Now()
	// The first request is sent again, and must add no receipt.
	for _, body := range slices.Concat(requests, requests[:1]) {
		request := testkit.Must(http.NewRequest(http.MethodPost, server.URL+"/v1/traces", bytes.NewReader(body)))
		request.Header.Set("Content-Type", "application/"+subtype)
		request.Header.Set("Authorization", "Bearer "+token)
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			return result, err
		}
		answer, _ := io.ReadAll(response.Body) // The receipts are counted below.
		response.Body.Close()
		if response.StatusCode != http.StatusOK {
			return result, fmt.Errorf("%s: %s", response.Status, answer)
		}
	}
	result = procs.Result{Took: time.Since(started), PeakBytes: server.PeakBytes()}
	server.Stop()
	return result, b.verifyChain(subtype, count)
}
