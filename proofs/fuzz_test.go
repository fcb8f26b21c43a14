package proofs_test

import (
	"bytes"
	"slices"
	"testing"

	"rlog/internal/textfile"

	"rlog/internal/testkit"
	"rlog/proofs"
	"rlog/receipts"
)

// fuzzLog returns the same log in each of the fuzzer's processes.
func fuzzLog() handLog {
	signer := testkit.Signer("acme")
	var chain [][]byte
	for range 9 {
		chain = append(chain, testkit.Sign(signer, "BK", `,"timestamp":"2026-04-25T14:30:00Z"`))
	}
	return newHandLog(chain...)
}

// Without the keys, no file may prove more than the honest log holds, or date it earlier.
func FuzzProofFile(f *testing.F) {
	l := fuzzLog()
	trust := termed(l)
	proof := l.proof(3, 8, "new", 300)
	old := l.proof(4, 5, "old", 150)
	f.Add(testkit.Must(proofs.MarshalFile([]proofs.FileEntry{{Receipt: l.texts[3], Proof: &proof}})))
	f.Add(testkit.Must(proofs.MarshalFile([]proofs.FileEntry{{Receipt: l.texts[4], Proof: &old}})))
	f.Add(testkit.Must(proofs.MarshalFile([]proofs.FileEntry{
		{Receipt: l.texts[3], Proof: &proof, Earlier: l.earlier(5, 8, "old", 150)},
	})))
	f.Add(testkit.Must(proof.Blind(proofs.NewLeaf(l.receipt(trust, 3))).MarshalText()))
	verifier := proofs.Verifier{Trust: trust, Keys: testkit.Must(trust.Keyring())}
	f.Fuzz(func(t *testing.T, text []byte) {
		report := verifier.Verify(proofs.BytesSource("fuzz", text))
		if report.Verdict == receipts.Holds && len(report.Proven) == 0 {
			t.Fatal("it holds, and proves nothing")
		}
		for _, proven := range report.Proven {
			if !proven.InLog() {
				continue
			}
			honest := proven.Head.Tree == l.treeAt(8) && bytes.Equal(proven.LeafHash[:], l.tree.LeafHash(proven.Index))
			if date := proven.Dating().ExistedBy.Unix(); !honest || (date != 150 && date != 300) {
				t.Fatalf("it proves %+v", proven)
			}
			proven.Steps()
		}
	})
}

func FuzzCheckpoint(f *testing.F) {
	l := fuzzLog()
	trust := termed(l)
	f.Add([]byte(l.head(8, "new", 300)))
	f.Add([]byte(l.head(5, "old", 150)))
	f.Add([]byte(l.head(9, "stranger", 300)))
	f.Fuzz(func(t *testing.T, signed []byte) {
		head, err := trust.OpenHead(signed)
		if err == nil && (head.Tree != l.treeAt(8) || head.ExistedBy.Unix() != 300) {
			t.Fatalf("this is a current head: %+v", head)
		}
		if head, err := trust.OpenAnyHead(signed); err == nil && head.Tree != l.treeAt(8) && head.Tree != l.treeAt(5) {
			t.Fatalf("this is a head: %+v", head)
		}
	})
}

// No edit of checkpoints of one history may frame its log.
func FuzzForkEvidence(f *testing.F) {
	l := fuzzLog()
	for _, sizes := range [][2]uint64{{3, 8}, {4, 9}, {5, 5}, {1, 3}} {
		smaller := handCheckpoint(l.treeAt(sizes[0]))
		larger := handCheckpoint(l.treeAt(sizes[1]))
		path := hashes(l.tree.ConsistencyProof(sizes[0], sizes[1]))
		f.Add(testkit.Must(textfile.MarshalIndented(proofs.NewEvidence(smaller, larger, smaller.Root, path))))
		f.Add(testkit.Must(textfile.MarshalIndented(proofs.NewEvidence(larger, smaller, larger.Root, path))))
	}
	trust := handTrust()
	f.Fuzz(func(t *testing.T, text []byte) {
		if fork, err := trust.VerifyEvidence(text); err == nil {
			t.Fatalf("an honest log is framed: %+v", fork)
		}
	})
}

// A trust file that is read can be used and shown, and is written again with the same meaning.
func FuzzTrustFile(f *testing.F) {
	l := fuzzLog()
	trust := termed(l)
	f.Add(testkit.Must(handTrust().File()))
	trust.Heads = map[string]string{"log.example": l.head(8, "new", 300)}
	trust.Seals = map[string]uint64{"log.example": 8}
	trust.Delegations = []proofs.Delegation{{Member: "acme", Approver: "rival"}}
	trust.OtherPolicies = []*proofs.Policy{testkit.Must(handPolicy("a", "b").WithLogs())}
	f.Add(testkit.Must(trust.File()))
	f.Fuzz(func(t *testing.T, text []byte) {
		trust, err := proofs.ReadTrustFile(bytes.NewReader(text))
		if err != nil {
			return
		}
		verifyUnder(trust, l.file(3))
		again := testkit.Must(proofs.ReadTrustFile(bytes.NewReader(testkit.Must(trust.File()))))
		sameFingerprint := testkit.Must(again.Fingerprint()) == testkit.Must(trust.Fingerprint())
		if !sameFingerprint || !slices.Equal(again.Describe(), trust.Describe()) {
			t.Fatalf("%q is written as %q", trust.Describe(), again.Describe())
		}
	})
}
