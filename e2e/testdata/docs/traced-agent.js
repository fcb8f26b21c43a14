// An agent that reports one tool span, to where OpenTelemetry's variables say.
const [name, value] = process.env.OTEL_EXPORTER_OTLP_TRACES_HEADERS.split("=");
const attributes = Object.entries({
  "gen_ai.operation.name": "execute_tool",
  "gen_ai.tool.name": "book_flight",
  "gen_ai.tool.call.arguments": JSON.stringify({ to: "LIS", secret: process.env.RLOG_TOKEN }),
}).map(([key, stringValue]) => ({ key, value: { stringValue } }));
const span = { traceId: "1".repeat(32), spanId: "2".repeat(16), startTimeUnixNano: `${Date.now()}000000`, attributes };
fetch(process.env.OTEL_EXPORTER_OTLP_TRACES_ENDPOINT, {
  method: "POST",
  headers: { [name]: decodeURIComponent(value), "Content-Type": "application/json" },
  body: JSON.stringify({ resourceSpans: [{ scopeSpans: [{ spans: [span] }] }] }),
}).then((answer) => process.exit(answer.ok ? 0 : 1));
