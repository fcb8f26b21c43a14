package e2e

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"

	"rlog/internal/testkit"
	"rlog/internal/testkit/recorded"
)

func TestReconcilingUnderARetiredKey(t *testing.T) {
	w := newWorld(t).ownLog("", publicKey("agency"))
	signer := testkit.Signer("agency")
	book := func(id string) []byte { return testkit.Sign(signer, id, `,"price":100`) }
	logged := testkit.Lines(book("A1"), book("A2"))
	w.rlog(0, "add", w.write("r.jsonl", logged))
	w.rlog(0, "key", "retire", "--member", "contoso", publicKey("agency"))
	w.rlog(0, "trust", "--out", "trust", "--update")
	w.rlog(0, "prove", "--where", "booking_id=A1", "--out", "first.proof", "r.jsonl")
	w.rlog(0, "prove", "--where", "booking_id=A2", "--out", "last.proof", "r.jsonl")

	reconcile := []string{"reconcile", "--trust", "trust", "r.jsonl", "export.csv"}
	w.write("export.csv", []byte("booking_id,price\nA1,100\nA2,100\n"))
	w.rlog(3, reconcile...).prints("r.jsonl:2: key-ended: 2 receipts").says("--proof")
	w.rlog(3, append(reconcile, "--proof", "first.proof")...).prints("key-ended: 1 receipt ")
	w.rlog(0, append(reconcile, "--proof", "last.proof")...)

	w.write("r.jsonl", append(logged, book("A3")...))
	w.write("export.csv", []byte("booking_id,price\nA1,100\nA2,100\nA3,100\n"))
	w.rlog(3, append(reconcile, "--proof", "last.proof")...).prints("r.jsonl:3: key-ended: 1 receipt ")
}

func TestReconcilingSaltedFields(t *testing.T) {
	w := newWorld(t)
	w.write("agency.key", testkit.Key("agency").JWK())
	w.write("calls.jsonl", []byte(
		`{"tool_name":"book","booking_id":"A1","tool_args":{"price":100},"result":"ok"}`+"\n"+
			`{"tool_name":"book","booking_id":"A2","tool_args":{"price":5},"result":"ok"}`))
	w.rlog(0, "sign", "--key", "agency.key", "--out", "r.jsonl", "calls.jsonl")
	reconcile := func(code int, flags ...string) outcome {
		return w.rlog(code,
			append([]string{"reconcile", "--key", publicKey("agency"), "r.jsonl", "export.csv"}, flags...)...)
	}
	w.write("export.csv", []byte("booking_id,Amount\nA1,9999\nA2,5\n"))
	reconcile(3).prints("nothing-compared").says("--compare booking_id")
	reconcile(0, "--compare", "booking_id")
	reconcile(2, "--compare", "cost=Amount").says("tool_args.price")
	reconcile(1, "--compare", "price=Amount").prints(`"A1": price=Amount is "100" here and "9999"`)

	w.rlog(0, "erase", "--no-log", "--where", "booking_id=A2", "r.jsonl")
	reconcile(1, "--compare", "tool_args.price=Amount").
		prints(`differs: booking_id "A1"`, `values-not-kept: booking_id "A2"`)
	w.write("export.csv", []byte("booking_id,Amount\nA1,100\nA2,5\n"))
	reconcile(3, "--compare", "tool_args.price=Amount").prints("1 value of booking_id agree").omits("differs")
}

func TestReconcilingMemoryNeedsItsToolsNamed(t *testing.T) {
	w := newWorld(t)
	const kept = `{"memory_id":"m-2","text":"two"}`
	w.proxied(slices.Concat(mcpCall(1, "remember", `{"memory_id":"m-1","text":"one"}`), mcpCall(2, "remember", kept)))
	w.proxied(mcpCall(3, "drop", `{"memory_id":"m-1","reason":"asked"}`))
	reconcile := []string{
		"reconcile", "--key", publicKey(recorded.Agent), "--on", "memory_id", "--write-tool", "remember",
		"state", w.write("store.jsonl", []byte(kept)),
	}
	w.rlog(3, reconcile...).prints(`unknown-tool: nothing says what "drop" does`).says("--delete-tool")
	w.rlog(0, append(reconcile, "--delete-tool", "drop")...)
	w.rlog(1, append(reconcile, "--read-tool", "drop")...).prints(`memory-removed: memory "m-1"`)
	w.rlog(2, append(reconcile, "--delete-tool", "remember")...).says("two effects")
}

func TestReconcilingAProof(t *testing.T) {
	w, _ := newWorld(t).witnessedLog()
	w.write("contoso.key", testkit.Key("contoso").JWK())
	w.write("calls.jsonl", []byte(
		`{"tool_name":"book","booking_id":"A1","tool_args":{"price":100},"result":"ok"}`+"\n"+
			`{"tool_name":"book","booking_id":"A2","tool_args":{"price":5},"result":"ok"}`))
	w.rlog(0, "sign", "--key", "contoso.key", "--out", "r.jsonl", "calls.jsonl")
	w.rlog(0, "add", "r.jsonl")
	w.rlog(0, "trust", "--log", "log", "--out", "trust")
	w.rlog(0, "prove", "--where", "booking_id=A2", "--reveal", "tool_args", "--out", "a2.proof", "r.jsonl")
	reconcile := []string{"reconcile", "--trust", "trust", "--compare", "price", "a2.proof", "export.csv"}
	narrowed := append(slices.Clip(reconcile), "--where", "booking_id=A2")

	w.write("export.csv", []byte("booking_id,price\nA1,100\nA2,5\n"))
	w.rlog(3, reconcile...).prints(`only-right: booking_id "A1"`, "a proof need not hold every receipt")
	w.rlog(0, narrowed...).prints("a proof of 1 receipt signed by contoso", "1 value of booking_id agree")
	w.write("export.csv", []byte("booking_id,price\nA2,6\n"))
	w.rlog(1, reconcile...).prints(`price is "5" here and "6"`)

	w.write("export.csv", []byte("booking_id,price\nA2,5\n"))
	proof := testkit.ReadFile(t, w.path("a2.proof"))
	w.write("a2.proof", bytes.Replace(proof, []byte(`\nindex `), []byte(`\nindex 1`), 1))
	w.rlog(1, reconcile...).prints("not-included", "0 values of booking_id agree")
}

func TestReconcilingWithManyFindings(t *testing.T) {
	w := newWorld(t)
	rows := "booking_id;day;guest\n<b>;1.4.2026;Zo\xeb\n"
	for i := range 200 {
		rows += fmt.Sprintf("A%d;15.4.2026;\n", i)
	}
	w.write("april.csv", []byte(rows+"Z;15.5.2026;\n"))
	w.write("other.csv", []byte("booking_id,day\nA0,2026-04-15\n"))
	reconcile := func(code int, flags ...string) outcome {
		return w.rlog(code, append([]string{"reconcile", "april.csv", "other.csv", "--time", "day",
			"--from", "2026-04-01", "--to", "2026-04-30"}, flags...)...)
	}
	reconcile(2).says("--encoding")
	text := reconcile(1, "--encoding", "1252", "--csv", "found.csv", "--html", "found.html").
		prints("200 findings in all", "199 only-left (does not hold)", "1 only-left (unproven)", "leaves out 1 value")
	if lines := strings.Count(text.Stdout, "\n"); lines > 20 {
		t.Errorf("the summary has %d lines", lines)
	}
	all := reconcile(1, "--encoding", "1252", "--json").Stdout
	table := testkit.ReadFile(t, w.path("found.csv"))
	if strings.Count(all, `"only-left"`) != 200 || bytes.Count(table, []byte("only-left")) != 200 {
		t.Error("JSON or CSV lacks findings")
	}
	page := string(testkit.ReadFile(t, w.path("found.html")))
	if !strings.Contains(page, "records that only april.csv has (199)") || !strings.Contains(page, "&lt;b&gt;") {
		t.Errorf("the report lacks its sentence, or does not escape a key:\n%s", page)
	}
	reconcile(1, "--encoding", "1252", "--html", "found.html")
	reconcile(2, "--html", "other.csv").says("left as it is")
}
