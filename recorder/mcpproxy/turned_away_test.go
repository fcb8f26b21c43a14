package mcpproxy_test

import (
	"bytes"
	"io"
	"net/http"
	"path/filepath"
	"strconv"
	"testing"

	"rlog/internal/testkit"
	"rlog/internal/testkit/recorded"
	"rlog/recorder"
	"rlog/recorder/mcpproxy"
)

func TestOnlyACallThatWasTurnedAwayKeepsItsApproval(t *testing.T) {
	t.Parallel()
	const refund = `{"id":1,"method":"tools/call","params":{"name":"refund","arguments":{"amount":500}}}`
	const kept, spent = "refund:not_run refund:intent refund:ok", "refund:error refund:hold"
	const session, challenge = "Mcp-Session-Id", "Want-Challenge"
	for _, c := range []struct {
		status       int
		header, body string
		receipts     string
		actions      int
	}{
		{401, "Other", ``, kept, 1},
		{401, session, `{"id":1,"error":{"code":-32001,"message":"Unauthorized"}}`, kept, 1},
		{403, challenge, ``, kept, 1},
		{404, session, `{"id":null,"error":{"code":-32001,"message":"Session not found"}}`, kept, 1},
		{400, session, `{"id":1,"error":{"code":-32000,"message":"No valid session ID provided"}}`, kept, 1},
		{429, "Other", ``, kept, 1},
		{403, "Other", `blocked`, spent, 0},
		{413, "Other", ``, spent, 0},
		{400, "Other", `{"id":1,"error":{"code":-32602,"message":"no such session of the conference"}}`, spent, 1},
		{401, "Other", answer("1", "{}"), "refund:ok refund:hold", 1},
		{500, "Other", ``, "refund:unknown refund:hold", 0},
	} {
		f := frontOf(t, mcpproxy.Upstream{}, func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("WWW-Authenticate", r.Header.Get(challenge))
			w.WriteHeader(testkit.Must(strconv.Atoi(r.Header.Get("Want-Status"))))
			io.WriteString(w, r.Header.Get("Want-Body"))
		})
		f.send(200, "POST /", refund)
		recorded.Approve(f.dir, testkit.Must(recorder.HeldIDs(f.dir))[0])
		f.send(c.status, "POST /", refund, c.header, "x", "Want-Status", strconv.Itoa(c.status), "Want-Body", c.body)
		f.send(200, "POST /", refund, c.header, "x", "Want-Status", "200", "Want-Body", answer("1", "{}"))
		recorded.Expect(t, f.dir, "refund:hold refund:intent "+c.receipts)
		approvals := testkit.ReadFile(t, filepath.Join(f.dir, recorder.ApprovalsFile))
		actions := bytes.Count(approvals, []byte("agent.action.v1"))
		if actions != c.actions || bytes.Count(approvals, []byte("\n")) != 1+c.actions {
			t.Errorf("after %d %s, want the approval and %d actions, and got %s", c.status, c.body, c.actions,
				approvals)
		}
	}
}
