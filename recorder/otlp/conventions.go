package otlp

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/base32"
	"encoding/hex"
	"errors"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"rlog/receipts/rawjson"
	"rlog/recorder"
)

// An attribute is one that a convention gives a tool's span, or its resource.
type attribute int

const (
	none attribute = iota
	genAIOperation
	genAITool
	genAICallID
	genAIArguments
	genAIResult
	genAIConversation
	inferenceKind
	inferenceTool
	inferenceInput
	inferenceInputType
	inferenceOutput
	inferenceOutputType
	vercelTool
	vercelCallID
	vercelArguments
	vercelResult
	sessionID
	errorType
	serverAddress
	serviceName
	attributeCount
)

var attributeNames = map[string]attribute{
	"gen_ai.operation.name":      genAIOperation,
	"gen_ai.tool.name":           genAITool,
	"gen_ai.tool.call.id":        genAICallID,
	"gen_ai.tool.call.arguments": genAIArguments,
	"gen_ai.tool.call.result":    genAIResult,
	"gen_ai.conversation.id":     genAIConversation,
	"openinference.span.kind":    inferenceKind,
	"tool.name":                  inferenceTool,
	"input.value":                inferenceInput,
	"input.mime_type":            inferenceInputType,
	"output.value":               inferenceOutput,
	"output.mime_type":           inferenceOutputType,
	"ai.toolCall.name":           vercelTool,
	"ai.toolCall.id":             vercelCallID,
	"ai.toolCall.args":           vercelArguments,
	"ai.toolCall.result":         vercelResult,
	"session.id":                 sessionID,
	"error.type":                 errorType,
	"server.address":             serverAddress,
	"service.name":               serviceName,
}

// A convention says where a tool's span has each fact.
type convention struct {
	marks                           func(*span) bool
	tool, callID, arguments, result attribute
	// A convention with types leaves a string bare, where the others write it as JSON.
	argumentsType, resultType attribute
}

const (
	executeTool = "execute_tool"
	vercelSpan  = "ai.toolCall"
)

// The spans of models and agents repeat the calls, so only these marks count.
var conventions = []convention{
	{marks: isGenAITool, tool: genAITool, callID: genAICallID, arguments: genAIArguments, result: genAIResult},
	{marks: isVercelTool, tool: vercelTool, callID: vercelCallID, arguments: vercelArguments, result: vercelResult},
	{
		marks: isInferenceTool, tool: inferenceTool, arguments: inferenceInput, result: inferenceOutput,
		argumentsType: inferenceInputType, resultType: inferenceOutputType,
	},
}

func isGenAITool(s *span) bool { return s.attributes.text(genAIOperation) == executeTool }

func isVercelTool(s *span) bool { return s.name == vercelSpan }

// isInferenceTool leaves out one agent's handing over to another, which OpenAI Agents marks as a tool too.
func isInferenceTool(s *span) bool {
	return s.attributes.text(inferenceKind) == "TOOL" && !strings.HasPrefix(s.name, "handoff to ")
}

// A toolSpan is a span that is being read as a call.
type toolSpan struct {
	*span
	convention
	callID string
	// cut says that the exporter seems to have shortened a value.
	cut bool
}

// asTool returns nil for any other span.
func asTool(s *span) *toolSpan {
	for _, c := range conventions {
		if c.marks(s) {
			return &toolSpan{span: s, convention: c, callID: s.attributes.text(c.callID)}
		}
	}
	return nil
}

func isID(id []byte, size int) bool {
	return len(id) == size && slices.ContainsFunc(id, func(b byte) bool { return b != 0 })
}

func (t *toolSpan) call() (call recorder.Finished, err error) {
	if !isID(t.traceID, 16) || !isID(t.spanID, 8) {
		return call, errors.New("it needs a trace id of 16 bytes and a span id of 8, in hex if the request is JSON")
	}
	call.Args, err = t.content(t.arguments, t.argumentsType)
	if err != nil {
		return call, err
	}
	if call.Args == nil { // That is not the same as a call with no arguments.
		call.Args = jsontext.Value("null")
	}
	call.Outcome, call.Result, err = t.end()
	call.Tool = cmp.Or(t.attributes.text(t.tool), strings.TrimPrefix(t.name, executeTool+" "))
	call.Conversation = shorten(cmp.Or(t.attributes.text(genAIConversation), t.attributes.text(sessionID)))
	call.Server = shorten(t.attributes.text(serverAddress))
	call.CallID = callID(t.traceID, t.spanID)
	call.Context = t.context()
	if t.start != 0 {
		call.At = time.Unix(int64(t.start/uint64(time.Second)), 0)
	}
	return call, err
}

// callID is the same whenever a span comes, and gives its ids away to nobody who does not have them.
func callID(traceID, spanID []byte) string {
	hash := sha256.Sum256(slices.Concat([]byte("rlog/span/v1\n"), traceID, spanID))
	return base32.StdEncoding.WithPadding(base32.NoPadding).EncodeToString(hash[:16])
}

// serviceOf is asked once for all the spans of a resource, whose attributes may be large.
func serviceOf(resource *attributes) string { return shorten(resource.text(serviceName)) }

// shorten keeps a label within what a recorder takes, so that it cannot cost its call.
func shorten(label string) string {
	return strings.ToValidUTF8(label[:min(len(label), 1000)], "")
}

func (t *toolSpan) context() (fields rawjson.Object) {
	for _, fact := range [][2]string{
		{"service", t.service},
		{"span", hex.EncodeToString(t.traceID) + "-" + hex.EncodeToString(t.spanID)},
		{"tool_call_id", shorten(t.callID)},
	} {
		if fact[1] != "" {
			fields = append(fields, rawjson.NewField(fact[0], rawjson.Quote(fact[1])))
		}
	}
	if t.cut {
		return fields.With("cut", jsontext.Value("true"))
	}
	return fields
}

// content returns arguments or a result as JSON, or nil if the agent did not send them.
func (t *toolSpan) content(name, mimeType attribute) (jsontext.Value, error) {
	value, err := t.attributes.value(name)
	if err != nil || value.Kind() != '"' {
		return value, err
	}
	return t.parse(value, mimeType == none || t.attributes.text(mimeType) == "application/json"), nil
}

// parse returns the JSON in a string. Unless it is said to be JSON, only an object or an array counts.
func (t *toolSpan) parse(quoted jsontext.Value, isJSON bool) jsontext.Value {
	text := jsontext.Value(rawjson.Plain(quoted))
	isNested := text.Kind() == '{' || text.Kind() == '['
	switch {
	case len(text) == 0 || string(text) == "__REDACTED__":
		return nil
	case (isJSON || isNested) && text.IsValid(lenient...):
		return text
	case isNested || (isJSON && text.Kind() == '"'):
		_, err := jsontext.NewDecoder(bytes.NewBuffer(text), lenient...).ReadValue()
		t.cut = t.cut || errors.Is(err, io.ErrUnexpectedEOF)
	}
	return quoted
}

// end returns how the call ended. A failure's message is salted, with its output if it has any.
func (t *toolSpan) end() (recorder.Outcome, jsontext.Value, error) {
	result, err := t.content(t.result, t.resultType)
	if err != nil {
		return "", nil, err
	}
	kind := t.attributes.text(errorType)
	failed := t.failed || kind != ""
	if message := t.langChainMessage(result); message != nil {
		t.callID, _ = message.Text("tool_call_id")
		failed = failed || message.Is("status", "error")
		result = message.Get("content")
		if result.Kind() == '"' {
			result = t.parse(result, false)
		}
	}
	if !failed {
		return recorder.OutcomeOK, result, nil
	}
	failure := rawjson.Object{}.With("error", rawjson.Quote(cmp.Or(t.message, kind)))
	if result != nil {
		failure = failure.With("output", result)
	}
	text, err := failure.MarshalJSON()
	return recorder.OutcomeError, text, err
}

// langChainMessage returns the fields of the message in which LangChain wraps what a tool returned, or nil.
func (t *toolSpan) langChainMessage(output jsontext.Value) rawjson.Object {
	if t.result != inferenceOutput || !bytes.Contains(output, []byte(`"ToolMessage"`)) {
		return nil
	}
	message := members(members(output).Get("output"))
	if fields := members(message.Get("kwargs")); message.Has("lc") && fields.Has("content") {
		return fields
	}
	return nil
}
