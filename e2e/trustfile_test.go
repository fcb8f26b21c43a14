package e2e

import (
	"bytes"
	"regexp"
	"testing"

	"rlog/internal/testkit"
	"rlog/internal/testkit/samples"
)

func TestATrustFileStandsForADirectory(t *testing.T) {
	w := newWorld(t).withEnv("RLOG_LOG=log")
	w.initLog("log", w.witnesses(1)...)
	w.member("log", "contoso")
	w.member("log", "fabrikam")
	w.rlog(0, "add", w.write("r.jsonl", testkit.Lines(testkit.Bookings(testkit.Signer("contoso"), "BK", 1)...)))
	w.rlog(0, "prove", "--out", "p.json", "r.jsonl")

	fingerprint := regexp.MustCompile(`fingerprint of it all: .+`).
		FindString(w.rlog(0, "trust", "--out", "trust").prints("fingerprint of").Stdout)
	w.rlog(0, "trust", "--out", "new/trust.json").prints(fingerprint)
	w.rlog(0, "trust", "--from", "trust", "--out", "copy.json").prints(fingerprint).omits("log's own word")
	w.rlog(0, "trust", "--from", "copy.json", "--out", "back").prints(fingerprint)
	for _, trust := range []string{"trust", "new/trust.json", "copy.json", "back"} {
		w.rlog(0, "verify", "--trust", trust, "p.json").prints("signed by contoso")
	}

	w.rlog(0, "trust", "--member", "contoso", "--out", "own.json").omits("fabrikam", fingerprint)
	if bytes.Contains(w.read("own.json"), []byte("fabrikam")) {
		t.Error("a customer's trust file names another member")
	}
	w.rlog(2, "trust", "--member", "contoso", "--out", "copy.json").says("holds other members")
	w.rlog(2, "trust", "--member", "cotnoso", "--out", "none.json").says("contoso, fabrikam")
	w.rlog(2, "trust", "--out", "own.json").prints("+ member   fabrikam").says("--update")
	w.rlog(0, "trust", "--out", "own.json", "--update").prints(fingerprint)

	proof := w.read("p.json")
	w.rlog(2, "trust", "--out", "p.json", "--update").says("not a trust file")
	if !bytes.Equal(w.read("p.json"), proof) {
		t.Error("rlog trust wrote over a proof")
	}
	w.rlog(2, "verify", "--trust", "p.json", "own.json").says("this is a proof file")
	w.rlog(2, "verify", "own.json", "p.json").says("named by --trust").omits("HOLDS")
}

func TestAMembersTrustFileKeepsTheEndOfAKey(t *testing.T) {
	w := newWorld(t).withEnv("RLOG_LOG=log")
	w.initLog("log", w.witnesses(1)...)
	w.member("log", "contoso")
	w.rlog(0, "add", w.write("r.jsonl", testkit.Sign(testkit.Signer("contoso"), "BK", `,"refund":5`)))
	w.rlog(0, "prove", "--out", "p.json", "r.jsonl")
	w.rlog(0, "trust", "--member", "contoso", "--out", "before.json")
	w.write("respelt.json", samples.Edit(w.read("p.json"), `"refund": 5`, `"refund": 5000.00e-3`))
	w.rlog(0, "verify", "--trust", "before.json", "respelt.json").prints("refund: 5\n")

	w.rlog(0, "key", "revoke", "--member", "contoso", "--since", "2020-01-01", publicKey("contoso"))
	w.rlog(0, "trust", "--out", "trust")
	w.rlog(0, "trust", "--from", "trust", "--member", "contoso", "--out", "after.json")
	w.rlog(1, "verify", "--trust", "after.json", "p.json").prints("counts as compromised")
	w.rlog(0, "trust", "--from", "before.json", "--out", "after.json", "--update")
	w.rlog(1, "verify", "--trust", "after.json", "p.json").prints("counts as compromised")
}
