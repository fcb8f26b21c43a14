package proofs_test

import (
	"testing"

	"github.com/transparency-dev/merkle/rfc6962"
	"github.com/transparency-dev/merkle/testonly"

	"rlog/internal/testkit"
	"rlog/proofs"
)

func TestStepsReachTheRootInAllSmallTrees(t *testing.T) {
	tree := testonly.New(rfc6962.DefaultHasher)
	for size := uint64(1); size <= 40; size++ {
		tree.AppendData([]byte{byte(size)})
		for index := range size {
			proven := proofs.Proven{Index: index, LeafHash: proofs.Hash(tree.LeafHash(index))}
			proven.Head.Size = size
			for _, hash := range testkit.Must(tree.InclusionProof(index, size)) {
				proven.Path = append(proven.Path, proofs.Hash(hash))
			}
			reached := proven.LeafHash
			beside := map[bool]uint64{}
			for _, step := range proven.Steps() {
				reached = step.Joined
				beside[step.Earlier] += step.Entries
			}
			if reached != proofs.Hash(tree.Hash()) || beside[true] != index || beside[false] != size-index-1 {
				t.Fatalf("entry %d of %d: %+v", index, size, proven.Steps())
			}
		}
	}
}
