package mcpsdk_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"rlog/internal/testkit"
	"rlog/internal/testkit/recorded"
	"rlog/receipts"
	"rlog/recorder"
	"rlog/recorder/mcpsdk"
)

type trip struct {
	To string `json:"to"`
}

func book(_ context.Context, _ *mcp.CallToolRequest, t trip) (*mcp.CallToolResult, any, error) {
	if t.To == "" {
		return nil, nil, errors.New("no destination")
	}
	return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: "booked to " + t.To}}}, nil, nil
}

func connect(server *mcp.Server, client *mcp.Client) *mcp.ClientSession {
	serverEnd, clientEnd := mcp.NewInMemoryTransports()
	testkit.Must(server.Connect(context.Background(), serverEnd, nil))
	return testkit.Must(client.Connect(context.Background(), clientEnd, nil))
}

func ExampleMiddleware() {
	dir, _ := os.MkdirTemp("", "state")
	defer os.RemoveAll(dir)
	r, err := recorder.Open(recorder.Options{Key: receipts.GenerateKey(), Dir: dir})
	if err != nil {
		panic(err)
	}
	defer r.Close()

	server := mcp.NewServer(&mcp.Implementation{Name: "airline"}, nil)
	server.AddReceivingMiddleware(mcpsdk.Middleware(r))
	mcp.AddTool(server, &mcp.Tool{Name: "book"}, book)

	session := connect(server, mcp.NewClient(&mcp.Implementation{Name: "agent"}, nil))
	defer session.Close()
	result, err := session.CallTool(context.Background(), &mcp.CallToolParams{Name: "book", Arguments: trip{"AMS"}})
	if err != nil {
		panic(err)
	}
	chain, _ := os.ReadFile(dir + "/" + recorder.ChainFile)
	fmt.Println(result.Content[0].(*mcp.TextContent).Text, "with", strings.Count(string(chain), "\n"), "receipts")
	// Output: booked to AMS with 2 receipts
}

func TestMiddlewareOnEitherSide(t *testing.T) {
	for _, side := range []string{"server", "client"} {
		dir := t.TempDir()
		middleware := mcpsdk.Middleware(recorded.Open(t, recorded.WithPolicy(dir)))
		server := mcp.NewServer(&mcp.Implementation{Name: "s"}, nil)
		client := mcp.NewClient(&mcp.Implementation{Name: "c"}, nil)
		if side == "server" {
			server.AddReceivingMiddleware(middleware)
		} else {
			client.AddSendingMiddleware(middleware)
		}
		ctx, cancel := context.WithCancel(t.Context())
		mcp.AddTool(server, &mcp.Tool{Name: "book"}, book)
		mcp.AddTool(server, &mcp.Tool{Name: "wipe"}, book)
		mcp.AddTool(server, &mcp.Tool{Name: "slow"},
			func(ctx context.Context, _ *mcp.CallToolRequest, _ trip) (*mcp.CallToolResult, any, error) {
				cancel()
				<-ctx.Done()
				return nil, nil, ctx.Err()
			})
		session := connect(server, client)
		fails := func(tool, to string) bool {
			result, err := session.CallTool(ctx, &mcp.CallToolParams{Name: tool, Arguments: trip{to}})
			return err != nil || result.IsError
		}
		if fails("book", "AMS") || !fails("book", "") || !fails("wipe", "AMS") || !fails("absent", "AMS") ||
			!fails("slow", "AMS") {
			t.Errorf("on the %s's side, a call ended wrongly", side)
		}
		testkit.NoError(t, session.Close())
		for serving := range server.Sessions() {
			_ = serving.Wait()
		}
		records := recorded.Expect(t, dir,
			"book:intent book:ok book:intent book:error wipe:deny absent:intent absent:error slow:intent slow:unknown")
		value := recorded.Values(t, dir)
		if value(records[1], "tool_args") != `{"to":"AMS"}` ||
			!strings.Contains(value(records[1], "result.content"), "booked to AMS") {
			t.Errorf("on the %s's side, the result opens as %s", side, value(records[1], "result"))
		}
	}
}
