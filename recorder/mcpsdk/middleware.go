// Package mcpsdk records the tool calls of a server or client that is built on the MCP Go SDK.
package mcpsdk

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"rlog/recorder"
)

// Middleware records each tools/call. Give it to a server's AddReceivingMiddleware, or to a
// client's AddSendingMiddleware. A call that the policy stops gets a result with IsError.
func Middleware(r *recorder.Recorder) mcp.Middleware {
	return func(next mcp.MethodHandler) mcp.MethodHandler {
		return func(ctx context.Context, method string, request mcp.Request) (mcp.Result, error) {
			if method != "tools/call" {
				return next(ctx, method, request)
			}
			call, err := describe(request.GetParams())
			if err != nil {
				return nil, fmt.Errorf("the call did not run, because it cannot be recorded: %w", err)
			}
			return record(ctx, r, call, isClient(request), func() (mcp.Result, error) {
				return next(ctx, method, request)
			})
		}
	}
}

func record(
	ctx context.Context, r *recorder.Recorder, call recorder.Request, byClient bool, tool func() (mcp.Result, error),
) (result mcp.Result, err error) {
	ran := false
	// What is recorded is a result or a JSON-RPC error, as the proxy would see it.
	_, stopped := recorder.Run(ctx, r, call, func() (any, recorder.Outcome, error) {
		ran = true
		result, err = tool()
		reply := replyIn(err)
		switch {
		case err == nil:
			return result, outcomeOf(result), nil
		case errors.Is(err, mcp.ErrConnectionClosed), byClient && (reply == nil || mayBeFromAGateway(err, reply)):
			return nil, recorder.OutcomeUnknown, err
		case byClient:
			return reply, recorder.OutcomeError, nil
		}
		return nil, recorder.OutcomeError, err
	})
	if ran {
		return result, err
	}
	if refusal, refused := errors.AsType[*recorder.Refusal](stopped); refused {
		return &mcp.CallToolResult{IsError: true, Content: []mcp.Content{&mcp.TextContent{Text: refusal.Error()}}}, nil
	}
	return nil, stopped
}

func isClient(request mcp.Request) bool {
	_, sends := request.GetSession().(*mcp.ClientSession)
	return sends
}

// The SDK reports failures of its own transport as JSON-RPC errors, which it does not export.
var (
	errUnknown  = &jsonrpc.Error{Code: -32001, Message: "unknown error"}
	errRejected = &jsonrpc.Error{Code: -32005, Message: "rejected by transport"}
)

// replyIn returns the server's own error among a client's, or nil. Servers use the SDK's codes too.
func replyIn(err error) *jsonrpc.Error {
	reply, isReply := errors.AsType[*jsonrpc.Error](err)
	if !isReply {
		return nil
	}
	for _, own := range []*jsonrpc.Error{errUnknown, errRejected} {
		if reply.Code == own.Code && reply.Message == own.Message {
			return nil
		}
	}
	return reply
}

// mayBeFromAGateway reports whether a reply came with an HTTP error, and has a code that MCP does
// not send that way. It may then tell of a token, a session or a lost connection, and not of the call.
func mayBeFromAGateway(err error, reply *jsonrpc.Error) bool {
	isMCPs := reply.Code <= -32020 && reply.Code >= -32099
	isAboutTheCall := isMCPs || reply.Code == jsonrpc.CodeInvalidParams || reply.Code == jsonrpc.CodeMethodNotFound
	return reply.Code != errRejected.Code && errors.Is(err, errRejected) && !isAboutTheCall
}

func describe(params mcp.Params) (recorder.Request, error) {
	var call struct {
		Name      string          `json:"name"`
		Arguments json.RawMessage `json:"arguments"`
		toolInput
	}
	text, err := json.Marshal(params)
	if err == nil {
		err = json.Unmarshal(text, &call)
	}
	request := recorder.Request{Tool: call.Name, Args: []byte(call.Arguments)}
	if err == nil && (call.InputResponses != nil || call.RequestState != nil) {
		request.Input, err = json.Marshal(call.toolInput)
	}
	return request, err
}

type toolInput struct {
	InputResponses json.RawMessage `json:"inputResponses,omitempty"`
	RequestState   json.RawMessage `json:"requestState,omitempty"`
}

func outcomeOf(result mcp.Result) recorder.Outcome {
	switch answer, _ := result.(*mcp.CallToolResult); {
	case answer == nil, answer.IsError:
		return recorder.OutcomeError
	case answer.NeedsInput(), answer.InputRequests != nil:
		return recorder.OutcomeInputRequired
	}
	return recorder.OutcomeOK
}
