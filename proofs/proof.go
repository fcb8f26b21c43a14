package proofs

import (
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

// MarshalText returns the tlog-proof.
func (p Inclusion) MarshalText() ([]byte, error) {
	proof := fproof.TLogProof{Index: p.Index, Checkpoint: p.Checkpoint, ExtraData: p.Extra}
	for _, hash := range p.Path {
		proof.Hashes = append(proof.Hashes, hash)
	}
	return proof.Marshal(), nil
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
