package e2e

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"rlog/internal/testkit"
	"rlog/internal/testkit/procs"
	"rlog/internal/testkit/recorded"
)

func TestAnApprovalOutlastsALoginAndARestart(t *testing.T) {
	w := newWorld(t)
	w.initLog("log", w.witnesses(1)...)
	w.member("log", recorded.Agent)
	w.rlog(0, "key", "add", "--log", "log", "--member", recorded.Agent, "--role", "approver",
		publicKey(recorded.Approver))
	var ran atomic.Int32
	upstream := httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer fresh" || r.RequestURI != "/mcp?tenant=7" {
			out.WriteHeader(http.StatusUnauthorized)
			return
		}
		ran.Add(1)
		io.WriteString(out, `{"jsonrpc":"2.0","id":1,"result":{}}`)
	}))
	defer upstream.Close()
	args := w.proxyArgs("--log", "log", "--policy", w.write("p.cedar", []byte(recorded.Policy)),
		"--approver-key", publicKey(recorded.Approver),
		"--upstream", upstream.URL+"/mcp", "--listen", "127.0.0.1:0", "--behind-tls-proxy")
	// run makes the same call with each token, through one run of the proxy.
	run := func(tokens ...string) {
		proxy := testkit.Must(procs.Start(w.command("rlog", args...)))
		t.Cleanup(proxy.Kill)
		for _, token := range tokens {
			call := bytes.NewReader(mcpCall(1, "refund", `{"amount":500}`))
			request := testkit.Must(http.NewRequest(http.MethodPost, proxy.URL+"/mcp/?tenant=7", call))
			request.Host = "tools.example"
			request.Header.Set("Content-Type", "application/json")
			request.Header.Set("Authorization", "Bearer "+token)
			response, err := http.DefaultClient.Do(request)
			testkit.NoError(t, err)
			response.Body.Close()
		}
		if proxy.Stop() != 0 {
			t.Fatal(proxy.Output())
		}
	}

	run("stale")
	id, _, _ := strings.Cut(w.rlog(0, "approve", "--state", "state").only(), " ")
	w.write("ada.key", testkit.Key(recorded.Approver).JWK())
	w.rlog(0, "approve", "--state", "state", "--key", "ada.key", "--yes", id)
	run("stale", "stale")
	w.run(1, "grep", "agent.action.v1", "state/receipts-approvals.jsonl")
	run("fresh", "fresh")

	recorded.Expect(t, w.path("state"),
		"refund:hold refund:intent refund:not_run refund:intent refund:not_run refund:intent refund:ok refund:hold")
	actions := bytes.Count(w.read("state/receipts-approvals.jsonl"), []byte("agent.action.v1"))
	if ran.Load() != 1 || actions != 1 {
		t.Errorf("the tool ran %d times, and %d actions are signed", ran.Load(), actions)
	}
	w.auditState(0, "--policy", "p.cedar").prints("the policy was followed")
}
