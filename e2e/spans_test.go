package e2e

import (
	"bytes"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"rlog/internal/testkit"
	"rlog/internal/testkit/procs"
	"rlog/internal/testkit/recorded"
)

func TestSpansBecomeLoggedCallsOnceAcrossAKill(t *testing.T) {
	w, _ := newWorld(t).witnessedLog()
	key := w.write("key", testkit.Key(recorded.Agent).JWK())
	// An agent's wrong clock must not fail the audit.
	starts := []time.Time{time.Now(), time.Now().AddDate(-1, 0, 0), time.Now().Add(time.Hour), time.Now()}
	span := func(id int) string {
		return fmt.Sprintf(`{"traceId":"%032x","spanId":"%016x","name":"ai.toolCall","startTimeUnixNano":"%d",`+
			`"attributes":[{"key":"ai.toolCall.name","value":{"stringValue":"book"}},`+
			`{"key":"ai.toolCall.args","value":{"stringValue":"{\"to\":\"LISBON\"}"}},`+
			`{"key":"ai.toolCall.result","value":{"stringValue":"{\"id\":\"BK-%[2]d\"}"}}]}`, 7, id, starts[id-1].UnixNano())
	}
	spans := []string{span(1), span(2), span(3)}
	send := func(withToken bool, spans []string) (*procs.Server, int) {
		server := testkit.Must(procs.Start(w.command("rlog", "record", "--key", key, "--state", "state",
			"--clear", "booking_id=result.id", "--listen", "127.0.0.1:0")))
		t.Cleanup(server.Kill)
		body := `{"resourceSpans":[{"scopeSpans":[{"spans":[` + strings.Join(spans, ",") + `]}]}]}`
		request := testkit.Must(http.NewRequest(http.MethodPost, server.URL+"/v1/traces", strings.NewReader(body)))
		request.Header.Set("Content-Type", "application/json")
		if withToken {
			request.Header.Set("Authorization", "Bearer "+strings.TrimSpace(string(w.read("state/.token"))))
		}
		response, err := http.DefaultClient.Do(request)
		testkit.NoError(t, err)
		response.Body.Close()
		return server, response.StatusCode
	}
	stranger, refused := send(false, spans)
	stranger.Stop()
	killed, first := send(true, spans[:2])
	killed.Kill()
	stopped, second := send(true, spans)
	stopped.Stop()
	if refused != http.StatusUnauthorized || first != http.StatusOK || second != http.StatusOK {
		t.Fatal(refused, first, second)
	}
	if !strings.Contains(stranger.Output(), "requests are being refused") {
		t.Errorf("the recorder does not say that it refused spans: %s", stranger.Output())
	}
	if bytes.Contains(w.read("state/receipts.jsonl"), []byte("LISBON")) {
		t.Error("an argument is in the clear")
	}
	w.rlog(0, "calls", "--key", publicKey(recorded.Agent), "state").
		prints("3 calls, verified", "LISBON", "the agent's own account")
	w.rlog(0, "prove", "--where", "booking_id=BK-2", "--out", "p.json", "state")
	w.auditState(0).prints("3 logged, 3 shown", "own account")

	// Arguments that a span lacks are not known to break the policy.
	policy := w.write("p.cedar", []byte(`permit (principal, action, resource) when { context.args.to == "LISBON" };`))
	w.auditState(0, "--policy", policy)
	last, _ := send(true, []string{strings.Replace(span(4), "ai.toolCall.args", "other", 1)})
	last.Stop()
	w.auditState(3, "--policy", policy).prints("values-not-kept").omits("decision-differs")
}
