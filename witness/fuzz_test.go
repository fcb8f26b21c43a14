package witness

import (
	"bytes"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"rlog/internal/textfile"

	"golang.org/x/mod/sumdb/note"

	"rlog/internal/testkit"
	"rlog/internal/testkit/memlog"
	"rlog/proofs"
)

// heldSize is what the witness has cosigned when an input arrives.
const heldSize = 130

// A target is a witness that is put back to one state for each input.
type target struct {
	witness *Witness
	handler http.Handler
	net     network
	dir     string
	table   []byte
	// honest is the history that it has cosigned, and fork leaves that after 100 entries.
	honest, fork *memlog.Log
}

func newTarget(f *testing.F) *target {
	x := &target{dir: filepath.Join(f.TempDir(), "witness"), honest: memlog.New(origin).GrowTo(100)}
	x.fork = x.honest.Fork()
	x.honest.GrowTo(600)
	testkit.Must(Create(x.dir, "w.example", KeySpec{}))
	testkit.NoError(f, AddLog(x.dir, x.honest.VKey, "http://log"))
	peer := testkit.Must(Create(filepath.Join(f.TempDir(), "peer"), "peer", KeySpec{}))
	testkit.NoError(f, AddPeers(x.dir, Peer{peer, "http://peer"}))
	x.witness = testkit.Must(Open(x.dir, Options{Transport: link{network: &x.net}}))
	f.Cleanup(func() { testkit.NoError(f, x.witness.Close()) })
	x.handler = x.witness.Handler()
	testkit.Must(x.witness.cosign(0, nil, []byte(x.honest.Checkpoint(heldSize).Note)))
	x.table = testkit.ReadFile(f, x.witness.table.path)
	return x
}

func (x *target) open(t *testing.T) *node {
	if path := x.witness.table.path; !bytes.Equal(testkit.ReadFile(t, path), x.table) {
		testkit.NoError(t, os.WriteFile(path, x.table, 0o600))
	}
	x.reread(t)
	return &node{Witness: x.witness, t: t, name: "w.example", net: &x.net, handler: x.handler}
}

// reread has the witness forget all that is not on its disk, as a restart does but with no flush.
func (x *target) reread(t *testing.T) {
	x.witness.inForce.Store(&activeConfig{})
	testkit.NoError(t, x.witness.load())
}

// isHonest reports whether a tree is of the honest history.
func (x *target) isHonest(tree proofs.Tree) bool {
	return tree.Size <= 600 && x.honest.Tree(tree.Size) == tree
}

// extendsHeld reports whether a tree is honest, or has an honest root under another size. A consistency
// proof does not tell sizes apart whose paths have one shape, and either tree holds the older one.
func (x *target) extendsHeld(tree proofs.Tree) bool {
	if x.isHonest(tree) {
		return true
	}
	held := x.honest.Tree(heldSize)
	return slices.ContainsFunc([]uint64{heldSize + 1, 600}, func(size uint64) bool {
		return tree.CheckConsistency(held, x.honest.Proof(heldSize, size)) == nil
	})
}

// check holds the witness to what no input may change: it runs, its state opens, it has not left or
// gone back on its history, and any evidence holds. It returns the tree that the witness holds.
func (x *target) check(w *node) proofs.Tree {
	w.t.Helper()
	w.get(http.StatusOK, "/status.json")
	x.reread(w.t)
	log := testkit.Must(w.find(proofs.OriginHash(origin)))
	if log.latest.Size < heldSize || !x.extendsHeld(log.latest.Tree) {
		w.t.Fatalf("it holds %s", log.latest.Note)
	}
	if log.evidence != nil && x.isHonest(log.fork.Smaller.Tree) && x.isHonest(log.fork.Larger.Tree) {
		w.t.Fatalf("it has evidence against an honest history: %v", log.evidence)
	}
	return log.latest.Tree
}

func (x *target) checkpoints() []string {
	return []string{
		x.honest.Checkpoint(0).Note, x.honest.Checkpoint(110).Note, x.honest.Checkpoint(heldSize).Note,
		x.honest.Checkpoint(600).Note, x.fork.Checkpoint(heldSize).Note, x.fork.Checkpoint(120).Note,
		x.honest.Sign(x.honest.Tree(140), "an extension\n").Note + "— stranger AAAAAAAA\n",
		x.honest.Sign(proofs.Tree{Size: proofs.MaxTreeSize}, "").Note,
		memlog.New("other.example").Checkpoint(5).Note,
	}
}

// evidence returns files that hold, and some that nearly do.
func (x *target) evidence() (files []string) {
	smaller := x.fork.Checkpoint(120)
	larger := x.honest.Checkpoint(300)
	for _, evidence := range []*proofs.Evidence{
		proofs.NewEvidence(x.honest.Checkpoint(120), smaller, proofs.Hash{}, nil),
		proofs.NewEvidence(smaller, larger, x.honest.Tree(120).Root, x.honest.Proof(120, 300)),
		proofs.NewEvidence(x.honest.Checkpoint(120), larger, x.honest.Tree(120).Root, x.honest.Proof(120, 300)),
		proofs.NewEvidence(x.honest.Checkpoint(120), larger, smaller.Root, x.honest.Proof(120, 300)),
	} {
		files = append(files, string(testkit.Must(textfile.MarshalIndented(evidence))))
	}
	return files
}

// checkCosigning checks an answer to add-checkpoint against what the witness then holds.
func (x *target) checkCosigning(w *node, answer *httptest.ResponseRecorder) {
	w.t.Helper()
	held := x.check(w)
	if answer.Code >= http.StatusInternalServerError {
		w.t.Fatalf("it answered %d: %s", answer.Code, answer.Body)
	}
	if answer.Code != http.StatusOK {
		if held.Size != heldSize {
			w.t.Fatalf("it refused with %d, yet holds %d entries", answer.Code, held.Size)
		}
		return
	}
	stored := testkit.Must(w.find(proofs.OriginHash(origin))).latest.Note
	if _, err := note.Open([]byte(stored+answer.Body.String()), note.VerifierList(w.verifier)); err != nil {
		w.t.Fatalf("%q is no cosignature on the stored %s: %v", answer.Body, stored, err)
	}
}

func FuzzAddCheckpoint(f *testing.F) {
	x := newTarget(f)
	for _, size := range []uint64{heldSize, heldSize + 1, 256, 600} {
		f.Add(x.honest.Request(heldSize, size))
		f.Add(x.honest.Request(0, size))
		f.Add(x.fork.Request(heldSize, size))
	}
	for _, signed := range x.checkpoints() {
		f.Add(memlog.Request(heldSize, x.honest.Proof(heldSize, 140), signed))
	}
	f.Fuzz(func(t *testing.T, body string) {
		w := x.open(t)
		x.checkCosigning(w, w.call(http.MethodPost, "/add-checkpoint", body))
	})
}

// The log signs whatever the fuzzer writes, so that inputs get past the signature.
func FuzzAddSignedCheckpoint(f *testing.F) {
	x := newTarget(f)
	for _, log := range []*memlog.Log{x.honest, x.fork} {
		for _, size := range []uint64{0, heldSize, 131, 600} {
			var path []byte
			for _, hash := range log.Proof(heldSize, size) {
				path = append(path, hash[:]...)
			}
			root := log.Tree(size).Root
			f.Add(uint64(heldSize), path, size, root[:], "")
			f.Add(size, path, size, root[:], "an extension\n")
			f.Add(size, path, size, root[:], "\nafter an empty line\n")
		}
	}
	f.Fuzz(func(t *testing.T, old uint64, pathBytes []byte, size uint64, root []byte, extension string) {
		var path []proofs.Hash
		for hash := range slices.Chunk(pathBytes, len(proofs.Hash{})) {
			path = append(path, padded(hash))
		}
		if extension != "" && !strings.HasSuffix(extension, "\n") {
			extension += "\n"
		}
		checkpoint := x.honest.Sign(proofs.Tree{Size: size, Root: padded(root)}, extension)
		w := x.open(t)
		x.checkCosigning(w, w.call(http.MethodPost, "/add-checkpoint", memlog.Request(old, path, checkpoint.Note)))
	})
}

func padded(data []byte) (hash proofs.Hash) {
	copy(hash[:], data)
	return hash
}

func FuzzSubmit(f *testing.F) {
	x := newTarget(f)
	for _, signed := range x.checkpoints() {
		f.Add(signed)
		f.Add("\ufeff" + strings.ReplaceAll(signed, "\n", "\r\n"))
		proof := proofs.Inclusion{Index: 3, Path: make([]proofs.Hash, 2), Checkpoint: []byte(signed)}
		f.Add(string(testkit.Must(proof.MarshalText())))
	}
	for _, file := range x.evidence() {
		f.Add(file)
	}
	stored := testkit.Must(filepath.Glob(filepath.Join(testkit.Root(), "testdata", "v1", "*proof*")))
	for _, path := range stored {
		f.Add(string(testkit.ReadFile(f, path)))
	}
	f.Fuzz(func(t *testing.T, body string) {
		w := x.open(t)
		answer := w.call(http.MethodPost, "/submit?wait=false", body)
		if answer.Code >= http.StatusInternalServerError || x.check(w).Size != heldSize {
			t.Fatalf("it answered %d: %s", answer.Code, answer.Body)
		}
		if answer.Code == http.StatusConflict {
			w.expectAlarms(Fork)
		}
	})
}

// Peers and the log's server answer the witness's own requests with whatever the fuzzer writes.
func FuzzPeerAndLogAnswers(f *testing.F) {
	x := newTarget(f)
	tile := httptest.NewRecorder()
	x.honest.ServeHTTP(tile, httptest.NewRequest(http.MethodGet, "/tile/0/000", nil))
	evidence := x.evidence()
	for i, signed := range x.checkpoints() {
		f.Add(signed, "", "", tile.Body.Bytes(), uint8(0))
		f.Add("", "", signed, tile.Body.Bytes(), uint8(1))
		f.Add(signed, evidence[i%len(evidence)], signed, []byte{}, uint8(i))
	}
	statuses := []int{200, 200, 202, 404, 409, 500}
	f.Fuzz(func(t *testing.T, peerHead, peerEvidence, logHead string, tile []byte, status uint8) {
		w := x.open(t)
		answer := http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
			body := tile
			switch r.URL.Path {
			case checkpointPath:
				body = []byte(peerHead)
			case evidencePath:
				body = []byte(peerEvidence)
			case "/checkpoint":
				body = []byte(logHead)
			case "/submit":
				out.WriteHeader(statuses[int(status)%len(statuses)])
				body = []byte(peerEvidence)
			}
			_, _ = out.Write(body)
		})
		w.net.serve("peer", answer)
		w.net.serve("log", answer)
		log := testkit.Must(w.find(proofs.OriginHash(origin)))
		w.survey(t.Context(), log, atStart)
		for round := range alarmAfter {
			w.resolve(t.Context(), log, round)
		}
		if evidence := log.heldEvidence(); evidence != nil {
			log.tell(t.Context(), w.inForce.Load().peers[0], evidence)
		}
		if held := x.check(w); held.Size != heldSize {
			t.Fatalf("it holds %d entries", held.Size)
		}
	})
}

func FuzzLogList(f *testing.F) {
	vkey := string(memlog.New(origin).VKey)
	f.Add("logs/v0\nvkey " + vkey + "\nqpd 24\ncontact a\n")
	f.Add("\ufeff# Ours\r\nlogs/v0\r\n\r\nvkey " + vkey + "\r\norigin a tree\r\nqpd 0.5\r\ncontact b c\r\n")
	f.Fuzz(func(t *testing.T, list string) {
		logs, err := ParseLogList([]byte(list))
		if err != nil {
			return
		}
		for _, log := range logs {
			if _, _, err := log.parse(); err != nil || log.Contact == "" {
				t.Fatalf("the list gives %v: %v", log, err)
			}
		}
	})
}
