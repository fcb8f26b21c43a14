package e2e

import (
	"fmt"
	"net/http"
	"os"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"rlog/api"
	"rlog/internal/testkit"
	"rlog/internal/testkit/procs"
	"rlog/internal/testkit/rig"
	"rlog/proofs"
)

func expectBody(t *testing.T, url string, parts ...string) string {
	t.Helper()
	status, body := httpGet(t, url)
	for _, part := range parts {
		unwanted, isUnwanted := strings.CutPrefix(part, "!")
		if status != http.StatusOK || strings.Contains(body, unwanted) == isUnwanted {
			t.Fatalf("want %q at %s, which answers %d: %s", part, url, status, body)
		}
	}
	return body
}

func metricsURL(server *procs.Server) string {
	address := regexp.MustCompile(`serving metrics.*(127\.0\.0\.1:\d+)`).FindStringSubmatch(server.Output())
	return "http://" + address[1] + "/metrics"
}

func TestHungWitnessesShowWhileReceiptsKeepComing(t *testing.T) {
	w := newWorld(t)
	witnesses := w.witnesses(4)
	w.initLog("log", witnesses...)
	w.member("log", "contoso")
	server := w.serve("rlog", "--log", "log", "--metrics-listen", "127.0.0.1:0")
	signer := testkit.Signer("contoso")
	add := func() { w.withStdin(testkit.Sign(signer, "BK", "")).rlog(0, "add", "--log", "log", "--no-wait", "-") }
	ticks := func() int { return strings.Count(expectBody(t, server.URL+"/"), "✓") }
	rig.Eventually(t, "all four cosign", func() bool { return ticks() == 4 })
	w.rlog(0, "status", "--log", server.URL)
	expectBody(t, metricsURL(server), "rlog_quorum 1")

	for _, hung := range witnesses[2:] {
		hung.Signal(syscall.SIGSTOP)
	}
	hungAt := time.Now()
	// The log has then asked the hung ones again, and has no answer to that yet.
	rig.Eventually(t, "the live witnesses have cosigned a second time", func() bool {
		add()
		times := regexp.MustCompile(`countersigned"><span title="([^"]+)"`).
			FindAllStringSubmatch(expectBody(t, server.URL+"/"), -1)
		return len(times) == 4 && times[0][1] > times[3][1] && time.Since(hungAt) > 6*time.Second
	})
	add()
	expectBody(t, server.URL+"/", "not being witnessed", "!still hold")
	if got := ticks(); got != 2 {
		t.Errorf("the page shows %d ticks", got)
	}
	expectBody(t, server.URL+"/readyz", "no quorum")
	expectBody(t, metricsURL(server), "rlog_quorum 0", `witness="w4.example"} 1`, `witness="w1.example"} 0`)
	w.rlog(3, "status", "--log", server.URL).prints("no quorum", "w3.example: no answer", "w4.example").
		omits("w1.example")

	for _, hung := range witnesses[2:] {
		hung.Signal(syscall.SIGCONT)
	}
	rig.Eventually(t, "all four cosign again", func() bool { return ticks() == 4 })
	w.rlog(0, "status", "--log", server.URL)
	expectBody(t, server.URL+"/readyz", "ready")
}

func TestLogOwnsUpToAProvenFork(t *testing.T) {
	w := newWorld(t)
	witnesses := w.witnesses(2)
	w.splitLog(witnesses, [2]int{5, 5})
	_, other := httpGet(t, witnesses[1].URL+fmt.Sprintf("/%s/checkpoint", proofs.OriginHash("log.example")))
	w.run(1, "rlog-witness", "submit", witnesses[0].URL, w.write("other", []byte(other)))
	w.withStdin(testkit.Sign(testkit.Signer("contoso"), "late", "")).rlog(0, "add", "--log", "log", "--no-wait", "-")
	if status := decode[api.Status](w.rlog(3, "status", "--log", "log", "--json")); !status.Forked {
		t.Fatal(status)
	}
	w.rlog(3, "status", "--log", "log").prints("signed two histories", "w1.example holds the evidence")
}

func TestRestoredWitnessStopsAndIsReplaced(t *testing.T) {
	w := newWorld(t)
	old := w.witnesses(1)[0]
	vkey := w.initLog("log", old)
	w.member("log", "contoso")
	server := w.serve("rlog", "--log", "log")
	w.run(0, "rlog-witness", "add-log", "--dir", old.dir, vkey, server.URL)
	w.rlog(0, "status", "--log", "log")
	backup := w.read("w1/state/table")
	signer := testkit.Signer("contoso")
	w.rlog(0, "add", "--log", "log", w.write("first.json", testkit.Sign(signer, "BK-1", "")))
	old.Kill()
	testkit.NoError(t, os.WriteFile(w.path("w1/state/table"), backup, 0o600))

	serve := []string{"serve", "--dir", old.dir, "--listen", "127.0.0.1:0"}
	w.run(2, "rlog-witness", serve...).says("old copy", "new key")
	server.Stop()
	w.run(2, "rlog-witness", serve...).says("old copy")
	w.run(2, "rlog-witness", "status", "--dir", old.dir).says("old copy")

	successor := w.run(0, "rlog-witness", "init", "--dir", "new", "--name", "new.example").only()
	w.run(0, "rlog-witness", "add-log", "--dir", "new", vkey, server.URL)
	w.rlog(0, "witness", "add", "--log", "log", successor, w.serve("rlog-witness", "--dir", "new").URL)
	w.rlog(0, "witness", "remove", "--log", "log", "w1.example")
	w.rlog(0, "add", "--log", "log", w.write("second.json", testkit.Sign(signer, "BK-2", "")))
	w.rlog(0, "status", "--log", "log")
}
