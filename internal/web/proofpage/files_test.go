package proofpage_test

import (
	"bytes"
	"compress/gzip"
	"strings"
	"testing"

	"rlog/internal/testkit"
	"rlog/internal/web/prooflink"
	"rlog/internal/web/proofpage"
	"rlog/proofs"
)

func problemWith(files ...proofpage.File) string {
	return testkit.Must(proofpage.Check(files, nil, nil)).Summary().Problems[0].Text
}

func TestALinkHoldsNothingButAProofFile(t *testing.T) {
	for want, text := range map[string][]byte{
		"has been changed": testkit.Sign(testkit.Signer("acme"), "BK", ""),
		"a trust file":     []byte(`{"format":"rlog/trust-file/v1"}`),
	} {
		link := testkit.Must(prooflink.Make("https://shop.example", text))
		if got := problemWith(proofpage.LinkFile(link)); !strings.Contains(got, want) {
			t.Errorf("a link with %s: %s", text, got)
		}
		if saved := proofpage.LinkedProof(link); saved != nil {
			t.Errorf("%s is offered to be saved as the proof", saved)
		}
	}
}

func TestTheLimitOnFilesCountsWhatTheyUnpackTo(t *testing.T) {
	var packed bytes.Buffer
	compressor := gzip.NewWriter(&packed)
	testkit.Must(compressor.Write(bytes.Repeat([]byte("{}\n"), 1<<20)))
	testkit.NoError(t, compressor.Close())
	text := bytes.Repeat(packed.Bytes(), proofs.MaxFileSize>>20)
	read := func(most int64) ([]byte, error) { return text[:min(most, int64(len(text)))], nil }
	file := proofpage.File{Name: "proof.gz", Size: int64(len(text)), Read: read}
	if got := problemWith(file); !strings.Contains(got, "too large") || file.Role() != "" {
		t.Errorf("%s, as %q", got, file.Role())
	}
}
