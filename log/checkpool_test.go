package log

import (
	"bytes"
	"slices"
	"sync"
	"testing"

	"rlog/internal/testkit"
	"rlog/receipts"
)

func TestPooledChecksGiveEachRequestItsOwnVerdicts(t *testing.T) {
	var pool checkPool
	var requests sync.WaitGroup
	checkers := []receipts.Checker{{Keys: testkit.Keyring("ours")}, {Keys: testkit.Keyring("theirs")}}
	chain := testkit.Bookings(testkit.Signer("ours"), "BK", 3*fullBatch)
	for n, sent := range slices.Collect(slices.Chunk(chain, 3)) {
		edited := n % 7 // past the end of most requests
		if edited < len(sent) {
			sent[edited] = bytes.Replace(sent[edited], []byte("BK-"), []byte("XX-"), 1)
		}
		for whose, checker := range checkers {
			requests.Go(func() {
				results := slices.Collect(pool.check(checker, slices.Collect(testkit.Items(sent...))))
				if len(results) != len(sent) {
					t.Errorf("request %d got %d results for %d receipts", n, len(results), len(sent))
					return
				}
				for i, result := range results {
					want := whose == 0 && i != edited
					if !bytes.Equal(result.JSON, sent[i]) || (result.Receipt != nil) != want {
						t.Errorf("request %d, keys %d, receipt %d: finding %v, want accepted %v", n, whose, i,
							result.Finding, want)
					}
				}
			})
		}
	}
	requests.Wait()
	if len(pool.open) > 0 {
		t.Errorf("%d groups stay open", len(pool.open))
	}
}
