package e2e

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"testing"
	"time"

	"rlog/audit"
	"rlog/internal/testkit"
	"rlog/proofs"
)

// auditedWorld has a log with a witness, the member contoso and its key file, a trust and an auditor's key.
func auditedWorld(t *testing.T) (*world, *witnessProcess) {
	w := newWorld(t)
	witness := w.witnesses(1)[0]
	w.initLog("log", witness)
	w.member("log", "contoso")
	w.write("agent.key", testkit.Key("contoso").JWK())
	w.rlog(0, "keygen", "--out", "auditor.key")
	w.rlog(0, "trust", "--log", "log", "--out", "trust")
	return w, witness
}

func (w *world) audit(code int, args ...string) outcome {
	w.t.Helper()
	return w.rlog(code, append([]string{"audit", "--log", "log", "--trust", "trust"}, args...)...)
}

// bookMany signs and logs more bookings, with salted values.
func (w *world) bookMany(file string, first, count int) {
	var calls []byte
	for n := first; n < first+count; n++ {
		calls = fmt.Appendf(calls,
			`{"tool_name":"book","booking_id":"BK-%d","tool_args":{"to":"LHR"},"result":"ok"}`+"\n", n)
	}
	w.withStdin(calls).rlog(0, "sign", "--key", "agent.key", "--out", file, "-")
	w.rlog(0, "add", "--log", "log", file)
}

func TestKillsOfAnAuditSkipNothing(t *testing.T) {
	w, _ := auditedWorld(t)
	random := rand.New(rand.NewPCG(1, 7))
	signer := testkit.Signer("contoso")
	const rounds, each = 6, 500
	for round := range rounds {
		chain := testkit.Bookings(signer, fmt.Sprint(round), each)
		w.rlog(0, "add", "--log", "log", w.write("all.jsonl", testkit.Lines(chain...)))
		args := []string{"--state", "state", w.write("shown.jsonl", testkit.Lines(chain[1:]...))}
		took := w.audit(1, "--state", "trial", "shown.jsonl").Took
		killed := w.command("rlog", append([]string{"audit", "--log", "log", "--trust", "trust"}, args...)...)
		testkit.NoError(t, killed.Start())
		time.Sleep(time.Duration(random.Float64() * float64(took)))
		_ = killed.Process.Kill() // It may have ended.
		_ = killed.Wait()
		got := decode[audit.Report](w.audit(1, append(args, "--json")...)).Members[0]
		if int(got.Logged) != (round+1)*each || int(got.NotShown) != round+1 {
			t.Fatalf("after kill %d, %d are logged and %d not shown", round, got.Logged, got.NotShown)
		}
	}
}

func TestARecordIsCheckedAndRepeatedWithTheLogGone(t *testing.T) {
	w, witness := auditedWorld(t)
	w.bookMany("receipts.jsonl", 0, 3)
	w.write("cut.jsonl", bytes.Join(bytes.SplitAfter(w.read("receipts.jsonl"), []byte("\n"))[:2], nil))
	sign := []string{"--sign", "auditor.key", "--record"}
	w.audit(2, "--record", "good.json", "receipts.jsonl").says("go together")
	w.audit(2, append(sign, "receipts.jsonl", "receipts.jsonl")...).says("left as it is")
	w.audit(0, append(sign, "good.json", "receipts.jsonl")...)
	w.audit(1, append(sign, "bad.json", "cut.jsonl")...)
	w.audit(0, append(sign, "excused.json", "--accept", "5=lost in a crash", "cut.jsonl")...)
	if record := string(w.read("bad.json")); strings.Contains(record, "BK-") || strings.Contains(record, "cut.jsonl") {
		t.Errorf("the record holds content: %s", record)
	}

	w.bookMany("receipts.jsonl", 3, 300)
	w.rlog(0, "export", "--log", "log", "--all", "--out", "export")
	witness.Kill()
	testkit.NoError(t, os.RemoveAll(w.path("log")))

	w.rlog(3, "verify", "--trust", "trust", "good.json").prints("unknown-auditor").omits("3 logged")
	w.rlog(0, "verify", "--key", "auditor.key.pub", "good.json").prints("contoso: 3 logged, 3 shown")
	w.rlog(0, "trust", "--from", "trust", "--auditor", "fabrikam=auditor.key.pub", "--out", "own.json")
	w.rlog(1, "verify", "--trust", "own.json", "bad.json").prints("the auditor fabrikam", "contoso not-shown, 1 in all")
	w.write("forged.json", bytes.ReplaceAll(w.read("bad.json"), []byte(`"fails"`), []byte(`"holds"`)))
	w.rlog(1, "verify", "--trust", "own.json", "forged.json").prints("bad-signature")
	// A member's key is no auditor's.
	record := decode[proofs.Report](w.rlog(0, "verify", "--trust", "own.json", "--json", "good.json")).Audits[0]
	w.write("own word.json", testkit.Must(record.Sign(testkit.Key("contoso"))))
	w.rlog(3, "verify", "--trust", "own.json", "own word.json").prints("unknown-auditor")

	repeat := func(code int, record string, args ...string) outcome {
		t.Helper()
		return w.rlog(
			code,
			append([]string{"audit", "--log", "export", "--trust", "own.json", "--repeat", record}, args...)...)
	}
	repeat(0, "good.json", "receipts.jsonl").prints("3 logged, 3 shown", "the same result as in the record")
	repeat(1, "bad.json", "cut.jsonl").prints("the same result as in the record")
	repeat(0, "excused.json", "cut.jsonl").prints("accepted (lost in a crash)", "the same result")
	repeat(1, "good.json", "cut.jsonl").prints("not-shown", "record-differs")
	repeat(3, "bad.json", "receipts.jsonl").prints("record-differs")
	repeat(2, "own word.json", "receipts.jsonl").says("no pinned auditor")
	repeat(2, "good.json", "--max-delay", "1h", "receipts.jsonl").says("leave out --max-delay")
}

func TestASampleMustBeOpenedUnlessItWasErasedBefore(t *testing.T) {
	w, _ := auditedWorld(t)
	w.bookMany("receipts.jsonl", 0, 40)
	erase := func(booking string) {
		w.rlog(0, "erase", "--log", "log", "--member", "contoso", "--where", "booking_id="+booking, "receipts.jsonl")
	}
	erase("BK-0")
	shown := w.write("auditor/receipts.jsonl", w.read("receipts.jsonl"))
	draw := func(file, size, seed string) string {
		w.audit(0, "--state", "state", "--draw", size, "--seed", seed, "--sample", file, shown).prints("of 39 calls")
		return fmt.Sprint(testkit.Must(audit.ParseSample(w.read(file))).Members["contoso"].Drawn)
	}
	if first := draw("ten.json", "10", "a"); first != draw("ten.json", "10", "a") ||
		first == draw("other.json", "10", "b") {
		t.Errorf("the seed does not decide the draw %s", first)
	}
	draw("all.json", "100", "a")
	check := func(code int, sample string, args ...string) outcome {
		t.Helper()
		return w.audit(code, append([]string{"--state", "state", "--sample", sample}, args...)...)
	}
	check(3, "ten.json").prints("sample-closed", "opened 0 of 10")
	w.rlog(0, "reveal", "--sample", "ten.json", "--out", "opened.json", "receipts.jsonl").prints("10 receipts")
	check(0, "ten.json", "--values", "opened.json").
		prints("10 calls drawn at random from 39", "25.9% or more", "1 receipt of contoso whose erasure")

	w.write("changed.json", bytes.Replace(w.read("opened.json"), []byte("LHR"), []byte("JFK"), 1))
	check(1, "ten.json", "--values", "changed.json").prints("bad-opening")
	w.rlog(0, "reveal", "--field", "tool_args", "--out", "half.json", "--where", "booking_id=BK-5", "receipts.jsonl")
	check(3, "all.json", "--values", "half.json").prints("opened 0 of 39")

	erase("BK-1")
	w.rlog(3, "reveal", "--sample", "all.json", "--out", "opened.json", "receipts.jsonl").
		prints("stays closed", "38 receipts")
	check(3, "all.json", "--values", "opened.json", "--accept-erasures").prints("sample-closed", "opened 38 of 39")
}

func TestManyFindingsAreSummedInATerminal(t *testing.T) {
	w, _ := auditedWorld(t)
	chain := testkit.Bookings(testkit.Signer("contoso"), "BK", 200)
	w.rlog(0, "add", "--log", "log", w.write("all.jsonl", testkit.Lines(chain...)))
	var half [][]byte
	for i := 0; i < len(chain); i += 2 {
		half = append(half, chain[i])
	}
	w.write("half.jsonl", testkit.Lines(half...))
	for _, c := range []struct {
		args    []string
		summary string
		rows    int
	}{
		{[]string{"audit", "--log", "log"}, "contoso: not-shown: 97 more like these; 100 in all", 100},
		{[]string{"verify", "--signatures-only"}, "contoso: broken-link: 96 more like these; 99 in all", 99},
	} {
		args := append(c.args, "--trust", "trust", "--csv", "all.csv", "half.jsonl")
		text := w.rlog(1, args...).prints(c.summary, "  and so half.jsonl:2: sequence-gap").says("--json and --csv")
		listed := decode[proofs.Report](w.rlog(1, append(args, "--json")...)).Findings
		rows := bytes.Count(w.read("all.csv"), []byte("\n")) - 1
		if lines := strings.Count(text.Stdout, "\n"); lines > 25 || len(listed) != c.rows || rows != c.rows {
			t.Errorf("%s prints %d lines, and lists %d findings in JSON and %d in CSV", args[0], lines, len(listed),
				rows)
		}
	}
}
