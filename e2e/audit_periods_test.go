package e2e

import (
	"fmt"
	"os"
	"sync"
	"testing"
	"time"

	"rlog/audit"
	"rlog/internal/testkit"
	"rlog/internal/testkit/procs"
	"rlog/internal/testkit/rig"
	"rlog/recorder"
	"rlog/recorder/vault"
)

// endedSecond returns a second that is over, and in which nothing that comes next can be witnessed.
func endedSecond() string {
	now := time.Now()
	rig.NextSecond()
	return now.UTC().Format(time.RFC3339)
}

func TestAPeriodClosesOnALogWithNoServer(t *testing.T) {
	w := newWorld(t)
	witnesses := w.witnesses(1)
	w.initLog("log", witnesses...)
	w.member("log", "contoso")
	w.rlog(0, "trust", "--log", "log", "--out", "trust")
	signer := testkit.Signer("contoso")
	add := func(name string) {
		w.rlog(0, "add", "--log", "log", w.write(name, testkit.Lines(testkit.Bookings(signer, name, 2)...)))
	}
	auditOf := func(code int, log string, args ...string) outcome {
		t.Helper()
		return w.rlog(code, append([]string{"audit", "--trust", "trust", "--log", log}, args...)...)
	}
	add("march")
	auditOf(3, "log", "--to", time.Now().AddDate(0, 0, 90).Format(time.DateOnly), "march").
		prints("period-open", "as of: ")
	to := endedSecond()
	add("april")
	auditOf(0, "log", "--to", to, "march").prints("2 logged, 2 shown")

	w.rlog(0, "export", "--log", "log", "--all", "--out", "export")
	add("may")
	auditOf(0, "export", "--to", to, "march", "april", "may")
	auditOf(3, "export", "march", "april", "may").prints("not-logged-yet")
	witnesses[0].Kill()
	auditOf(0, "export", "--to", to, "--max-age", "1ns", "march")
	auditOf(1, "export", "--to", to, w.write("kept for audit.jsonl", nil)).prints("not-shown")
}

func TestARunningProxyCanBeAuditedAndMonitored(t *testing.T) {
	w, _ := newWorld(t).witnessedLog()
	w.rlog(0, "trust", "--log", "log", "--out", "trust")
	policy := w.write("policy.cedar", []byte("permit (principal, action, resource);"))
	proxy := w.command("rlog", w.proxyArgs(append([]string{"--policy", policy}, answeringServer...)...)...)
	proxy.Stdin = nil
	calls := testkit.Must(proxy.StdinPipe())
	testkit.NoError(t, proxy.Start())
	done := make(chan struct{})
	var calling sync.WaitGroup
	calling.Go(func() {
		defer calls.Close()
		for id := 1; ; id++ {
			select {
			case <-done:
				return
			case <-time.After(20 * time.Millisecond):
				_, _ = calls.Write(mcpCall(id, "search", `{"q":1}`)) // A proxy that has died shows below.
			}
		}
	})
	stop := sync.OnceValue(func() error {
		close(done)
		calling.Wait()
		return proxy.Wait()
	})
	t.Cleanup(func() { _ = stop() })

	auditNow := func(flags ...string) (int, audit.Report) {
		args := []string{"audit", "--trust", "trust", "--json", "--policy", policy, "state"}
		o := w.rlogAnyCode(append(args, flags...)...)
		if o.Code != 0 && o.Code != 3 {
			o.fatalf("exit code %d", o.Code)
		}
		return o.Code, decode[audit.Report](o)
	}
	rig.Eventually(t, "a call has been made", func() bool {
		info, err := os.Stat(w.path("forwarded"))
		return err == nil && info.Size() > 0
	})
	rig.Eventually(t, "a call has been logged", func() bool {
		_, report := auditNow()
		return report.Members[0].Logged > 0
	})
	to := endedSecond()
	rig.Eventually(t, "the period's receipts have been logged", func() bool {
		code, _ := auditNow("--to", to)
		return code == 0
	})
	for range 3 {
		auditNow()
		w.auditState(0, "--policy", policy, "--to", to).prints("the policy was followed")
		w.rlog(0, "monitor", "--trust", "trust", "--state", "monitor.json", "state")
	}
	testkit.NoError(t, stop())
	w.auditState(0, "--policy", policy)
}

// rlogAnyCode runs rlog, whatever its exit code.
func (w *world) rlogAnyCode(args ...string) outcome {
	result, err := procs.Run(w.command("rlog", args...))
	testkit.NoError(w.t, err)
	return outcome{result, w.t, fmt.Sprint(args)}
}

func TestAPolicyCanBeAuditedAfterValuesAreErased(t *testing.T) {
	w, _ := newWorld(t).witnessedLog()
	policy := []string{"--policy", w.write("policy.cedar", []byte("permit (principal, action, resource);"))}
	pay := func(booking string) {
		w.proxied(mcpCall(1, "pay", fmt.Sprintf(`{"booking_id":%q}`, booking)),
			append(policy, "--clear", "booking_id")...)
	}
	pay("BK-1")
	w.auditState(0, policy...)
	rig.NextSecond()
	from := time.Now().UTC().Format(time.RFC3339)
	pay("BK-2")

	w.rlog(0, "erase", "--where", "booking_id=BK-1", "state")
	w.auditState(3, policy...).prints("values-erased").says("--accept-erasures")
	w.auditState(0, append(policy, "--accept-erasures")...).prints("accepted", "each of 1 recorded call")
	w.auditState(0, append(policy, "--from", from)...).omits("accepted")

	// Values that are merely gone are no erasure.
	testkit.NoError(t, os.Remove(vault.Beside(w.path("state/"+recorder.ChainFile))))
	w.auditState(3, append(policy, "--accept-erasures")...).prints("values-not-kept").says("--accept INDEX=REASON")
	w.auditState(0, append(policy, "--accept", "0-99=the disk was lost")...).omits("the policy was followed")
}

func TestReceiptsThatARotationStrandedCanBeAccepted(t *testing.T) {
	w, _ := newWorld(t).witnessedLog()
	chain := testkit.Bookings(testkit.Signer("contoso"), "BK", 4)
	w.rlog(0, "add", w.write("all.jsonl", testkit.Lines(chain[:2]...)))
	w.rlog(0, "key", "retire", "--log", "log", "--member", "contoso", publicKey("contoso"))
	w.rlog(0, "trust", "--log", "log", "--out", "trust")
	w.write("all.jsonl", testkit.Lines(chain...))

	args := []string{"audit", "--trust", "trust", "all.jsonl"}
	ids := decode[audit.Report](w.rlog(3, append(args, "--json")...)).Findings[0].IDs.String()
	w.rlog(3, args...).prints("id "+ids, "2 not logged yet").says("--accept ID=REASON")
	w.rlog(0, append(args, "--accept", ids+"=signed after the key was retired")...).
		prints("accepted (signed after the key was retired)", "except as accepted")
}
