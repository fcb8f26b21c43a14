package e2e

import (
	"fmt"
	"path"
	"strings"
	"testing"

	"rlog/internal/testkit"
	"rlog/internal/testkit/samples"
)

func TestWhatRlogCannotJudgeIsLoggedAndUnproven(t *testing.T) {
	twice := func(format samples.Format, edits ...string) []byte {
		signer := format.Start("ann")
		return testkit.Lines(signer.Next(edits...), signer.Next(edits...))
	}
	otherLink := fmt.Sprintf(`{"sequence":2,"parent_receipt_hash":%q,`, strings.Repeat("a", 64))
	for code, chain := range map[string][]byte{
		"unsupported-shape": twice(samples.AgentReceipts, "0.5.0", "0.9.0"),
		"unknown-member":    twice(samples.Pipelock, `"method"`, `"route":{"z":0,"a":""},"method"`),
		"unknown-link":      samples.ActaFlat.Start("ann").Next("{", otherLink),
	} {
		t.Run(code, func(t *testing.T) {
			w := newWorld(t).ownLog("", publicKey("ann"))
			w.write("r.jsonl", chain)
			w.rlog(3, "verify", "--key", publicKey("ann"), "r.jsonl").prints("r.jsonl:1: " + code).omits("broken-link")
			w.rlog(0, "add", "r.jsonl")
			w.rlog(3, "audit", "--trust", "trust", "r.jsonl").prints(code).omits("a gap or a fork", "not-shown")
			w.rlog(0, "prove", "--out", "r.proof", "r.jsonl")
			w.rlog(3, "verify", "--trust", "trust", "r.proof").prints(code)
		})
	}
}

func TestAnUnknownVersionIsNoEvidence(t *testing.T) {
	w := newWorld(t)
	verify := func(code int, receipt []byte) outcome {
		return w.rlog(code, "verify", "--key", publicKey("ann"), w.write("r.json", receipt))
	}
	first := func(format samples.Format, edits ...string) []byte { return format.Start("ann").Next(edits...) }
	for _, receipt := range [][]byte{
		samples.Edit(first(samples.AgentReceipts), "0.5.0", "0.9.0"),
		first(samples.Nobulex, "v0.1", "v0.2"),
		first(samples.Lesson, "tool_call.v1", "tool_call.v2"),
		first(samples.ActaV2, `"v":2`, `"v":3`),
	} {
		verify(3, receipt).prints("unsupported-shape").says("newer rlog")
	}
	verify(1, samples.Edit(first(samples.Pipelock), `"method"`, `"approved":true,"method"`)).
		prints("changed after signing")
}

func TestAnAuditFindsAGapInAPipelockV2Chain(t *testing.T) {
	w := newWorld(t).ownLog("", publicKey("ann"))
	chain := samples.PipelockV2.Chain("ann", 3)
	w.rlog(0, "add", w.write("r.jsonl", testkit.Lines(chain[0], chain[2])))
	w.auditCodes("broken-link sequence-gap", "r.jsonl")
}

func TestVectorsOfCurrentVersions(t *testing.T) {
	w := newWorld(t)
	for _, row := range testkit.Manifest(t, "upstream") {
		file := row["file"]
		verdict, _, _ := strings.Cut(row["expected verdict"], ":")
		code, judged := map[string]int{"valid": 0, "invalid": 1}[verdict]
		if !judged || file == "sello/sello-v0.1.json" { // Package sello decrypts those.
			continue
		}
		key := path.Dir(file) + "/key.pub"
		switch {
		case strings.HasPrefix(file, "sello/"):
			key = "sello/service.pub"
		case strings.HasPrefix(file, "pipelock/go_group"):
			key = "pipelock/go_group_shards.pub"
		case strings.HasPrefix(file, "pipelock/"):
			key = "pipelock/v3_2_0_live_chain.pub"
		}
		w.rlog(code, "verify", "--key", testkit.Vector(t, "upstream", key), testkit.Vector(t, "upstream", file)).
			omits("unknown-key", "unsupported-shape")
	}
}
