package proofs

import (
	"crypto/sha256"
	"errors"
	"fmt"

	"github.com/transparency-dev/merkle/proof"
	"github.com/transparency-dev/merkle/rfc6962"
)

// MaxTreeSize is the largest tree that rlog believes in. Libraries overflow beyond it.
const MaxTreeSize = 1 << 62

// A Tree is one state of an RFC 6962 tree.
type Tree struct {
	Size uint64 `json:"size"`
	Root Hash   `json:"root"`
}

// EmptyTree returns the tree with no entries.
func EmptyTree() Tree { return Tree{Root: sha256.Sum256(nil)} }

// HashEntry returns an entry's leaf hash. Unlike the library's hasher, it allocates nothing.
func HashEntry(entry []byte) Hash {
	var buffer [1 + LeafSize]byte
	return sha256.Sum256(append(append(buffer[:0], rfc6962.RFC6962LeafHashPrefix), entry...))
}

// HashChildren returns the hash of an inner node.
func HashChildren(left, right Hash) Hash {
	buffer := [1 + 2*len(Hash{})]byte{rfc6962.RFC6962NodeHashPrefix}
	copy(buffer[1:], left[:])
	copy(buffer[1+len(left):], right[:])
	return sha256.Sum256(buffer[:])
}

// CheckInclusion checks that the tree holds leafHash at index.
func (t Tree) CheckInclusion(index uint64, leafHash Hash, path []Hash) error {
	return plainProofError(proof.VerifyInclusion(rfc6962.DefaultHasher, index, t.Size, leafHash[:], hashSlices(path),
		t.Root[:]))
}

// CheckConsistency checks that the tree extends older. Every tree extends the empty one.
func (t Tree) CheckConsistency(older Tree, path []Hash) error {
	if older.Size > 0 {
		return plainProofError(proof.VerifyConsistency(rfc6962.DefaultHasher, older.Size, t.Size, hashSlices(path),
			older.Root[:], t.Root[:]))
	}
	switch {
	case len(path) > 0:
		return fmt.Errorf("a proof from the empty tree has no hashes, but this has %d", len(path))
	case older != EmptyTree(), t.Size == 0 && t != older:
		return errors.New("a tree of size 0 has the wrong root")
	}
	return nil
}

func plainProofError(err error) error {
	if _, mismatch := errors.AsType[proof.RootMismatchError](err); mismatch {
		return errors.New("the proof leads to another root")
	}
	return err
}

func hashSlices(hashes []Hash) [][]byte {
	slices := make([][]byte, len(hashes))
	for i := range hashes {
		slices[i] = hashes[i][:]
	}
	return slices
}
