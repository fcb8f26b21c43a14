package e2e

import (
	"bytes"
	"cmp"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"testing"
	"time"

	"rlog/internal/testkit"
	"rlog/internal/testkit/rig"
	"rlog/internal/testkit/samples"
	"rlog/proofs"
	"rlog/receipts"
	"rlog/receipts/findings"
)

type dated struct {
	ExistedBy time.Time `json:"existed_by"`
}

// agree checks that rlog verify and the Python verifier both give each file the verdict, and the
// same indexes and times.
func (w *world) agree(trust string, want findings.Verdict, files ...string) {
	w.t.Helper()
	var lines string
	for _, file := range files {
		code := map[findings.Verdict]int{receipts.Holds: 0, findings.Fails: 1, findings.Unproven: 3}[want]
		report := decode[struct {
			Proven []struct {
				Index   uint64 `json:"index"`
				Head    dated  `json:"head"`
				Earlier *dated `json:"earlier_head"`
			} `json:"proven"`
		}](w.rlog(code, "verify", "--json", "--trust", trust, file))
		lines += string(want)
		for i := 0; want == receipts.Holds && i < len(report.Proven); i++ {
			proven := report.Proven[i]
			lines += fmt.Sprintf(" %d@%d", proven.Index, cmp.Or(proven.Earlier, &proven.Head).ExistedBy.Unix())
		}
		lines += "\n"
	}
	verifier := testkit.Must(filepath.Abs("testdata/verifier.py"))
	if got := w.run(0, python(w.t), append([]string{verifier, trust}, files...)...); got.Stdout != lines {
		got.fatalf("rlog says\n%s", lines)
	}
}

// edited writes a copy of a file with the first match of a pattern replaced.
func (w *world) edited(file, pattern, replacement string) string {
	w.t.Helper()
	text := w.read(file)
	expression := regexp.MustCompile(pattern)
	match := expression.FindSubmatchIndex(text)
	if match == nil {
		w.t.Fatalf("%s has no %s", file, pattern)
	}
	changed := slices.Concat(text[:match[0]], expression.Expand(nil, []byte(replacement), text, match), text[match[1]:])
	return w.write(fmt.Sprintf("%s.%.8s", file, proofs.HashEntry(changed)), changed)
}

func TestAVerifierFromTheSpecificationRebuildsEveryLeaf(t *testing.T) {
	w := newWorld(t)
	w.initLog("log", w.witnesses(1)...)
	w.member("log", "contoso")
	w.rlog(0, "key", "add", "--log", "log", "--member", "contoso", "--role", "approver", publicKey("boss"))
	w.rlog(0, "trust", "--log", "log", "--out", "trust")
	odd := `,"\ud83d\ude80":1e21,"\ufb33":[1.0,0.000001,1e-7,-0.5,100],"text":"Zürich <\u0001\n\u2028>"`
	chains := [][]byte{testkit.Sign(testkit.Signer("contoso"), "BK-0", odd), samples.Approval.Start("boss").Next()}
	for _, format := range append(slices.Clip(samples.All), samples.Tombstone, samples.Sello) {
		chains = append(chains, testkit.Lines(format.Chain("contoso", 3)...))
	}
	var good, bad []string
	for i, chain := range chains {
		file := w.write(fmt.Sprint(i, ".jsonl"), chain)
		proof := fmt.Sprint(i, ".proof")
		w.rlog(0, "add", "--log", "log", file)
		w.rlog(0, "prove", "--log", "log", "--out", proof, file)
		good = append(good, proof)
		bad = append(
			bad,
			w.edited(proof, `("(?:(?:sig|signature|proofValue)": "[^"]{20}|envelope": "[^"]{300}))([^"]{8})([^"]{8})`,
				"$1$3$2"),
		)
	}
	w.agree("trust", receipts.Holds, good...)
	w.agree("trust", findings.Fails, bad...)
}

func TestAVerifierFromTheSpecificationJudgesHeadsAndKeys(t *testing.T) {
	w := newWorld(t)
	witnesses := w.witnesses(3)
	vkey := w.initLog("log", witnesses[:2]...)
	w.member("log", "contoso")
	w.rlog(0, "add", "--log", "log",
		w.write("r.jsonl", testkit.Lines(testkit.Bookings(testkit.Signer("contoso"), "BK", 21)...)))
	w.rlog(0, "prove", "--log", "log", "--out", "all", "r.jsonl")
	w.rlog(0, "prove", "--log", "log", "--where", "booking_id=BK-7", "--out", "one", "r.jsonl")
	w.rlog(0, "prove", "--log", "log", "--where", "booking_id=BK-7", "--blind", "--out", "blind", "r.jsonl")
	w.rlog(0, "trust", "--log", "log", "--out", "trust")
	const cosignature, swap = `— w2\.example \S+\n`, "$1$3$2"
	w.agree("trust", receipts.Holds, "all", "one", "blind",
		w.edited("blind", cosignature, "$0$0— stranger.example AAAAAAAA\n"))
	w.agree("trust", findings.Unproven,
		w.edited("blind", cosignature, ""), w.edited("all", `— w1\.example [^\\]+\\n`, ""), w.edited("blind", "extra A",
			"extra B"),
		w.edited(w.edited("blind", cosignature, ""), `— w1\.example \S+\n`, "$0$0"))
	w.agree("trust", findings.Fails,
		w.edited("one", `"BK-7"`, `"BK-8"`), w.edited("one", `index \d+`, "index 3"), w.edited("blind", `index \d+`,
			"index 999"),
		w.edited("blind", `(index \d+\n)(\S+\n)(\S+\n)`, swap), w.edited("blind", `(\S+\n)\nlog`,
			"$1$0"), w.edited("blind", `\S+\n\nlog`, "\nlog"),
		w.edited("blind", `(extra .{50})(.{8})(.{8})`, swap), w.edited("blind", `(— w1\.example .{30})(.{8})(.{8})`,
			swap),
		w.edited("blind", `— log\.example \S+\n`, ""), w.edited("blind", `log\.example\n`, "${0}1"),
		w.edited(w.edited("all", `— w1\.example [^\\]+\\n`, ""), `"BK-20"`, `"BK-21"`))

	// Old heads no longer show inclusion, and only date entries.
	rig.NextSecond()
	w.run(0, "rlog-witness", "add-log", "--dir", witnesses[2].dir, vkey)
	w.rlog(0, "witness", "add", "--log", "log", witnesses[2].vkey, witnesses[2].URL)
	w.rlog(0, "key", "retire", "--log", "log", "--member", "contoso", publicKey("contoso"))
	w.rlog(0, "trust", "--log", "log", "--out", "trust.json")
	w.agree("trust.json", findings.Unproven, "all", "blind")
	for _, file := range []string{"all", "one", "blind"} {
		w.rlog(0, "refresh", "--log", "log", "--out", file, file)
	}
	w.agree("trust.json", receipts.Holds, "all", "blind")
	w.agree("trust", receipts.Holds, "all")
	w.agree(w.edited("trust.json", `"size": \d+`, `"size": 1`), receipts.Holds, "one")
	w.agree(w.edited("trust.json", `"not_after": "20..`, `"not_after": "2020`), receipts.Holds, "one")
	w.agree("trust.json", findings.Fails, w.edited("one", `("path": \[\s*")(.{8})(.{8})`, swap))
	between := regexp.MustCompile(`"not_after": ("[^"]+")`).FindSubmatch(w.read("trust.json"))[1]
	w.agree(w.edited("trust.json", `"index": \d+`, `$0, "compromised": `+string(between)), findings.Unproven, "one")
	w.agree(w.edited("trust.json", `\\nwitness .*quorum [^\\]+(\\n",\s*"members")`, `\nquorum none$1`),
		findings.Unproven, "one")
	ended := w.edited("trust.json", `"index": \d+`, `"index": 20`)
	w.agree(ended, receipts.Holds, "one")
	w.agree(ended, findings.Fails, "all")
	w.agree(w.edited("trust.json", `"index": \d+`, `$0, "compromised": "2999-01-01T00:00:00Z"`), receipts.Holds, "one")
	w.agree(w.edited("trust.json", `"index": \d+`, `$0, "compromised": "2020-01-01T00:00:00Z"`), findings.Fails, "one")
	w.agree(w.edited("trust.json", `"rlog_role": "agent"`, `"rlog_role": "approver"`), findings.Fails, "one")
}

func TestAVerifierFromTheSpecificationJudgesForkEvidence(t *testing.T) {
	t.Parallel()
	for name, growth := range map[string][2]int{"one size": {5, 5}, "two sizes": {5, 20}, "a power of two": {3, 20}} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			witnesses := w.witnesses(2)
			w.splitLog(witnesses, growth)
			w.run(0, "rlog-witness", "add-peer", "--dir", witnesses[0].dir, witnesses[1].vkey, witnesses[1].URL)
			rig.Eventually(t, "there is evidence", func() bool { return witnesses[0].forkEvidence(t) != nil })
			w.write("evidence", witnesses[0].forkEvidence(t))
			w.agree("trust", findings.Fails, "evidence")
			forged := []string{
				w.edited("evidence", `(— log\.example .{20})(.{8})(.{8})`, "$1$3$2"),
				w.edited("evidence", `"smaller": ?("[^"]+"),\s*"larger": ?"[^"]+"`, `"smaller": $1, "larger": $1`),
			}
			if bytes.Contains(w.read("evidence"), []byte("prefix_root")) != (growth[0] != growth[1]) {
				t.Fatalf("this is not evidence of %s: %s", name, w.read("evidence"))
			} else if growth[0] != growth[1] {
				forged = append(forged, w.edited("evidence", `("prefix_root": ?")(.{8})(.{8})`, "$1$3$2"),
					w.edited("evidence", `("path": ?\[\s*")(.{8})(.{8})`, "$1$3$2"),
					w.edited("evidence", `"smaller"((?s).*)"larger"`, `"larger"$1"smaller"`))
			}
			w.agree("trust", findings.Unproven, forged...)
		})
	}
}
