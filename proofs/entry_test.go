package proofs_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/transparency-dev/merkle/rfc6962"
	"github.com/transparency-dev/merkle/testonly"

	"rlog/internal/testkit"
	"rlog/proofs"
	"rlog/receipts"
	"rlog/receipts/findings"
)

// A handLog is a tree of receipts whose heads any cosigner will sign at any time.
type handLog struct {
	tree  *testonly.Tree
	texts [][]byte
}

func newHandLog(texts ...[]byte) handLog {
	l := handLog{testonly.New(rfc6962.DefaultHasher), texts}
	for i := range texts {
		leaf := proofs.NewLeaf(l.receipt(handTrust(), uint64(i)))
		l.tree.AppendData(leaf[:])
	}
	return l
}

func handTrust() *proofs.Trust {
	boss := testkit.Key("boss").Public()
	rival := testkit.Key("rival").Public()
	boss.Role = receipts.RoleApprover
	rival.Role = receipts.RoleApprover
	members := map[string][]receipts.Key{"acme": {testkit.Key("acme").Public(), boss}, "rival": {rival}}
	return &proofs.Trust{Policy: handPolicy("new"), Members: members}
}

func (l handLog) receipt(trust *proofs.Trust, index uint64) *receipts.Receipt {
	return testkit.Must(receipts.Checker{Keys: testkit.Must(trust.Keyring())}.CheckOne(l.texts[index]))
}

func (l handLog) treeAt(size uint64) proofs.Tree {
	return proofs.Tree{Size: size, Root: proofs.Hash(l.tree.HashAt(size))}
}

func (l handLog) head(size uint64, by handCosigner, seconds uint64) string {
	checkpoint := handCheckpoint(l.treeAt(size))
	return checkpoint.Note + by.line(checkpoint, seconds)
}

func hashes(path [][]byte, err error) (converted []proofs.Hash) {
	for _, hash := range testkit.Must(path, err) {
		converted = append(converted, proofs.Hash(hash))
	}
	return converted
}

func (l handLog) proof(index, size uint64, by handCosigner, seconds uint64) proofs.Inclusion {
	path := hashes(l.tree.InclusionProof(index, size))
	return proofs.Inclusion{Index: index, Path: path, Checkpoint: []byte(l.head(size, by, seconds))}
}

func (l handLog) earlier(size, laterSize uint64, by handCosigner, seconds uint64) *proofs.EarlierHead {
	return &proofs.EarlierHead{
		Checkpoint: l.head(size, by, seconds),
		Path:       hashes(l.tree.ConsistencyProof(size, laterSize)),
	}
}

// file returns a proof file of the entries at some indexes.
func (l handLog) file(indexes ...uint64) proofs.Source {
	var entries []proofs.FileEntry
	for _, index := range indexes {
		proof := l.proof(index, l.tree.Size(), "new", 300)
		entries = append(entries, proofs.FileEntry{Receipt: l.texts[index], Proof: &proof})
	}
	return proofs.BytesSource("proof", testkit.Must(proofs.MarshalFile(entries)))
}

// blind returns the receipts at some indexes, each in a file of its own and with a blind proof.
func (l handLog) blind(indexes ...uint64) (sources []proofs.Source) {
	for _, index := range indexes {
		proof := l.proof(index, l.tree.Size(), "new", 300).Blind(proofs.NewLeaf(l.receipt(handTrust(), index)))
		sources = append(sources, proofs.BytesSource(fmt.Sprint(index, ".proof"), testkit.Must(proof.MarshalText())),
			proofs.BytesSource(fmt.Sprint(index, ".json"), l.texts[index]))
	}
	return sources
}

// termed returns trust in which the witness "old" had the entries from 2 to 5, between the times 100 and 200.
func termed(l handLog) *proofs.Trust {
	trust := handTrust()
	trust.Past = []proofs.PastPolicy{{
		Origin: "log.example", First: 2, Last: l.treeAt(6), Policy: handPolicy("old"),
		NotBefore: time.Unix(100, 0), NotAfter: time.Unix(200, 0),
	}}
	return trust
}

func verdictOf(err error) findings.Verdict {
	if err == nil {
		return receipts.Holds
	}
	return findings.From(err).Verdict
}

func TestAPastPolicyOnlyDatesEntriesOfItsTerm(t *testing.T) {
	l := newHandLog(testkit.Bookings(testkit.Signer("acme"), "BK", 9)...)
	other := newHandLog(testkit.Bookings(testkit.Signer("acme"), "other", 9)...)
	compromise := func(seconds int64) func(*proofs.Trust) {
		return func(trust *proofs.Trust) {
			trust.Members["acme"][0].Ends = []receipts.KeyEnd{{Origin: "elsewhere", Compromised: time.Unix(seconds, 0)}}
		}
	}
	accept := func(trust *proofs.Trust) { testkit.NoError(t, trust.AcceptPast(trust.Past[0].Name())) }
	current := l.proof(3, 8, "new", 300)
	for name, c := range map[string]struct {
		proof   proofs.Inclusion
		earlier *proofs.EarlierHead
		edit    func(*proofs.Trust)
		verdict findings.Verdict
		date    int64
	}{
		"alone":                      {l.proof(3, 5, "old", 150), nil, nil, findings.Unproven, 0},
		"alone, and wrong":           {other.proof(3, 5, "old", 150), nil, nil, findings.Fails, 0},
		"accepted":                   {l.proof(3, 5, "old", 150), nil, accept, receipts.Holds, 150},
		"accepted, too large":        {l.proof(3, 7, "old", 150), nil, accept, findings.Unproven, 0},
		"twice":                      {l.proof(3, 6, "old", 160), l.earlier(5, 6, "old", 150), nil, findings.Unproven, 0},
		"extended":                   {current, l.earlier(5, 8, "old", 150), nil, receipts.Holds, 150},
		"backdated":                  {current, l.earlier(5, 8, "old", 1), nil, receipts.Holds, 100},
		"postdated":                  {current, l.earlier(5, 8, "old", 4e9), nil, receipts.Holds, 200},
		"before its term":            {l.proof(1, 8, "new", 300), l.earlier(5, 8, "old", 150), nil, receipts.Holds, 300},
		"after its term":             {current, l.earlier(7, 8, "old", 150), nil, receipts.Holds, 300},
		"a stranger":                 {current, l.earlier(5, 8, "stranger", 150), nil, receipts.Holds, 300},
		"another history":            {current, other.earlier(5, 8, "old", 150), nil, findings.Fails, 0},
		"without the entry":          {current, l.earlier(3, 8, "old", 150), nil, findings.Fails, 0},
		"stolen in between":          {current, l.earlier(5, 8, "old", 150), compromise(250), findings.Unproven, 0},
		"stolen before":              {current, l.earlier(5, 8, "old", 150), compromise(120), findings.Fails, 0},
		"stolen, with no date":       {current, nil, compromise(250), findings.Unproven, 0},
		"stolen before its own term": {l.proof(7, 8, "new", 300), nil, compromise(250), findings.Fails, 0},
		"stolen after":               {current, l.earlier(5, 8, "old", 150), compromise(301), receipts.Holds, 150},
		"with no bounds": {
			current, l.earlier(5, 8, "old",
				150), func(t *proofs.Trust) { t.Past[0].NotAfter = time.Time{} }, receipts.Holds, 300,
		},
		"under the trust of the time": {
			current, l.earlier(5, 8, "old",
				150), func(t *proofs.Trust) { t.Policy = handPolicy("old") }, receipts.Holds, 150,
		},
		"beyond a seal": {current, nil, func(t *proofs.Trust) { t.Seals = map[string]uint64{"log.example": 3} }, findings.Fails, 0},
		"within a seal": {current, nil, func(t *proofs.Trust) { t.Seals = map[string]uint64{"log.example": 4} }, receipts.Holds, 300},
	} {
		trust := termed(l)
		if c.edit != nil {
			c.edit(trust)
		}
		logged, err := trust.VerifyReceipt(l.receipt(trust, c.proof.Index), c.proof, c.earlier)
		if verdictOf(err) != c.verdict || (err == nil && logged.Dating().ExistedBy.Unix() != c.date) {
			t.Errorf("%s: got %v at %d, want %s at %d", name, err, logged.Dating().ExistedBy.Unix(), c.verdict, c.date)
		}
	}
}

func TestWhichPoliciesAreWeaker(t *testing.T) {
	policy := func(names string) *proofs.Policy {
		var cosigners []handCosigner
		for _, name := range names {
			cosigners = append(cosigners, handCosigner(name))
		}
		return handPolicy(cosigners...)
	}
	for _, c := range []struct {
		from, to string
		weaker   bool
	}{
		{"", "a", false}, {"a", "ab", false}, {"abc", "abcd", false}, {"abcd", "abcde", false}, {"a", "wxyz", false},
		{"abcd", "abcz", false}, {"a", "", true}, {"abcd", "a", true}, {"abcd", "ab", true}, {"abcde", "abcd", true},
		{"abcd", "wxyz", true}, {"abcd", "axyz", true},
	} {
		if got := policy(c.to).WeakerThan(policy(c.from)); got != c.weaker {
			t.Errorf("from %q to %q: weaker is %v", c.from, c.to, got)
		}
	}
}
