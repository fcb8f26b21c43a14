package proofs_test

import (
	"bytes"
	"testing"

	fproof "github.com/transparency-dev/formats/proof"

	"rlog/internal/testkit"
	"rlog/proofs"
)

func TestAProofIsWrittenAsTheLibraryWritesIt(t *testing.T) {
	for _, extra := range [][]byte{nil, {}, bytes.Repeat([]byte{0xfb}, proofs.LeafSize)} {
		ours, theirs := proofs.Inclusion{Extra: extra, Checkpoint: []byte("origin\n")}, fproof.TLogProof{ExtraData: extra, Checkpoint: []byte("origin\n")}
		for range 64 {
			if got, want := testkit.Must(ours.MarshalText()), theirs.Marshal(); !bytes.Equal(got, want) {
				t.Fatalf("got\n%s\nwant\n%s", got, want)
			}
			hash := proofs.HashEntry(theirs.Marshal())
			ours.Path, theirs.Hashes = append(ours.Path, hash), append(theirs.Hashes, hash)
			ours.Index, theirs.Index = 2*ours.Index+1, 2*theirs.Index+1
		}
	}
}
