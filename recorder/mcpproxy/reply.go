package mcpproxy

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/go-json-experiment/json/jsontext"

	"rlog/receipts/rawjson"
	"rlog/recorder"
)

// JSON-RPC's codes.
const (
	codeInvalidRequest = -32600
	codeInternal       = -32603
)

func errorReply(id jsontext.Value, code int, err error) []byte {
	if _, valid := idKey(id); !valid {
		id = jsontext.Value("null")
	}
	return fmt.Appendf(nil, `{"jsonrpc":"2.0","id":%s,"error":{"code":%d,"message":%s}}`, id, code,
		rawjson.Quote("rlog: "+err.Error()))
}

// refusalReply answers a request that is not forwarded. A policy's refusal is a tool's error, which
// the model gets to read, unless the client expects a task.
func refusalReply(m message, err error) []byte {
	if _, byPolicy := errors.AsType[*recorder.Refusal](err); !byPolicy || m.params.get("task") != nil {
		return errorReply(m.id, codeInternal, err)
	}
	return fmt.Appendf(
		nil,
		`{"jsonrpc":"2.0","id":%s,"result":{"resultType":"complete","isError":true,`+
			`"content":[{"type":"text","text":%s}]}}`,
		m.id,
		rawjson.Quote("rlog: "+err.Error()),
	)
}

func invalidReply(id jsontext.Value, cause error) []byte {
	return errorReply(id, codeInvalidRequest, fmt.Errorf("the message was not forwarded: %w", cause))
}

func joinReplies(replies [][]byte, isBatch bool) []byte {
	if !isBatch {
		return replies[0]
	}
	return fmt.Appendf(nil, "[%s]", bytes.Join(replies, []byte(",")))
}
