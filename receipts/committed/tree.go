package committed

import (
	"crypto/sha256"
	"math/bits"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/transparency-dev/merkle/rfc6962"

	"rlog/receipts"
)

// hashLeaf hashes the canonical form of {name, salt, value}. The value is canonical already.
func hashLeaf(field Field, salt string) receipts.Hash {
	var buffer [512]byte // Most leaves fit, and then nothing is allocated.
	text := append(append(buffer[:0], rfc6962.RFC6962LeafHashPrefix), `{"name":`...)
	text = appendQuoted(append(appendQuoted(text, field.Name), `,"salt":`...), salt)
	return sha256.Sum256(append(append(append(text, `,"value":`...), field.Value...), '}'))
}

func appendQuoted(dst []byte, text string) []byte {
	dst, _ = jsontext.AppendQuote(dst, text) // As with Quote, invalid UTF-8 becomes U+FFFD.
	return dst
}

// A fieldTree holds each level of an RFC 6962 tree, from the leaves up.
type fieldTree [][]receipts.Hash

func newFieldTree(leaves []receipts.Hash) fieldTree {
	tree := append(make(fieldTree, 0, 1+bits.Len(uint(len(leaves)))), leaves)
	for level := leaves; len(level) > 1; level = tree[len(tree)-1] {
		above := make([]receipts.Hash, 0, (len(level)+1)/2)
		for ; len(level) > 1; level = level[2:] {
			above = append(above, receipts.Hash(rfc6962.DefaultHasher.HashChildren(level[0][:], level[1][:])))
		}
		tree = append(tree, append(above, level...))
	}
	return tree
}

func (t fieldTree) root() receipts.Hash { return t[len(t)-1][0] }

func (t fieldTree) path(index int) FieldPath {
	path := FieldPath{Index: uint64(index), TreeSize: uint64(len(t[0]))}
	for _, level := range t {
		if sibling := index ^ 1; sibling < len(level) {
			path.Siblings = append(path.Siblings, level[sibling])
		}
		index /= 2
	}
	return path
}
