package e2e

import (
	"testing"

	"rlog/internal/testkit"
)

func TestPublishedLessonReceiptsProveOffline(t *testing.T) {
	chain := testkit.Vector(t, "lesson18", "published", "03_chain_three_receipts.json")
	published := func(name string) string { return testkit.Vector(t, "lesson18", "published", name) }
	w := newWorld(t)
	witnesses := w.witnesses(2)
	w.initLog("log", witnesses...)
	server := w.serve("rlog", "--log", "log")
	member := w.withToken(w.rlog(0, "member", "add", "--log", "log", "contoso").only()).
		withEnv("RLOG_LOG=" + server.URL)
	w.rlog(0, "key", "add", "--log", "log", "--member", "contoso", testkit.Manifest(t, "lesson18")[0]["public_key_hex"])

	member.rlog(0, "add", chain).prints("added 3 receipts", "witnessed by w1.example, w2.example")
	member.rlog(0, "add", published("01_valid_receipt.json"))
	member.rlog(1, "add", published("02_tampered_receipt.json")).
		prints("02_tampered_receipt.json:1: bad-signature", "added 0")
	member.rlog(1, "add", published("04_resigned_receipt.json")).prints("unknown-key")
	member.rlog(1, "add", published("old_01_valid_receipt.json")).prints("legacy-rule", "digest", "older rule").
		says("--legacy")
	member.rlog(0, "trust", "--out", "trust")
	member.rlog(0, "prove", chain, "--out", "all.json")
	// A customer has no token.
	w.rlog(0, "prove", "--log", server.URL, "--where", "sequence=1", "--out", "one.json", chain)

	for _, code := range []int{server.Stop(), witnesses[0].Stop(), witnesses[1].Stop()} {
		if code != 0 {
			t.Errorf("a server ended with exit code %d on SIGTERM", code)
		}
	}
	w.rlog(0, "verify", "--trust", "trust", "all.json").prints("3 receipts", "signed by contoso", "HOLDS")
	w.rlog(0, "verify", "one.json", "--trust", "trust").prints("1 receipt;", "sequence: 1", "existed by")
	w.rlog(3, "verify", "one.json").prints("UNPROVEN").omits("existed by")
}

func TestLessonFindingsAreToldApart(t *testing.T) {
	rows := testkit.Manifest(t, "lesson18")
	w := newWorld(t)
	reasons := map[string][]string{
		"published/02_tampered_receipt.json": {"bad-signature"},
		"published/04_resigned_receipt.json": {"unknown-key"},
		"generated/edited.json": {
			"(item 2): signature bad, link good, sequence good",
			"(item 3): signature good, link bad, sequence good",
		},
		"generated/removed.json": {
			"(item 2): signature good, link bad, sequence bad",
			"(item 3): signature good, link good, sequence good",
		},
		"generated/sequence-gap.json": {"(item 3): signature good, link good, sequence bad"},
		"generated/bad-genesis.json":  {"bad-genesis"},
		"generated/other-key.json":    {"unknown-key"},
	}
	for _, row := range rows {
		args := []string{"verify", "--key", row["public_key_hex"], testkit.Vector(t, "lesson18", row["file"])}
		switch row["expected"] {
		case "valid":
			w.rlog(0, args...).prints("HOLDS")
			w.rlog(3, "verify", args[3]).prints("no-pinned-key", "UNPROVEN")
		case "legacy":
			w.rlog(1, args...).prints("legacy-rule").omits("bad-signature")
			w.rlog(0, append(args, "--legacy")...).prints("lesson18-digest")
		default:
			w.rlog(1, args...).prints(reasons[row["file"]]...).prints("DOES NOT HOLD")
		}
	}
}
