package proofs

import (
	"encoding/base64"
	"fmt"

	fproof "github.com/transparency-dev/formats/proof"
)

// An Inclusion is a C2SP tlog-proof. Nothing in it has been verified.
type Inclusion struct {
	Index      uint64
	Path       []Hash
	Checkpoint []byte
	// Extra holds the leaf in a blind proof.
	Extra []byte
}

const tlogProofHeader = "c2sp.org/tlog-proof@"

// MarshalText returns the tlog-proof. The library's Marshal would take 8% of a server's time for a proof.
func (p Inclusion) MarshalText() ([]byte, error) {
	const lineSize = 45
	text := make([]byte, 0, (len(p.Path)+2)*lineSize+2*len(p.Extra)+len(p.Checkpoint))
	text = append(text, tlogProofHeader+"v1\n"...)
	if p.Extra != nil {
		text = appendBase64Line(append(text, "extra "...), p.Extra)
	}
	text = fmt.Appendf(text, "index %d\n", p.Index)
	for i := range p.Path {
		text = appendBase64Line(text, p.Path[i][:])
	}
	return append(append(text, '\n'), p.Checkpoint...), nil
}

func appendBase64Line(text, data []byte) []byte {
	return append(base64.StdEncoding.AppendEncode(text, data), '\n')
}

// UnmarshalText reads a tlog-proof.
func (p *Inclusion) UnmarshalText(text []byte) error {
	var proof fproof.TLogProof
	if err := proof.Unmarshal(text); err != nil {
		return err
	}
	*p = Inclusion{Index: proof.Index, Checkpoint: proof.Checkpoint, Extra: proof.ExtraData}
	for _, hash := range proof.Hashes {
		p.Path = append(p.Path, hash)
	}
	return nil
}

// Blind returns the proof with its leaf, so that it can be checked without the receipt.
func (p Inclusion) Blind(leaf Leaf) Inclusion {
	p.Extra = leaf[:]
	return p
}

// Verify checks that a head which trust accepts holds the leaf hash, and returns that head.
func (p Inclusion) Verify(trust *Trust, leafHash Hash) (Head, error) {
	logged, err := trust.VerifyLeaf(leafHash, p, nil)
	return logged.Head, err
}
