package chain_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"rlog/internal/testkit"
	"rlog/internal/testkit/samples"
	"rlog/receipts"
	"rlog/receipts/chain"
	"rlog/receipts/findings"
	"rlog/receipts/internal/checktest"
	"rlog/receipts/shapes"
)

// A file is the receipts on its lines.
type file = [][]byte

func eachLinkedFormat(t *testing.T, test func(*testing.T, samples.Format)) {
	for _, format := range samples.All {
		if format.Linked {
			t.Run(string(format.Shape), func(t *testing.T) { test(t, format) })
		}
	}
}

func TestChainsInEveryFormat(t *testing.T) {
	eachLinkedFormat(t, func(t *testing.T, format samples.Format) {
		checker := checktest.Trusting("ann")
		signer := format.Start("ann")
		r := file{signer.Next(), signer.Next()}
		forked := *signer
		r = append(r, signer.Next(), signer.Next())
		// Another time makes another receipt, whatever the format.
		fork := forked.Dated(samples.ApprovedAt).Next()
		gap := "a:2 broken-link"
		for result := range checker.Check(testkit.Items(r[0])) {
			if _, numbered := result.Chained(); numbered {
				gap += ", a:2 sequence-gap"
			}
		}
		checktest.Equal(t, "the number of chains", len(checktest.Judge(checker, r).Finds(t, "").Starts), 1)
		checktest.Judge(checker, file{r[0], r[2], r[3]}).Finds(t, gap)
		checktest.Judge(checker, file{r[0], r[2], r[1], r[3]}).Finds(t, "a:2 out-of-order")
		checktest.Judge(checker, r[3:], r[:1], r[1:3]).Finds(t, "")
		checktest.Equal(t, "the number of repeats", checktest.Judge(checker, r[1:], r, r[:2]).Finds(t, "").Repeats, 5)
		if format.Shape == shapes.AGT {
			checktest.Judge(checker, r, file{fork}).Finds(t, "b:1 repeated-id, b:1 fork")
		} else {
			checktest.Judge(checker, r, file{fork}).Finds(t, "b:1 fork")
		}
	})
}

func TestInterleavedChainsInShuffledFiles(t *testing.T) {
	random := rand.New(rand.NewPCG(6962, 1))
	var names []string
	var signers []*samples.Chain
	for i, format := range samples.All {
		if format.Linked {
			names = append(names, fmt.Sprint("signer-", i))
			signers = append(signers, format.Start(names[len(names)-1]))
		}
	}
	var all file
	for i := range 120 {
		if i < len(signers) {
			all = append(all, signers[i].Next())
		} else {
			all = append(all, checktest.Pick(random, signers...).Next())
		}
	}
	for range 12 {
		files := slices.Collect(slices.Chunk(all, 5+random.IntN(60)))
		random.Shuffle(len(files), func(i, j int) { files[i], files[j] = files[j], files[i] })
		checktest.Equal(t, "the number of chains",
			len(checktest.Judge(checktest.Trusting(names...), files...).Finds(t, "").Starts), len(signers))
	}
}

func TestAForkAndARepeatAreFoundFarBackInALongChain(t *testing.T) {
	signer := samples.Agora.Start("ann")
	chain := file{signer.Next()}
	forked := *signer
	for range 4200 {
		chain = append(chain, signer.Next())
	}
	again := file{chain[4150], chain[2], forked.Dated(samples.ApprovedAt).Next()}
	checktest.Equal(t, "the number of repeats",
		checktest.Judge(checktest.Trusting("ann"), chain, again).Finds(t, "b:3 fork").Repeats, 2)
}

func TestOrderMeansNothingInASourceWithoutLines(t *testing.T) {
	var items []receipts.Item
	for i, receipt := range slices.Backward(samples.Lesson.Chain("ann", 4)) {
		items = append(items, receipts.Item{Place: findings.Place{File: "kept", Item: 4 - i}, JSON: receipt})
	}
	checktest.JudgeWith(chain.NewChecker(), checktest.Trusting("ann"), slices.Values(items)).Finds(t, "")
}

func TestSequenceAndGenesis(t *testing.T) {
	checker := checktest.Trusting("ann")
	signer := samples.Lesson.Start("ann")
	checktest.Judge(checker, file{samples.Lesson.Start("ann").Next(`"sequence":0`, `"sequence":3`)}).
		Finds(t, "a:1 sequence-gap")
	checktest.Judge(checker, file{samples.Lesson.Start("ann").Next("null", `"genesis"`)}).Finds(t, "a:1 bad-genesis")
	checktest.Judge(
		checker,
		file{
			signer.Next(),
			signer.Next(`"sequence":1`, `"sequence":1.0`),
			signer.Next(`"sequence":2`, `"sequence":3`),
		},
	).Finds(t, "a:3 sequence-gap")
}

func TestOnlyTheSignerCanForkItsChain(t *testing.T) {
	signer := samples.Lesson.Start("ann")
	first := signer.Next()
	intruder := *signer
	second := signer.Next()
	forgery := samples.Edit(second, "book_flight", "cancel")
	checktest.Judge(checktest.Trusting("ann"), file{first, forgery, second}).Finds(t, "a:2 bad-signature")
	checktest.Judge(checktest.Trusting("ann"), file{first, second, forgery}).Finds(t, "a:3 bad-signature")

	intruder.Signer = "bob"
	intrusion := intruder.Next()
	checktest.Judge(receipts.Checker{Keys: testkit.Keyring("ann", "bob")}, file{first, intrusion, second}).
		Finds(t, "a:2 broken-link, a:2 sequence-gap")
	// One member's chain may pass between its keys.
	checktest.Judge(checktest.Trusting("ann", "bob"), file{first, intrusion}).Finds(t, "")
}

func TestUnsignedChangesMakeARepeatAndNoFork(t *testing.T) {
	chain := samples.Lesson.Chain("ann", 3)
	dressed := samples.Edit(chain[1], `"alg"`, `"note":"x","alg"`)
	checktest.Equal(t, "the number of repeats",
		checktest.Judge(checktest.Trusting("ann"), file{chain[0], dressed, chain[1], chain[2]}).Finds(t, "").Repeats, 1)
	checktest.Judge(checktest.Trusting("ann"), file{chain[0], dressed, chain[2]}).Finds(t, "a:3 broken-link")
}
