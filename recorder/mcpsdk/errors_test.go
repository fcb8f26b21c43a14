package mcpsdk_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"rlog/internal/testkit"
	"rlog/internal/testkit/recorded"
	"rlog/recorder"
	"rlog/recorder/mcpsdk"
)

func TestAClientRecordsTheServersErrorWhateverItsCode(t *testing.T) {
	for _, code := range []int64{-32000, -32001, -32002, -32005, -32020, -32042, -32099, -32602, 7} {
		dir := t.TempDir()
		server := mcp.NewServer(&mcp.Implementation{Name: "s"}, nil)
		mcp.AddTool(server, &mcp.Tool{Name: "book"},
			func(context.Context, *mcp.CallToolRequest, trip) (*mcp.CallToolResult, any, error) {
				return nil, nil, &jsonrpc.Error{Code: code, Message: "no", Data: []byte(`{"seat":1}`)}
			})
		client := mcp.NewClient(&mcp.Implementation{Name: "c"}, nil)
		client.AddSendingMiddleware(mcpsdk.Middleware(recorded.Open(t, recorder.Options{Dir: dir})))
		session := connect(server, client)
		_, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: "book", Arguments: trip{"AMS"}})
		testkit.ErrorContains(t, err, "no")
		testkit.NoError(t, session.Close())
		records := recorded.Expect(t, dir, "book:intent book:error")
		want := fmt.Sprintf(`{"code":%d,"data":{"seat":1},"message":"no"}`, code)
		if got := recorded.Values(t, dir)(records[1], "result"); got != want {
			t.Errorf("the result is %s, want %s", got, want)
		}
	}
}

func TestAClientTellsAnHTTPFailureFromAnAnswer(t *testing.T) {
	for _, c := range []struct {
		status, code int
		outcome      string
	}{
		{http.StatusBadRequest, mcp.CodeMissingRequiredClientCapabilities, "error"},
		{http.StatusUnauthorized, -32001, "unknown"},
		{http.StatusNotFound, jsonrpc.CodeInvalidRequest, "unknown"},
		{http.StatusBadGateway, jsonrpc.CodeInternalError, "unknown"},
	} {
		server := mcp.NewServer(&mcp.Implementation{Name: "s"}, nil)
		options := &mcp.StreamableHTTPOptions{Stateless: true}
		handler := mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, options)
		gateway := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.Header.Get("Mcp-Method") != "tools/call" {
				handler.ServeHTTP(w, r)
				return
			}
			w.WriteHeader(c.status)
			fmt.Fprintf(w, `{"jsonrpc":"2.0","id":2,"error":{"code":%d,"message":"no"}}`, c.code)
		}))
		t.Cleanup(gateway.Close)
		dir := t.TempDir()
		client := mcp.NewClient(&mcp.Implementation{Name: "c"}, nil)
		client.AddSendingMiddleware(mcpsdk.Middleware(recorded.Open(t, recorder.Options{Dir: dir})))
		session := testkit.Must(client.Connect(t.Context(), &mcp.StreamableClientTransport{Endpoint: gateway.URL}, nil))
		_, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: "book"})
		testkit.ErrorContains(t, err, http.StatusText(c.status))
		testkit.NoError(t, session.Close())
		recorded.Expect(t, dir, "book:intent book:"+c.outcome)
	}
}
