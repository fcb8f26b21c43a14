package e2e

import (
	"strings"
	"testing"

	"rlog/internal/testkit"
)

func TestALibrarysErrorGetsTheFlagThatHelps(t *testing.T) {
	w := newWorld(t)
	w.initLog("log", w.witnesses(1)...)
	w.initLog("other")
	for _, member := range []string{"acme", "contoso"} {
		w.member("log", member)
		file := w.write(member+".jsonl", testkit.Lines(testkit.Sign(testkit.Signer(member), "BK", "")))
		w.rlog(0, "add", "--log", "log", "--keep", file)
	}
	w.rlog(0, "trust", "--log", "log", "--out", "trust")
	w.write("rows.csv", []byte("ref,price\nBK,1\n"))
	for line, hint := range map[string]string{
		"prove --log log --out p":                       "--where FIELD=VALUE",
		"prove --log log --out p --where booking_id=BK": "choose one with --member",
		"export --log log":                              "choose one with --member",
		"erase --log log --kept --where booking_id=BK":  "choose one with --member",
		"audit --log log --trust trust --member " +
			"nobody": "rlog trust --update adds new members",
		"audit --log other --trust trust":                                               "check --log and --trust",
		"monitor --log other --trust trust --member acme --state state.json acme.jsonl": "check --log and --trust",
		"reconcile --trust trust --on booking_id acme.jsonl rows.csv":                   "--on LEFT=RIGHT",
		"reconcile --trust trust --on ref acme.jsonl rows.csv":                          "check --on and --where",
	} {
		w.rlog(2, strings.Fields(line)...).says(hint)
	}
}
