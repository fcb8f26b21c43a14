package proofs_test

import (
	"crypto/ed25519"
	"crypto/sha512"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"rlog/internal/textfile"

	"github.com/oasisprotocol/curve25519-voi/curve"
	"github.com/oasisprotocol/curve25519-voi/curve/scalar"
	voi "github.com/oasisprotocol/curve25519-voi/primitives/ed25519"
	"golang.org/x/mod/sumdb/note"

	"rlog/internal/testkit"
	"rlog/internal/testkit/memlog"
	"rlog/proofs"
	"rlog/receipts/findings"
)

func expectNoEvidence(t *testing.T, evidence *proofs.Evidence, logs ...note.Verifier) {
	t.Helper()
	_, err := evidence.Verify(logs...)
	if err == nil || findings.From(err).Code != proofs.CodeBadEvidence ||
		findings.From(err).Verdict != findings.Unproven {
		t.Fatalf("got %v for %+v", err, evidence)
	}
}

// For every pair of small trees and every point of forking, evidence holds exactly if the trees
// differ, and never once any of its hashes is changed.
func TestEvidenceInAllSmallTrees(t *testing.T) {
	const most = 9
	for shared := range uint64(most + 1) {
		left := memlog.New("log.example").GrowTo(shared)
		right := left.Fork()
		key := testkit.Must(left.VKey.LogVerifier())
		for small := range uint64(most + 1) {
			for large := small; large <= most; large++ {
				evidence := proofs.NewEvidence(left.Checkpoint(small), right.Checkpoint(large), right.Tree(small).Root,
					right.Proof(small, large))
				if small <= shared {
					expectNoEvidence(t, evidence, key)
				} else if fork, err := evidence.Verify(key); err != nil || fork.Smaller.Size != small ||
					fork.Larger.Size != large {
					t.Fatalf("a fork after %d, of %d and %d: %v", shared, small, large, err)
				}
				if small == large {
					continue
				}
				hashes := []*proofs.Hash{&evidence.PrefixRoot}
				for i := range evidence.Path {
					hashes = append(hashes, &evidence.Path[i])
				}
				for _, hash := range hashes {
					hash[0]++
					expectNoEvidence(t, evidence, key)
					hash[0]--
				}
			}
		}
	}
}

func TestWhatIsNoEvidence(t *testing.T) {
	log := memlog.New("log.example")
	other := memlog.New("other.example").Fork()
	key := testkit.Must(log.VKey.LogVerifier())
	otherKey := testkit.Must(other.VKey.LogVerifier())
	fork := log.Fork()
	expectNoEvidence(t, proofs.NewEvidence(log.Checkpoint(5), other.Checkpoint(5), proofs.Hash{}, nil), key, otherKey)
	expectNoEvidence(t, proofs.NewEvidence(log.Checkpoint(5), fork.Checkpoint(5), proofs.Hash{}, nil), otherKey)
	expectNoEvidence(t, proofs.NewEvidence(log.Checkpoint(9), log.Checkpoint(5), log.Tree(5).Root, nil), key)
	// The trees do differ, but a proof that fails does not show it.
	expectNoEvidence(t, proofs.NewEvidence(log.Checkpoint(5), fork.Checkpoint(9), log.Tree(5).Root, fork.Proof(5, 9)),
		key)

	text := string(testkit.Must(textfile.MarshalIndented(proofs.NewEvidence(log.Checkpoint(5), fork.Checkpoint(5),
		proofs.Hash{}, nil))))
	testkit.Must(proofs.ParseEvidence([]byte(text)))
	for _, bad := range []string{text[:len(text)/2], strings.Replace(text, "/v1", "/v2", 1)} {
		_, err := proofs.ParseEvidence([]byte(bad))
		testkit.ErrorContains(t, err, "not a whole evidence file")
	}
}

func TestWitnessKeepsOnlyWhatEvidenceNeeds(t *testing.T) {
	log := memlog.New("log.example")
	smaller := log.Fork().Checkpoint(5)
	larger := log.Checkpoint(5)
	padded := &proofs.Evidence{
		Smaller: smaller.Note + "— stranger AAAAAAAA\n",
		Larger:  larger.Note,
		Path:    make([]proofs.Hash, 1000),
	}
	kept, _, err := testkit.Must(proofs.NewLogKey(log.Origin, log.VKey)).VerifyEvidence(padded)
	if err != nil || kept.Smaller != smaller.Note || kept.Path != nil {
		t.Fatal(kept, err)
	}
}

// A log can craft signatures that only the cofactored equation accepts. A witness that took one
// would hold evidence that other verifiers refuse.
func TestLogKeyAcceptsWhatTheStandardLibraryDoes(t *testing.T) {
	random := rand.NewChaCha8([32]byte{})
	message := []byte("log.example\n")
	secret := testkit.Must(scalar.New().SetRandom(random))
	nonce := testkit.Must(scalar.New().SetRandom(random))
	times := func(s *scalar.Scalar) *curve.EdwardsPoint {
		return curve.NewEdwardsPoint().MulBasepoint(curve.ED25519_BASEPOINT_TABLE, s)
	}
	public := testkit.Must(times(secret).MarshalBinary())
	vkey := proofs.VKey(testkit.Must(note.NewEd25519VerifierKey("log.example", public)))
	verifier := testkit.Must(proofs.NewLogKey("log.example", vkey)).Verifier
	for i, torsion := range curve.EIGHT_TORSION {
		commitment := testkit.Must(curve.NewEdwardsPoint().Add(times(nonce), torsion).MarshalBinary())
		digest := sha512.Sum512(slices.Concat(commitment, public, message))
		response := testkit.Must(scalar.NewFromBytesModOrderWide(digest[:]))
		signature := append(commitment,
			testkit.Must(response.Add(response.Mul(response, secret), nonce).MarshalBinary())...)
		if !voi.Verify(public, message, signature) || ed25519.Verify(public, message, signature) != (i == 0) ||
			verifier.Verify(message, signature) != (i == 0) {
			t.Fatalf("the verifiers disagree on torsion point %d", i)
		}
	}
}
