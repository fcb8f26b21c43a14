package e2e

import (
	"bytes"
	"context"
	"encoding/json"
	"log/slog"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"rlog/client"
	"rlog/internal/testkit"
	"rlog/internal/testkit/rig"
	"rlog/log"
	"rlog/receipts"
	"rlog/recorder"
	"rlog/recorder/toolpolicy"
)

// What a release stored must open whole in every later one. testdata/README.md says what is in it.
func TestStoredFormatsStillOpen(t *testing.T) {
	w := newWorld(t)
	testkit.NoError(t, os.CopyFS(w.dir, os.DirFS(filepath.Join(testkit.Root(), "testdata", "v1"))))
	w.rlog(0, "verify", "--trust", "trust", "booking.proof.json").
		prints("entry 5 of v1.example/receipts", "existed by 2027-01-02", `booking_id: "BK-2"`)
	w.rlog(0, "fsck", "--log", "log").prints("10 entries", "2 kept receipts")
	w.rlog(0, "member", "list", "--log", "log").prints("contoso: member, 1 key, retained for 183 days, hold case-17")
	kept := w.rlog(0, "export", "--log", "log", "--where", "booking_id=BK-3").only()
	if !bytes.Contains(w.read("receipts.jsonl"), []byte(kept+"\n")) {
		t.Errorf("the kept receipt reads %s", kept)
	}
	w.rlog(0, "prove", "--log", "log", "--where", "booking_id=BK-2", "--out", "again.json")
	w.rlog(0, "verify", "--trust", "trust", "again.json").prints("entry 5 of", "existed by 2027-01-02")
	w.rlog(0, "reveal", "--where", "booking_id=BK-3", "--field", "to", "--out", "-", "receipts.jsonl").prints("SYD")
	witness := w.serve("rlog-witness", "--dir", "witness")
	w.run(0, "rlog-witness", "status", "--dir", "witness").prints("v1.example/receipts", "10")

	// The log goes on, and the witness goes along. It is not at the address that the policy gives.
	transport := &http.Transport{DialContext: func(_ context.Context, network, _ string) (net.Conn, error) {
		return net.Dial(network, hostPort(witness))
	}}
	conn := testkit.Must(log.Dial(t.Context(), w.path("log"), log.Options{Transport: transport}))
	defer func() { testkit.NoError(t, conn.Close()) }()
	w.withStdin([]byte(`{"tool_name":"book","tool_args":{},"result":1}`)).
		rlog(0, "sign", "--key", "agent.key", "--out", "receipts.jsonl", "-")
	report := testkit.Must(conn.Add(t.Context(), receipts.ReadBytes("", w.read("receipts.jsonl")),
		client.AddOptions{Wait: rig.Timeout}))
	if report.Added != 1 || report.Repeated != 3 || report.Head == nil || report.Head.Size != 11 {
		t.Errorf("got %+v", report)
	}
}

// newStoredSite returns a world in a copy of testdata/v1/site, with its witness running. That is
// reached as an HTTP proxy, since it is not at the address that the policy gives.
func newStoredSite(t *testing.T) *world {
	w := newWorld(t)
	testkit.NoError(t, os.CopyFS(w.dir, os.DirFS(filepath.Join(testkit.Root(), "testdata", "v1", "site"))))
	witness := w.serve("rlog-witness", "--dir", "witness")
	token := strings.TrimSpace(string(w.read("contoso.token")))
	return w.withEnv("HTTP_PROXY=" + witness.URL).withEnv("NO_PROXY=").withEnv("no_proxy=").withToken(token)
}

// The first two bookings are dated by the witness that has been replaced.
const storedFirstDate = "2027-01-02 15:34:25"

func TestAStoredLogWithAPastPolicyStillOpens(t *testing.T) {
	w := newStoredSite(t)
	w.rlog(0, "verify", "--trust", "old-trust", "old.proof.json").
		prints("entry 5 of site.example/receipts", storedFirstDate)
	w.rlog(0, "fsck", "--log", "log").prints("17 entries, 8 heads and 10 kept receipts")
	w.rlog(0, "prove", "--log", "log", "--where", "booking_id=BK-1", "--out", "again.json", "receipts.jsonl")
	for _, trust := range []string{"trust", "trust.json"} {
		w.rlog(3, "verify", "--trust", trust, "old.proof.json").says("rlog refresh")
		w.rlog(0, "verify", "--trust", trust, "again.json").prints("entry 5 of").omits("past policy")
		w.rlog(0, "trust", "--log", "log", "--out", trust, "--update").prints("may date those")
		w.rlog(0, "verify", "--trust", trust, "again.json").prints("entry 5 of", storedFirstDate)
	}
	w.rlog(0, "reveal", "--where", "booking_id=BK-3", "--field", "to", "--out", "-", "receipts.jsonl").prints("SYD")
}

func TestAStoredBackupAndExportStillRestoreALog(t *testing.T) {
	w := newStoredSite(t)
	w.rlog(0, "fsck", "--log", "backup").prints("7 entries", "2 kept receipts")
	w.rlog(0, "fsck", "--log", "export").prints("17 entries", "10 kept receipts")
	w.rlog(0, "restore", "--log", "backup", "--from", "export").
		prints("from 7 to 17 entries", "2 records", "10 kept receipts")
	call := []byte(`{"tool_name":"book","tool_args":{},"result":1}`)
	w.withStdin(call).rlog(0, "sign", "--key", "agent.key", "--out", "receipts.jsonl", "-")
	w.rlog(0, "add", "--log", "backup", "receipts.jsonl").prints("added 1 receipt, found 3", "w2.example")
	w.rlog(0, "prove", "--log", "backup", "--where", "booking_id=BK-1", "--out", "again.json")
	w.rlog(0, "verify", "--trust", "old-trust", "again.json").prints("entry 5 of", storedFirstDate)
	w.rlog(0, "fsck", "--log", "backup").prints("18 entries", "10 kept receipts")
}

func TestAStoredMonitorStateStillOpens(t *testing.T) {
	w := newStoredSite(t)
	monitor := []string{"monitor", "--log", "log", "--trust", "trust", "--member", "contoso", "--state", "monitor.json"}
	// With no state it would also miss the first two bookings, at 5 and 6.
	w.rlog(1, append(monitor, "state")...).prints("not-issued", "index 9 of").omits("index 5 of", "index 6 of")
	w.rlog(0, append(monitor, "state", "receipts.jsonl")...)
}

func TestAStoredProxyStateStillOpens(t *testing.T) {
	w := newStoredSite(t)
	w.rlog(0, "reveal", "--where", "booking_id=BK-5", "--field", "to", "--out", "-", "state").prints("CDG")
	// Held calls and approvals expire, so the clock is put just after they were stored.
	synctest.Test(t, func(t *testing.T) {
		time.Sleep(time.Until(time.Date(2027, 1, 2, 15, 34, 38, 0, time.UTC)))
		useStoredHolds(t, w)
	})
	server := w.serve("rlog", "--log", "log")
	proxy := []string{
		"proxy", "--key", "proxy.key", "--state", "state", "--log", server.URL,
		"--policy", "policy.cedar", "--approver-key", "ada.key.pub",
	}
	w.withStdin(mcpCall(1, "search", "{}")).rlog(0, append(proxy, answeringServer...)...)
	// 10 were logged before, and 4 were waiting. The refunds add 5, and the search adds 2.
	audit := []string{
		"audit",
		"--log",
		"log",
		"--trust",
		"trust",
		"--policy",
		"policy.cedar",
		"state",
		"receipts.jsonl",
	}
	w.rlog(0, audit...).prints("contoso: 21 logged, 21 shown")
}

func useStoredHolds(t *testing.T, w *world) {
	waiting := testkit.Must(recorder.ReadHeld(w.path("state"), "8c0b1080adb4f541"))
	if disclosure := testkit.Must(waiting.Export()); !bytes.Contains(disclosure, []byte("400")) {
		t.Errorf("the held call reads %s", disclosure)
	}
	approver := testkit.Must(receipts.ParsePrivateKey(w.read("ada.key"))).Public()
	approver.Role = receipts.RoleApprover
	r := testkit.Must(recorder.Open(recorder.Options{
		Key:      testkit.Must(receipts.ParsePrivateKey(w.read("proxy.key"))),
		Dir:      w.path("state"),
		AgentID:  "travel-bot",
		PolicyID: "policy.cedar",
		Clear:    []string{"booking_id"},
		Logger:   slog.New(slog.DiscardHandler),
		Policy: testkit.Must(toolpolicy.Parse("policy.cedar",
			w.read("policy.cedar"))),
		Approvers: []receipts.Key{approver},
	}))
	defer func() { testkit.NoError(t, r.Close()) }()
	refund := recorder.Wrap(r, "refund", func(context.Context, json.RawMessage) (string, error) { return "done", nil })
	args := json.RawMessage(`{"booking_id":"BK-5","amount":300}`)
	testkit.Must(refund(t.Context(), args))
	if _, err := refund(t.Context(), args); err == nil {
		t.Error("the stored approval served twice")
	}
}
