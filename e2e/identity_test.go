package e2e

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"

	"rlog/internal/testkit"
	"rlog/internal/testkit/rig"
	"rlog/proofs"
	"rlog/receipts"
	"rlog/receipts/findings"
)

// keyFile writes testkit's private key of a name.
func (w *world) keyFile(name string) string { return w.write(name+".key", testkit.Key(name).JWK()) }

// byIdentity runs a subcommand of rlog key with contoso's identity key.
func (w *world) byIdentity(command string, args ...string) outcome {
	w.t.Helper()
	return w.rlog(0, append([]string{"key", command, "--log", "log", "--member", "contoso", "--identity", "root.key"},
		args...)...)
}

// identityLog serves a log in which contoso has only an identity key, and pins that in old.json.
func (w *world) identityLog() (member *world, url string) {
	w.initLog("log", w.witnesses(1)...)
	url = w.serve("rlog", "--log", "log").URL
	token := w.rlog(0, "member", "add", "--log", "log", "contoso").only()
	w.keyFile("root")
	w.rlog(0, "key", "add", "--log", "log", "--member", "contoso", "--role", "identity", publicKey("root"))
	w.rlog(0, "trust", "--log", "log", "--out", "old.json")
	return w.withToken(token).withEnv("RLOG_LOG=" + url), url
}

// cutProofs returns copies of a proof file that each lack one element, by that element's type.
func (w *world) cutProofs(file string) map[string][]string {
	entries := testkit.Must(proofs.ParseFile(w.read(file))).Entries
	cut := map[string][]string{}
	for i, entry := range entries {
		kind, _ := testkit.Must(receipts.ParseObject(entry.Receipt)).Text("type")
		text := testkit.Must(proofs.MarshalFile(slices.Delete(slices.Clone(entries), i, i+1)))
		cut[kind] = append(cut[kind], w.write(fmt.Sprint(file, ".cut", i), text))
	}
	return cut
}

func TestATrustFileOutlivesRotationsAndACutProofNeverHolds(t *testing.T) {
	w := newWorld(t)
	member, url := w.identityLog()
	w.byIdentity("add", w.keyFile("contoso"))
	w.rlog(0, "keygen", "--out", w.keyFile("boss"), "--request", "approver", "--trust", "old.json", "--member",
		"contoso")
	w.rlog(2, "key", "add", "--log", "log", "--member", "contoso", "--identity", "root.key",
		w.edited("boss.key.request", `"OKP"`, `"okp"`)).says("the request is damaged")
	w.byIdentity("add", "boss.key.request")
	w.rlog(2, "key", "add", "--log", "log", "--member", "contoso", publicKey("operator")).says("identity key")
	w.approvedRefund("BK-1", "boss")
	member.rlog(0, "add", "state")

	// A recorder goes on across two rotations, and a statement is made beside it.
	proxy := member.command("rlog", slices.Concat(
		[]string{"proxy", "--key", "agent.key", "--state", "state", "--clear", "booking_id", "--log", url},
		answeringServer)...)
	proxy.Stdin = nil
	calls := testkit.Must(proxy.StdinPipe())
	testkit.NoError(t, proxy.Start())
	defer calls.Close() // That ends it after a failure too.
	signer := "contoso"
	callUnder := func(key, booking string) {
		rig.Eventually(t, "the recorder signs with "+key, func() bool {
			before := bytes.Count(w.read("state/receipts.jsonl"), []byte("\n"))
			testkit.Must(calls.Write(mcpCall(before, "look", `{"booking_id":"`+booking+`"}`)))
			rig.Eventually(t, "the call is recorded", func() bool {
				return bytes.Count(w.read("state/receipts.jsonl"), []byte("\n")) == before+2
			})
			lines := strings.Split(strings.TrimSpace(string(w.read("state/receipts.jsonl"))), "\n")
			if !strings.Contains(lines[before], publicKey(key)) {
				rig.NextSecond()
				return false
			}
			return true
		})
		member.rlog(0, "add", "state")
	}
	for _, next := range []string{"second", "third"} {
		w.byIdentity("add", w.keyFile(next))
		w.write("agent.key", testkit.Key(next).JWK())
		callUnder(next, "BK-1")
		w.byIdentity("retire", publicKey(signer))
		signer = next
	}
	complete := []string{"--complete", "--where", "booking_id=BK-1"}
	member.rlog(2, slices.Concat([]string{"prove", "--sign", "contoso.key", "--out", "p", "state"}, complete)...).
		says("in use")
	member.rlog(0, slices.Concat([]string{"prove", "--trust", "old.json", "--sign", "third.key", "--out", "p", "state"}, complete)...).
		prints("receipts.statements.jsonl").
		omits("the log keeps")
	callUnder("third", "BK-2")
	testkit.NoError(t, calls.Close())
	testkit.NoError(t, proxy.Wait())

	verify := func(code int, file string, flags ...string) outcome {
		return w.rlog(code, slices.Concat([]string{"verify", "--trust", "old.json", file}, complete, flags)...)
	}
	verify(0, "p", "--max-age", "1h").prints("complete: contoso", "only an audit", "human.approval.v1",
		"knows the ends of contoso's keys as of").omits("rlog.statement.v1", "rlog.identity.v1", "BK-2")
	verify(3, "p", "--max-age", "1ms").prints("old-statement").omits("complete: contoso")
	w.agree("old.json", receipts.Holds, "p")
	cut := w.cutProofs("p")
	verify(3, cut["rlog.statement.v1"][0]).prints("no-statement")
	grants := cut["rlog.identity.v1"] // The approver's is the last.
	verify(3, grants[3]).prints("no-pinned-key")
	w.agree("old.json", findings.Fails, slices.Concat(grants[:3], cut["agent.tool_call.v1"][:2],
		cut["human.approval.v1"], cut["agent.action.v1"], []string{w.edited("p", `"act": "grant"`, `"act": "end"`)})...)

	// Anyone who holds the receipts gets the grants too.
	w.rlog(0, "prove", "--log", url, "--where", "booking_id=BK-2", "--out", "plain", "state")
	w.agree("old.json", receipts.Holds, "plain")
	verify(3, "plain").prints("no-statement")
	w.rlog(0, "calls", "state").omits("statement")
	w.rlog(0, "audit", "--log", "log", "--trust", "old.json", "state")

	w.byIdentity("revoke", "--since", "2020-01-01", publicKey("third"))
	w.rlog(3, "trust", "--log", url, "--out", "old.json", "--update").says("key affirm --public")
	w.byIdentity("affirm", "--public")
	w.rlog(0, "trust", "--log", url, "--out", "old.json", "--update").prints("compromised from 2020")
	w.agree("old.json", findings.Unproven, "plain", "p")
	w.rlog(3, "verify", "--trust", "old.json", "plain").prints("disowned by contoso")
	w.rlog(0, "trust", "--log", url, "--identity", "contoso="+publicKey("root"), "--out", "own.json").
		prints("on its identity key's word")
	w.rlog(3, "verify", "--trust", "own.json", "plain").prints("disowned")
	w.rlog(2, "trust", "--log", "log", "--identity", "contoso="+publicKey("thief"), "--out", "bad.json").
		says("pinning anew")
}

func TestAStatementSurvivesNewWitnessesAndGoesWithItsBooking(t *testing.T) {
	w := newWorld(t)
	witnesses := w.witnesses(2)
	vkey := w.initLog("log", witnesses[0])
	w.member("log", "contoso")
	w = w.withEnv("RLOG_LOG=log")
	w.write("calls.jsonl", []byte(`{"tool_name":"book","booking_id":"BK-1","tool_args":{},"result":1}`+"\n"+
		`{"tool_name":"book","booking_id":"BK-2","tool_args":{},"result":2}`+"\n"))
	w.rlog(0, "sign", "--key", w.keyFile("contoso"), "--out", "r.jsonl", "calls.jsonl")
	w.rlog(0, "add", "--keep", "r.jsonl")
	prove := func(code int, booking string, more ...string) outcome {
		return w.rlog(
			code,
			append([]string{"prove", "--complete", "--sign", "contoso.key", "--where", "booking_id=" + booking},
				more...)...)
	}
	prove(2, "BK-1", "--out", "calls.jsonl", "r.jsonl").says("left as it is")
	prove(1, "BK-9", "--out", "p", "r.jsonl").prints("no-match")
	if w.exists("r.statements.jsonl") {
		t.Fatal("a statement was made for a proof that was not")
	}
	prove(0, "BK-1", "--out", "p").prints("the log keeps it").omits("saved in")
	prove(0, "BK-1", "--out", "p", "r.jsonl").prints("the log keeps it", "saved in r.statements.jsonl")
	prove(0, "BK-2", "--out", "p", "r.jsonl")
	w.rlog(0, "sign", "--key", "contoso.key", "--out", "r.jsonl", w.write("more.jsonl",
		[]byte(`{"tool_name":"book","booking_id":"BK-3","tool_args":{},"result":3}`)))
	w.rlog(0, "add", "r.jsonl")

	rig.NextSecond()
	w.run(0, "rlog-witness", "add-log", "--dir", witnesses[1].dir, vkey)
	w.rlog(0, "witness", "add", witnesses[1].vkey, witnesses[1].URL)
	w.rlog(0, "trust", "--out", "trust.json")
	w.agree("trust.json", findings.Unproven, "p")
	w.rlog(0, "refresh", "--out", "p", "p")
	w.agree("trust.json", receipts.Holds, "p")
	w.rlog(0, "verify", "--trust", "trust.json", "--complete", "--where", "booking_id=BK-2", "p").prints("past policy")

	w.rlog(0, "erase", "--kept", "--dry-run", "--where", "booking_id=BK-1", "r.jsonl").prints("with 2 statements")
	w.rlog(0, "erase", "--kept", "--where", "booking_id=BK-1", "r.jsonl").prints("with 2 statements")
	for _, rest := range []string{string(w.read("r.statements.jsonl")), w.rlog(0, "export", "--member", "contoso").Stdout} {
		if strings.Contains(rest, "BK-1") || !strings.Contains(rest, `"value":"BK-2"`) {
			t.Errorf("after the erasure of BK-1, this is left: %s", rest)
		}
	}
	w.rlog(0, "audit", "--trust", "trust.json", "--accept-erasures", "r.jsonl")
}
