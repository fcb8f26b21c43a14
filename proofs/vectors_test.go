package proofs_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	tessera "github.com/transparency-dev/tessera/client"
	"golang.org/x/mod/sumdb/note"

	"rlog/internal/testkit"
	"rlog/internal/tiles"
	"rlog/proofs"
)

func tlogVector(t *testing.T, path string) []byte {
	return testkit.ReadFile(t, testkit.Vector(t, "tlog", path))
}

func vectorVKey(t *testing.T, path string) proofs.VKey {
	return proofs.VKey(strings.TrimSpace(string(tlogVector(t, path))))
}

func TestRFC6962Vectors(t *testing.T) {
	for _, kind := range []string{"inclusion", "consistency"} {
		var cases []struct {
			Name                            string
			LeafIdx, TreeSize, Size1, Size2 uint64
			LeafHash, Root, Root1, Root2    []byte
			Proof                           [][]byte
			WantErr                         bool
		}
		testkit.NoError(t, json.Unmarshal(tlogVector(t, "rfc6962/"+kind+".json"), &cases))
		valid := 0
		invalid := 0
		for _, c := range cases {
			first := c.LeafHash
			second := c.Root
			if kind == "consistency" {
				first = c.Root1
				second = c.Root2
			}
			// A Hash cannot be of another length, so such cases cannot even be put.
			if slices.ContainsFunc(append([][]byte{first, second}, c.Proof...),
				func(hash []byte) bool { return len(hash) != 32 }) {
				continue
			}
			var path []proofs.Hash
			for _, hash := range c.Proof {
				path = append(path, proofs.Hash(hash))
			}
			err := proofs.Tree{Size: c.TreeSize, Root: proofs.Hash(second)}.CheckInclusion(c.LeafIdx,
				proofs.Hash(first), path)
			if kind == "consistency" {
				err = proofs.Tree{
					Size: c.Size2,
					Root: proofs.Hash(second),
				}.CheckConsistency(
					proofs.Tree{Size: c.Size1, Root: proofs.Hash(first)},
					path,
				)
			}
			if (err != nil) != c.WantErr {
				t.Errorf("%s: got %v", c.Name, err)
			} else if c.WantErr {
				invalid++
			} else {
				valid++
			}
		}
		if valid < 5 || invalid < 40 {
			t.Errorf("%s: only %d valid and %d invalid cases ran", kind, valid, invalid)
		}
	}
}

func TestTesseraLogVectors(t *testing.T) {
	ctx := t.Context()
	source := tessera.FileFetcher{Root: testkit.Vector(t, "tlog", "tessera-log")}
	verifier := testkit.Must(vectorVKey(t, "tessera-log/log.vkey").LogVerifier())
	newest := testkit.Must(proofs.OpenCheckpoint(tlogVector(t, "tessera-log/checkpoint"), verifier))
	for size := range uint64(16) {
		older := testkit.Must(proofs.OpenCheckpoint(tlogVector(t, fmt.Sprint("tessera-log/checkpoint.", size)),
			verifier))
		testkit.NoError(t, newest.CheckConsistency(older.Tree,
			testkit.Must(tiles.NewProver(source).Consistency(ctx, size, newest.Size))))
	}
	var entries []string
	for block, err := range testkit.Must(tiles.NewReader(ctx, source, newest.Tree)).Blocks(ctx, 0) {
		testkit.NoError(t, err)
		for _, entry := range block.Entries {
			entries = append(entries, string(entry))
		}
	}
	if len(entries) != 15 || entries[6] != string(tlogVector(t, "derived/entry")) {
		t.Errorf("got the entries %q", entries)
	}
}

func TestProofVectors(t *testing.T) {
	leafHash := proofs.HashEntry(tlogVector(t, "derived/entry"))
	for name, acceptedBy := range map[string]string{
		"log-only": "none", "one-witness": "none", "two-witnesses": "none 2of3", "extra": "none 2of3",
		"mldsa": "none mldsa", "wrong-index": "",
	} {
		var proof proofs.Inclusion
		testkit.NoError(t, proof.UnmarshalText(tlogVector(t, "derived/"+name+".tlog-proof")))
		for _, policy := range []string{"none", "2of3", "mldsa"} {
			trust := &proofs.Trust{Policy: testkit.Must(proofs.ParsePolicy(tlogVector(t, "derived/"+policy+".policy")))}
			if _, err := proof.Verify(trust, leafHash); (err == nil) != strings.Contains(acceptedBy, policy) {
				t.Errorf("%s under %s: got %v", name, policy, err)
			}
		}
	}
}

func TestNoteAndPolicyVectors(t *testing.T) {
	example := tlogVector(t, "notes/c2sp-example.note")
	verifier := testkit.Must(vectorVKey(t, "notes/c2sp-example.vkey").LogVerifier())
	testkit.Must(note.Open(example, note.VerifierList(verifier)))
	_, err := proofs.OpenCheckpoint(example, verifier)
	testkit.ErrorContains(t, err, "invalid checkpoint")

	sunlight := testkit.Must(vectorVKey(t, "notes/sunlight-witness.vkey").WitnessVerifier())
	opened := testkit.Must(note.Open(tlogVector(t, "notes/sunlight-cosigned.checkpoint"), note.VerifierList(sunlight)))
	cosignature, ok := proofs.NewCosignature(proofs.Witness{}, opened.Sigs[0])
	if !ok || cosignature.Time.Unix() != 1767139200 {
		t.Errorf("got the cosignature %v", cosignature)
	}

	policy := testkit.Must(proofs.ParsePolicy(tlogVector(t, "policies/age-keyserver.policy")))
	if got := policy.Describe(); len(policy.Logs()) != 1 || got != "quorum 2 of 3: bears 0 lying and 1 away" {
		t.Errorf("got %d logs and %q", len(policy.Logs()), got)
	}
}
