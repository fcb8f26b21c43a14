package e2e

import (
	"context"
	"crypto/rand"
	"fmt"
	"net/url"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/transparency-dev/tessera"
	"github.com/transparency-dev/tessera/storage/posix"
	"golang.org/x/mod/sumdb/note"

	"rlog/internal/testkit"
	"rlog/internal/testkit/peers"
	"rlog/proofs"
)

func TestALogWithOnlyOtherMakersWitnessesIsProvedAndAudited(t *testing.T) {
	for _, program := range []string{"litewitness", "witnessctl", "omniwitness"} {
		if _, err := exec.LookPath(program); err != nil {
			testkit.Missing(t, program+" (.ci/install.d/witness-peers.sh installs it)")
		}
	}
	w := newWorld(t)
	vkey := proofs.VKey(w.initLog("log"))
	var witnesses []*peers.Witness
	for _, start := range []func(string, ...proofs.VKey) (*peers.Witness, error){peers.Litewitness, peers.Omniwitness} {
		witness, err := start(w.dir, vkey)
		testkit.NoError(t, err)
		t.Cleanup(witness.Stop)
		witnesses = append(witnesses, witness)
		w.rlog(0, "witness", "add", "--log", "log", string(witness.VKey), witness.URL)
	}
	w.member("log", "contoso")
	w.rlog(0, "trust", "--log", "log", "--out", "trust")
	signer := testkit.Signer("contoso")
	for i, count := range []int{3, 300} {
		// Each add opens the log anew, which asks about a size that they hold already.
		file := w.write(fmt.Sprint(i, ".jsonl"), testkit.Lines(testkit.Bookings(signer, fmt.Sprint(i), count)...))
		w.rlog(0, "add", "--log", "log", file)
	}
	w.rlog(0, "prove", "--log", "log", "--where", "booking_id=1-299", "--out", "proof", "1.jsonl")
	w.rlog(0, "verify", "--trust", "trust", "proof")

	checkpoint := testkit.Must(proofs.ParseFile(w.read("proof"))).Entries[0].Proof.Checkpoint
	head := testkit.Must(testkit.Must(proofs.ParsePolicy(w.read("trust/policy"))).OpenHead(checkpoint))
	if len(head.Cosignatures) != 2 || head.Cosignatures[0].Witness != "litewitness.example" ||
		head.Cosignatures[1].Witness != "omniwitness.example" {
		t.Fatalf("the cosignatures are %v", head.Cosignatures)
	}

	to := endedSecond()
	auditArgs := []string{"audit", "--trust", "trust", "0.jsonl", "1.jsonl", "--log"}
	w.rlog(0, append(auditArgs, "log")...).prints("303 logged, 303 shown", "2 of 2 witnesses answered")
	w.rlog(0, "monitor", "--log", "log", "--trust", "trust", "--state", "monitor.json", "0.jsonl", "1.jsonl")
	w.rlog(1, "audit", "--trust", "trust", "--log", "log", "0.jsonl").prints("not-shown")

	w.rlog(0, "export", "--log", "log", "--all", "--out", "export")
	for _, witness := range witnesses {
		witness.Stop()
	}
	w.rlog(3, append(auditArgs, "export", "--max-age", "1ns")...).prints("silent-witnesses")
	w.rlog(0, append(auditArgs, "export", "--max-age", "1ns", "--to", to)...)
}

func TestWitnessCosignsForAPlainTesseraLog(t *testing.T) {
	w := newWorld(t)
	secret, vkey, err := note.GenerateKey(rand.Reader, "tessera.example")
	testkit.NoError(t, err)
	witness := w.witnesses(1)[0]
	w.run(0, "rlog-witness", "add-log", "--dir", witness.dir, vkey)

	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	group := tessera.NewWitnessGroup(1,
		testkit.Must(tessera.NewWitness(witness.vkey, testkit.Must(url.Parse(witness.URL)))))
	options := tessera.NewAppendOptions().WithCheckpointSigner(testkit.Must(note.NewSigner(secret))).
		WithWitnesses(group, nil).
		WithCheckpointInterval(100*time.Millisecond).WithBatching(256, 10*time.Millisecond)
	appender, shutdown, reader, err := tessera.NewAppender(ctx,
		testkit.Must(posix.New(ctx, posix.Config{Path: w.path("tessera")})), options)
	testkit.NoError(t, err)
	awaiter := tessera.NewPublicationAwaiter(ctx, reader.ReadCheckpoint, 10*time.Millisecond)
	policy := testkit.Must(proofs.DefaultPolicy(proofs.VKey(vkey), []proofs.Witness{{VKey: proofs.VKey(witness.vkey)}}))
	for i := range uint64(3) {
		_, checkpoint, err := awaiter.Await(ctx,
			appender.Add(ctx, tessera.NewEntry([]byte(strings.Repeat("x", int(i+1))))))
		testkit.NoError(t, err)
		if head, err := policy.OpenHead(checkpoint); err != nil || head.Size != i+1 || !group.Satisfied(checkpoint) {
			t.Fatalf("%v in %s", err, checkpoint)
		}
	}
	testkit.NoError(t, shutdown(ctx))
	w.run(0, "rlog-witness", "status", witness.URL).prints("tessera.example: 3 entries")
}
