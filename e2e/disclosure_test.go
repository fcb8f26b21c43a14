package e2e

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"os"
	"testing"

	"rlog/internal/testkit"
	"rlog/internal/testkit/samples"
)

const disclosedCalls = `{"tool_name":"book","booking_id":"BK-1","tool_args":{"to":"Zürich","traveller":{"passport":"X-777","name":"Ada L"}},"result":{"status":"is confirmed"}}
{"tool_name":"book","booking_id":"BK-2","tool_args":{"to":"Oslo Lufthavn"},"result":{"status":"is full"}}
`

func TestRevealOpensOnlyWhatIsAskedFor(t *testing.T) {
	w := newWorld(t)
	w.write("key", testkit.Key("contoso").JWK())
	w.rlog(0, "sign", "--key", "key", "--out", "r.jsonl", w.write("calls", []byte(disclosedCalls)))
	if mode := testkit.Must(os.Stat(w.path(".r.jsonl.values"))).Mode().Perm(); mode != 0o600 {
		t.Errorf("the values' mode is %o", mode)
	}
	secrets := []string{"X-777", "is confirmed", "Oslo Lufthavn", "BK-2"}
	file := w.rlog(0, "reveal", "--where", "booking_id=BK-1", "--field", "to", "--field", "tool_args.traveller.name",
		"r.jsonl").omits(secrets...)
	w.write("d.json", []byte(file.Stdout))
	w.rlog(0, "verify", "--key", publicKey("contoso"), "d.json").
		prints(`tool_args.to: "Zürich"`, `tool_args.traveller.name: "Ada L"`, "not opened: 2 fields",
			"no proof from a log").omits("passport")
	w.rlog(0, "verify", "--json", "--key", publicKey("contoso"), "d.json").prints(`"opened"`).omits(`"index"`, `"head"`)
	w.rlog(3, "verify", "d.json").omits("Zürich")
	w.write("edited.json", bytes.Replace(w.read("d.json"), []byte("Zürich"), []byte("Genève"), 1))
	w.rlog(1, "verify", "--key", publicKey("contoso"), "edited.json").prints("bad-opening").omits("Genève")

	w.rlog(1, "reveal", "--field", "to", "--field", "tpyo", "--out", "none.json", "r.jsonl").
		prints("nothing-to-open", "tool_args.tpyo")
	w.rlog(3, "reveal", "--field", "to", "--out", "none.json", w.write("copy.jsonl", w.read("r.jsonl"))).
		prints("values-not-kept")
	w.rlog(2, "reveal", "--field", "to", "--out", ".r.jsonl.values", "r.jsonl").says("left as it is")
	if w.exists("none.json") {
		t.Error("a failed reveal wrote a file")
	}

	w.initLog("log", w.witnesses(1)...)
	w.member("log", "contoso")
	w.rlog(0, "add", "--log", "log", "r.jsonl")
	w.rlog(0, "trust", "--log", "log", "--out", "trust")
	w.rlog(0, "prove", "--log", "log", "--where", "booking_id=BK-1", "--reveal", "to", "--out", "p.json", "r.jsonl")
	w.rlog(0, "verify", "--trust", "trust", "p.json").prints("of log.example", `tool_args.to: "Zürich"`).
		omits(secrets...)
	w.write("p.json", bytes.Replace(w.read("p.json"), []byte("Zürich"), []byte("Genève"), 1))
	w.rlog(1, "verify", "--trust", "trust", "p.json").prints("bad-opening").omits("Genève")
}

func TestAQuotedResultIsCheckedSaltedOrNot(t *testing.T) {
	w := newWorld(t)
	w.write("key", testkit.Key("contoso").JWK())
	w.write("calls", []byte(disclosedCalls))
	w.write("true.json", []byte("\uFEFF{\r\n  \"status\": \"is full\"\r\n}\r\n"))
	w.write("false.json", []byte(`{"status":"is free"}`))
	w.rlog(0, "sign", "--key", "key", "--out", "salted", "calls")
	w.rlog(0, "sign", "--key", "key", "--out", "plain", "--unsalted", "calls")
	for _, chain := range []string{"salted", "plain"} {
		w.rlog(0, "reveal", "--value", "result=true.json", "--out", "d.json", chain).prints("1 receipt")
		w.rlog(0, "verify", "--key", publicKey("contoso"), "d.json").prints("BK-2", "is full").
			omits("Oslo Lufthavn", "BK-1")
		w.write("d.json", bytes.Replace(w.read("d.json"), []byte("is full"), []byte("is free"), 1))
		w.rlog(1, "verify", "--key", publicKey("contoso"), "d.json").prints("bad-opening")
		w.rlog(1, "reveal", "--value", "result=false.json", chain).says("nothing-to-open")
		w.rlog(1, "reveal", "--value", "tool_args=true.json", chain).says("nothing-to-open")
	}
}

func TestSignToStdoutKeepsValuesBesideTheKey(t *testing.T) {
	w := newWorld(t)
	w.write("key", testkit.Key("contoso").JWK())
	w.write("r.jsonl", []byte(w.withStdin([]byte(disclosedCalls)).rlog(0, "sign", "--key", "key", "-").Stdout))
	w.rlog(0, "reveal", "--values", ".key.values", "--field", "result", "r.jsonl").prints("is confirmed", "is full")
}

func TestValuesOpenInOtherFormats(t *testing.T) {
	w := newWorld(t)
	w.write("value.json", []byte(`{"to": "Zürich 🚀", "fare": 345.0}`))
	hash := func(text string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(text))) }
	for _, c := range []struct {
		format       samples.Format
		name, hashed string
	}{
		{samples.Lesson, "tool_args", `{"fare":345,"to":"Zürich 🚀"}`},
		{samples.AgentReceipts, "parameters", `{"fare":345,"to":"Zürich 🚀"}`},
		{samples.Agora, "input", `{"fare":345.0,"to":"Zürich 🚀"}`},
		{samples.AGT, "args", `{"fare":345.0,"to":"Z\u00fcrich \ud83d\ude80"}`},
	} {
		w.write("receipt.json", c.format.Start("contoso").Next(hash("argumentsBK-0"), hash(c.hashed)))
		w.rlog(0, "reveal", "--key", publicKey("contoso"), "--value", c.name+"=value.json", "--out", "d.json",
			"receipt.json")
		w.rlog(0, "verify", "--key", publicKey("contoso"), "d.json").prints("behind", `"to":"Zürich 🚀"`)
		w.write("d.json", bytes.Replace(w.read("d.json"), []byte("345.0"), []byte("346.0"), 1))
		w.rlog(1, "verify", "--key", publicKey("contoso"), "d.json").prints("bad-opening")
	}
}
