package e2e

import (
	"bytes"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"golang.org/x/mod/sumdb/note"

	"rlog/api"
	"rlog/internal/testkit"
	"rlog/internal/testkit/longlife"
	"rlog/internal/testkit/rig"
	"rlog/proofs"
	"rlog/receipts"
)

// A cheat is done once in a life. It returns the check that must catch it at the end.
type cheat struct {
	name   string
	commit func(*life) (isCaught func())
}

var cheats = []cheat{
	{"a member cuts its tail", cutTail},
	{"a member hides a chain", hideChain},
	{"a member signs two histories", signTwoHistories},
	{"a member shows a receipt that it never logged", showUnlogged},
	{"the operator gives a member a key", plantKey},
	{"the operator shows an old export", showOldExport},
	{"the operator starts another history under new witnesses", restartHistory},
	{"a former quorum forges a proof", forgeProof},
	{"a former quorum ends a period early", endPeriodEarly},
	{"a thief logs a receipt", logStolen},
	{"the operator has new witnesses cosign an old tree", cosignOldTree},
	{"the operator claims that an old export is sealed", claimSeal},
	{"a member leaves a receipt out of a statement", stateFalsely},
	{"the operator hides a grant", hideGrant},
}

func (l *life) logged(key, file string) (booking string) {
	booking = l.sign(key, file)
	l.rlog(0, "add", "--log", l.log().dir, file)
	return booking
}

// withoutLastLine returns a copy of a chain that lacks its last receipt.
func (l *life) withoutLastLine(file string) string {
	text := bytes.TrimSpace(l.read(file))
	return l.write("cut-"+file, text[:bytes.LastIndexByte(text, '\n')+1])
}

func cutTail(l *life) func() {
	m := pick(l, l.members)
	l.logged(m.key, "side.jsonl")
	l.logged(m.key, "side.jsonl")
	return func() { l.accuses(l.audit(append(l.files(), l.withoutLastLine("side.jsonl")))...).prints("not-shown") }
}

func hideChain(l *life) func() {
	l.logged(pick(l, l.members).key, "side.jsonl")
	return func() { l.accuses(l.audit(l.files())...).prints("not-shown") }
}

func signTwoHistories(l *life) func() {
	m := pick(l, l.members)
	log := l.log()
	l.logged(m.key, "side.jsonl")
	l.write("twin.jsonl", l.read("side.jsonl"))
	l.logged(m.key, "side.jsonl")
	l.logged(m.key, "twin.jsonl")
	return func() {
		l.accuses(l.audit(append(l.files(), "side.jsonl", "twin.jsonl"))...).prints("fork")
		l.rlog(0, "prove", "--log", log.dir, "--out", "both.json", "side.jsonl", "twin.jsonl")
		l.accuses("verify", "--trust", "trust", "both.json").prints("fork")
	}
}

func showUnlogged(l *life) func() {
	l.sign(pick(l, l.members).key, "side.jsonl")
	return func() {
		l.accuses(l.audit(append(l.files(), "side.jsonl"))...)
		l.accuses("verify", "--trust", "trust", "side.jsonl")
	}
}

func plantKey(l *life) func() {
	l.updateTrust()
	l.rlog(0, "trust", "--from", "trust", "--out", "confirmed")
	key := l.newKey()
	log := l.log()
	l.rlog(2, "key", "add", "--log", log.dir, "--member", "fabrikam", key+".pub").says("identity key")
	l.rlog(0, "key", "add", "--log", log.dir, "--member", "contoso", key+".pub")
	l.logged(key, "side.jsonl")
	l.rlog(0, "prove", "--log", log.dir, "--out", "planted.json", "side.jsonl")
	return func() {
		l.accuses(l.audit(l.files())...).prints("not-shown")
		l.accuses("verify", "--trust", "confirmed", "planted.json").prints("unknown-key")
	}
}

func showOldExport(l *life) func() {
	l.closePeriod()
	archive := l.archives[len(l.archives)-1]
	l.book()
	return func() {
		audit := l.auditArchive(archive)
		l.accuses(slices.Delete(audit, slices.Index(audit, "--to"), slices.Index(audit, "--to")+2)...)
	}
}

func restartHistory(l *life) func() {
	log := l.log()
	l.rlog(0, "backup", "--log", log.dir, "--out", "copy")
	testkit.NoError(l.t, os.Remove(l.path("copy/backup.json")))
	l.book()
	return func() {
		for _, w := range l.pool {
			w.Answer(rig.Down)
		}
		own := l.witnesses(1)[0]
		l.run(0, "rlog-witness", "add-log", "--dir", own.dir, string(log.vkey))
		l.setWitnesses("copy", 1, own)
		for range 1 + l.random.IntN(3) {
			l.rlog(0, "member", "add", "--log", "copy", l.newName("filler"))
		}
		l.accuses("trust", "--log", "copy", "--out", "trust", "--update").prints("inconsistent-head")
		if len(l.logs) == 1 {
			l.accuses(append([]string{"audit", "--log", "copy", "--trust", "trust"}, l.files()...)...)
		}
	}
}

// dismissWitnesses replaces all the witnesses for good, and returns those that left.
func (l *life) dismissWitnesses() []*rig.Witness {
	former := l.log().witnesses
	l.pool = slices.DeleteFunc(l.pool, func(w *rig.Witness) bool { return slices.Contains(former, w) })
	l.pool = append(l.pool, rig.NewWitness(l.t, "new1.example"), rig.NewWitness(l.t, "new2.example"))
	for _, w := range l.pool[len(l.pool)-2:] {
		l.run(0, "rlog-witness", "add-log", "--dir", w.Dir, string(l.log().vkey))
	}
	l.changeWitnesses()
	return former
}

// forgeHead has a log's key, and the keys of some witnesses, sign any tree at any time.
func (l *life) forgeHead(log *lifeLog, tree proofs.Tree, witnesses []*rig.Witness, at time.Time) string {
	signer := testkit.Must(note.NewSigner(strings.TrimSpace(string(l.read(log.dir + "/log.key")))))
	checkpoint := testkit.Must(proofs.SignCheckpoint(tree, signer))
	signed := checkpoint.Note
	for _, w := range witnesses {
		signed += longlife.Cosign(w.Dir, checkpoint, at)
	}
	return signed
}

func forgeProof(l *life) func() {
	m := l.members[0] // The other's key counts only after its grant, and the forged tree has one entry.
	log := l.log()
	l.book()
	l.updateTrust()
	l.rlog(0, "trust", "--from", "trust", "--out", "then")
	former := l.dismissWitnesses()
	l.sign(m.key, "side.jsonl")
	text := bytes.TrimSpace(l.read("side.jsonl"))
	leaf := proofs.NewLeaf(testkit.Must(receipts.Checker{AdmitOwnKey: true}.CheckOne(text)))
	head := l.forgeHead(log, proofs.Tree{Size: 1, Root: leaf.Hash()}, former, time.Unix(1583064001, 0))
	l.write("forged.json", testkit.Must(proofs.MarshalFile([]proofs.FileEntry{
		{Receipt: text, Proof: &proofs.Inclusion{Checkpoint: []byte(head)}},
	})))
	l.rlog(0, "verify", "--trust", "then", "forged.json") // The forgery is sound, while they are the witnesses.
	return func() {
		l.accuses("verify", "--trust", "trust", "forged.json")
		l.accuses("refresh", "--log", log.dir, "--out", "renewed.json", "forged.json")
	}
}

func endPeriodEarly(l *life) func() {
	return l.slipInHead(func(log *lifeLog, tree proofs.Tree, former []*rig.Witness) string {
		return l.forgeHead(log, tree, former, time.Date(2100, 1, 1, 0, 0, 0, 0, time.UTC))
	})
}

// Honest witnesses do this for a log that they have not seen before.
func cosignOldTree(l *life) func() {
	return l.slipInHead(func(log *lifeLog, tree proofs.Tree, _ []*rig.Witness) string {
		return l.forgeHead(log, tree, log.witnesses, time.Now())
	})
}

// slipInHead hides a receipt, and puts in an export's history a head of the tree before it that is dated
// after the period. The log has replaced its witnesses in between.
func (l *life) slipInHead(forge func(log *lifeLog, tree proofs.Tree, former []*rig.Witness) string) func() {
	log := l.log()
	l.book()
	l.updateTrust()
	before := testkit.Must(proofs.LoadTrust(os.DirFS(l.path("trust"))))
	last := testkit.Must(before.OpenHead([]byte(before.Heads[log.vkey.Name()])))
	l.logged(pick(l, l.members).key, "side.jsonl")
	to := l.mark()
	former := l.dismissWitnesses()
	return func() {
		l.closePeriod()
		archive := l.archives[len(l.archives)-1]
		archive.to = to
		history := archive.exports[slices.Index(l.logs, log)] + "/v1/heads/0"
		var page api.Heads
		testkit.NoError(l.t, json.Unmarshal(l.read(history), &page))
		page.Heads = slices.Insert(page.Heads, 0, forge(log, last.Tree, former))
		l.write(history, testkit.Must(json.Marshal(page)))
		l.accuses(l.auditArchive(archive)...).prints("not-shown")
	}
}

func claimSeal(l *life) func() {
	log := l.log()
	l.rlog(0, "export", "--log", log.dir, "--all", "--out", "old")
	l.write("old/v1/log", bytes.Replace(l.read("old/v1/log"), []byte("{"), []byte(`{"sealed": true,`), 1))
	l.logged(pick(l, l.members).key, "side.jsonl")
	return func() {
		l.rlog(0, "trust", "--log", "old", "--out", "fresh").omits("sealed")
		l.among([]int{0, 3}, "trust", "--log", "old", "--out", "trust", "--update")
		l.accuses(l.audit(l.files())...).prints("not-shown").omits("after-seal")
	}
}

func logStolen(l *life) func() {
	m := pick(l, l.members)
	log := l.log()
	l.book()
	stolen := m.key
	since := time.Now().UTC().Format(time.RFC3339)
	l.logged(stolen, "side.jsonl")
	l.rlog(0, "prove", "--log", log.dir, "--out", "stolen.json", "side.jsonl")
	return func() {
		if len(l.filesOf(m)) > 0 {
			l.accuses(l.monitor(m)...).prints("not-issued")
		}
		l.rlog(0, append(m.keyCommand("revoke", log), "--since", since, stolen+".pub")...)
		l.updateTrust()
		l.rlog(0, "refresh", "--log", log.dir, "--out", "stolen.json", "stolen.json")
		code := "key-ended"
		if m.identity != "" { // It was logged before the member's own word.
			code = "disowned"
		}
		l.accuses("verify", "--trust", "trust", "stolen.json").prints(code)
		l.accuses(l.audit(append(l.files(), "side.jsonl"))...).prints(code)
	}
}

func stateFalsely(l *life) func() {
	if len(l.logs) > 1 {
		return hideChain(l)
	}
	m := pick(l, l.members)
	booking := l.sign(m.key, m.file)
	refund := fmt.Sprintf(`{"tool_name":"refund","booking_id":%q,"tool_args":{},"result":"ok"}`, booking)
	l.withStdin([]byte(refund)).rlog(0, "sign", "--key", m.key, "--out", "side.jsonl", "-")
	lines := strings.Split(strings.TrimSpace(string(l.read(m.file))), "\n")
	l.rlog(0, "add", "--log", l.log().dir, l.write("last.json", []byte(lines[len(lines)-1])), "side.jsonl")
	l.updateTrust()
	l.proveComplete(m, booking)
	return func() {
		l.accuses(l.audit(l.files())...).prints("not-shown")
		l.accuses(l.audit(append(l.files(), "side.jsonl"))...).prints("false-statement")
	}
}

// hideGrant has a member sign with a key that it granted last, which an export then leaves out.
func hideGrant(l *life) func() {
	return func() {
		m := l.members[1]
		log := l.log()
		l.closePeriod()
		before := l.archives[len(l.archives)-1]
		key := l.newKey()
		l.rlog(0, append(m.keyCommand("add", log), key)...)
		l.logged(key, "side.jsonl")
		l.closePeriod()
		after := l.archives[len(l.archives)-1]
		last := len(l.logs) - 1
		chain := "/v1/members/" + m.name + "/identity"
		l.write(after.exports[last]+chain, l.read(before.exports[last]+chain))
		l.run(0, "rm", "-r", after.trust)
		l.run(0, "cp", "-r", before.trust, after.trust)
		l.accuses(l.auditArchive(after)...).prints("not-shown")
	}
}
