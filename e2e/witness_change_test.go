package e2e

import (
	"bytes"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"rlog/internal/testkit"
	"rlog/internal/testkit/rig"
	"rlog/receipts"
	"rlog/receipts/findings"
)

// setWitnesses replaces a log's policy by one that needs the given number of the witnesses.
func (w *world) setWitnesses(log string, needed int, witnesses ...*witnessProcess) {
	w.t.Helper()
	var policy, labels strings.Builder
	for _, witness := range witnesses {
		fmt.Fprintf(&policy, "witness %s %s %s\n", witness.dir, witness.vkey, witness.URL)
		labels.WriteString(" " + witness.dir)
	}
	fmt.Fprintf(&policy, "group g %d%s\nquorum g\n", needed, &labels)
	w.rlog(0, "witness", "policy", "--log", log, w.write("next.policy", []byte(policy.String())))
}

// A changingLog starts with the first of five witnesses, all of which know it.
type changingLog struct {
	*world
	all    []*witnessProcess
	signer *receipts.Signer
	chain  [][]byte
}

func newChangingLog(t *testing.T) *changingLog {
	c := &changingLog{world: newWorld(t), signer: testkit.Signer("contoso")}
	c.all = c.witnesses(5)
	vkey := c.initLog("log", c.all[0])
	for _, witness := range c.all[1:] {
		c.run(0, "rlog-witness", "add-log", "--dir", witness.dir, vkey)
	}
	c.write("token", []byte(c.member("log", "contoso")))
	return c
}

// sign adds a booking to r.jsonl.
func (c *changingLog) sign(booking string) string {
	c.chain = append(c.chain, testkit.Sign(c.signer, booking, ""))
	return c.write("r.jsonl", testkit.Lines(c.chain...))
}

var pastPolicyName = regexp.MustCompile(`(?m)^(?:\+ )?past +(\w+),`)

func TestOnlyTheCurrentWitnessesShowThatAReceiptIsLogged(t *testing.T) {
	c := newChangingLog(t)
	c.rlog(0, "add", "--log", "log", c.sign("BK-1"))
	old := c.rlog(0, "prove", "--log", "log", "--out", "old.json", "r.jsonl")
	date := regexp.MustCompile(`existed by [^,]+, witnessed by w1.example`).FindString(old.Stdout)
	c.rlog(0, "prove", "--log", "log", "--blind", "--out", "old.blind", "r.jsonl")
	c.rlog(0, "trust", "--log", "log", "--out", "then")
	c.rlog(0, "trust", "--log", "log", "--out", "trust")
	rig.NextSecond()
	c.setWitnesses("log", 3, c.all[1:]...)
	c.rlog(0, "add", "--log", "log", c.sign("BK-2"))

	c.rlog(2, "trust", "--log", "log", "--out", "trust").prints("had the witness w1.example", "did NOT cosign")
	name := pastPolicyName.FindStringSubmatch(c.rlog(0, "trust", "--log", "log", "--out", "trust",
		"--update").Stdout)[1]
	c.rlog(3, "verify", "--trust", "trust", "old.json").omits("existed by").says("rlog refresh", name)
	c.rlog(0, "verify", "--trust", "trust", "--accept-past-policy", name, "old.json").prints(date, "was accepted")
	c.rlog(2, "verify", "--trust", "trust", "--accept-past-policy", "other", "old.json").says(name)

	c.rlog(0, "export", "--log", "log", "--all", "--out", "export")
	url := c.serve("rlog", "--log", "log").URL
	c.rlog(0, "refresh", "--log", url, "--out", "live.json", "old.json").prints("renewed 1 of 1")
	c.rlog(0, "refresh", "--log", url, "--out", "same.json", "live.json").prints("renewed 0 of 1")
	c.rlog(0, "refresh", "--log", "export", "--trust", "trust", "--out", "offline.json", "old.json")
	c.rlog(0, "prove", "--log", url, "--where", "booking_id=BK-1", "--out", "new.json", "r.jsonl")
	for _, file := range []string{"live.json", "same.json", "offline.json", "new.json"} {
		c.rlog(0, "verify", "--trust", "trust", file).
			prints(date+", under the past policy "+name, "it rests on the past policy")
		c.rlog(0, "verify", "--trust", "then", file).prints(date).omits("past policy")
	}
	c.rlog(0, "refresh", "--log", url, "--out", "old.blind", "old.blind")
	c.rlog(0, "verify", "--trust", "trust", "old.blind").omits("w1.example")
	c.rlog(0, "prove", "--log", url, "--where", "booking_id=BK-2", "--out", "plain.json", "r.jsonl")
	if !bytes.Contains(c.read("plain.json"), []byte("rlog/proof/v1")) ||
		!bytes.Contains(c.read("new.json"), []byte("rlog/proof/v2")) {
		t.Error("only a proof with an earlier head is of version 2")
	}
	c.rlog(1, "refresh", "--log", url, "--out", "none", c.edited("old.json", `index \d+`, "index 0")).
		prints("no proof was written")
	c.rlog(2, "refresh", "--log", url, "--out", "none", "r.jsonl").says("not a proof")

	c.rlog(0, "trust", "--log", "log", "--out", "trust", "--update", "--drop-past-policy", name)
	c.setWitnesses("log", 4, c.all[1:]...)
	c.rlog(0, "trust", "--log", "log", "--out", "trust", "--update").omits("w1.example").
		prints("the outgoing quorum cosigned")
	c.rlog(0, "refresh", "--log", url, "--trust", "trust", "--out", "new.json", "new.json")
	c.rlog(0, "verify", "--trust", "trust", "new.json").omits("w1.example")
}

func TestANewPolicysHeadMustExtendThePinnedOne(t *testing.T) {
	c := newChangingLog(t)
	testkit.NoError(t, os.CopyFS(c.path("copy"), os.DirFS(c.path("log"))))
	c.rlog(0, "add", "--log", "log", c.sign("BK-1"))
	c.rlog(0, "trust", "--log", "log", "--out", "trust")
	c.rlog(0, "trust", "--from", "trust", "--out", "copy.json")
	server := c.serve("rlog", "--log", "log")
	c.rlog(0, "prove", "--log", server.URL, "--out", "p.json", "r.jsonl")

	// New witnesses have no reason to refuse another history.
	c.all[0].Kill()
	c.setWitnesses("copy", 3, c.all[1:]...)
	c.write("other.jsonl", testkit.Lines(testkit.Bookings(testkit.Signer("contoso"), "other", 3)...))
	c.rlog(0, "add", "--log", "copy", "other.jsonl")
	before := c.read("trust/policy")
	c.rlog(1, "trust", "--log", "copy", "--out", "trust", "--update").prints("inconsistent-head")
	c.rlog(1, "trust", "--log", "copy", "--out", "copy.json", "--update").prints("inconsistent-head")
	if !bytes.Equal(before, c.read("trust/policy")) {
		t.Error("the new policy was pinned")
	}
	c.rlog(1, "prove", "--log", c.serve("rlog", "--log", "copy").URL, "--out", "q.json", "other.jsonl").
		prints("inconsistent-head")
}

func TestAddAndProveStopAtAWeakerPolicy(t *testing.T) {
	c := newChangingLog(t)
	c.world = c.withEnv("RLOG_LOG=" + c.serve("rlog", "--log", "log").URL).withToken(string(c.read("token")))
	c.rlog(0, "add", c.sign("BK-1"))
	c.setWitnesses("log", 3, c.all[1:]...)
	c.rlog(0, "add", c.sign("BK-2"))
	c.setWitnesses("log", 1, c.all[0])
	refused := c.rlog(3, "add", c.sign("BK-3")).prints("weaker-policy")
	c.rlog(3, "prove", "--where", "booking_id=BK-1", "--out", "p.json", "r.jsonl").
		prints("weaker-policy", "no proof was written")

	advice := regexp.MustCompile(`run: rlog (trust .*)`).FindStringSubmatch(refused.Stderr)[1]
	c.rlog(0, strings.Fields(advice)...).prints("WEAKER")
	c.rlog(0, "add", "r.jsonl")
	c.rlog(0, "prove", "--out", "p.json", "r.jsonl")
}

func TestEachLogHasItsOwnPolicy(t *testing.T) {
	c := newChangingLog(t)
	next := c.initLog("next", c.all[0])
	c.member("next", "contoso")
	c.rlog(0, "add", "--log", "log", c.sign("BK-1"))
	c.rlog(0, "prove", "--log", "log", "--out", "old.json", "r.jsonl")
	c.rlog(0, "seal", "--log", "log", "--successor", next, "log.example")
	c.rlog(0, "trust", "--log", "log", "--out", "trust").prints("sealed   log.example")
	c.rlog(0, "trust", "--log", "next", "--out", "trust", "--update")

	c.run(0, "rlog-witness", "add-log", "--dir", c.all[1].dir, next)
	c.setWitnesses("next", 1, c.all[1])
	c.rlog(0, "add", "--log", "next", c.write("next.jsonl", testkit.Sign(c.signer, "BK-2", "")))
	c.rlog(0, "prove", "--log", "next", "--out", "next.json", "next.jsonl")
	c.rlog(0, "trust", "--log", "next", "--out", "trust", "--update")
	c.rlog(0, "trust", "--from", "trust", "--out", "trust.json")
	for _, trust := range []string{"trust", "trust.json"} {
		c.agree(trust, receipts.Holds, "old.json", "next.json")
	}
	c.agree(c.edited("trust.json", `("seals": \{\s*"log.example": )\d+`, "${1}1"), findings.Fails, "old.json")
}
