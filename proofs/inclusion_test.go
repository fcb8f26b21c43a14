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
		ours := proofs.Inclusion{Extra: extra, Checkpoint: []byte("origin\n")}
		theirs := fproof.TLogProof{ExtraData: extra, Checkpoint: []byte("origin\n")}
		for range 64 {
			got := testkit.Must(ours.MarshalText())
			want := theirs.Marshal()
			if !bytes.Equal(got, want) {
				t.Fatalf("got\n%s\nwant\n%s", got, want)
			}
			hash := proofs.HashEntry(theirs.Marshal())
			ours.Path = append(ours.Path, hash)
			theirs.Hashes = append(theirs.Hashes, hash)
			ours.Index = 2*ours.Index + 1
			theirs.Index = 2*theirs.Index + 1
		}
	}
}
